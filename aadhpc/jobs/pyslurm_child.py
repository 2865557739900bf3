"""The only code that imports pyslurm. It runs as a script: one JSON request on stdin, one JSON answer on stdout.

libslurm has no time limit of ours and exits the process on a bad slurm.conf, and importing pyslurm changes how
every later library is loaded. None of that may reach the worker.

Runs are read through two of pyslurm's interfaces. Only `slurmdb_jobs` takes ids such as `12+0` and has the
allocated resources in every release; only `db.Jobs` has the comments. Both keep just the newest run of an id.
"""

import contextlib
import itertools
import json
import os
import pwd
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

CANNOT_IMPORT = 3

_COMMENTS = {"AdminComment": "admin_comment", "SystemComment": "system_comment", "Comment": "comment"}
_NO_VALUE = 0xFFFF_FFFE
_CPU_RESOURCE = "1"
_EARLIEST_TIME = 1_000_000  # that Slurm will parse

Record = dict[str, Any]
Row = dict[str, str]
Run = tuple[int, int]  # the raw id and the submit time, which slurmdbd keeps unique


class Database:
    """One cluster's jobs. Rows have the columns and the notation of sacct's, so that one parser reads both."""

    def __init__(self, pyslurm: Any, cluster: str | None) -> None:
        self._pyslurm, self._db = pyslurm, pyslurm.db
        self._cluster = cluster or self._db.Job().cluster
        self._connection = self._db.Connection.open()
        self._jobs = pyslurm.slurmdb_jobs()
        self._resources = self._db.TrackableResources.load(self._connection)

    def ids_between(self, since: int | None, until: int | None) -> list[str]:
        return [str(record["jobid"]) for record in self._newest([], since, until)]

    def rows_of(self, job_ids: Sequence[str]) -> list[Row]:
        runs = dict(self._with_earlier_runs(self._newest(job_ids, None, None), None))
        return [row for run in sorted(runs) for row in runs[run]]

    def write_comment(self, raw_ids: Sequence[str], field: str, text: str) -> None:
        changes = self._db.Job(**{_COMMENTS[field]: text})
        self._db.Jobs.modify(self._filter(map(int, raw_ids), None), changes, self._connection)
        self._connection.commit()

    def _newest(self, job_ids: Sequence[str], since: int | None, until: int | None, flags: int = 0) -> list[Record]:
        # `get` keeps the conditions that a call leaves out, so the end is always given.
        found = self._jobs.get(
            jobids=list(job_ids),
            starttime=b"uts%d" % max(since, _EARLIEST_TIME) if since is not None else 0,
            endtime=b"uts%d" % max(until, _EARLIEST_TIME) if until is not None else b"now+1",
            flags=flags | self._pyslurm.JOBCOND_FLAG_NO_TRUNC,
            clusters=[self._cluster],
        )
        return list(found.values())

    def _filter(self, raw_ids: Iterable[int], until: int | None) -> Any:
        return self._db.JobFilter(ids=list(raw_ids), clusters=[self._cluster], end_time=until)

    def _with_earlier_runs(self, records: Sequence[Record], until: int | None) -> Iterator[tuple[Run, list[Row]]]:
        """A requeue starts a row with a new submit time, so the run before it is the newest one until then."""
        batches = [(records, until)] if records else []
        while batches:
            records, until = batches.pop()
            yield from self._described(records, until)
            by_submit = defaultdict(set)
            for record in records:
                by_submit[record["submit"]].add(record["jobid"])
            for submit, raw_ids in by_submit.items():
                found = self._newest(list(map(str, raw_ids)), None, submit - 1)
                if earlier := [one for one in found if one["jobid"] in raw_ids and one["submit"] < submit]:
                    batches.append((earlier, submit - 1))

    def _described(self, records: Sequence[Record], until: int | None) -> Iterator[tuple[Run, list[Row]]]:
        raw_ids = [record["jobid"] for record in records]
        loaded = self._db.Jobs.load(self._filter(raw_ids, until), self._connection)
        details = {(job.id, job.submit_time): job for job in loaded.values()}
        components = dict(self._components(raw_ids, until))
        for record in records:
            if _run(record) not in details:
                raise LookupError(f"job {record['jobid']} was requeued while it was being read")
            job_id = components.get(_run(record)) or _shown_id(record)
            steps = [
                self._placed(f"{job_id}.{self._pyslurm.utils.helpers.humanize_step_id(number)}", step)
                | {"cpu_seconds": _cpu_seconds([step])}
                for number, step in record["steps"].items()
            ]
            yield _run(record), [self._job_row(job_id, record, details[_run(record)]), *steps]

    def _components(self, raw_ids: Sequence[int], until: int | None) -> Iterator[tuple[Run, str]]:
        """Records do not say that they are part of a heterogeneous job, but slurmdbd selects by it."""
        no_steps = self._pyslurm.JOBCOND_FLAG_NO_STEP
        kin = self._newest(list(map(str, raw_ids)), None, until, no_steps | self._pyslurm.JOBCOND_FLAG_WHOLE_HETJOB)
        candidates = [f"{record['jobid']}+0" for record in kin]
        for leader in self._newest(candidates, None, until, no_steps) if candidates else []:
            for offset in itertools.count():
                name = f"{leader['jobid']}+{offset}"
                if not (found := self._newest([name], None, until, no_steps)):
                    break
                yield _run(found[0]), name

    def _job_row(self, job_id: str, record: Record, details: Any) -> Row:
        resources = _counts(record["tres_alloc_str"] or record["tres_req_str"])
        return self._placed(job_id, record) | {
            "raw_id": str(record["jobid"]),
            "user": record["user"] or _user_name(record["uid"]),
            "account": record["account"] or "",
            "partition": record["partition"] or "",
            "qos": details.qos or "",
            "state": record["state_str"],
            "submit": _time(record["submit"]),
            "cpus": resources.get(_CPU_RESOURCE, "0"),
            "tres": ",".join(f"{name}={count}" for name, count in self._allocated(record, details).items()),
            "cpu_seconds": _cpu_seconds(list(record["steps"].values())),
            "name": record["jobname"] or "",
            "submit_line": _text(details, "submit_command"),
            "work_dir": _text(details, "working_directory"),
            **{field: _text(details, attribute) for field, attribute in _COMMENTS.items()},
        }

    def _placed(self, job_id: str, record: Record) -> Row:
        return {
            "job_id": job_id,
            "cluster": self._cluster,
            "nodes": record["nodes"] or "",
            "start": _time(record["start"]),
            "end": _time(record["end"]),
        }

    def _allocated(self, record: Record, details: Any) -> dict[str, object]:
        if hasattr(details, "allocated_tres"):  # 25.11, whose TrackableResources is no longer a dict
            generic = details.allocated_tres.gres if details.allocated_tres else {}
            return {f"gres/{name}": resource.count for name, resource in generic.items()}
        counts = _counts(record["tres_alloc_str"])
        return {name: counts[str(kind.id)] for name, kind in self._resources.items() if str(kind.id) in counts}


