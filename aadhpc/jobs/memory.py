"""How much memory a job asked for, which Slurm has written in several ways."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.series import Floats
from aadhpc.jobs import cells
from aadhpc.jobs.formats.fields import find_fields
from aadhpc.jobs.formats.layout import Layout
from aadhpc.jobs.normaliser import allocated_cpus
from aadhpc.jobs.rows import Column, Rows
from aadhpc.tables.reader import Table

# Slurm marks memory that is for each CPU by the top bit of its megabytes, which some exports leave in.
_PER_CPU_32, _PER_CPU_64 = (float(1 << bit) * cells.SIZES["M"] for bit in (31, 63))
_TELLING = ("ReqMem", "ReqTRES", "tres")


def memory_asked(rows: Rows, nodes: Floats, asked_cpus: Floats) -> Floats:
    """In bytes, for the whole job. A float cannot hold what lies under the 64-bit mark."""
    amounts, cpus = rows.sizes("ReqMem"), first_known(allocated_cpus(rows), lambda: asked_cpus)
    texts, codes = rows.text("ReqMem").distinct()
    asked = np.select(
        [amounts >= _PER_CPU_64, amounts >= _PER_CPU_32, *(texts.matches(f"(?i){end}$")[codes] for end in "cn")],
        [np.nan, (amounts - _PER_CPU_32) * cpus, amounts * cpus, amounts * nodes],
        amounts,
    )
    return first_known(asked, lambda: rows.in_tres("ReqTRES", "mem"), lambda: rows.in_tres("tres", "mem"))


def memory_asked_by(job: Job) -> float | None:
    """From the record's other columns, which every archive has kept. None if they do not tell, or cannot be read."""
    names = tuple(job.extra)
    telling = tuple((names[place], job.extra[names[place]]) for place in _telling_places(names))
    return _asked_in(telling, len(job.nodes), job.cpus or np.nan) if telling else None


@functools.lru_cache(64)
def _telling_places(names: tuple[str, ...]) -> list[int]:
    return [place for column, place in find_fields(names).items() if column in _TELLING]


@functools.lru_cache(1024)
def _asked_in(record: tuple[tuple[str, str], ...], nodes: int, cpus: float) -> float | None:
    header, texts = zip(*record, strict=True)
    layout = Layout("delimited", Table(Path(), header, find_fields(header)))
    rows = Rows(layout, None, {place: Column.of([text]) for place, text in enumerate(texts)})
    try:
        (asked,) = memory_asked(rows, np.array([nodes], float), np.array([cpus], float)).tolist()
    except InputError:
        return None
    return asked if asked > 0 else None


def first_known(values: Floats, *others: Callable[[], Floats]) -> Floats:
    """Of amounts for which sacct prints 0 when it does not know."""
    for other in others:
        if (values > 0).all():
            break
        values = np.where(values > 0, values, other())
    return np.where(values > 0, values, np.nan)
