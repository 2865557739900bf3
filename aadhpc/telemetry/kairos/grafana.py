"""KairosDB behind Grafana's data source proxy, as ExaMon sites run it."""

from urllib.parse import SplitResult, parse_qsl, quote

from msgspec import Raw, Struct

from aadhpc.clients.http import Answer, HttpClient, RefusedQueryError
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import AadError, InputError, UnavailableError, suggestion

DEFAULT_PORT = 3000

_API = "/api/datasources"


class _Identity(Struct):
    id: int | None = None
    uid: str = ""


class _Named(Struct):
    name: str


class _StatusError(Exception):
    """An answer other than 200. What it means depends on what was asked; `plain` is the general reading."""

    def __init__(self, status: int, body: str, plain: Exception) -> None:
        self.status, self.body, self.plain = status, body, plain

    @property
    def no_such_route(self) -> bool:
        """Releases differ in the status for an unknown id. Grafana's errors have a `message`, KairosDB's `errors`."""
        return self.status == 404 or (self.status in (400, 500) and '"message"' in self.body)


class _Http(HttpClient):
    def _refusal(self, status: int, body: str) -> Exception:
        return _StatusError(status, body, super()._refusal(status, body))


def datasource_name(url: SplitResult, config: SourceConfig) -> str | None:
    """From `?grafana=<name>` in the address, else from the configuration. None if Grafana is not in use."""
    match parse_qsl(url.query, keep_blank_values=True):
        case []:
            return config.grafana_datasource
        case [("grafana", name)] if name:
            return name
    raise InputError("all that may follow the ? in a KairosDB address is grafana=<data source name>")


class GrafanaClient:
    """The data source is looked up on first use, and again when Grafana no longer knows it by the same id."""

    def __init__(self, url: SplitResult, config: SourceConfig, name: str) -> None:
        self._http, self._name = _Http(url, config, DEFAULT_PORT), name
        self.location = f"{self._http.location}?grafana={quote(name, safe='')}"
        self._route: str | None = None

    def request(self, path: str, answer_type: type[Answer], body: object = None) -> Answer:
        """GET, or POST if there is a body, to a path of KairosDB's."""
        if known := self._route:
            try:
                return self._http.request(known + path, answer_type, body)
            except _StatusError as refusal:
                if not refusal.no_such_route:
                    raise self._explain(refusal, known) from None
        for route in self._look_up():
            try:
                answer = self._http.request(route + path, answer_type, body)
            except _StatusError as refusal:
                if not refusal.no_such_route:
                    raise self._explain(refusal, route) from None
                last = refusal
            else:
                self._route = route
                return answer
        if last.status != 404:
            raise last.plain
        raise InputError(
            f"{self.location} has no KairosDB API (HTTP 404); check the data source's name, and its URL in Grafana"
        )

    def _look_up(self) -> list[str]:
        """One or two routes, best first. Grafana proxies by uid from release 9, and has deprecated numeric ids."""
        name = quote(self._name, safe="")
        # On Grafana 7 only an admin may read a data source, but anyone may ask for its numeric id.
        for path in (f"{_API}/name/{name}", f"{_API}/id/{name}"):
            try:
                found = self._http.request(path, _Identity)
            except _StatusError as refusal:
                if refusal.status == 404:
                    raise self._unknown_name(refusal) from None
                if refusal.status != 403:
                    raise refusal.plain from None
                continue
            routes = [f"{_API}/proxy/uid/{quote(found.uid, safe='')}"] if found.uid else []
            routes += [f"{_API}/proxy/{found.id}"] if found.id else []
            if not routes:
                raise UnavailableError(f"{self._http.location} does not answer as Grafana does; check the port")
            return routes
        raise self._forbidden()

    def _unknown_name(self, refusal: _StatusError) -> Exception:
        try:
            hint = suggestion(self._name, [one.name for one in self._http.request(_API, list[_Named])])
        except _StatusError as listing:
            if listing.status == 404:
                return refusal.plain
            hint = "Its name is in Grafana's list of data sources."
        return InputError(f"Grafana at {self._http.location} has no data source {self._name!r}. {hint}")

    def _forbidden(self) -> Exception:
        return InputError(
            f"{self.location} is closed to this user (HTTP 403); in Grafana, let it query the data source"
        )

    def _explain(self, refusal: _StatusError, route: str) -> Exception:
        if refusal.status == 403:
            return self._forbidden()
        if refusal.status not in (502, 504):
            return refusal.plain
        # Older releases answer 502 both for a time-out and for a store that is down, which no shorter range cures.
        try:
            self._http.request(f"{route}/api/v1/version", Raw)
        except (_StatusError, AadError):
            return UnavailableError(
                f"{self.location} cannot reach KairosDB (HTTP {refusal.status}); "
                "check that it is running, and the data source's URL in Grafana"
            )
        return RefusedQueryError(
            f"{self.location} gave up waiting for KairosDB (HTTP {refusal.status}); "
            "raise `timeout` under [dataproxy] in grafana.ini",
            refusal.body,
            too_much=True,
        )
