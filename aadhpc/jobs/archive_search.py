"""Finding runs in an archive, at the cost of the days that hold them.

A run is filed under the day of its end. The statistics at the end of a day's file show whether it can hold an id, or a
run that began long before. If it can, a few columns show which rows do, and only those are read whole.
"""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.archive import JOBS_FILE, MANIFEST, PROVISIONAL, day_folders, latest_end, readable_day
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.jobs import records
from aadhpc.jobs.archive import jobs_in
from aadhpc.tables.reader import read_errors
from aadhpc.tables.unpacking import open_parquet

_IDS, _TIMES = ("job_id", "raw_id"), ("submit", "start", "end")
_ROWS_AT_ONCE = 4096
# A report asks about the same days for each of its pages.
_DAYS_KEPT_IN_MEMORY = 8


class ArchivedJobs:
    def __init__(self, archive: Path) -> None:
        self._archive = archive
        self._ranges = functools.cache(_ranges)
        self._columns = functools.lru_cache(_DAYS_KEPT_IN_MEMORY)(_columns)

    def summary(self) -> str:
        days = [path.parent.name for path in self._files(-math.inf)]
        return f"the jobs that ended from {min(days)} to {max(days)}" if days else "no job records"

    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        wanted = sorted(set(job_ids))
        among = functools.partial(pc.is_in, value_set=pa.array(wanted, pa.string()))

        def may_hold(path: Path) -> bool:
            ranges = (bounds for name in _IDS for bounds in self._ranges(path)[name])
            return any(bounds is None or _has_one_within(wanted, *bounds) for bounds in ranges)

        def chosen(path: Path) -> Any:
            shown, raw = self._columns(path, _IDS).columns
            parents = pc.replace_substring_regex(shown, r"^(\d+)[_+].*", r"\1")
            return pc.or_(pc.or_(among(shown), among(raw)), among(parents))

        return _jobs(self._rows(filter(may_hold, self._files(-math.inf)), chosen))

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        stretch = -math.inf if since is None else since, math.inf if until is None else until
        return _jobs(self.rows_between(*stretch))

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        nodes = pa.array(sorted({node for job in jobs for node in job.nodes}), pa.string())

        def on_those_nodes(path: Path, overlaps: Any) -> Any:
            rows = pc.indices_nonzero(overlaps)
            lists = self._columns(path, (*_TIMES, "nodes"))["nodes"].take(rows).combine_chunks()
            shared = pc.list_parent_indices(lists).filter(pc.is_in(lists.flatten(), value_set=nodes))
            return pc.is_in(pc.indices_nonzero(pc.or_(overlaps, True)), value_set=rows.take(shared))

        stretches = _stretches(jobs)
        return _jobs(itertools.chain.from_iterable(self._between(*one, on_those_nodes) for one in stretches))

    def rows_between(self, since: float, until: float) -> Iterator[tuple[Path, pa.Table]]:
        """Each day's runs that overlap a stretch of time, as they are stored."""
        return self._between(since, until, lambda _, overlaps: overlaps)

    def _between(
        self, since: float, until: float, narrowed: Callable[[Path, Any], Any]
    ) -> Iterator[tuple[Path, pa.Table]]:
        def may_hold(path: Path) -> bool:
            ranges = self._ranges(path)
            ends_later = any(bounds is None or bounds[1] >= since for bounds in ranges["end"])
            return ends_later and any(
                bounds is None or bounds[0] <= until for name in _TIMES for bounds in ranges[name]
            )

        def chosen(path: Path) -> Any:
            columns = self._columns(path, (*_TIMES, "nodes"))
            submit, start, end = (pc.divide(columns[name].cast(pa.int64()).cast("f8", False), 1e6) for name in _TIMES)
            # One that never ran may have its end for a start, and counts from its submission.
            began = pc.if_else(pc.less(start, end).fill_null(False), start, pc.min_element_wise(submit, start, end))
            return narrowed(path, pc.and_(pc.greater_equal(end, since), pc.less_equal(began, until)).fill_null(True))

        return self._rows(filter(may_hold, self._files(since)), chosen)

    def _files(self, since: float) -> Iterator[Path]:
        return (path for end, path in self._days if end >= since)

    @functools.cached_property
    def _days(self) -> list[tuple[float, Path]]:
        listed = (
            day for day in day_folders(self._archive) if (day / MANIFEST).exists() or (day / PROVISIONAL).exists()
        )
        return [(latest_end(day), day / JOBS_FILE) for day in listed if (day / JOBS_FILE).exists()]

    def _rows(self, files: Iterator[Path], chosen: Callable[[Path], Any]) -> Iterator[tuple[Path, pa.Table]]:
        for path in files:
            with read_errors(path):
                if pc.any(rows := chosen(path)).as_py() and readable_day(path.parent):
                    yield path, _read(path, rows)


def _read(path: Path, chosen: Any) -> pa.Table:
    kept, first = [], 0
    with open_parquet(path) as file:
        for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            kept.append(pa.table(batch).filter(chosen[first : first + len(batch)]))
            if not pc.any(chosen[(first := first + len(batch)) :]).as_py():
                break
    return pa.concat_tables(kept)


def _columns(path: Path, names: Sequence[str]) -> pa.Table:
    with open_parquet(path) as file:
        return file.read(list(names), use_threads=False)


def _ranges(path: Path) -> dict[str, list[tuple[Any, Any] | None]]:
    """The least and the greatest value of these columns in each row group, with None where the file does not say."""
    ranges: dict[str, list[tuple[Any, Any] | None]] = {name: [] for name in (*_IDS, *_TIMES)}
    with read_errors(path), open_parquet(path) as file:
        for group in map(file.metadata.row_group, range(file.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                if (name := column.path_in_schema) not in ranges:
                    continue
                if (known := column.statistics) is None:
                    ranges[name].append(None)
                elif known.has_min_max:
                    is_time = name in _TIMES
                    ranges[name].append(
                        (known.min_raw / 1e6, known.max_raw / 1e6) if is_time else (known.min, known.max)
                    )
    return ranges


def _has_one_within(job_ids: Sequence[str], least: str, greatest: str) -> bool:
    """The ids are sorted as text, in which an array's own id may come before the least: 12, 120, 12_3."""
    is_between = bisect.bisect_left(job_ids, least) < bisect.bisect_right(job_ids, greatest)
    beginnings = (least[:length] for length in range(1, len(least)))
    return is_between or any(bisect.bisect_left(job_ids, one) < bisect.bisect_right(job_ids, one) for one in beginnings)


def _stretches(jobs: Sequence[Job]) -> list[tuple[float, float]]:
    """When they ran. Those within a day of each other make one stretch."""
    joined: list[tuple[float, float]] = []
    for start, end in sorted((job.start or 0, math.inf if job.end is None else job.end) for job in jobs):
        if joined and start <= joined[-1][1] + DAY:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def _jobs(days: Iterator[tuple[Path, pa.Table]]) -> list[Job]:
    jobs = [job for path, rows in days for job in jobs_in(rows, path)]
    return records.jobs_of(records.runs_of(jobs)) if jobs else []
