"""What is kept of a job's scoring, to explain it by."""

import dataclasses
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Series
from aadhpc.core.verdict import Verdict
from aadhpc.learning.windows import Windows
from aadhpc.scoring.coverage import Coverage
from aadhpc.scoring.model import Model
from aadhpc.scoring.observer import Observer

_BYTES_IN_MEMORY = 4_000_000


class Tape:
    """Arrays to be gone through again, in single precision. Many wait in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._arrays: list[tuple[int, int, tuple[int, ...]]] = []

    def append(self, values: Floats) -> None:
        offset = self._file.tell()
        size = self._file.write(np.clip(values, -1e30, 1e30).astype(np.float32).tobytes())
        self._arrays.append((offset, size, values.shape))

    def __iter__(self) -> Iterator[Floats]:
        for offset, size, shape in self._arrays:
            self._file.seek(offset)
            yield np.frombuffer(self._file.read(size), np.float32).reshape(shape)


class Trace(NamedTuple):
    """A node's series, and its windows in order of time.

    `log_odds` is windows × labels: those of each label against the rest.
    """

    coverage: Coverage
    outlines: list[Series]
    series_values: Tape
    window_values: Tape
    starts: Floats
    ends: Floats
    log_odds: Floats
    can_accuse: NDArray[np.bool_]

    def pieces(self) -> Iterator[Series]:
        for outline, values in zip(self.outlines, self.series_values, strict=True):
            yield dataclasses.replace(outline, values=values)

    def steps_between(self, start: float, end: float) -> Floats:
        """Those that have every channel."""
        inside = ((piece, piece.times + piece.step / 100) for piece in self.pieces())
        return np.concatenate([one.values[(at >= start) & (at < end) & one.complete] for one, at in inside])

    def windows_at(self, chosen: NDArray[np.intp]) -> Iterator[Floats]:
        first = 0
        for values in self.window_values:
            yield from values[chosen[(chosen >= first) & (chosen < first + len(values))] - first]
            first += len(values)


def log_odds_of(logits: Floats) -> Floats:
    others = (np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1) for label in range(logits.shape[1]))
    return np.asarray(logits - np.column_stack(list(others)))


class Recorder(Observer):
    """However many nodes there are, it keeps only the few that an explanation could turn out to be about."""

    model: Model

    def __init__(self) -> None:
        # For each node that could be scored, the highest log odds of each label.
        self.peaks: list[Floats] = []
        self._leaders: dict[int | str, tuple[float, Trace]] = {}

    def begin(self, model: Model) -> None:
        self.model = model

    def series(self, pieces: Iterable[Series]) -> Iterator[Series]:
        self._outlines, self._series_values, self._window_values = list[Series](), Tape(), Tape()
        no_logits = np.empty((0, len(self.model.settings.labels)))
        self._scored: list[tuple[Floats, Floats, Floats, NDArray[np.bool_]]] = [
            (np.empty(0), np.empty(0), no_logits, np.empty(0, bool))
        ]
        for piece in pieces:
            self._outlines.append(dataclasses.replace(piece, values=np.empty(0)))
            self._series_values.append(piece.values)
            yield piece

    def windows(self, windows: Windows, logits: Floats, can_accuse: NDArray[np.bool_]) -> None:
        self._window_values.append(windows.values)
        self._scored.append((windows.starts, windows.ends, logits, can_accuse))

    def end_node(self, coverage: Coverage, *, counts: bool, rank: float | None = None) -> None:
        starts, ends, logits, can_accuse = map(np.concatenate, zip(*self._scored, strict=True))
        kept = self._outlines, self._series_values, self._window_values
        trace = Trace(coverage, *kept, starts, ends, log_odds_of(logits), can_accuse)
        ranks: dict[int | str, float] = {"gaps": (not counts) - coverage.share}
        if counts:
            self.peaks.append(trace.log_odds.max(axis=0))
            ranks |= dict(enumerate(self.peaks[-1].tolist()))
            ranks["accusing"] = trace.log_odds[can_accuse, 1].max(initial=-np.inf)
        if rank is not None:
            ranks |= {1: rank, "accusing": rank}
        for role, its_rank in ranks.items():
            if role not in self._leaders or its_rank > self._leaders[role][0]:
                self._leaders[role] = its_rank, trace

    def behind(self, verdict: Verdict) -> Trace:
        """The node that has most to do with the verdict."""
        if verdict.score is None:
            return self._leaders["gaps"][1]
        if verdict.label:
            return self._leaders[self.model.settings.labels.index(verdict.label)][1]
        accusing = self._leaders["accusing"][1]
        return accusing if accusing.coverage.node == verdict.node else self._leaders[1][1]
