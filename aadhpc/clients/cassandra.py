"""Queries to Cassandra: credentials, TLS, paging, time limits, and plain errors."""

import contextlib
import logging
import re
import socket
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar
from urllib.parse import SplitResult

from aadhpc.clients.access import host_and_port, login, tls_context, without_credentials
from aadhpc.core.config import Access, SourceConfig
from aadhpc.core.errors import AadError, InputError, UnavailableError, first_line, missing_extra, suggestion
from aadhpc.core.pace import Pace
from aadhpc.core.times import DAY

try:
    import cassandra
    from cassandra import cluster, connection, policies, protocol
    from cassandra.auth import PlainTextAuthProvider
    from cassandra.query import tuple_factory
except ModuleNotFoundError as error:
    raise missing_extra("reading Cassandra", "cassandra", error) from error

DEFAULT_PORT = 9042
ROWS_A_PAGE = 5000
PAGES_AT_ONCE = 8

_NAME = re.compile(r"\w+", re.ASCII)
_DRIVER_ERRORS = (
    cassandra.DriverException,
    cassandra.AuthenticationFailed,
    cluster.NoHostAvailable,
    connection.ConnectionException,
    connection.ProtocolError,
    protocol.ErrorMessage,
    OSError,
)
_BROKEN_CONNECTION = (cluster.NoHostAvailable, connection.ConnectionException, OSError)

# The driver logs a traceback for each failure that it also raises.
logging.getLogger("cassandra").propagate = False

Label = TypeVar("Label")
Page = list[tuple[Any, ...]]


class Query(NamedTuple):
    """CQL with a `?` for each value."""

    text: str
    values: tuple[object, ...] = ()
    page_size: int = ROWS_A_PAGE


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def path_names(url: SplitResult, *parts: str) -> list[str]:
    """The names in an address's path, one for each of `parts`."""
    names = url.path.strip("/").split("/")
    if len(names) != len(parts) or not all(map(_NAME.fullmatch, names)):
        raise InputError(f"the address is not valid; write it as {url.scheme}://host:{DEFAULT_PORT}/{'/'.join(parts)}")
    return names


