"""From rows of accounting text, live or saved, to jobs with their steps."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol, TypeVar

from aadhpc.core.errors import InputError
from aadhpc.core.job import Job, Step
from aadhpc.core.times import Zone, parse_time
from aadhpc.jobs import cells
from aadhpc.slurm.addressing import COMMENT_FIELDS
from aadhpc.slurm.hostlist import expand_hosts

# Asked of sacct only so that a backup has them.
_KEPT = ("ExitCode", "Eligible", "Timelimit", "ReqMem", "ReqTRES", "NNodes")

# The columns that are understood, by their names in sacct (first) and elsewhere.
COLUMNS: Mapping[str, tuple[str, ...]] = {
    "job_id": ("JobID", "job", "id", "JobIDRaw"),
    "raw_id": ("JobIDRaw", "raw_id"),
    "cluster": ("Cluster",),
    "user": ("User", "user_name", "user_id", "UID"),
    "account": ("Account", "account_name"),
    "partition": ("Partition", "part", "queue"),
    "qos": ("QOS",),
    "state": ("State", "job_state"),
    "submit": ("Submit", "submit_time"),
    "start": ("Start", "start_time"),
    "end": ("End", "end_time"),
    "elapsed": ("Elapsed", "ElapsedRaw", "elapsed_time"),
    "nodes": ("NodeList", "nodes", "node", "hosts", "host"),
    "cpus": ("NCPUS", "AllocCPUS", "cpus", "cpu_cnt", "num_cpus"),
    "tres": ("AllocTRES",),
    "cpu_seconds": ("TotalCPU", "cpu_seconds"),
    "name": ("JobName", "name"),
    **{field: (field,) for field in COMMENT_FIELDS + _KEPT},
}
PARSED = {*COLUMNS, "gpus"} - {*_KEPT, "tres", "elapsed"}

_STEP_ID = re.compile(cells.STEP_ID)

Row = Mapping[str, str]
Value = TypeVar("Value")


class Clock(Protocol):
    def __call__(self, text: str, *, fold: int = 0) -> float | None: ...


def clock_for(zone: Zone, day_first: bool | None = None) -> Clock:
    return functools.partial(parse_time, zone=zone, day_first=day_first)


def jobs_from_rows(
    rows: Iterable[tuple[str, Row]], zone: Zone, *, live: bool = False, day_first: bool | None = None
) -> list[Job]:
    """Each row comes with where it is from, for messages. A step joins the latest run of its job.

    Clocks that differ can make something end before it starts. For a step, or in `live` accounting and sacct's
    saved output, which nobody can be asked to mend, it then took no time.
    """
    clock, jobs, steps = clock_for(zone, day_first), dict[int, Job](), dict[int, list[Step]]()
    latest: dict[tuple[str, str], int] = {}
    before_their_jobs: list[tuple[int, str, Row]] = []

    def add(number: int, where: str, row: Row, *, last_chance: bool) -> None:
        step_id = _STEP_ID.fullmatch(row["job_id"])
        if step_id and not live and step_id[2].isdigit() and not re.match(cells.NO_USER, row.get("user", "")):
            step_id = None  # other schedulers number an array's tasks so, and a step has no user
        try:
            if step_id and (owner := latest.get((row.get("cluster", ""), step_id[1]))) is not None:
                step = Step(
                    step_id[2].lower(), *_placement(row, clock, lenient=True), seconds_if_any(row, "cpu_seconds")
                )
                steps.setdefault(owner, []).append(step)
            elif step_id and not last_chance:
                before_their_jobs.append((number, where, row))
            elif not step_id or step_id[2].isdigit():
                jobs[number] = _job(row, clock, lenient=live)
                latest[jobs[number].cluster, row["job_id"]] = number
        except ValueError as error:
            raise InputError(f"{where}: {error}") from error

    for number, (where, row) in enumerate(rows):
        add(number, where, row, last_chance=False)
    for stray in before_their_jobs:
        add(*stray, last_chance=True)
    for owner, its_steps in steps.items():
        jobs[owner] = dataclasses.replace(jobs[owner], steps=tuple(its_steps))
    return [jobs[number] for number in sorted(jobs)]


def clean_job_id(text: str) -> str:
    """Spreadsheets and pandas turn job 12 into 12.0."""
    return text.removesuffix(".0")


def through_repeated_hour(texts: tuple[str, str], clock: Clock, elapsed: float | None) -> tuple[float, float]:
    """When the clocks go back, a local time has two readings. Take the start and end that fit the elapsed time."""
    starts, ends = ([clock(text, fold=fold) or 0 for fold in (0, 1)] for text in texts)
    pairs = [(first, last) for first in starts for last in ends if first <= last] or [(starts[0], ends[0])]
    return min(pairs, key=lambda pair: abs(pair[1] - pair[0] - (elapsed or 0)))


def _job(row: Row, clock: Clock, *, lenient: bool) -> Job:
    job_id = clean_job_id(row["job_id"])
    if not job_id:
        raise ValueError("the job id is blank")
    nodes, start, end = _placement(row, clock, lenient=lenient)
    return Job(
        job_id=job_id,
        raw_id=clean_job_id(row.get("raw_id") or job_id),
        nodes=nodes,
        start=start,
        end=end,
        submit=cell(row, "submit", clock),
        state=cells.state(row.get("state", "")),
        cluster=row.get("cluster", ""),
        user=row.get("user", ""),
        account=row.get("account", ""),
        partition=row.get("partition", ""),
        qos=row.get("qos", ""),
        name=row.get("name", ""),
        cpus=cell(row, "cpus", cells.count),
        gpus=cell(row, "gpus", cells.count) or cells.gpus(row.get("tres", "")),
        cpu_seconds=seconds_if_any(row, "cpu_seconds") if lenient else cell(row, "cpu_seconds", cells.seconds),
        comments={field: row[field] for field in COMMENT_FIELDS if row.get(field)},
        extra={COLUMNS.get(name, [name])[0]: text for name, text in row.items() if text and name not in PARSED},
    )


def _placement(row: Row, clock: Clock, *, lenient: bool) -> tuple[tuple[str, ...], float | None, float | None]:
    nodes = () if cells.is_no_hosts(row.get("nodes", "")) else cell(row, "nodes", expand_hosts) or ()
    start, end = cell(row, "start", clock), cell(row, "end", clock)
    if start is None or end is None:
        return nodes, start, end
    if end == 0 < start:  # as Slurm's database has it for a job that still runs
        return nodes, start, None
    elapsed = seconds_if_any(row, "elapsed")
    if end < start or (elapsed is not None and abs(end - start - elapsed) > 1):
        start, end = through_repeated_hour((row["start"], row["end"]), clock, elapsed)
    if end < start and not lenient:
        raise ValueError(f"it ends ({row['end']}) before it starts ({row['start']})")
    return nodes, start, max(start, end)


def cell(row: Row, column: str, parse: Callable[[str], Value | None]) -> Value | None:
    if not row.get(column):
        return None
    try:
        return parse(row[column])
    except ValueError as error:
        raise ValueError(f"{column}: {error}") from error


def seconds_if_any(row: Row, column: str) -> float | None:
    with contextlib.suppress(ValueError):
        return cell(row, column, cells.seconds)
    return None
