"""Slurm's accounting database through pyslurm, which runs in a child process for each call."""

import importlib.util
import math
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.job import Job
from aadhpc.jobs import pyslurm_child
from aadhpc.jobs.records import jobs_from_rows
from aadhpc.jobs.sacct import CommandAccounting
from aadhpc.slurm.addressing import check_comment, comment_address, id_batches
from aadhpc.slurm.commands import last_words, output_of, run_limited

Answer = TypeVar("Answer")


class PyslurmAccounting:
    def __init__(self, config: SlurmConfig) -> None:
        if not importlib.util.find_spec("pyslurm"):
            raise _unusable("it is not installed")
        self._config, self._commands = config, CommandAccounting(config)

    def runs_of(self, job_ids: Sequence[str], cluster: str | None = None) -> list[Job]:
        runs: dict[str, Job] = {}
        for batch in id_batches(job_ids):
            rows = self._call(cluster, list[dict[str, str]], "rows_of", batch)
            runs |= {run.key: run for run in jobs_from_rows("pyslurm", rows, UTC, from_sacct=True)}
        return list(runs.values())

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        """Runs that overlap a stretch of time; by default, since midnight."""
        if since is None:
            since = datetime.now(UTC).astimezone().replace(hour=0, minute=0, second=0).timestamp()
        first, last = math.floor(since), None if until is None else math.ceil(until)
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
            raise UnavailableError(f"{error} (writing a comment takes AdminLevel=Operator)") from error

    def _call(self, cluster: str | None, answer_type: type[Answer], method: str, *arguments: object) -> Answer:
        request = {"cluster": cluster or self._config.cluster, "method": method, "arguments": arguments}
        command = [sys.executable, "-P", pyslurm_child.__file__]
        self._commands.pace.wait()
        done = run_limited(self._config, "pyslurm", command, msgspec.json.encode(request))
        if done.returncode == pyslurm_child.CANNOT_IMPORT:
            raise _unusable(last_words(done))
        return msgspec.json.decode(output_of("pyslurm", done), type=answer_type)


def _unusable(cause: str) -> InputError:
    return InputError(
        f"cannot use pyslurm: {cause}; it must be built against this site's Slurm release and installed beside "
        "aadhpc, or else set slurm.interface to commands"
    )
