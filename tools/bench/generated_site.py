"""Who runs what at a generated site of 900 users and 60,000 jobs a day. Its programs are the recorded ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from aadhpc.core.evidence import Executable
from aadhpc.core.times import HOUR
from tools.programs import programs

USERS, JOBS_A_DAY, DAYS = 900, 60_000, 30
# The chance that a user works on a day, and that a program is the user's own build and not the site's.
AT_WORK, OWN_BUILD = 0.6, 0.5
# The chances, on a day at work, that a user takes up another program or rebuilds one.
CHANGES = (0.1, 0.3)

LABELS = {program.name: program.label for program in programs()}


@dataclass(frozen=True)
class Build:
    name: str
    sha256: str
    cpus: int
    seconds: int

    def as_run_by(self, user: int) -> Executable:
        return Executable(f"/home/user{user}/{self.name}", self.sha256, cpu_seconds=self.seconds)


class Workload:
    def __init__(self, names: Iterable[str], random: np.random.Generator, change: float) -> None:
        self._change, self._random, self._names = change, random, list(names)
        self._builds = [[self.build("normal") for _ in range(1 + random.poisson(3))] for _ in range(USERS)]
        self._appetites = random.lognormal(0, 1.5, USERS)

    def build(self, label: str, name: str | None = None) -> Build:
        is_own = bool(name) or label == "abuse" or self._random.random() < OWN_BUILD
        name = name or str(self._random.choice([name for name in self._names if LABELS[name] == label]))
        sha256 = self._random.bytes(32).hex() if is_own else name
        seconds = int(min(60 + self._random.lognormal(np.log(1800), 1.2), 12 * HOUR))
        return Build(name, sha256, int(2 ** self._random.integers(8)), seconds)

    def next_day(self) -> Iterator[tuple[int, Build, int]]:
        """Each user at work runs two of their programs so many times, and one of those is the newest."""
        users = np.flatnonzero(self._random.random(USERS) < AT_WORK)
        shares = np.repeat(self._appetites[users], 2)
        counts = 1 + self._random.multinomial(JOBS_A_DAY - len(shares), shares / shares.sum())
        for user, (first, second) in zip(users.tolist(), counts.reshape(-1, 2).tolist(), strict=True):
            its = self._builds[user]
            if self._random.random() < self._change:
                rebuilt = its.pop(self._random.integers(len(its))).name if self._random.random() < 0.5 else None
                its.append(self.build("normal", rebuilt))
            yield from ((user, its[-1], first), (user, its[self._random.integers(len(its))], second))
