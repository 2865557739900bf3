"""The running totals of one job on one node."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from aadhpc.probe.counters import (
    JOB_COLUMNS,
    JOB_TAG,
    ONE,
    OUTSIDE_TAG,
    PARTS,
    SINCE_TAG,
    Reading,
    outside_uid,
    unpack,
)
from aadhpc.probe.owners import Owner
from aadhpc.probe.sampler import Sample

# A little under a fifth, so that a thread which has a fifth of the job's time is alone in the top part.
_TOP_SHARE = 0.15
# A thread's weight is its samples of the last ten seconds or so, and it is forgotten when next to none are left.
_FADE_SECONDS, _LEAST_WEIGHT = 10, 0.2
_LOOKS_REMEMBERED = 200
_THREAD = itemgetter(2)


@dataclass(slots=True)
class Thread:
    weight: float = 0
    looks: float = 0
    searching: float = 0
    part: int = 1
    has_run: bool = False

    def note(self, searching: float) -> None:
        if self.looks >= _LOOKS_REMEMBERED:
            self.looks, self.searching = self.looks / 2, self.searching / 2
        self.looks += 1
        self.searching += searching


class Tally:
    """Only `results` is touched by other threads. They append a part's number, packed counts, and bytes read."""

    def __init__(self, owner: Owner, since: float) -> None:
        self.owner, self.since = owner, since
        self.watched = 0.0
        self.looks = 0
        self.results: deque[tuple[int, int, int]] = deque()
        self._read_bytes = 0
        self._cpu = [0.0] * len(PARTS)
        self._counts = [0] * len(PARTS)
        self._totals = [unpack(0) for _ in PARTS]
        self._threads: dict[int, Thread] = {}

    def add(self, samples: Sequence[Sample], period: float) -> None:
        """A thread's part follows from its earlier samples alone, so that chance cannot make a part look unusual."""
        if len(tids := set(map(_THREAD, samples))) == 1:
            has_top, counts = False, [(tids.pop(), len(samples))]  # far quicker, on a node full of such jobs
        else:
            has_top = any(tid in self._threads and not self._threads[tid].part for tid in tids)
            counts = Counter(map(_THREAD, samples)).most_common()
        for tid, count in counts:
            if not (thread := self._threads.get(tid)):
                # So programs that run one after another are all in one part.
                thread = self._threads[tid] = Thread(part=int(has_top))
                has_top = True
            thread.weight, thread.has_run = thread.weight + count, True
            self._cpu[thread.part] += count * period

    def add_gone(self, seconds: float, looks: int) -> None:
        """Of processes that ended before they could be asked anything."""
        self._cpu[1] += seconds
        self._counts[1] += ONE["gone"] * looks

    def thread(self, tid: int) -> Thread:
        return self._threads[tid]

    def rank(self, seconds: float) -> None:
        """Choose the top part again, from the threads that have run. `seconds` have passed since the last time."""
        fade = max(1 - seconds / _FADE_SECONDS, 0)
        self._threads = {tid: thread for tid, thread in self._threads.items() if thread.weight * fade > _LEAST_WEIGHT}
        running = [thread for thread in self._threads.values() if thread.has_run]
        room = _TOP_SHARE * sum(thread.weight for thread in running)
        for thread in sorted(running, key=lambda one: (-one.searching / (one.looks + 2), -one.weight)):
            thread.part = int(room <= 0)
            room -= thread.weight
        for thread in self._threads.values():
            thread.weight, thread.has_run = thread.weight * fade, False

    def collect(self) -> None:
        while self.results:
            part, counts, read_bytes = self.results.popleft()
            self._counts[part] += counts
            self._read_bytes += read_bytes

    def reading(self, now: float) -> Reading:
        self.collect()
        totals = [round(1000 * self.watched), self._read_bytes]
        for part, cpu in enumerate(self._cpu):
            self._totals[part] = [
                sum(pair) for pair in zip(self._totals[part], unpack(self._counts[part]), strict=True)
            ]
            self._counts[part] = 0
            totals += [round(1000 * cpu), *self._totals[part]]
        tags = [(JOB_TAG, self.owner.job), (SINCE_TAG, f"{self.since:.3f}")]
        if outside_uid(self.owner.job) is not None:
            tags.append((OUTSIDE_TAG, "yes"))
        return Reading(self.owner.node, tuple(tags), round(1000 * now), JOB_COLUMNS, tuple(totals))
