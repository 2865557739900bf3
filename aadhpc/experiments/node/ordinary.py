"""Small honest programs: jobs to hide a decoy in, and normal work that looks like one.

Each yields after a little work, so that `main` can stop it on time.
"""

import array
import collections
import gzip
import itertools
import math
import os
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path


def random_walk(rng: random.Random) -> "Iterator[None]":
    """How long a particle takes to leave a sphere. All CPU, like a decoy."""
    radius, exits = rng.uniform(10, 40), 0
    for walk in itertools.count(1):
        x = y = z = 0.0
        while x * x + y * y + z * z < radius * radius:
            x, y, z = x + rng.gauss(0, 1), y + rng.gauss(0, 1), z + rng.gauss(0, 1)
            exits += 1
        if walk % 20_000 == 0:
            sys.stdout.write(f"mean exit time {exits / walk:.2f}\n")
        yield


def wave(rng: random.Random) -> "Iterator[None]":
    """A plucked string by finite differences, with checkpoints."""
    points, checkpoint_every = rng.randint(20_000, 300_000), rng.randint(50, 500)
    now = [math.exp(-(((i / points - 0.3) * 20) ** 2)) for i in range(points)]
    before = now
    for step in itertools.count(1):
        inner = [now[i] + (now[i - 1] + now[i + 1]) / 2 - before[i] for i in range(1, points - 1)]
        before, now = now, [0.0, *inner, 0.0]
        if step % checkpoint_every == 0:
            Path("checkpoint").write_bytes(array.array("d", before + now).tobytes())
        yield


def kmer_count(rng: random.Random) -> "Iterator[None]":
    """Counts of a genome's words: memory grows with each sample, and is then freed."""
    length, reads = rng.randint(11, 21), rng.randint(3000, 15_000)
    while True:
        counts: collections.Counter[str] = collections.Counter()
        for _ in range(reads):
            read = "".join(rng.choices("ACGT", k=150))
            counts.update(read[i : i + length] for i in range(len(read) - length))
            yield
        Path("common.txt").write_text(repr(counts.most_common(10_000)))


def table_sort(rng: random.Random) -> "Iterator[None]":
    """Write a table, read it back, sort it and compress it."""
    blocks = rng.randint(20, 200)
    while True:
        with Path("table.csv").open("w") as table:
            for _ in range(blocks):
                table.writelines(f"{rng.randrange(10**6)},{rng.gauss(0, 1)}\n" for _ in range(2000))
                yield
        rows = sorted(Path("table.csv").read_text().splitlines())
        with gzip.open("sorted.csv.gz", "wt") as packed:
            for first in range(0, len(rows), 2000):
                packed.write("\n".join(rows[first : first + 2000]) + "\n")
                yield


PROGRAMS = {"random-walk": random_walk, "wave": wave, "kmer-count": kmer_count, "table-sort": table_sort}


def main(name: str) -> None:
    deadline = time.monotonic() + float(os.environ["AAD_SECONDS"])
    for rounds, _ in enumerate(PROGRAMS[name](random.Random(int(os.environ["AAD_SEED"]))), 1):
        if time.monotonic() >= deadline:
            sys.stdout.write(f"{name}: {rounds} rounds\n")
            return


if __name__ == "__main__":
    main(sys.argv[1])
