"""Generated verdicts, for large stores."""

import random
from collections.abc import Iterator
from typing import Any

from aadhpc.core.verdict import Verdict
from aadhpc.testbed.samples import T0, make_job


def generated_verdicts(count: int, flagged: float) -> Iterator[Verdict]:
    """Over 90 days before T0. About the share `flagged` are suspect or unsure."""
    chance = random.Random(0)
    for number in range(count):
        user = int(chance.paretovariate(0.5)) % 2000
        start = T0 - 90 * 86_400 + 90 * 86_400 * number // count
        job = make_job(3600, start=start, job_id=str(1_000_000 + number), user=f"user{user}", account=f"a{user % 20}")
        where: dict[str, Any] = {"node": "n1", "window_start": start, "window_end": start + 30, "coverage": 1.0}
        if (luck := chance.random()) < 0.7 * flagged:
            yield Verdict(job, "suspect", "0badc0de", chance.uniform(0.5, 0.9), **where)
        elif luck < flagged:
            yield Verdict(job, "unsure", "0badc0de", chance.random(), "unfamiliar", **where)
        elif luck > 0.9:
            yield Verdict(job, "unscored", "0badc0de", reason=chance.choice(["too-short", "no-data", "partial-data"]))
        else:
            yield Verdict(job, "normal", "0badc0de", chance.uniform(0, 0.3), **where)
