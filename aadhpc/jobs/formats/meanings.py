"""Whether a table's columns mean what their names say. Its first rows show that."""

import contextlib
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC

from aadhpc.core.blanks import NOT_RECORDED
from aadhpc.core.times import HOUR, parse_time
from aadhpc.jobs import cells
from aadhpc.jobs.formats.fields import find_fields, is_slurmdbds, unit_of
from aadhpc.tables.reader import Table, plain_name

_FORMS: Mapping[str, tuple[Callable[[str], object], str]] = {
    **dict.fromkeys(("cpus", "gpus", "NNodes", "ReqNodes", "ReqCPUS", "NTasks"), (cells.count, "counts")),
    **dict.fromkeys(("elapsed", "wait", "Timelimit", "cpu_seconds"), (cells.seconds, "durations")),
    **dict.fromkeys(("ReqMem", "MaxRSS"), (cells.size, "amounts of memory")),
}
_SITES_TRES = re.compile(r"(?:^|,)(1\d{3})=[1-9]")
_COMPLETED = cells.NUMBERED_STATES.index("COMPLETED")

Found = Mapping[str, int]

log = logging.getLogger(__name__)


class Sample:
    """Where the caller `needs_hosts`, they may be named by numbers."""

    def __init__(self, table: Table, rows: Sequence[Sequence[str]], *, needs_hosts: bool) -> None:
        self._table, self._rows, self._needs_hosts = table, rows, needs_hosts

    def trusted_fields(self) -> dict[str, int]:
        """The position of each of FIELDS. Where a name does not fit its values, the next best is tried."""
        header, moved = list(self._table.header), dict[str, int]()
        while misfit := self._first_misfit(found := find_fields(header)):
            column, meant = misfit
            header[found[column]] = ""
            moved.setdefault(meant, found[column])
        found = {column: place for column, place in moved.items() if column} | found
        if "gpus" not in found and (own := _SITES_TRES.search(",".join(self._filled(found.get("tres"))))):
            log.warning(
                "%s: only the site's `sacctmgr show tres` says what TRES %s is, so it is not read; "
                "if it is GPUs, write gres/gpu= for %s=",
                *(self._table.path, own[1], own[1]),
            )
        return found

    def has_state_numbers(self, found: Found) -> bool:
        """Whether they are Slurm's. Elsewhere 0 and 1 are for jobs that have ended, which to Slurm they are not."""
        if "state" not in found or is_slurmdbds(self._table.header):
            return "state" in found
        states = [cells.state_number(row[found["state"]]) for row in self._rows]
        ends = self._times(found, "end") if "end" in found else [1.0] * len(states)
        ended = {state for state, end in zip(states, ends, strict=True) if end}
        are_numbers = all(cells.state_number(text) is not None for text in self._filled(found["state"]))
        return are_numbers and _COMPLETED in ended and ended.isdisjoint((0, 1))

    def _first_misfit(self, found: Found) -> tuple[str, str] | None:
        """One of FIELDS, and which other its column really is, if any."""
        for column, place in found.items():
            name = plain_name(self._table.header[place])
            if name == "nodes" and self._counts_nodes(found):
                return column, "NNodes"
            if name == "queue" and self._is_between(found, place, "submit", "start", units=[1]):
                return column, "wait"
            if name.startswith("walltime") and self._is_no_limit(found, column):
                return column, ""
            if problem := self._problem(found, column):
                log.info("%s: %s is not read, because %s", self._table.path, self._table.header[place], problem)
                return column, ""
        return None

    def _problem(self, found: Found, column: str) -> str | None:
        texts = self._filled(found[column])
        if column in _FORMS and texts and all(_is_other_than(_FORMS[column][0], text) for text in texts):
            return f"it has {texts[0][:30]!r} in place of {_FORMS[column][1]}"
        if column == "elapsed" and self._is_in_other_unit(found):
            return "it is far from the time between start and end"
        return None

    def _counts_nodes(self, found: Found) -> bool:
        """A column called `nodes` is as often their number as their names."""
        texts = self._filled(found["nodes"])
        if "NNodes" in found:
            return bool(texts) and texts == self._filled(found["NNodes"]) and not self._needs_hosts
        return bool(texts) and not self._needs_hosts and all(re.fullmatch(r"([1-9]\d*|0)(\.0)?", one) for one in texts)

    def _is_no_limit(self, found: Found, column: str) -> bool:
        """A bare `walltime` is the request at some sites, and the runtime at others."""
        if column != "Timelimit" or re.search("req|limit", self._table.header[found[column]], re.IGNORECASE):
            return False
        can_tell = any(self._spans(found, "start", "end"))
        return not can_tell or self._is_between(found, found[column], "start", "end", units=[1, 60, HOUR])

    def _is_in_other_unit(self, found: Found) -> bool:
        place = found["elapsed"]
        pairs = self._beside(place, unit_of("elapsed", self._table.header[place]), self._spans(found, "start", "end"))
        # The clocks may have changed by an hour. Few jobs are suspended for nine tenths of their time.
        ratios = [seconds / span for seconds, span in pairs if seconds and span > 60 and span - seconds != HOUR]
        return 2 * sum(not 0.1 < ratio < 10 for ratio in ratios) > len(ratios)

    def _is_between(self, found: Found, place: int, first: str, last: str, units: Sequence[int]) -> bool:
        """Whether most of a column, in one of these units, is the time from one moment to another."""
        spans = self._spans(found, first, last)
        for unit in units:
            pairs = [pair for pair in self._beside(place, unit, spans) if any(pair)]
            if 2 * sum(abs(seconds - span) <= max(min(unit, 60), span / 100) for seconds, span in pairs) > len(pairs):
                return True
        return False

    def _beside(self, place: int, unit: int, spans: Sequence[float | None]) -> list[tuple[float, float]]:
        pairs = zip((cells.seconds_if_any(row[place], unit) for row in self._rows), spans, strict=True)
        return [(seconds, span) for seconds, span in pairs if seconds is not None and span is not None]

    def _spans(self, found: Found, first: str, last: str) -> list[float | None]:
        times = zip(self._times(found, first), self._times(found, last), strict=True)
        return [ended - began if began and ended else None for began, ended in times]

    def _times(self, found: Found, column: str) -> list[float | None]:
        times: list[float | None] = [None] * len(self._rows)
        for number, row in enumerate(self._rows if column in found else ()):
            with contextlib.suppress(ValueError):  # reading will name it
                times[number] = parse_time(row[found[column]], UTC, day_first=self._table.day_first)
        return times

    def _filled(self, place: int | None) -> list[str]:
        return [] if place is None else [row[place] for row in self._rows if row[place].lower() not in NOT_RECORDED]


def _is_other_than(parse: Callable[[str], object], text: str) -> bool:
    """A number that is only written wrongly is for the reader to refuse."""
    try:
        parse(text)
    except ValueError:
        return not re.fullmatch(r"[-\d.,:' ]+[A-Za-z]{0,3}", text)
    return False
