"""A model whose verdicts a test can foresee, and telemetry for it."""

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.learning.familiarity import FamiliarRange
from aadhpc.learning.scaling import Scaling
from aadhpc.scoring.model import Model, Settings
from aadhpc.telemetry.source import Points, Store, tags_match
from aadhpc.testbed.samples import T0, MemorySource, stream

CALM, BUSY, UNFAMILIAR = 1, 3, 50
LOAD = Metric("load")


class _ByLevel(Model):
    def logits(self, windows):
        return np.stack([np.zeros(len(windows)), 5 * (windows[:, :, 0].mean(axis=1) - 2)], axis=1)


def model_of(metric=LOAD):
    """Suspects a window whose mean is over 2. It is for steps of 1 to 30 s."""
    scaling, familiar = Scaling((1, 1), (0, 0), (1, 1)), FamiliarRange((0,), (10,))
    spec, labels = SeriesSpec((metric,), 1), ("normal", "abuse")
    return _ByLevel("bylevel", Settings(spec, labels, (1,), 30, 10, scaling, familiar, 0.5, coarsest_step=30), None, {})


def by_minute(levels, period=1, **tags):
    """A level for each minute after T0."""
    seconds = np.arange(0, 60 * len(levels), period)
    return stream("load", seconds, np.array(levels)[seconds // 60], **tags)


def running(job_id, *nodes, start=T0):
    return Job(job_id, job_id, nodes, start, state="RUNNING")


class MemoryStore(MemorySource, Store):
    """Each sample arrives `delay` seconds after its time. `scanned` has the range of each query."""

    location = "memory://"

    def __init__(self, recording, delay=0):
        super().__init__(recording)
        self.delay, self.scanned, self.error = delay, [], None

    def nodes_with(self, metric, start, end):
        return sorted({node for node, _ in self.recording})

    def scan(self, metric, start, end, node=None):
        if self.error:
            raise self.error
        self.scanned.append((start - T0, end - T0))
        for its_node, one in self.recording:
            inside = (start <= one.times) & (one.times < end - self.delay)
            if inside.any() and one.metric == metric.name and tags_match(one.tags, metric.filters()):
                yield Points(its_node, one.tags, (one.times[inside] * 1e6).astype(np.int64), one.values[inside])
