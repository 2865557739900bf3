"""How much memory a job asked for, which Slurm has written in several ways."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Mask
from aadhpc.jobs import cells
from aadhpc.jobs.formats.fields import find_fields
from aadhpc.jobs.formats.layout import Layout
from aadhpc.jobs.normaliser import allocated_cpus
from aadhpc.jobs.rows import Column, Rows
from aadhpc.tables.reader import Table, plain_name

_MEGABYTE = cells.SIZES["M"]
# Slurm marks memory that is for each CPU by the top bit of its megabytes, which its database and some exports keep.
_PER_CPU_32, _PER_CPU_64 = 1 << 31, 1 << 63
# No job asks for so many megabytes.
_SURELY_BYTES = 1 << 27
_TELLING = ("ReqMem", "ReqTRES", "tres")


def memory_asked(rows: Rows, nodes: Floats, asked_cpus: Floats) -> Floats:
    """In bytes, for the whole job."""
    megabytes, cpus = rows.sizes("ReqMem") / _MEGABYTE, first_known(allocated_cpus(rows), lambda: asked_cpus)
    texts, codes = rows.text("ReqMem").distinct()
    for_cpus, for_nodes = (texts.matches(f"(?i){end}$")[codes] for end in "cn")
    if rows.has("ReqMem") and plain_name(rows.layout.name("ReqMem")) == "memreq":
        for_nodes |= rows.text("tres").matches("^1=") | rows.layout.is_slurmdbds
    under_mark = texts.numbers(_under_mark)[codes]
    is_bare = texts.matches(r"^[\d.]+$")[codes] & (rows.layout.unit("ReqMem") == _MEGABYTE)
    readings: tuple[tuple[Mask, Floats | float], ...] = (
        (under_mark > 0, under_mark * cpus),
        (megabytes >= float(_PER_CPU_64), np.nan),  # saved as a float, which cannot hold what lies under the mark
        (is_bare & (megabytes >= _SURELY_BYTES) & (megabytes % _MEGABYTE == 0), megabytes / _MEGABYTE),
        (megabytes >= _PER_CPU_32, (megabytes - _PER_CPU_32) * cpus),
        (for_cpus, megabytes * cpus),
        (for_nodes, megabytes * nodes),
    )
    asked = np.select([when for when, _ in readings], [amount for _, amount in readings], megabytes) * _MEGABYTE
    return first_known(asked, lambda: rows.in_tres("ReqTRES", "mem"), lambda: rows.in_tres("tres", "mem"))


def _under_mark(text: str) -> int | None:
    """The megabytes in a number that has the 64-bit mark, which makes a signed one negative."""
    megabytes = int(text) % _PER_CPU_64 if re.fullmatch(r"-?922337203\d{10}", text) else None
    return megabytes if megabytes and megabytes < _PER_CPU_32 else None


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
