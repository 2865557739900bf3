"""The two ways to reach Slurm's accounting database: its commands, and pyslurm."""

import importlib.util
import math
import secrets
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import AadError, InputError, UnavailableError
from aadhpc.core.job import SLUID_COLUMNS, Job
from aadhpc.core.pace import Pace
from aadhpc.jobs import pyslurm_child
from aadhpc.jobs.formats.fields import COLUMNS
from aadhpc.jobs.records import jobs_from_rows
from aadhpc.jobs.selection import time_covered
from aadhpc.slurm.accounting import Accounting, check_comment, comment_address, id_batches
from aadhpc.slurm.commands import between, last_words, output_of, run_limited, run_slurm
from aadhpc.slurm.hostlist import fold_hosts

_LONGEST_ARGUMENT = 100_000
_WHO_MAY_WRITE = "writing a comment takes AdminLevel=Operator"
# Given these states, sacct picks runs by their end, and includes jobs that were cancelled while held.
_ENDED_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,RV,TO"
_AS_SUBMITTED = {"submit_line": "SubmitLine", "work_dir": "WorkDir"}
_SLUID = SLUID_COLUMNS[0]
# Slurm may be upgraded under a running service.
_FIELDS_TRUSTED_SECONDS = 300

Answer = TypeVar("Answer")


def open_accounting(config: SlurmConfig) -> Accounting:
    return PyslurmAccounting(config) if config.interface == "pyslurm" else CommandAccounting(config)


class CommandAccounting:
    """Reads runs with sacct, and writes comments with sacctmgr."""

    def __init__(self, config: SlurmConfig) -> None:
        self._config, self.pace = config, Pace(config.calls_a_second)
        self._has_sluids, self._asked_at = False, -math.inf

    def runs_of(self, job_ids: Sequence[str], cluster: str | None = None) -> list[Job]:
        runs: dict[str, Job] = {}
        for batch in id_batches(job_ids):
            runs |= {run.key: run for run in self._sacct([f"--jobs={','.join(batch)}"], cluster)}
        return list(runs.values())

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        """Runs that overlap a stretch of time; by default, since midnight."""
        runs = self._sacct(between(since, until), None)
        first = _midnight() if since is None else since
        # sacct leaves out the steps that lie outside the stretch, and their CPU time too.
        cut = [run for run in runs if run.span and (run.span[0] < first or run.span[1] > (until or math.inf))]
        whole = {
            run.key: run
            for cluster in {run.cluster for run in cut}
            for run in self.runs_of([run.job_id for run in cut if run.cluster == cluster], cluster)
        }
        return [whole.get(run.key, run) for run in runs]

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        runs = []
        for cluster in {job.cluster for job in jobs if self._config.shared_nodes}:
            own = [job for job in jobs if job.cluster == cluster]
            nodes = fold_hosts(tuple({node for job in own for node in job.nodes}))
            only_those = [f"--nodelist={nodes}"] * (len(nodes) < _LONGEST_ARGUMENT)
            runs += self._sacct(["--allocations", *only_those, *between(*time_covered(own))], cluster, submitted=False)
        return runs

    def runs_ended(self, first: int, last: int) -> list[Job]:
        return self._sacct(["--allocations", f"--state={_ENDED_STATES}", *between(first, last)], None, submitted=False)

    def running_within(self, seconds: float) -> list[Job]:
        """Asks slurmdbd, and so spares slurmctld. Steps and pending jobs, which can be very many, are left out."""
        window = [f"--starttime=now-{int(seconds) + 1}", "--endtime=now"]
        return self._sacct(["--allocations", "--state=RUNNING", *window], None)

    def write_comment(self, runs: Sequence[Job], field: str, text: str) -> None:
        check_comment(field, text)
        if not runs:
            return
        where = [f"jobid={','.join(map(comment_address, runs))}"]
        if cluster := runs[0].cluster:
            where.append(f"cluster={cluster}")
        self.pace.wait()
        try:
            run_slurm(self._config, "sacctmgr", ["-i", "modify", "job", "where", *where, "set", f"{field}={text}"])
        except UnavailableError as error:
            raise UnavailableError(f"{error} ({_WHO_MAY_WRITE})") from error

    def cells(self, fields: Sequence[str], selection: Sequence[str], cluster: str | None = None) -> list[str]:
        """These fields of each row in turn."""
        # sacct escapes nothing, so the delimiter must be one that no job's name could have guessed.
        delimiter = f"<{secrets.token_hex(8)}>"
        everybody = not any(flag.startswith("--user=") for flag in selection)
        arguments = [*["--allusers"] * everybody, "--duplicates", "--noheader", "--noconvert", "--parsable"]
        arguments += [f"--delimiter={delimiter}", f"--format={','.join(fields)}", *selection]
        if cluster := cluster or self._config.cluster:
            arguments.append(f"--clusters={cluster}")
        self.pace.wait()
        *cells, rest = run_slurm(self._config, "sacct", arguments).split(delimiter)
        if len(cells) % len(fields) or rest.strip():
            raise UnavailableError("sacct's output stops in the middle of a record; try again")
        return cells

    def has_sluids(self) -> bool:
        """sacct refuses a field that it does not know. It lists those that it does without asking slurmdbd."""
        if time.monotonic() - self._asked_at > _FIELDS_TRUSTED_SECONDS:
            self._has_sluids = _SLUID in run_slurm(self._config, "sacct", ["--helpformat"]).split()
            self._asked_at = time.monotonic()
        return self._has_sluids

    def _sacct(self, selection: Sequence[str], cluster: str | None, *, submitted: bool = True) -> list[Job]:
        fields = {column: names[0] for column, names in COLUMNS.items()} | (_AS_SUBMITTED if submitted else {})
        if self.has_sluids():
            fields[_SLUID] = _SLUID
        cells = self.cells(list(fields.values()), selection, cluster)
        firsts = range(0, len(cells), len(fields))
        return _jobs("sacct", [dict(zip(fields, cells[first : first + len(fields)], strict=True)) for first in firsts])