class _Transport(cluster.DefaultConnection):  # type: ignore[misc]
    """The driver does not notice a stream that ends in the middle of an answer, and spins until its time limit."""

    def handle_read(self, *event: object) -> None:
        super().handle_read(*event)
        with contextlib.suppress(OSError):
            # Beneath TLS, which has no way to peek.
            if not socket.socket.recv(self._socket, 1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                self.close()


class _Connection:
    """A session and what was prepared on it. A failed one is replaced whole, so nothing waits on a back-off."""

    def __init__(self, driver: Any, timeout: float) -> None:
        self.close = weakref.finalize(self, _shut_down, driver)
        self.close.atexit = False  # the driver does that itself
        self._session = driver.connect()
        self._session._default_timeout = timeout  # `prepare` takes its limit from nowhere else
        self._prepared: dict[str, Any] = {}

    def send(self, query: Query, paging_state: bytes | None) -> Any:
        if query.text not in self._prepared:
            self._prepared[query.text] = self._session.prepare(query.text)
        statement = self._prepared[query.text].bind(query.values)
        statement.fetch_size = query.page_size
        return self._session.execute_async(statement, paging_state=paging_state)


class _Request(NamedTuple):
    query: Query
    paging_state: bytes | None
    sent_on: _Connection
    answer: Any


class CassandraClient:
    """Connects on first use, and again after a failure. `section` names its part of the configuration in messages.

    Only the node in the address is spoken to, and it fetches from the others. So the password goes to no other
    host, the certificate is checked against a name that the site chose, and one open port is enough.
    """

    def __init__(self, url: SplitResult, config: Access, section: str) -> None:
        self._endpoint = connection.DefaultEndPoint(*host_and_port(url, DEFAULT_PORT))
        self.location = without_credentials(url)
        self._login = login(url, config)
        self._tls = tls_context(config) if url.scheme.endswith("+tls") else None
        self._timeout = config.timeout
        self._section, self._pace = section, Pace(config.queries_a_second if isinstance(config, SourceConfig) else None)
        self._lock = threading.Lock()
        self._connection: _Connection | None = None

    def tables(self, keyspace: str) -> set[str]:
        query = Query("SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?", (keyspace,))
        if not (tables := {name for (name,) in self.rows(query)}):
            every = [name for (name,) in self.rows(Query("SELECT keyspace_name FROM system_schema.keyspaces"))]
            if keyspace not in every:
                known = [name for name in every if not name.startswith("system")]
                raise InputError(f"{self.location}: there is no keyspace {keyspace!r}. {suggestion(keyspace, known)}")
        return tables

    def rows(self, query: Query) -> Iterator[tuple[Any, ...]]:
        for _, page in self.pages([(None, query)]):
            yield from page

    def pages(self, queries: Iterable[tuple[Label, Query]]) -> Iterator[tuple[Label, Page]]:
        """The pages of many queries, a few of which are under way at any time. Each query's come in order."""
        waiting = iter(queries)
        under_way: deque[tuple[Label, _Request]] = deque()
        while True:
            while len(under_way) < PAGES_AT_ONCE and (labelled := next(waiting, None)):
                under_way.append((labelled[0], self._send(labelled[1], None)))
            if not under_way:
                return
            label, request = under_way.popleft()
            result = self._receive(request)
            if result.paging_state:
                under_way.append((label, self._send(request.query, result.paging_state)))
            # The driver's list hangs on a reference cycle, and hundreds of them can pile up between collections.
            page = result.current_rows.copy()
            result.current_rows.clear()
            if page:
                yield label, page

    def _send(self, query: Query, paging_state: bytes | None, retry: bool = True) -> _Request:
        self._pace.wait()
        current = self._connect()
        try:
            return _Request(query, paging_state, current, current.send(query, paging_state))
        except _DRIVER_ERRORS as error:
            self._give_up_unless(retry, current, error)
        return self._send(query, paging_state, retry=False)

    def _receive(self, request: _Request, retry: bool = True) -> Any:
        try:
            return request.answer.result()
        except _DRIVER_ERRORS as error:
            self._give_up_unless(retry, request.sent_on, error)
        return self._receive(self._send(request.query, request.paging_state, retry=False), retry=False)

    def _give_up_unless(self, retry: bool, failed: _Connection, error: Exception) -> None:
        """Only a broken connection is worth a second try at once: a store that is slow needs less work, not more."""
        failed.close()
        if not (retry and isinstance(error, _BROKEN_CONNECTION)):
            raise self._explain(error, connected=True) from error

    def _connect(self) -> _Connection:
        with self._lock:
            if self._connection is None or not self._connection.close.alive:
                try:
                    self._connection = _Connection(self._driver(), self._timeout)
                except _DRIVER_ERRORS as error:
                    raise self._explain(error, connected=False) from error
            return self._connection

    def _driver(self) -> Any:
        endpoint = self._endpoint
        profile = cluster.ExecutionProfile(
            policies.HostFilterPolicy(policies.RoundRobinPolicy(), lambda host: host.endpoint == endpoint),
            policies.FallthroughRetryPolicy(),
            consistency_level=cassandra.ConsistencyLevel.ONE,  # as KairosDB reads
            request_timeout=self._timeout,
            row_factory=tuple_factory,
        )
        return cluster.Cluster(
            [endpoint],
            auth_provider=PlainTextAuthProvider(*self._login) if self._login else None,
            ssl_context=self._tls,
            connection_class=_Transport,
            execution_profiles={cluster.EXEC_PROFILE_DEFAULT: profile},
            protocol_version=4,  # the newest that Cassandra 3 speaks
            connect_timeout=self._connect_timeout,
            control_connection_timeout=self._connect_timeout,
            reconnection_policy=policies.ConstantReconnectionPolicy(DAY),
            schema_metadata_enabled=False,
            token_metadata_enabled=False,
            prepare_on_all_hosts=False,
            monitor_reporting_enabled=False,
        )

    @property
    def _connect_timeout(self) -> float:
        return min(10, self._timeout)

    def _explain(self, error: Exception, connected: bool) -> AadError:
        if isinstance(error, cluster.NoHostAvailable) and isinstance(error.errors, dict):
            error = next(iter(error.errors.values()), error)
        where, section, said = self.location, self._section, _servers_words(error)
        # The driver reports any error during the login as a refusal, even that the roles cannot be read just now.
        if isinstance(error, cassandra.AuthenticationFailed) and re.search("code=0100|requires auth", str(error)):
            problem = "refused the credentials" if self._login else "asks for a password"
            return InputError(f"{where} {problem}; set {section}.user and {section}.password_file")
        if isinstance(error, cassandra.Unauthorized):
            return InputError(f"{where} refused the query: {said}; grant that role SELECT on the keyspace")
        if isinstance(error, cassandra.RequestValidationException):
            return InputError(f"{where} refused the query: {said}; check the keyspace and its tables")
        if isinstance(error, cassandra.OperationTimedOut) and connected:
            return UnavailableError(
                f"{where} did not answer in {self._timeout:g} s; check it, or raise {section}.timeout"
            )
        if isinstance(error, cassandra.OperationTimedOut) or (not connected and "timed out" in said):
            return UnavailableError(f"{where} did not answer in {self._connect_timeout:g} s; check it, and the port")
        if isinstance(error, OSError) and "SSL" in said:
            return UnavailableError(
                f"TLS with {where} failed: {said}; use the certificate's host name, and set {section}.ca_file "
                "for a site's own CA"
            )
        if not isinstance(error, (*_BROKEN_CONNECTION, connection.ProtocolError)):
            return UnavailableError(f"{where} could not answer: {said}; check `nodetool status` and Cassandra's log")
        if connected:
            return UnavailableError(f"{where} broke off its answer: {said}; check Cassandra's log")
        return UnavailableError(
            f"cannot reach {where}: {said}; check the address, that Cassandra is running, and whether it needs +tls"
        )


def _servers_words(error: Exception) -> str:
    """The cause, without the driver's wrapping."""
    if found := re.search(r'message="(.*?)"(?: info=|>|$)|Last error: (.*)', str(error)):
        return first_line(found[1] or found[2])
    return first_line(getattr(error, "strerror", None) or error)


def _shut_down(driver: Any) -> None:
    """It waits for the driver's threads: they may be stuck until a time limit, and the collector may run in one."""
    threading.Thread(target=driver.shutdown, name="cassandra shutdown").start()
