"""A job's host under jobstats' names, and a model of it whose verdicts a test can foresee."""

import numpy as np

from aadhpc.core.metrics import SeriesSpec
from aadhpc.learning.familiarity import FamiliarRange
from aadhpc.learning.scaling import Scaling
from aadhpc.scoring.cards import GpuWork
from aadhpc.scoring.model import DETECTOR_LABELS, Model, Settings
from aadhpc.scoring.scorer import Scorer
from aadhpc.scoring.waste import GIB, Waste
from aadhpc.telemetry.presets import describe_exporter_metric
from aadhpc.testbed.samples import stream

CPU, MEMORY = "cgroup_cpu_user_seconds", "cgroup_memory_rss_bytes"
# The model suspects a host that holds this much memory, and half suspects one with a little less.
SUSPECT, DOUBTFUL, PLAIN = 0.1 * GIB, 0.2 * GIB, GIB


class _ByMemory(Model):
    def logits(self, windows):
        memory = windows[:, :, 1].mean(axis=1)
        odds = np.select([memory < 0.15 * GIB, memory < 0.25 * GIB], [5, 0.5], -5)
        return np.stack([np.zeros(len(windows)), odds], axis=1)


def host_model(*metrics):
    """Its first metric is of the CPU and its second of memory. Less than 0.1 of the first is unfamiliar."""
    metrics = tuple(describe_exporter_metric(one) if isinstance(one, str) else one for one in metrics or (CPU, MEMORY))
    count = len(metrics)
    scaling = Scaling((1,) * 2 * count, (0,) * 2 * count, (1,) * 2 * count)
    familiar = FamiliarRange((0.1,) + (0,) * (count - 1), (1e15,) * count)
    settings = Settings(SeriesSpec(metrics, 30), DETECTOR_LABELS, (30,) * count, 10, 10, scaling, familiar, 0.9)
    return _ByMemory("bymemory", settings, None, {})


def host(phases, memory=PLAIN, job="1", node="n1"):
    """`phases` are seconds, and the cores that were busy in them. None is a time when the exporter was down."""
    cores = np.array([cores for seconds, cores in phases for _ in range(seconds // 30)], float)
    seen, times = ~np.isnan(cores), 30 * np.arange(len(cores))
    totals = 30 * (np.nancumsum(cores) - np.nan_to_num(cores))
    memory = np.broadcast_to(memory, times.shape)
    return [(node, stream(name, times[seen], one[seen], jobid=job)) for name, one in ((CPU, totals), (MEMORY, memory))]


def scorer_of(*pairs, **settings):
    """The last pair's source is the site's own monitoring."""
    return Scorer(pairs, [GpuWork(lambda: pairs[-1].source), Waste()], **settings)


def outcome(verdict):
    return verdict.reason or verdict.verdict


def kinds(verdict):
    return [finding.kind for finding in verdict.findings]