class PyslurmAccounting:
    """pyslurm runs in a child process for each call."""

    def __init__(self, config: SlurmConfig) -> None:
        if not importlib.util.find_spec("pyslurm"):
            raise _unusable("it is not installed")
        self._config, self._commands = config, CommandAccounting(config)

    def runs_of(self, job_ids: Sequence[str], cluster: str | None = None) -> list[Job]:
        if self._needs_sacct():
            return self._commands.runs_of(job_ids, cluster)
        runs: dict[str, Job] = {}
        for batch in id_batches(job_ids):
            rows = self._call(cluster, list[dict[str, str]], "rows_of", batch)
            runs |= {run.key: run for run in _jobs("pyslurm", rows)}
        return list(runs.values())

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        """Runs that overlap a stretch of time; by default, since midnight."""
        first, last = math.floor(_midnight() if since is None else since), None if until is None else math.ceil(until)
        return [
            run
            for run in self.runs_of(self._call(None, list[str], "ids_between", first, last))
            if (run.end is None or run.end >= first) and (last is None or (run.submit or 0) <= last)
        ]

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        return self._commands.runs_beside(jobs)

    def runs_ended(self, first: int, last: int) -> list[Job]:
        return self._commands.runs_ended(first, last)

    def write_comment(self, runs: Sequence[Job], field: str, text: str) -> None:
        check_comment(field, text)
        # pyslurm takes an empty text for no change. It also selects by number alone, and the number of an array's
        # last task or of a heterogeneous job's leader selects the whole job. sacctmgr can do both.
        numbered = [run for run in runs if text and comment_address(run).isdigit()]
        if others := [run for run in runs if run not in numbered]:
            self._commands.write_comment(others, field, text)
        if not numbered:
            return
        try:
            self._call(runs[0].cluster, type(None), "write_comment", [run.raw_id for run in numbered], field, text)
        except UnavailableError as error:
            raise UnavailableError(f"{error} ({_WHO_MAY_WRITE})") from error

    def _needs_sacct(self) -> bool:
        """pyslurm gives no SLUIDs."""
        try:
            return self._commands.has_sluids()
        except AadError:
            return False

    def _call(self, cluster: str | None, answer_type: type[Answer], method: str, *arguments: object) -> Answer:
        request = {"cluster": cluster or self._config.cluster, "method": method, "arguments": arguments}
        command = [sys.executable, "-P", pyslurm_child.__file__]
        self._commands.pace.wait()
        done = run_limited(self._config, "pyslurm", command, msgspec.json.encode(request))
        if done.returncode == pyslurm_child.CANNOT_IMPORT:
            raise _unusable(last_words(done))
        return msgspec.json.decode(output_of("pyslurm", done), type=answer_type)


def _jobs(origin: str, rows: Sequence[Mapping[str, str]]) -> list[Job]:
    """What a user typed is taken out of `extra`, all of which goes into backups."""

    def moved(job: Job) -> Job:
        extra = dict(job.extra)
        typed = {field: extra.pop(field, "") for field in _AS_SUBMITTED}
        return replace(job, extra=extra, submit_line=typed["submit_line"], work_dir=typed["work_dir"])

    return list(map(moved, jobs_from_rows(origin, rows, UTC, from_sacct=True)))


def _unusable(cause: str) -> InputError:
    return InputError(
        f"cannot use pyslurm: {cause}; it must be built against this site's Slurm release and installed beside "
        "aadhpc, or else set slurm.interface to commands"
    )


def _midnight() -> float:
    return datetime.now(UTC).astimezone().replace(hour=0, minute=0, second=0).timestamp()
