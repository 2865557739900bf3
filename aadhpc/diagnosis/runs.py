"""The runs to diagnose: those of jobs or, in a store that has no job records, what lies between its gaps."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.core.times import HOUR, iso
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.source import Source, Store

# How many metrics are asked where a store has data.
_WITNESSES = 5
# Series assembly fills shorter gaps.
_GAP_PERIODS = 4.5
_FAR_FUTURE = 1e10

log = logging.getLogger(__name__)


class Run(NamedTuple):
    job: Job
    node: str
    start: float
    end: float

    def __str__(self) -> str:
        return f"{self.node} from {iso(self.start)}"


def run_between(node: str, start: float, end: float) -> Run:
    """Runs with one start have one key, which keeps the nodes of a job together in a split."""
    return Run(Job("", "", (node,), start, end), node, start, end)


def store_by_time(source: Source, metrics: Sequence[Metric]) -> Store | None:
    """None if these metrics can be read only job by job."""
    return source.by_time if source.by_time and not any(map(source.is_per_job, metrics)) else None


def runs_of_jobs(source: Source, jobs: Sequence[Job], nodes: Sequence[str]) -> list[Run]:
    """On `nodes`, or on all."""
    runs = (Run(job, node, *job.span) for job in jobs if job.span for node in source.nodes(job))
    return [run for run in runs if not nodes or run.node in nodes]


def runs_of_store(
    store: Store, spec: SeriesSpec, nodes: Sequence[str], since: float | None, until: float | None
) -> list[Run]:
    """By default, in all of a file or in a server's last hour."""
    last = until or (time.time() if store.is_server else _FAR_FUTURE)
    first = since or (last - HOUR if store.is_server else 0)
    if first >= last:
        raise InputError("--since must be before --until, and not in the future")
    if store.is_server:
        log.warning("windows may span a job's start or end, and be labelled wrongly; --jobs sacct cuts them out")
    return find_runs(store, spec, nodes, first, last)


def find_runs(store: Store, spec: SeriesSpec, nodes: Sequence[str], since: float, until: float) -> list[Run]:
    """Of `nodes`, or of all. A node whose samples stop before the others' is reported."""
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for metric in spec.metrics[:: len(spec.metrics) // _WITNESSES + 1]:
        known = store.nodes_with(metric, since, until) if nodes else ()
        asked = [(node, own) for node in nodes for own in names_of(node, known)]
        for node, own in asked if nodes else [("", None)]:
            for points in store.scan(metric, since, until, own):
                if points.node and len(times := points.times / 1e6):
                    gaps = np.diff(times)
                    period = max(spec.step, float(np.median(gaps)) if len(gaps) > 3 else 0)
                    breaks = np.flatnonzero(gaps > (spec.max_gap or _GAP_PERIODS * period))
                    ends = times[np.r_[breaks, -1]] + period
                    spans[node or points.node] += zip(times[np.r_[0, breaks + 1]].tolist(), ends.tolist(), strict=True)
    runs: list[Run] = []
    slack = (spec.max_gap or _GAP_PERIODS * spec.step) - spec.step
    for node in sorted(spans):
        for start, end in sorted(spans[node]):
            if runs and runs[-1].node == node and start - runs[-1].end <= slack:
                runs[-1] = run_between(node, runs[-1].start, max(end, runs[-1].end))
            else:
                runs.append(run_between(node, start, end))
    last = {run.node: run.end for run in runs}
    latest = max(last.values(), default=0)
    if gone := [f"{node} at {iso(end)}" for node, end in last.items() if end < latest - slack]:
        log.warning("samples stop early, and nothing is known after that: %s", listing(gone))
    if runs and (silent := [node for node in nodes if node not in last]):
        log.warning("no samples of %s", listing(silent))
    return runs
