"""The HTTP API that Prometheus and VictoriaMetrics share. Times are Unix milliseconds, and ranges are [start, end)."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeVar
from urllib.parse import SplitResult, quote, urlencode

import numpy as np
from msgspec import Raw, Struct, field, json
from numpy.typing import NDArray

from aadhpc.clients.http import AnswerTooLargeError, HttpClient, RefusedQueryError
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, UnavailableError, first_line

DEFAULT_PORT = 9090

# Prometheus 3 and VictoriaMetrics leave out a range's left end, Prometheus 2 does not, and parsing may lose 1 ms.
_MARGIN_MS = 2
_TOO_MANY_SAMPLES = re.compile("too many samples|maxSamplesPer|not enough memory")
_BAD_QUERY = re.compile(r'"errorType":\s*"(bad_data|execution|400|422)"')
# VictoriaMetrics gives a busy moment the error type of a bad query.
_BUSY = re.compile("timeout exceeded|deadline|maxConcurrentRequests")
_REASON = re.compile(r'"error":\s*("(?:[^"\\]|\\.)*")')
_ECHO_OF_QUERY = re.compile(r'^error when executing query="(?:[^"\\]|\\.)*" [^:]*: ')


class TooManySamplesError(InputError):
    """A shorter range may pass."""


class Samples(NamedTuple):
    """One series. `labels` leaves out the metric's name."""

    labels: dict[str, str]
    times: NDArray[np.int64]
    values: NDArray[np.float64]


class _Series(Struct):
    metric: dict[str, str]
    values: Raw = Raw(b"[]")  # decoded one series at a time, to save memory; a native histogram has none
    value: tuple[float, str] | None = None  # in place of `values`, if the query was for one moment

    def samples(self) -> Samples:
        """Its labels still have the metric's name."""
        pairs = [self.value] if self.value else json.decode(self.values, type=list[tuple[float, str]])
        times = np.rint(np.array([time for time, _ in pairs]) * 1000).astype(np.int64)
        return Samples(self.metric, times, np.array([float(value) for _, value in pairs]))


class _Matrix(Struct):
    result: list[_Series]


class _Answer(Struct):
    warnings: list[str] | None = None
    is_partial: bool = field(default=False, name="isPartial")


class _SeriesAnswer(_Answer, kw_only=True):
    data: _Matrix


class SavedAnswer(_Answer):
    """One that was not checked when it came, and may be a refusal."""

    data: _Matrix | None = None
    error: str = ""


class _LabelAnswer(_Answer, kw_only=True):
    data: list[str] | None


Answer = TypeVar("Answer", bound=_Answer)


class PrometheusApi:
    def __init__(self, url: SplitResult, config: SourceConfig) -> None:
        self._client = HttpClient(url, config, DEFAULT_PORT)
        self.location = self._client.location

    def metric_names(self) -> list[str]:
        # Given no start, or 0, VictoriaMetrics may list only what was written lately.
        return self._get("label/__name__/values", _LabelAnswer, {"start": 1}).data or []

    def label_values(self, label: str, selector: str, start: int, end: int) -> list[str]:
        """The index knows times only roughly, so some values may be of series outside the range."""
        arguments = {"match[]": selector, "start": (start - _MARGIN_MS) / 1000, "end": (end + _MARGIN_MS) / 1000}
        return self._get(f"label/{quote(label, safe='')}/values", _LabelAnswer, arguments).data or []

    def stored(self, selector: str, start: int, end: int) -> list[Samples]:
        """Raw samples: an instant query for a range looks back no further than that range."""
        arguments = {"query": f"{selector}[{end - start + 2 * _MARGIN_MS}ms]", "time": (end + _MARGIN_MS) / 1000}
        return list(_within(self._get("query", _SeriesAnswer, arguments), start, end))

    def evaluated(self, query: str, start: int, end: int, step: int) -> list[Samples]:
        """The query's value at `start` and at each step after it."""
        arguments = {
            "query": query,
            "start": start / 1000,
            "end": (start + (end - 1 - start) // step * step) / 1000,
            "step": f"{step}ms",
            # Without these, VictoriaMetrics moves the steps to suit its cache, and repeats a value over the last 30 s.
            # Release 1.79 ignores the second.
            "nocache": 1,
            "latency_offset": "1ms",
        }
        answer = self._get("query_range", _SeriesAnswer, arguments, warnings_mean_gaps=False)
        return list(_within(answer, start, end))

    def _get(
        self, path: str, answer_type: type[Answer], arguments: dict[str, object], *, warnings_mean_gaps: bool = True
    ) -> Answer:
        try:
            answer = self._client.request(f"/api/v1/{path}?{urlencode(arguments)}", answer_type)
        except AnswerTooLargeError as error:
            raise TooManySamplesError(f"{self.location} has too many samples for one answer") from error
        except RefusedQueryError as error:
            if "unsupported path" in error.body:  # VictoriaMetrics, where others answer 404
                raise InputError(f"{self.location} has no such API; check the port and the path prefix") from error
            if not (found := _REASON.search(error.body)):
                raise
            reason = _shortened(_ECHO_OF_QUERY.sub("", json.decode(found[1], type=str)))
            if _TOO_MANY_SAMPLES.search(error.body):
                raise TooManySamplesError(f"{self.location} says: {reason}") from error
            if _BAD_QUERY.search(error.body) and not _BUSY.search(error.body):
                raise InputError(f"{self.location} refused the query: {reason}") from error
            raise UnavailableError(f"{self.location} failed: {reason}; check its load and its log") from error
        # Queries also draw warnings about their style. Plain reads draw them only when some storage is missing.
        if answer.is_partial or (answer.warnings and warnings_mean_gaps):
            why = first_line(answer.warnings[0]) if answer.warnings else "some storage did not answer"
            raise UnavailableError(f"{self.location} gave only part of its data ({why}); check the store's log")
        return answer


def _shortened(reason: str) -> str:
    """The cause comes last, after however many layers wrapped it."""
    reason = " ".join(reason.split())
    return reason if len(reason) <= 300 else f"…{reason[-300:]}"


def _within(answer: _SeriesAnswer, start: int, end: int) -> Iterator[Samples]:
    for labels, times, values in map(_Series.samples, answer.data.result):
        if (inside := (start <= times) & (times < end)).any():
            labels.pop("__name__", None)
            yield Samples(labels, times[inside], values[inside])
