"""The four ways to send a message. An error names the cause, and never a secret."""

import contextlib
import errno
import json
import logging
import os
import signal
import smtplib
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Sequence
from email.message import EmailMessage
from email.utils import formatdate
from logging.handlers import SysLogHandler

import urllib3

from aadhpc.clients.access import secret, split_address, tls_context
from aadhpc.core.config import Access, AlertsConfig, MailConfig, SyslogConfig, WebhookConfig
from aadhpc.core.errors import InputError, UnavailableError, first_line, listing
from aadhpc.core.times import iso
from aadhpc.service.alerts.message import Message, escaped, inert

# What RFC 5424 asks every receiver to take.
_SYSLOG_BYTES = 2048
_JOBS_A_MAIL = 100
# Other kinds of flow have these addresses too, and may want the JSON, so the format is never guessed.
_TEAMS_WORKFLOWS = (".logic.azure.com", ".api.powerplatform.com")

log = logging.getLogger(__name__)


def deliver(channel: str, config: AlertsConfig, message: Message) -> None:
    match channel:
        case "syslog" if config.syslog:
            _to_syslog(config.syslog, message, config.timeout)
        case "mail" if config.mail:
            _by_mail(config.mail, message, config.timeout)
        case "webhook" if config.webhook:
            _to_webhook(config.webhook, message, config.timeout)
        case "command" if config.command:
            _to_command(list(map(str, config.command)), message, config.timeout)
        case _:
            raise InputError(f"alerts.{channel} is not set")


def _to_syslog(config: SyslogConfig, message: Message, timeout: float) -> None:
    """The standard library's handler has no time limit, and hides failures."""
    priority = 8 * SysLogHandler.facility_names[config.facility] + SysLogHandler.LOG_WARNING
    text = "; ".join([message.title(escaped), f"id {message.id}", *message.lines(escaped, 3)])
    try:
        if config.address.startswith("/"):
            line = f"<{priority}>aadhpc[{os.getpid()}]: {text}"
            try:
                _send_line(socket.AF_UNIX, socket.SOCK_DGRAM, config.address, line, timeout)
            except OSError as error:
                if error.errno != errno.EPROTOTYPE:
                    raise
                _send_line(socket.AF_UNIX, socket.SOCK_STREAM, config.address, line, timeout)
        else:
            line = f"<{priority}>1 {iso(round(time.time()))} {socket.gethostname()} aadhpc {os.getpid()} - - {text}"
            url = split_address(config.address)
            kind = socket.SOCK_DGRAM if url.scheme == "udp" else socket.SOCK_STREAM
            # IPv4 first: a datagram to the wrong one of localhost's two addresses would vanish.
            family, *_, address = min(socket.getaddrinfo(url.hostname, url.port, type=kind))
            _send_line(family, kind, address, line, timeout)
    except (OSError, ValueError) as error:
        raise UnavailableError(f"cannot log to {config.address}: {_cause(error)}; check alerts.syslog") from error


def _send_line(family: int, kind: int, address: str | tuple[object, ...], line: str, timeout: float) -> None:
    content = line.encode()[: _SYSLOG_BYTES - 1].decode(errors="ignore").encode()
    with socket.socket(family, kind) as connection:
        connection.settimeout(timeout)
        connection.connect(address)
        connection.sendall(content + b"\n" * (kind == socket.SOCK_STREAM))


def _by_mail(config: MailConfig, message: Message, timeout: float) -> None:
    mail, host = EmailMessage(), socket.gethostname()
    mail["From"], mail["To"] = config.sender, ", ".join(config.recipients)
    mail["Subject"] = f"[aadhpc] {message.title(inert)}"
    mail["Date"], mail["Message-ID"] = formatdate(localtime=True), f"<{message.id}@{host}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(message.text(escaped, _JOBS_A_MAIL), cte="quoted-printable")
    context = None if config.tls == "none" else tls_context(Access(ca_file=config.ca_file))
    try:
        if config.tls == "implicit":
            server: smtplib.SMTP = smtplib.SMTP_SSL(config.host, config.port, host, timeout=timeout, context=context)
        else:
            server = smtplib.SMTP(config.host, config.port, host, timeout)
        with contextlib.closing(server):
            if config.tls == "starttls":
                server.starttls(context=context)
            if config.user and config.password_file:
                server.login(config.user, _secret_in(config.password_file))
            refused = server.send_message(mail, config.sender, config.recipients)
            with contextlib.suppress(OSError):  # the mail has been taken, however the goodbye goes
                server.quit()
    except (OSError, ValueError) as error:
        raise UnavailableError(f"cannot mail through {config.host}:{config.port}: {_mail_cause(error)}") from error
    if refused:  # to try again would send the others a copy each time
        log.warning("%s refused mail for %s; check alerts.mail.to", config.host, listing(refused))


