"""`sacct --json`, of Slurm 21.08 to 26.05, as the rows that `sacct -P` would have printed."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from aadhpc.core.errors import InputError, first_line, listing
from aadhpc.jobs.cells import UNSET
from aadhpc.tables.reader import Table, first_lines, open_body

HEADER = (
    *("JobID", "JobIDRaw", "Cluster", "User", "Group", "Account", "Partition", "QOS", "State", "ExitCode", "Submit"),
    *("Eligible", "Start", "End", "ElapsedRaw", "TimelimitRaw", "NodeList", "NNodes", "NCPUS", "ReqCPUS", "NTasks"),
    *("ReqTRES", "AllocTRES", "TotalCPU", "MaxRSS", "TRESUsageInTot", "Priority", "Constraints", "WorkDir"),
    *("SubmitLine", "AdminComment", "SystemComment", "Comment", "OriginalSLUID", "JobName"),
)
_TEXTS = {
    "Cluster": "cluster",
    "OriginalSLUID": "original_sluid",
    "Group": "group",
    "Partition": "partition",
    "QOS": "qos",
    "NodeList": "nodes",
    "Constraints": "constraints",
    "WorkDir": "working_directory",
    "SubmitLine": "submit_line",
    "JobName": "name",
    "AdminComment": "comment.administrator",
    "SystemComment": "comment.system",
    "Comment": "comment.job",
}
_JOBS = re.compile(r'"jobs"\s*:\s*\[')
_FAILURE = re.compile(r'"errors"\s*:\s*\[\s*\{\s*"description"\s*:\s*"([^"]{1,200})')
_BETWEEN = re.compile(r"[\s,]*")
_PIECE = 1 << 20
_LARGEST_JOB = 512 << 20

Record = dict[str, Any]


def rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    """Numbered by job."""
    with open_body(table) as text:
        for number, job in enumerate(_jobs(table, text), 1):
            try:
                found = list(_rows_of(job))
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise _not_from_sacct(table) from error
            for row in found:
                yield number, ["" if (cell := row.get(name)) is None else str(cell).strip() for name in HEADER]


def _not_from_sacct(table: Table) -> InputError:
    beginning = "".join(first_lines(table.path, 100))
    if failure := _FAILURE.search(beginning):
        return InputError(f"{table.path} has no jobs, only sacct's error {failure[1]!r}; export them again")
    keys = dict.fromkeys(re.findall(r'"([\w -]{1,30})"\s*:', beginning[:10_000]))
    return InputError(
        f"{table.path} is JSON, but not what `sacct --json` writes, whose jobs each have a job_id and a time; "
        f"it has {listing(keys, 8) or 'no keys'}; save it as CSV or Parquet"
    )


def _jobs(table: Table, text: IO[str]) -> Iterator[Any]:
    """One at a time, because a year of them is gigabytes. Several documents may follow one another."""
    decoder, buffer = json.JSONDecoder(strict=False), text.read(_PIECE).lstrip()
    inside = seen = buffer.startswith("[")  # as `jq .jobs` leaves them
    place = int(inside)
    while True:
        problem = "it ends in the middle of the jobs"
        if inside:
            place = _BETWEEN.match(buffer, place).end()  # type: ignore[union-attr]
            if buffer.startswith("]", place):
                inside = False
                continue
            try:
                job, place = decoder.raw_decode(buffer, place)
            except (ValueError, RecursionError) as error:
                problem = first_line(getattr(error, "msg", error))
            else:
                yield job
                continue
        elif found := _JOBS.search(buffer, place):
            inside, seen, place = True, True, found.end()
            continue
        buffer = buffer[place if inside else max(place, len(buffer) - 100) :]
        if len(buffer) > _LARGEST_JOB or not (more := text.read(max(_PIECE, len(buffer)))):
            break
        buffer, place = buffer + more, 0
    if inside:
        raise InputError(f"{table.path} is damaged or was cut short ({problem}); export the jobs again")
    if not seen:
        raise _not_from_sacct(table)


def _rows_of(job: Record) -> Iterator[Record]:
    job_id, steps = _shown_id(job), job.get("steps") or []
    allocated, requested = _tres(job, "tres.allocated"), _tres(job, "tres.requested")
    row = {name: _at(job, path) for name, path in _TEXTS.items()} | _run(job, allocated)
    yield row | {
        "JobID": job_id,
        "JobIDRaw": job["job_id"],
        "User": job.get("user") or _at(job, "association.user"),
        "Account": job.get("account") or _at(job, "association.account"),
        "State": _first(_at(job, "state.current")),
        "Submit": _number(job, "time.submission") or None,
        "Eligible": _number(job, "time.eligible") or None,
        "TimelimitRaw": _number(job, "time.limit"),
        "NNodes": allocated.get("node") or job.get("allocation_nodes") or requested.get("node"),
        "ReqCPUS": _number(job, "required.CPUs"),
        "ReqTRES": _tres_text(requested),
        "Priority": _number(job, "priority"),
        # Before 23.02 a job's own figure is always zero.
        "TotalCPU": round(_cpu_seconds(job) or sum(map(_cpu_seconds, steps)), 3),
    }
    for step in steps:
        # Slurm calls what a step took in, memory among it, "requested".
        largest, total = (_tres(step, f"tres.requested.{kind}").get("mem") for kind in ("max", "total"))
        yield _run(step, _tres(step, "tres.allocated")) | {
            "JobID": f"{job_id}.{_step_name(step)}",
            "Cluster": row["Cluster"],
            "State": _first(step.get("state")),
            "NodeList": _at(step, "nodes.range"),
            "NNodes": _number(step, "nodes.count"),
            "NTasks": _number(step, "tasks.count"),
            "TotalCPU": round(_cpu_seconds(step), 3),
            "MaxRSS": largest,
            "TRESUsageInTot": total and f"mem={total}",
        }


def _run(record: Record, allocated: dict[str, int]) -> Record:
    signal = _number(record, "exit_code.signal.id") or _number(record, "exit_code.signal.signal_id")
    return {
        "Start": _number(record, "time.start") or None,
        "End": _number(record, "time.end") or None,
        "ElapsedRaw": record["time"]["elapsed"],
        "ExitCode": f"{_number(record, 'exit_code.return_code') or 0}:{signal or 0}",
        "NCPUS": allocated.get("cpu"),
        "AllocTRES": _tres_text(allocated),
    }


def _shown_id(job: Record) -> str:
    array, task, waiting = _number(job, "array.job_id"), _number(job, "array.task_id"), _at(job, "array.task")
    if array and task is not None:
        return f"{array}_{task}"
    if array and waiting:
        at_once = _number(job, "array.limits.max.running.tasks")
        return f"{array}_[{_tasks(waiting)}{f'%{at_once}' if at_once else ''}]"
    if (leader := _number(job, "het.job_id")) and (offset := _number(job, "het.job_offset")) is not None:
        return f"{leader}+{offset}"
    return str(job["job_id"])


def _tasks(mask: str) -> str:
    """`1-3,7` from the bits of 0x8E."""
    if not mask.startswith("0x"):
        return mask.partition("%")[0]
    spans = (found.span() for found in re.finditer("1+", f"{int(mask, 16):b}"[::-1]))
    return ",".join(f"{first}-{after - 1}" if after - first > 1 else str(first) for first, after in spans)


def _step_name(step: Record) -> str:
    """The id is `batch` or 0 up to 22.05, an object in 23.02, and `12.batch` later."""
    name = _at(step, "step.id")
    name = str(name.get("step_id") if isinstance(name, dict) else name).rpartition(".")[2].lower()
    name = {str(UNSET - 2): "extern", str(UNSET - 3): "batch", str(UNSET - 4): "interactive"}.get(name, name)
    return (
        name if name in ("batch", "extern", "interactive") else "".join(itertools.takewhile(str.isdigit, name)) or "0"
    )


def _at(record: Any, path: str) -> Any:
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _number(record: Record, path: str) -> int | None:
    """From 23.02 many numbers are objects, which say whether they are set."""
    value = _at(record, path)
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    value = int(value) if isinstance(value, str) and value.isdecimal() else value
    return int(value) if isinstance(value, int | float) and 0 <= value < UNSET else None


def _first(state: Any) -> Any:
    """From 23.11 a state is a list: the state itself, then flags. sacct shows some of those in its place."""
    if not isinstance(state, list):
        return state
    return next((flag for flag in state if flag in ("REQUEUED", "RESIZING", "REVOKED")), state[0] if state else None)


def _cpu_seconds(record: Record) -> float:
    return (_number(record, "time.total.seconds") or 0) + (_number(record, "time.total.microseconds") or 0) / 1e6


def _tres(record: Record, path: str) -> dict[str, int]:
    return {
        "/".join(filter(None, (entry["type"], entry.get("name")))): entry["count"]
        for entry in _at(record, path) or ()
        if 0 <= (entry.get("count") or -1) < 1 << 62
    }


def _tres_text(amounts: dict[str, int]) -> str:
    return ",".join(f"{name}={amount}{'M' * (name == 'mem')}" for name, amount in sorted(amounts.items()))
