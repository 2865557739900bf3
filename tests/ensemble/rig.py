"""Generated tables, and workers that need no process of their own."""

import csv
import heapq
import itertools

import numpy as np

from aadhpc.ensemble.fitting import Examples
from aadhpc.ensemble.tasks import from_bytes, to_bytes
from aadhpc.ensemble.worker import perform

QUICK = ("--methods", "lr,knn,lda", "--bags", 2, "--iterations", 2)
JSON = ("--format", "json")


def flows(count=300, seed=0):
    """Rows whose label follows from a size and a protocol together, beside a column of noise."""
    random = np.random.default_rng(seed)
    sizes, protocols = random.lognormal(6, 2, count).round(1), random.choice(["tcp", "udp", "icmp"], count)
    return [
        {
            "size": size,
            "proto": protocol,
            "noise": round(random.normal(), 4),
            "kind": "attack" if size > 1000 or protocol == "icmp" else "benign",
        }
        for size, protocol in zip(sizes.tolist(), protocols.tolist(), strict=True)
    ]


def write(path, rows, **dialect):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def blobs(count=240, classes=2, spread=1.5, seed=0):
    """Classes that overlap, so that every method makes errors."""
    random, labels = np.random.default_rng(seed), np.arange(count) % classes
    points = random.normal(size=(count, 4)) + spread * np.eye(4)[labels]
    return Examples(dict(zip("abcd", points.T, strict=True)), labels, np.arange(count), np.ones(count))


class Inline:
    """`count` workers in simulated time, where a task takes `seconds(task)`. `ended` has them as they ended."""

    def __init__(self, count=1, seconds=lambda task: 1):
        self._count, self._seconds, self._order = count, seconds, itertools.count()
        self._running, self.now, self.ended = [], 0, []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def share(self, work):
        self.work = from_bytes(to_bytes(work))

    def has_room(self):
        return len(self._running) < self._count

    def submit(self, task):
        seconds = self._seconds(task)
        heapq.heappush(self._running, (self.now + seconds, next(self._order), seconds, task))

    def collect(self):
        self.now, _, seconds, task = heapq.heappop(self._running)
        self.ended.append(task)
        return task, perform(self.work, task)._replace(cpu_seconds=seconds)
