"""What one user's advice needs from Slurm's accounting. Any user may ask, so slurmdbd is asked for no more."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from aadhpc.core.config import Config, SlurmConfig
from aadhpc.core.errors import AadError
from aadhpc.core.history import History
from aadhpc.core.times import DAY
from aadhpc.jobs.history.reading import accounting_history
from aadhpc.slurm.commands import run_slurm

_ENOUGH = 20_000


def recent_history(config: Config, user: str, now: float, days: int, enough: int = _ENOUGH) -> History:
    """Everybody's jobs, back in time until there are enough; and for the rest of the `days` only the user's own."""
    parts: list[History] = []
    until = now
    for back in _doubling_up_to(days):
        since, crowded = now - back * DAY, sum(map(len, parts)) >= enough
        part = accounting_history(config, since, until, [user] if crowded else [])
        if parts and len(part):
            # The others are in a later stretch already.
            part = part.take(part.numbers("end") < until)
        parts.append(part)
        until = since
    return History(pa.concat_tables([part.table for part in parts[::-1]], promote_options="default"), parts[0].origin)


def caught_up(config: Config, known: History, since: float, now: float, users: Sequence[str] = ()) -> History:
    """`known` has runs that have ended, up to `since` at least. Only the later ones of `users`, or of all, are read."""
    later = accounting_history(config, since, now, users)
    if not len(later):
        return known
    asked_for = known.is_one_of("user", users) if users else np.ones(len(known), bool)
    earlier = known.take(~(asked_for & (known.numbers("end") >= since)))
    return History(pa.concat_tables([earlier.table, later.table], promote_options="default"), later.origin)


def default_account(config: SlurmConfig, user: str) -> str | None:
    """None if Slurm does not know the user, or will not say."""
    where = [f"name={user}", *[f"cluster={config.cluster}"] * bool(config.cluster)]
    try:
        shown = run_slurm(config, "sacctmgr", ["-nP", "show", "user", *where, "format=DefaultAccount"])
    except AadError:
        return None
    accounts = set(shown.splitlines()) - {""}
    return accounts.pop() if len(accounts) == 1 else None


def _doubling_up_to(days: int) -> Iterator[int]:
    back = 1
    while back < days:
        yield back
        back *= 2
    yield days
