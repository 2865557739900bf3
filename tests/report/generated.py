"""Generated verdicts, for large stores, and generated telemetry, in which the metric that matters is known."""

import random

import numpy as np

from aadhpc.core.verdict import Verdict
from tests.support import T0, make_job

CHANNELS = ("cpu", "cache", "disk")


def generated_verdicts(count, flagged):
    """Over 90 days before T0. About the share `flagged` are suspect or unsure."""
    chance = random.Random(0)
    for number in range(count):
        user = int(chance.paretovariate(0.5)) % 2000
        start = T0 - 90 * 86_400 + 90 * 86_400 * number // count
        job = make_job(3600, start=start, job_id=str(1_000_000 + number), user=f"user{user}", account=f"a{user % 20}")
        where = {"node": "n1", "window_start": start, "window_end": start + 30, "coverage": 1.0}
        if (luck := chance.random()) < 0.7 * flagged:
            yield Verdict(job, "suspect", "0badc0de", chance.uniform(0.5, 0.9), **where)
        elif luck < flagged:
            yield Verdict(job, "unsure", "0badc0de", chance.random(), "unfamiliar", **where)
        elif luck > 0.9:
            yield Verdict(job, "unscored", "0badc0de", reason=chance.choice(["too-short", "no-data", "partial-data"]))
        else:
            yield Verdict(job, "normal", "0badc0de", chance.uniform(0, 0.3), **where)


def generated_work(label, seconds, seed=0):
    """Steps × CHANNELS. Only `cache` tells normal work from abuse, and only `disk` tells a `copy` from normal work."""
    levels = {"normal": (50, 50, 50), "abuse": (50, 10, 50), "copy": (50, 50, 90)}[label]
    return np.random.default_rng(seed).normal(levels, 2, (seconds, len(CHANNELS)))
