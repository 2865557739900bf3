"""Dividing a day's copy into parts that can be done, resumed and shared out one by one."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from aadhpc.backup.selection import Selection, digest
from aadhpc.clients.http import RefusedQueryError
from aadhpc.core.archive import Part
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.telemetry.source import Source, Store

JOBS_PART = Part("jobs")

_JOBS_A_PART = 2000
# A metric with a stream this dense is split by node.
_HIGH_RATE_PERIOD_US = 100_000
_PROBED_STREAMS = 64
_STORES_OWN_METRICS = "kairosdb."


def plan_parts(
    source: Source, selection: Selection, span: tuple[float, float], done: Sequence[Part], jobs: Callable[[], list[Job]]
) -> list[Part]:
    """The parts for what is selected and not among `done`."""
    copied, wanted = [metric for part in done for metric in part.metrics], not_yet_copied(selection, done)
    if not (store := source.by_time):
        if not wanted and (any(map(holds_whole_profiles, done)) or not selection.everything):
            return []
        part = (
            Part("", profiles=True, leaves_out=tuple(sorted(metric.name for metric in copied)))
            if selection.everything
            else Part("", tuple(wanted), profiles=True)
        )
        return _by_job(part, jobs())
    if selection.everything:
        have = {metric.name for metric in copied + wanted if not metric.query}
        names = sorted(name for name in source.metric_names() if not name.startswith(_STORES_OWN_METRICS))
        wanted += [Metric(name) for name in names if name not in have]
    parts = [part for metric in wanted if not metric.query for part in _by_time(store, metric, span)]
    if queries := tuple(metric for metric in wanted if metric.query):
        parts += _by_job(Part("", queries), jobs())
    return parts


def not_yet_copied(selection: Selection, done: Sequence[Part]) -> list[Metric]:
    """Of the metrics that were named. A PromQL template is not the stored metric of the same name."""
    if any(map(holds_whole_profiles, done)):
        return []
    have = {(metric.name, bool(metric.query)) for part in done for metric in part.metrics}
    return [metric for metric in selection.chosen if (metric.name, bool(metric.query)) not in have]


def holds_whole_profiles(part: Part) -> bool:
    return part.profiles and not part.metrics


def _by_job(part: Part, jobs: Sequence[Job]) -> list[Part]:
    slices = max(math.ceil(len(jobs) / _JOBS_A_PART), 1)
    return [
        msgspec.structs.replace(part, name=f"jobs {index + 1} of {slices} ({digest(part)})", slice=(index, slices))
        for index in range(slices)
    ]


def _by_time(store: Store, metric: Metric, span: tuple[float, float]) -> list[Part]:
    # A metric that the store refuses is left to fail as a part of its own, which holds up no other.
    with contextlib.suppress(RefusedQueryError, InputError):
        nodes = store.nodes_with(metric, *span) if _is_high_rate(store, metric, span) else ()
        # Streams without a node can be had only by asking for all.
        if nodes and "" not in nodes:
            return [Part(f"metric {metric.name} on {node}", (metric,), node) for node in nodes]
    return [Part(f"metric {metric.name}", (metric,))]


def _is_high_rate(store: Store, metric: Metric, span: tuple[float, float]) -> bool:
    """Judged by the day's first points. A wrong guess costs only a larger file."""
    seen = set()
    for part in itertools.islice(store.scan(metric, *span), _PROBED_STREAMS):
        if len(part.times) > 10 and 0 < np.median(np.diff(part.times)) < _HIGH_RATE_PERIOD_US:
            return True
        if (stream := (part.node, *part.tags.items())) in seen:
            break
        seen.add(stream)
    return False
