"""From rows of accounting text, live or saved, to jobs with their steps."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from aadhpc.core.errors import InputError
from aadhpc.core.job import Job, Step
from aadhpc.core.times import Zone, parse_time
from aadhpc.slurm.hostlist import expand_hosts

COMMENT_FIELDS = ("AdminComment", "SystemComment", "Comment")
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
_PARSED = {*COLUMNS, "gpus"} - {*_KEPT, "tres", "elapsed"}

_STEP_ID = re.compile(r"(\d+(?:[_+]\d+)?)\.(batch|extern|interactive|\d+)(?:\+\d+)?")
_DURATION = re.compile(r"(?:(\d{1,12})-)?(?:(\d{1,12}):)??(?:(\d{1,12}):)?(\d{1,18}(?:\.\d+)?)")
_GPUS = re.compile(r"gres/gpu(:[^=]*)?=(\d{1,12})")
_GPU_SHARES = re.compile(r"gres/(shard|mps)(:[^=]*)?=[1-9]")

Row = Mapping[str, str]
Value = TypeVar("Value")


def jobs_from_rows(rows: Iterable[tuple[str, Row]], zone: Zone, *, live: bool = False) -> list[Job]:
    """Each row comes with where it is from, for messages. A step joins the latest run of its job.

    Clocks that differ can make something end before it starts. For a step, or in `live` accounting, which nobody
    can be asked to mend, it then took no time.
    """
    jobs: list[Job] = []
    steps: dict[int, list[Step]] = {}
    latest: dict[tuple[str, str], int] = {}
    for where, row in rows:
        try:
            step_id = _STEP_ID.fullmatch(row["job_id"])
            owner = latest.get((row.get("cluster", ""), step_id[1])) if step_id else None
            if step_id and owner is not None:
                step = Step(step_id[2], *_placement(row, zone, lenient=True), _cell(row, "cpu_seconds", _seconds))
                steps.setdefault(owner, []).append(step)
            elif not step_id or step_id[2].isdigit():
                jobs.append(_job(row, zone, lenient=live))
                latest[jobs[-1].cluster, row["job_id"]] = len(jobs) - 1
        except ValueError as error:
            raise InputError(f"{where}: {error}") from error
    for owner, its_steps in steps.items():
        jobs[owner] = dataclasses.replace(jobs[owner], steps=tuple(its_steps))
    return jobs


def clean_job_id(text: str) -> str:
    """Spreadsheets and pandas turn job 12 into 12.0."""
    return text.removesuffix(".0")


def _job(row: Row, zone: Zone, *, lenient: bool) -> Job:
    job_id = clean_job_id(row["job_id"])
    if not job_id:
        raise ValueError("the job id is blank")
    nodes, start, end = _placement(row, zone, lenient=lenient)
    return Job(
        job_id=job_id,
        raw_id=clean_job_id(row.get("raw_id") or job_id),
        nodes=nodes,
        start=start,
        end=end,
        submit=_cell(row, "submit", lambda text: parse_time(text, zone)),
        state=row.get("state", "").partition(" ")[0].upper(),  # "CANCELLED by 1000"
        cluster=row.get("cluster", ""),
        user=row.get("user", ""),
        account=row.get("account", ""),
        partition=row.get("partition", ""),
        qos=row.get("qos", ""),
        name=row.get("name", ""),
        cpus=_cell(row, "cpus", _count),
        gpus=_cell(row, "gpus", _count) or _gpus(row.get("tres", "")),
        cpu_seconds=_cell(row, "cpu_seconds", _seconds),
        comments={field: row[field] for field in COMMENT_FIELDS if row.get(field)},
        extra={COLUMNS.get(name, [name])[0]: text for name, text in row.items() if text and name not in _PARSED},
    )


def _placement(row: Row, zone: Zone, *, lenient: bool) -> tuple[tuple[str, ...], float | None, float | None]:
    nodes = _cell(row, "nodes", expand_hosts) or ()
    start = _cell(row, "start", lambda text: parse_time(text, zone))
    end = _cell(row, "end", lambda text: parse_time(text, zone))
    if start is None or end is None:
        return nodes, start, end
    elapsed = _seconds(row.get("elapsed", ""))
    if end < start or (elapsed is not None and abs(end - start - elapsed) > 1):
        start, end = _through_repeated_hour(row, zone, start, end, elapsed)
    if end < start and not lenient:
        raise ValueError(f"it ends ({row['end']}) before it starts ({row['start']})")
    return nodes, start, max(start, end)


def _through_repeated_hour(
    row: Row, zone: Zone, start: float, end: float, elapsed: float | None
) -> tuple[float, float]:
    """When the clocks go back, a local time has two readings. Take the pair that fits the elapsed time."""
    starts = (start, parse_time(row["start"], zone, fold=1) or start)
    ends = (end, parse_time(row["end"], zone, fold=1) or end)
    pairs = [(first, last) for first in starts for last in ends if first <= last] or [(start, end)]
    return min(pairs, key=lambda pair: abs(pair[1] - pair[0] - (elapsed or 0)))


def _cell(row: Row, column: str, parse: Callable[[str], Value]) -> Value | None:
    if not row.get(column):
        return None
    try:
        return parse(row[column])
    except ValueError as error:
        raise ValueError(f"{column}: {error}") from error


def _count(text: str) -> int:
    """sacct shortens 2048 to 2K."""
    if not (found := re.fullmatch(r"(\d{1,12}(?:\.\d+)?)([KM]?)", text)):
        raise ValueError(f"{text!r} is not a count")
    return round(float(found[1]) * {"": 1, "K": 1 << 10, "M": 1 << 20}[found[2]])


def _seconds(text: str) -> float | None:
    """[days-][hours:][minutes:]seconds. None for sacct's words, such as INVALID."""
    if not (found := _DURATION.fullmatch(text)):
        return None
    return sum(float(part) * unit for part, unit in zip(found.groups("0"), (86_400, 3600, 60, 1), strict=True))


def _gpus(tres: str) -> int:
    """The total if it is listed, else the sum over GPU types. A share of a GPU counts as one."""
    counts = {kind: int(count) for kind, count in _GPUS.findall(tres)}
    return counts.get("", sum(counts.values())) or int(bool(_GPU_SHARES.search(tres)))
