"""Listening in while a job is scored, so that explaining it takes no second reading and no second scoring."""

import dataclasses
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Series
from aadhpc.core.verdict import Verdict
from aadhpc.learning.windows import Windows, cut_windows
from aadhpc.scoring.coverage import Coverage
from aadhpc.scoring.model import Model, Settings
from aadhpc.scoring.neighbours import Neighbours

_BYTES_IN_MEMORY = 8_000_000


class Tape:
    """One node's series, to be gone through again. A long one waits in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._pieces: list[tuple[Series, int, int]] = []

    def record(self, pieces: Iterable[Series]) -> Iterator[Series]:
        for piece in pieces:
            offset = self._file.tell()
            size = self._file.write(np.clip(piece.values, -1e30, 1e30).astype(np.float32).tobytes())
            self._pieces.append((dataclasses.replace(piece, values=piece.values[:0].copy()), offset, size))
            yield piece

    def __iter__(self) -> Iterator[Series]:
        for piece, offset, size in self._pieces:
            self._file.seek(offset)
            values = np.frombuffer(self._file.read(size), np.float32).reshape(-1, piece.values.shape[1])
            yield dataclasses.replace(piece, values=values)

    def windows(self, settings: Settings) -> Iterator[Windows]:
        return cut_windows(self, settings.window, settings.shortest_window)


class Trace(NamedTuple):
    """A node's windows in order of time. `log_odds` is windows × labels: those of each label against the rest."""

    tape: Tape
    coverage: Coverage
    starts: Floats
    ends: Floats
    log_odds: Floats
    can_accuse: NDArray[np.bool_]


def log_odds_of(logits: Floats) -> Floats:
    others = (np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1) for label in range(logits.shape[1]))
    return np.asarray(logits - np.column_stack(list(others)))


class Recorder:
    """Have `judge` use `model`, and each node's pieces through `watch`.

    However many nodes there are, only the few that an explanation could turn out to be about are kept.
    """

    def __init__(self, job: Job, model: Model, neighbours: Neighbours) -> None:
        self._job, self._predict, self._neighbours = job, model.predict, neighbours
        self.model = dataclasses.replace(model, predict=self._predict_and_keep)
        # For each node that could be scored, the highest log odds of each label.
        self.peaks: list[Floats] = []
        self._current: tuple[Tape, Coverage] | None = None
        self._logits: list[Floats] = []
        self._leaders: dict[int | str, tuple[float, Trace]] = {}

    def watch(self, node: str, pieces: Iterable[Series]) -> Iterator[Series]:
        # A node's last window is scored after its last piece has gone by, so it is closed only now.
        self._close_node()
        tape, coverage = self._current = Tape(), Coverage(node, self.model.settings.series)
        yield from tape.record(coverage.watch(pieces))

    def behind(self, verdict: Verdict) -> Trace:
        """The node that has most to do with the verdict."""
        self._close_node()
        if verdict.score is None:
            return self._leaders["gaps"][1]
        if verdict.label:
            return self._leaders[self.model.settings.labels.index(verdict.label)][1]
        return self._leaders["accusing" if verdict.verdict == "suspect" else 1][1]

    def _predict_and_keep(self, inputs: Floats) -> Floats:
        self._logits.append(self._predict(inputs))
        return self._logits[-1]

    def _close_node(self) -> None:
        if self._current is None:
            return
        trace, settings = self._trace(*self._current), self.model.settings
        self._current, self._logits = None, []
        usable = len(trace.starts) > 0 and not trace.coverage.unusable(settings.periods)
        ranks: dict[int | str, float] = {"gaps": (not usable) - trace.coverage.share}
        if usable:
            self.peaks.append(trace.log_odds.max(axis=0))
            ranks |= dict(enumerate(self.peaks[-1].tolist()))
            ranks["accusing"] = trace.log_odds[trace.can_accuse, 1].max(initial=-np.inf)
        for role, rank in ranks.items():
            if role not in self._leaders or rank > self._leaders[role][0]:
                self._leaders[role] = rank, trace

    def _trace(self, tape: Tape, coverage: Coverage) -> Trace:
        settings, company = self.model.settings, self._neighbours.of(self._job, coverage.node)
        parts: list[tuple[Floats, Floats, NDArray[np.bool_]]] = [(np.empty(0), np.empty(0), np.empty(0, bool))]
        for starts, values in tape.windows(settings):
            seconds = values.shape[1] * settings.series.step
            doubtful = settings.familiar.outside(values).any(axis=1) | company.during(starts, seconds)
            parts.append((starts, starts + seconds, ~doubtful))
        starts, ends, can_accuse = map(np.concatenate, zip(*parts, strict=True))
        logits = np.concatenate([np.empty((0, len(settings.labels))), *self._logits])
        assert len(logits) == len(starts), "scoring shows the model each window once, in order"
        return Trace(tape, coverage, starts, ends, log_odds_of(logits), can_accuse)
