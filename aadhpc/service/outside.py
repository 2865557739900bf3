"""Finding heavy work outside any job in the probe's counts, for the sweep."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from aadhpc.core.config import Config
from aadhpc.core.errors import UnavailableError
from aadhpc.core.metrics import Metric
from aadhpc.core.times import HOUR
from aadhpc.jobs.outside import OutsideWork, is_outside
from aadhpc.probe.counters import CPU, JOB_TAG, OUTSIDE_TAG, SINCE_TAG
from aadhpc.scoring.scorer import Scorer
from aadhpc.store.journal import Journal
from aadhpc.store.outside import note_suspect
from aadhpc.store.verdicts import VerdictStore
from aadhpc.telemetry.source import Points, Store
from aadhpc.telemetry.tallies import REACH

# Making a key or checking a password is over sooner.
HEAVY_CPU_SECONDS = 30

_MARK = "swept outside"
# Each sweep looks this far behind the last one, for late readings and so that slow work adds up.
_OVERLAP = 900
# Longer work is judged in pieces, so that a week of honest work does not hide the next hour.
_LONGEST_PIECE = 1800
_CPU_OUTSIDE = Metric(CPU, tags={OUTSIDE_TAG: "yes"})


def sweep_outside(scorer: Scorer, store: VerdictStore, config: Config, now: float) -> None:
    """From a little before the last sweep, but from no earlier than can still raise an alert."""
    try:
        pair, journal = scorer.pairs[0], Journal(store)
    except UnavailableError:
        if config.probe.source.location:
            raise
        return  # a store that is down cannot say whether probes write to it
    if not (pair.model.settings.series.is_probes and (counts := pair.source.by_time)):
        return
    mark = journal.mark(_MARK)
    since = min(mark.at, now) - _OVERLAP if mark else now - HOUR * config.sweep.look_back_hours
    for work in heavy_work(counts, max(since, now - HOUR * config.alerts.max_age_hours), now):
        if (verdict := scorer.score(work)).verdict == "suspect":
            note_suspect(store, verdict)
    journal.set_mark(_MARK, at=now)


def heavy_work(counts: Store, since: float, until: float) -> list[OutsideWork]:
    """In pieces, the oldest first."""
    streams = defaultdict(list)
    for points in counts.scan(_CPU_OUTSIDE, since - REACH, until):
        if is_outside(job_id := points.tags.get(JOB_TAG, "")) and points.node:
            streams[job_id, points.node, points.tags[SINCE_TAG]].append(points)
    pieces = [
        OutsideWork.of(job_id, node, start, end)
        for (job_id, node, began), parts in streams.items()
        for start, end in _heavy_pieces(parts, float(began), since)
    ]
    return sorted(pieces, key=lambda piece: piece.start or 0)


def _heavy_pieces(parts: list[Points], began: float, since: float) -> Iterator[tuple[int, int]]:
    """`parts` are of one user's CPU time on one node, counted since it `began`."""
    start, end = math.ceil(max(began, since)), max(int(points.times[-1]) for points in parts) // 1_000_000
    if end <= start:
        return
    edges = np.linspace(start, end, math.ceil((end - start) / _LONGEST_PIECE) + 1).round().astype(int)
    streams: dict[object, dict[float, float]] = defaultdict(lambda: {began: 0.0})
    for points in parts:
        streams[frozenset(points.tags.items())].update(zip(points.times / 1e6, map(float, points.values), strict=True))
    totals = np.sum([np.interp(edges, *np.array(sorted(one.items())).T) for one in streams.values()], axis=0)
    yield from itertools.compress(itertools.pairwise(edges.tolist()), np.diff(totals) >= 1000 * HEAVY_CPU_SECONDS)
