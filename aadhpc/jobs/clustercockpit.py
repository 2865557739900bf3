"""The job records of ClusterCockpit's job archive."""

import itertools
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from pathlib import Path

from aadhpc.core.clustercockpit import (
    IDS_A_GROUP,
    META,
    Cluster,
    JobArchive,
    Meta,
    Run,
    Statistic,
    decoded,
    in_base_unit,
    read_json,
)
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.jobs import records
from aadhpc.jobs.formats.layout import Layout, table_of
from aadhpc.jobs.rows import Column, Rows, in_batches

_HEADER = (
    *("JobID", "JobIDRaw", "Cluster", "User", "Account", "Partition", "State", "Submit", "Start", "ElapsedRaw"),
    *("time_limit_s", "NodeList", "NNodes", "NCPUS", "gpus", "requested_memory_mb", "used_memory_bytes", "JobName"),
    *("ArrayJobId", "Shared"),
)
_TASK = re.compile(r"\bArrayTaskId=(\d+)\s")
_ANY_OTHER = "(any that shared it)"

log = logging.getLogger(__name__)


class CockpitJobs:
    """A run is filed under its id and its start. So one that began over `longest_run_days` ago is taken to be over."""

    def __init__(self, path: Path, longest_run_days: float = math.inf) -> None:
        self._archive, self._longest = JobArchive(path), longest_run_days * DAY

    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        parents = dict.fromkeys(job_id.partition("_")[0] for job_id in job_ids)
        own = list(self._read(run for parent in parents for run in self._archive.runs_of(parent)))
        tasks = [task for run, job in own if job.array_job_id == job.job_id for task in self._other_tasks(run)]
        return self._jobs([*tasks, *own])

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        return self._jobs(self._between(since or -math.inf, math.inf if until is None else until))

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        """A record says whether its nodes were shared, and only the whole archive could say with whom."""
        sharing = (job for job in jobs if job.extra.get("Shared") == "yes")
        return [*jobs, *(Job(_ANY_OTHER, "", job.nodes, job.start, job.end, cluster=job.cluster) for job in sharing)]

    def summary(self) -> str:
        return self._archive.summary()

    def history_rows(self, since: float, until: float, kind: type[Column]) -> Iterator[Rows]:
        """The analyses need to know when a job was submitted, which is recorded only from version 3."""
        dated = Counter[bool]()

        def row(run: Run, job: Meta) -> list[str]:
            dated[bool(job.submit_time)] += 1
            return _row(job, self._archive.cluster(run.cluster), run, job.submit_time or job.start_time)

        yield from self._batches(itertools.starmap(row, self._between(since, until)), kind)
        if not dated:
            log.info("no job is found; %s has %s", self._archive.path, self.summary())
        elif dated[False]:
            log.info(
                "%s: %d jobs have no submit time, and count as not having waited", self._archive.path, dated[False]
            )

    def _between(self, since: float, until: float) -> Iterator[tuple[Run, Meta]]:
        begun = (run for run in self._archive.runs() if since - self._longest <= run.start < until)
        return (found for found in self._read(begun) if found[1].start_time + found[1].duration >= since)

    def _other_tasks(self, last: Run) -> Iterator[tuple[Run, Meta]]:
        """The last task of an array keeps its id. The others are given later ones, and mostly start before it."""
        for group in self._archive.groups(last.cluster):
            if group >= last.job_id // IDS_A_GROUP:
                early = [run for run in self._archive.runs_in(last.cluster, group) if run.start < last.start + DAY]
                if not early:
                    return
                later = (run for run in early if run.job_id > last.job_id)
                yield from (found for found in self._read(later) if found[1].array_job_id == last.job_id)

    def _read(self, runs: Iterable[Run]) -> Iterator[tuple[Run, Meta]]:
        for run in runs:
            try:
                yield run, read_json(run.folder / META, Meta)
            except InputError as error:
                log.warning("job %d is left out: %s", run.job_id, error)

    def _jobs(self, found: Iterable[tuple[Run, Meta]]) -> list[Job]:
        cells = (_row(job, self._archive.cluster(run.cluster), run, job.submit_time) for run, job in found)
        normaliser = records.normaliser()
        for rows in self._batches(cells, Column):
            normaliser.add(rows)
        return records.jobs_of(normaliser.finish())

    def _batches(self, cells: Iterable[list[str]], kind: type[Column]) -> Iterator[Rows]:
        layout = Layout("json", table_of(self._archive.path, _HEADER), database=str(self._archive.path))
        return in_batches(layout, UTC, enumerate(cells, 1), kind)


def _row(job: Meta, cluster: Cluster, run: Run, submit: int) -> list[str]:
    """A task's number is recorded only in what scontrol showed, if the site keeps that."""
    nodes, task = job.resources or [], _TASK.search(f"{job.details.slurm_info} ")
    values = {
        "JobID": f"{job.array_job_id}_{task[1]}" if task and job.array_job_id else str(job.job_id),
        "JobIDRaw": str(job.job_id),
        "Cluster": job.cluster or run.cluster,
        "User": job.user,
        "Account": job.project,
        "Partition": job.partition,
        "State": job.job_state,
        "Submit": submit,
        "Start": job.start_time,
        "ElapsedRaw": f"{max(job.duration, 0):.0f}",
        "time_limit_s": round(job.walltime),
        "NodeList": ",".join(node.hostname for node in nodes),
        "NNodes": len(nodes) or job.num_nodes,
        "NCPUS": job.num_hwthreads or round(sum(cluster.threads_of(job, node) for node in nodes)),
        "gpus": job.num_acc or sum(len(node.accelerators or ()) for node in nodes),
        "requested_memory_mb": round(job.requested_memory),
        "used_memory_bytes": round(_peak_memory(job, run) * len(nodes)),
        "JobName": job.details.job_name,
        "ArrayJobId": job.array_job_id,
        "Shared": "yes" if job.shares_nodes else "no",
    }
    return [str(values[name] or "").strip() for name in _HEADER]


def _peak_memory(job: Meta, run: Run) -> float:
    """Of the fullest node, which is the job's own only if no other could be there."""
    if job.shares_nodes or "mem_used" not in (job.statistics or {}):
        return 0
    assert job.statistics
    try:
        used = decoded(job.statistics["mem_used"], Statistic, run.folder / META)
    except InputError:
        return 0
    factor, unit = in_base_unit(used.unit)
    return max(used.max or 0, 0) * factor if unit == "B" else 0
