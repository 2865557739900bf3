"""Reading many jobs from accounting, where one with a great many steps can be too much for a call."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aadhpc.core.errors import UnavailableError
from aadhpc.core.job import Job
from aadhpc.slurm.accounting import Accounting


class Found(NamedTuple):
    """Both are by raw id."""

    rows: defaultdict[str, list[Job]]
    failed: dict[str, UnavailableError]


def look_up(accounting: Accounting, raw_ids: Iterable[str], cluster: str) -> Found:
    """Raises only if accounting answers no question at all. Otherwise a call that fails is halved."""
    found = Found(defaultdict(list), {})

    def read(ids: Sequence[str]) -> None:
        try:
            rows = accounting.runs_of(ids, cluster)
        except UnavailableError as error:
            accounting.runs_ended(now := int(time.time()), now)
            if half := len(ids) // 2:
                read(ids[:half])
                read(ids[half:])
            else:
                found.failed[ids[0]] = error
        else:
            # An array's own id brings all its tasks, which another half may bring again.
            for row in rows:
                if row not in found.rows[row.raw_id]:
                    found.rows[row.raw_id].append(row)

    read(sorted(set(raw_ids)))
    return found
