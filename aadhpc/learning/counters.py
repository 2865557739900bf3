"""Telling running totals from levels by how their samples move."""

import re
from dataclasses import dataclass

import numpy as np

from aadhpc.core.series import Floats

# For each rise of a counter: Linux's iowait does step back now and then, and nodes reboot.
_MOST_DIPS, _MOST_RESETS = 0.01, 0.05
# Linux's page cache and slabs only grow until memory runs short, which can take longer than any sample.
_MEMORY_LEVEL = re.compile(r"meminfo|^node_memory_|(^|[._])nr_\w*(file|slab|anon|pages)")


@dataclass(slots=True)
class Movement:
    """How one sample follows another, over any number of streams."""

    steps: int = 0
    rises: int = 0
    dips: int = 0
    resets: int = 0

    def count(self, samples: Floats) -> None:
        values = samples[np.isfinite(samples)]
        before, after = values[:-1], values[1:]
        falls, to_near_zero = after < before, (after >= 0) & (after < before / 2)
        self.steps += len(after)
        self.rises += int((after > before).sum())
        self.dips += int((falls & ~to_near_zero).sum())
        self.resets += int(to_near_zero.sum())

    @property
    def moves(self) -> bool:
        return bool(self.rises or self.dips or self.resets)

    def is_counter(self, name: str) -> bool:
        grows = self.rises > 0 and self.dips <= _MOST_DIPS * self.rises and self.resets <= _MOST_RESETS * self.rises
        return grows and not _MEMORY_LEVEL.search(name)
