"""`plain.py NAME [ARGUMENTS...]` repeats one workload of the standard library until it is killed."""

import collections
import difflib
import hashlib
import heapq
import math
import os
import random
import re
import sys
from pathlib import Path

rng = random.Random(int(os.environ["AAD_SEED"]))


def queue() -> int:
    """A discrete-event simulation of a clinic."""
    events, waiting = [(rng.randrange(10**6), 1) for _ in range(50_000)], 0
    heapq.heapify(events)
    while events:
        minute, change = heapq.heappop(events)
        waiting += change
        if change > 0:
            heapq.heappush(events, (minute + 5 * waiting, -1))
    return waiting


def similarity() -> float:
    return difflib.SequenceMatcher(None, *(rng.choices("ACGT", k=1500) for _ in range(2)), autojunk=False).ratio()


def motifs(path: str) -> int:
    return len(re.findall(r"A[CG]{2,5}T.{3,9}?GA+C", Path(path).read_text()))


def kmers(path: str) -> int:
    """Each new string is hashed with SipHash."""
    text = Path(path).read_text()
    return len(collections.Counter(text[start : start + 7] for start in range(len(text))))


def minhash(path: str) -> list[int]:
    """A signature of each line's words, as is used to find near-duplicate documents."""
    least = []
    with Path(path).open("rb") as lines:
        for line in lines:
            hashes = [int.from_bytes(hashlib.sha1(word).digest()[:4], "little") for word in line.split()]
            least.append(min((48271 * value + 11) % (2**31 - 1) for value in hashes))
    return least


def root_two() -> int:
    return math.isqrt(2 * 10 ** rng.randint(100_000, 300_000))


def digests(algorithm: str, folder: str) -> list[str]:
    return [hashlib.new(algorithm, path.read_bytes()).hexdigest() for path in Path(folder).iterdir()]


WORKLOADS = {work.__name__: work for work in (queue, similarity, motifs, kmers, minhash, root_two, digests)}
while True:
    WORKLOADS[sys.argv[1]](*sys.argv[2:])
