"""What the probe saw outside the jobs during a window."""

import bisect
import pwd
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from aadhpc.probe.outsiders import HOLDING_SECONDS, Outsider, Survey

_BUSY_CORES = 0.25


class Account(NamedTuple):
    """The surveys that hold during a window. There is at least one."""

    surveys: Sequence[Survey]

    def most(self, amount: Callable[[Outsider], float]) -> Outsider | None:
        listed = (one for survey in self.surveys for one in survey.processes if amount(one) > 0)
        return max(listed, key=amount, default=None)

    def taken(self, amount: Callable[[Outsider], float]) -> float:
        """By all the listed processes together, at the most."""
        return max(sum(map(amount, survey.processes)) for survey in self.surveys)

    def throughout(self, condition: Callable[[Outsider], bool]) -> bool:
        """Whether one and the same process meets it in every survey, of two or more."""
        meeting = [{one.pid for one in survey.processes if condition(one)} for survey in self.surveys]
        return len(meeting) > 1 and bool(set.intersection(*meeting))

    @property
    def busiest(self) -> Outsider | None:
        return self.most(lambda one: one.cores)

    @property
    def hungriest(self) -> Outsider | None:
        return self.most(lambda one: one.grown if one.is_daemon else one.memory)

    @property
    def likeliest(self) -> Outsider | None:
        """Where it is not known what the anomaly takes."""
        return busiest if (busiest := self.busiest) and busiest.cores >= _BUSY_CORES else self.hungriest


def accounts_of(surveys: Sequence[Survey], ends: Sequence[float], seconds: float) -> list[Account | None]:
    """For each window of that length; None where the probe was not watching at its end."""
    if not surveys:
        return [None] * len(ends)
    times, accounts = [survey.time for survey in surveys], list[Account | None]()
    for end in ends:
        first, stop = max(bisect.bisect(times, end - seconds) - 1, 0), bisect.bisect(times, end)
        first += times[first] < end - seconds - HOLDING_SECONDS
        accounts.append(Account(surveys[first:stop]) if stop and times[stop - 1] >= end - HOLDING_SECONDS else None)
    return accounts


def culprit_record(culprit: Outsider | None) -> dict[str, Any] | None:
    if not culprit:
        return None
    return {
        "pid": culprit.pid,
        "name": culprit.name,
        "user": _user(culprit.uid),
        "uid": culprit.uid,
        "cores": culprit.cores,
        "memory_mib": culprit.memory >> 20,
    }


def describe_culprit(record: dict[str, Any] | None, quote: Callable[[str], str] = str) -> str:
    if not record:
        return ""
    taken = f"{record['cores']:.1f} cores and {record['memory_mib']} MiB"
    return f"{quote(record['name'])}, process {record['pid']} of {quote(record['user'])}, with {taken}"


@lru_cache(256)
def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