def _mail_cause(error: Exception) -> str:
    match error:
        case smtplib.SMTPAuthenticationError():
            return "it refused the login; check alerts.mail.user and password_file"
        case smtplib.SMTPRecipientsRefused():
            return "it refused every recipient; check alerts.mail.to"
        case smtplib.SMTPNotSupportedError():
            return f"{first_line(error).rstrip('.')}; check alerts.mail.tls, which is `none` for a plain local relay"
        case ssl.SSLError():
            return f"{_cause(error)}; check alerts.mail.tls, and for a site's own CA set ca_file"
        case _:
            return f"{_cause(error)}; check alerts.mail"


def _to_webhook(config: WebhookConfig, message: Message, timeout: float) -> None:
    """A chat tool's address is its password, so errors give only the host, and nothing that the server said."""
    try:
        url = urllib3.util.parse_url(_secret_in(config.url_file) if config.url_file else config.url or "")
    except ValueError:
        url = urllib3.util.Url()
    if url.scheme not in ("http", "https") or not url.host or url.auth:
        raise InputError("write the webhook's address as https://host/path, with no user; a token goes in token_file")
    headers = {"Content-Type": "application/json", "Idempotency-Key": message.id}
    if config.token_file:
        headers["Authorization"] = f"Bearer {_secret_in(config.token_file)}"
    if message.kind == "test" and config.format != "teams" and url.host.endswith(_TEAMS_WORKFLOWS):
        log.warning("if %s leads to Teams, set alerts.webhook.format to teams, or it will show nothing", url.host)
    body = json.dumps(_webhook_body(config, message))
    context = tls_context(Access(ca_file=config.ca_file)) if url.scheme == "https" else None
    try:
        with (
            urllib3.ProxyManager(config.proxy, ssl_context=context)
            if config.proxy
            else urllib3.PoolManager(ssl_context=context)
        ) as pool:
            limit = urllib3.Timeout(total=timeout)
            answer = pool.request(
                "POST",
                url.url,
                body,
                headers=headers,
                timeout=limit,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            answer.close()
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        raise UnavailableError(f"cannot post to {url.netloc}: {_webhook_cause(error, timeout)}") from None
    if not 200 <= answer.status < 300:
        raise UnavailableError(
            f"{url.netloc} answered HTTP {answer.status}; check alerts.webhook, and the receiver's log"
        )


def _webhook_body(config: WebhookConfig, message: Message) -> dict[str, object]:
    if config.format == "teams":
        return message.as_teams_card()
    record = message.as_record()
    return {"text": record["text"]} if config.text_only else record


def _webhook_cause(error: Exception, timeout: float) -> str:
    match error:
        case urllib3.exceptions.SSLError():
            return f"TLS failed ({first_line(error)}); for a site's own CA, set alerts.webhook.ca_file"
        case urllib3.exceptions.ProxyError() | urllib3.exceptions.ProxySchemeUnknown():
            return "the proxy failed; check alerts.webhook.proxy"
        case urllib3.exceptions.NewConnectionError():
            return f"{_cause(error.__cause__)}; check the address, and that the receiver is running"
        case urllib3.exceptions.TimeoutError():
            return f"no answer in {timeout:g} s; check the receiver, or raise alerts.timeout"
        case _:
            return "the exchange broke off; check the address, and the receiver's log"


def _to_command(command: Sequence[str], message: Message, timeout: float) -> None:
    """Files in place of pipes: the command need not read its input, and may leave a child that holds its output."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AADHPC_SOURCE_")}
    try:
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
            given.write(json.dumps(message.as_record()).encode() + b"\n")
            given.seek(0)
            process = subprocess.Popen(
                command, stdin=given, stdout=subprocess.DEVNULL, stderr=said, env=environment, start_new_session=True
            )
            try:
                status = process.wait(timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise UnavailableError(f"{command[0]} was stopped after {timeout:g} s; raise alerts.timeout") from None
            said.seek(max(said.seek(0, os.SEEK_END) - 300, 0))
            last_line = said.read(300).decode(errors="replace").strip().splitlines()[-1:]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot run {command[0]}: {_cause(error)}; check alerts.command") from error
    if status:
        raise UnavailableError(": ".join([f"{command[0]} ended with status {status}", *last_line]))


def _secret_in(path: str) -> str:
    text = (secret(path, "") or "").strip()
    if not (text and text.isascii() and text.isprintable()):
        raise InputError(f"{path} must hold one line of ASCII text")
    return text


def _cause(error: object) -> str:
    return getattr(error, "strerror", None) or first_line(error)
