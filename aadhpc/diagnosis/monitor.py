"""Diagnosis as rows arrive: what `aad diagnose run`, a live watch and a job's verdict share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Ints, Series
from aadhpc.diagnosis.intervals import UNKNOWN
from aadhpc.diagnosis.model import DiagnosisModel
from aadhpc.learning.features import OF_NODES
from aadhpc.learning.windows import every_window
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.source import Source

_NO_PREDICTION = -1
_ROWS_AT_ONCE = 1024


class Diagnosis(NamedTuple):
    """Of the window that ends at `time`. `predicted` is its own label, and `label` has passed the threshold.

    `metrics` are those behind an anomaly; or, if the label is `unknown`, those that are missing or too coarse.
    """

    node: str
    time: float
    label: str
    predicted: str
    metrics: tuple[str, ...]


def confirmed(predicted: Ints, confidence: int, standing: int = 0) -> Ints:
    """An anomaly stands once it was predicted for `confidence` windows in a row. Until then the node is healthy.

    It goes on standing while the model wavers between it and others. `standing` is the label before the first window.
    """
    places = np.arange(len(predicted))
    streak_start = np.maximum.accumulate(np.where(np.diff(predicted, prepend=predicted[:1]) != 0, places, 0))
    is_settled = (places - streak_start + 1 >= confidence) | (predicted <= 0)
    last_settled = np.maximum.accumulate(np.where(is_settled, places, -1))
    return np.where(is_settled, predicted, np.maximum(np.append(predicted, standing)[last_settled], 0))


class NodeMonitor:
    """Follows one node. Rows that it has seen are passed over, and a break in the rows begins a new run."""

    _rows: Floats
    _recent: Ints
    _standing: int
    _to_trim: int

    def __init__(self, model: DiagnosisModel) -> None:
        self._model, self._settings = model, model.settings
        self._next = -np.inf
        self._begin_run()

    def feed(self, series: Series) -> list[Diagnosis]:
        """A diagnosis for each window that these rows complete. They are assembled with `model.settings.series`."""
        step = self._settings.series.step
        if series.start > self._next + step / 2:
            self._begin_run()
            self._next = series.start
        found = []
        for first in range(round((self._next - series.start) / step), len(series.values), _ROWS_AT_ONCE):
            rows = OF_NODES.rounded(series.values[first : first + _ROWS_AT_ONCE])
            rows[:, self._model.too_coarse(series)] = np.nan
            self._next = series.start + (first + len(rows)) * step
            self._rows = np.concatenate([self._rows[1 - self._settings.window :], rows[self._to_trim :]])
            self._to_trim = max(self._to_trim - len(rows), 0)
            found += self._diagnose(series.node, every_window(self._rows, self._settings.window))
        return found

    def _begin_run(self) -> None:
        self._rows = np.empty((0, len(self._model.channel_names)), np.float32)
        self._recent, self._standing = np.empty(0, np.intp), 0
        self._to_trim = self._settings.trimmed_steps

    def _diagnose(self, node: str, windows: Floats) -> list[Diagnosis]:
        model, settings = self._model, self._settings
        missing = np.isnan(windows).any(axis=2) & model.used_channels
        features = model.features(windows)
        predicted = np.where(missing.any(axis=1), _NO_PREDICTION, model.predict(features))
        history = np.concatenate([self._recent, predicted])
        labels = confirmed(history, settings.confidence, self._standing)[len(self._recent) :]
        self._recent, self._standing = history[-settings.confidence :], labels[-1] if len(labels) else self._standing
        behind = iter(model.metrics_behind(features[labels > 0], labels[labels > 0]))
        names = (*settings.labels, UNKNOWN)
        return [
            Diagnosis(
                node,
                self._next - (len(windows) - 1 - place) * settings.series.step,
                names[label],
                names[predicted[place]],
                next(behind) if label > 0 else tuple(model.channel_names[at] for at in np.flatnonzero(missing[place])),
            )
            for place, label in enumerate(labels)
        ]


def diagnose(source: Source, model: DiagnosisModel, job: Job, node: str) -> Iterator[Diagnosis]:
    """Every window of a finished run, without its trimmed ends."""
    monitor, spec = NodeMonitor(model), model.settings.series
    last = (job.end or 0) - model.settings.trim + spec.step / 2
    for piece in assemble(source, job, node, spec):
        yield from (found for found in monitor.feed(piece) if found.time <= last)