def _cpu_seconds(steps: list[Record]) -> str:
    microseconds = sum(step["tot_cpu_sec"] * 10**6 + step["tot_cpu_usec"] for step in steps)
    return f"{microseconds // 1000 / 1000:.3f}"


def _run(record: Record) -> Run:
    return record["jobid"], record["submit"]


def _shown_id(record: Record) -> str:
    if waiting := record["array_task_str"]:
        limit = f"%{record['array_max_tasks']}" if record["array_max_tasks"] else ""
        return f"{record['array_job_id']}_[{_ranges(waiting)}{limit}]"
    if record["array_task_id"] != _NO_VALUE:
        return f"{record['array_job_id']}_{record['array_task_id']}"
    return str(record["jobid"])


def _ranges(tasks: str) -> str:
    """slurmdbd has an array's unstarted tasks as a bit mask: 0x2E is 1-3,5."""
    if not tasks.startswith("0x"):
        return tasks
    ranges, first = [], 0
    for bit, same in itertools.groupby(reversed(f"{int(tasks, 16):b}")):
        last = first + len(list(same)) - 1
        if bit == "1":
            ranges.append(f"{first}-{last}" if last > first else str(first))
        first = last + 1
    return ",".join(ranges)


def _counts(resources: str | None) -> dict[str, str]:
    return dict(item.split("=") for item in (resources or "").split(",") if item)


def _time(seconds: int) -> str:
    return str(seconds) if 0 < seconds < _NO_VALUE else ""


def _text(job: Any, attribute: str) -> str:
    """A job's owner can put any bytes in its comment."""
    try:
        return getattr(job, attribute) or ""
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


def _user_name(uid: int) -> str:
    with contextlib.suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return ""


def main() -> int:
    request = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # pyslurm prints now and then
        try:
            import pyslurm
        except ImportError as error:
            sys.stderr.write(f"{error}\n")
            return CANNOT_IMPORT
        database = Database(pyslurm, request["cluster"])
        json.dump(getattr(database, request["method"])(*request["arguments"]), answer)
    return 0


if __name__ == "__main__":
    sys.exit(main())
