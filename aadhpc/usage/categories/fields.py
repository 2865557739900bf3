"""What the paper shows a research field: its jobs by category, their spread, and its commonest software."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from aadhpc.core.history import Coded, History
from aadhpc.core.series import Floats, Mask
from aadhpc.usage.categories.features import PERCENTILES, group_boxes
from aadhpc.usage.categories.sample import Labels

UNNAMED = "(none)"

_SOFTWARE_A_FIELD = 10
_NEARLY_ALL = 0.9
# What differs between runs of one program: its folder, a running number and the script's suffix.
_NOT_SOFTWARE = r"^.*/(.)", r"(\D)(?:[-_. ]\d+)*(?:\.(?:sh|bash|sbatch|slurm|job|pbs|sub))?$"


class Software(NamedTuple):
    name: str
    jobs: int


class Field(NamedTuple):
    """`counts` is by category; `boxes` also by feature and percentile, and NaN where there is no job."""

    name: str
    counts: NDArray[np.intp]
    boxes: Floats
    software: list[Software]

    @property
    def jobs(self) -> int:
        return int(self.counts.sum())


class Fields:
    """Largest first. Only the pairs of a field and a category that have jobs are stored."""

    def __init__(self, fields: Coded, labels: Labels, points: Floats, software: Coded) -> None:
        self._names, self._software_names, self._categories = fields.names, software.names, int(labels.max()) + 1
        codes = fields.codes.astype(np.intp)
        jobs = np.bincount(codes)
        self._order = np.argsort(-jobs, kind="stable")[: np.count_nonzero(jobs)].tolist()
        self._cells, cell_of, self._counts = np.unique(
            codes * self._categories + labels, return_inverse=True, return_counts=True
        )
        self._boxes = group_boxes(points, cell_of, len(self._cells))
        named = np.array([bool(name) for name in software.names])[software.codes]
        self._uses, self._use_counts = np.unique(
            codes[named] * len(software.names) + software.codes[named], return_counts=True
        )

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Field]:
        return map(self._field, self._order)

    @property
    def names(self) -> list[str]:
        return [self._names[code] or UNNAMED for code in self._order]

    def _field(self, code: int) -> Field:
        cells = _span(self._cells, code, self._categories)
        present = self._cells[cells] % self._categories
        counts = np.zeros(self._categories, dtype=np.intp)
        boxes = np.full((self._categories, self._boxes.shape[1], len(PERCENTILES)), np.nan)
        counts[present], boxes[present] = self._counts[cells], self._boxes[cells]

        uses = _span(self._uses, code, len(self._software_names))
        programs, jobs = self._uses[uses] % len(self._software_names), self._use_counts[uses]
        commonest = np.argsort(-jobs, kind="stable")[:_SOFTWARE_A_FIELD]
        software = [Software(self._software_names[programs[at]], int(jobs[at])) for at in commonest]
        return Field(self._names[code] or UNNAMED, counts, boxes, software)


def default_field(history: History) -> str | None:
    """A group that nearly everyone is in tells no one apart."""
    if history.has("account"):
        return "account"
    if np.bincount(history.coded("group").codes).max(initial=0) < _NEARLY_ALL * len(history):
        return "group"
    return next((column for column in ("user", "group") if history.has(column)), None)


def software_of(history: History, kept: Mask) -> Coded:
    """Accounting does not record software. A job's name is the nearest thing."""
    if not history.has("name"):
        return Coded(np.zeros(kept.sum(), dtype=np.int32), [""])
    names = history.table["name"].filter(kept).fill_null("").combine_chunks().dictionary_encode()
    programs = names.dictionary
    for pattern in _NOT_SOFTWARE:
        programs = pc.replace_substring_regex(programs, pattern, r"\1", max_replacements=1)
    programs = programs.dictionary_encode()
    return Coded(programs.indices.to_numpy()[names.indices.to_numpy()], programs.dictionary.to_pylist())


def _span(keys: NDArray[np.intp], code: int, width: int) -> slice:
    return slice(*keys.searchsorted([code * width, (code + 1) * width]).tolist())
