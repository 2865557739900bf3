"""JSON over HTTP for the telemetry stores: credentials, TLS, time and size limits, and plain errors."""

import time
from typing import TypeVar
from urllib.parse import SplitResult

import msgspec
import urllib3

from aadhpc.clients.access import host_and_port, login, secret, tls_context, without_credentials
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, UnavailableError, first_line
from aadhpc.core.pace import Pace

MAX_ANSWER_BYTES = 128 << 20
# ExaMon's, and not KairosDB's own default.
KAIROSDB_PORT = 8083

Answer = TypeVar("Answer")


class RefusedQueryError(UnavailableError):
    """The store answered with an error of its own, which `body` holds. `too_much` says to ask for less."""

    def __init__(self, message: str, body: str, *, too_much: bool = False) -> None:
        super().__init__(message)
        self.body, self.too_much = body, too_much


class AnswerTooLargeError(InputError):
    pass


class HttpClient:
    """`url` is `<kind>[+https]://[user@]host[:port][/prefix]`."""

    def __init__(self, url: SplitResult, config: SourceConfig, default_port: int) -> None:
        self.location = without_credentials(url)
        secure = url.scheme.endswith("+https")
        host, port = host_and_port(url, 443 if secure else default_port)
        self._base = f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        self._base += url.path.rstrip("/")
        self._timeout, self._pace = config.timeout, Pace(config.queries_a_second)
        self._pool = urllib3.PoolManager(
            headers={"Accept-Encoding": "gzip", "Content-Type": "application/json"} | _authorization(url, config),
            ssl_context=tls_context(config) if secure else None,
            timeout=urllib3.Timeout(connect=min(10, config.timeout), read=config.timeout),
            retries=False,
        )

    def request(self, path: str, answer_type: type[Answer], body: object = None) -> Answer:
        """GET, or POST if there is a body."""
        content = self.send(path, body)
        try:
            return msgspec.json.decode(content, type=answer_type)
        except msgspec.DecodeError as error:
            raise UnavailableError(
                f"{self.location} gave an answer that is not this kind of store's ({first_line(error)}); "
                "check the port and the path"
            ) from error

    def send(self, path: str, body: object) -> bytearray:
        try:
            try:
                status, content = self._exchange(path, body)
            except urllib3.exceptions.ProtocolError:
                # The server may have closed an idle connection just as it was reused. Asking twice does no harm.
                status, content = self._exchange(path, body)
        except urllib3.exceptions.HTTPError as error:
            raise UnavailableError(self._explain(error)) from error
        if status not in (200, 204):
            raise self._refusal(status, content[:2000].decode(errors="replace"))
        return content

    def _exchange(self, path: str, body: object) -> tuple[int, bytearray]:
        self._pace.wait()
        deadline = time.monotonic() + self._timeout
        response = self._pool.request(
            "GET" if body is None else "POST",
            self._base + path,
            body=None if body is None else msgspec.json.encode(body),
            preload_content=False,
            redirect=False,  # credentials go to the configured host alone
        )
        content = bytearray()
        try:
            while chunk := response.read1(1 << 20, decode_content=True):
                content += chunk
                if time.monotonic() > deadline:
                    raise urllib3.exceptions.TimeoutError
                if len(content) > MAX_ANSWER_BYTES:
                    raise AnswerTooLargeError(
                        f"one answer from {self.location} is over {MAX_ANSWER_BYTES >> 20} MB; "
                        "narrow the metrics with `tags`, such as `ts: 1s` for ExaMon's power"
                    )
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return response.status, content

    def _explain(self, error: Exception) -> str:
        match error:
            case urllib3.exceptions.SSLError():
                return f"TLS with {self.location} failed: {first_line(error)}; for a site's own CA, set source.ca_file"
            case urllib3.exceptions.NewConnectionError():
                cause = getattr(error.__cause__, "strerror", None) or first_line(error)
                return f"cannot reach {self.location}: {cause}; check the address, and that the store is running"
            case urllib3.exceptions.TimeoutError():
                return f"{self.location} did not answer in {self._timeout:g} s; check it, or raise source.timeout"
            case _:
                return f"{self.location} broke off its answer: {first_line(error)}; check the store's log"

    def _refusal(self, status: int, body: str) -> Exception:
        if status in (401, 403):
            return InputError(
                f"{self.location} refused the credentials (HTTP {status}); "
                "set source.user and source.password_file, or source.token_file"
            )
        if status == 404 or 300 <= status < 400:
            return InputError(f"{self.location} has no such API (HTTP {status}); check the port and the path prefix")
        return RefusedQueryError(
            f"{self.location} answered HTTP {status}: {first_line(body or 'no reason given')}; check the store's log",
            body,
        )


def _authorization(url: SplitResult, config: SourceConfig) -> dict[str, str]:
    if credentials := login(url, config):
        return urllib3.make_headers(basic_auth=":".join(credentials).encode().decode("latin-1"))
    if token := secret(config.token_file, "AADHPC_SOURCE_TOKEN"):
        if not (token.isascii() and token.isprintable()):
            raise InputError("the source's token must be one line of ASCII text")
        return {"Authorization": f"Bearer {token.strip()}"}
    return {}
