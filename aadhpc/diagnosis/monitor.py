"""Diagnosis as rows arrive: what `aad diagnose run`, a live watch and a job's verdict share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Ints, Series
from aadhpc.diagnosis.culprits import accounts_of
from aadhpc.diagnosis.intervals import UNFAMILIAR, UNKNOWN
from aadhpc.diagnosis.judging import RunJudge
from aadhpc.diagnosis.model import NO_PREDICTION, NOT_FAMILIAR, DiagnosisModel
from aadhpc.diagnosis.surroundings import Surroundings
from aadhpc.learning.features import OF_NODES
from aadhpc.learning.windows import every_window
from aadhpc.probe.outsiders import Outsider
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.source import Source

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
    culprit: Outsider | None = None


def confirmed(predicted: Ints, confidence: int, standing: int = 0) -> Ints:
    """An anomaly stands once it was predicted for `confidence` windows in a row. Until then the last label does.

    It goes on standing while the model wavers between it and others. `standing` is the label before the first window.
    """
    places = np.arange(len(predicted))
    streak_start = np.maximum.accumulate(np.where(np.diff(predicted, prepend=predicted[:1]) != 0, places, 0))
    is_settled = (places - streak_start + 1 >= confidence) | (predicted <= 0)
    last_settled = np.maximum.accumulate(np.where(is_settled, places, -1))
    before = np.append(predicted, standing)[last_settled]
    return np.where(is_settled, predicted, np.where(before == NO_PREDICTION, 0, before))


class NodeMonitor:
    """Follows one node. Rows that it has seen are passed over, and a break in the rows begins a new run."""

    _rows: Floats
    _recent: Ints
    _standing: int
    _to_trim: int
    _steps: int
    _judge: RunJudge | None
    _behind: tuple[str, ...]

    def __init__(self, model: DiagnosisModel) -> None:
        self._model, self._settings = model, model.settings
        self._names = dict(enumerate(model.settings.labels)) | {NO_PREDICTION: UNKNOWN, NOT_FAMILIAR: UNFAMILIAR}
        self.next = -np.inf
        self._begin_run()

    def feed(self, series: Series, around: Surroundings | None = None, until: float = np.inf) -> list[Diagnosis]:
        """A diagnosis for each window that these rows complete. They are assembled with `model.settings.series`."""
        step = self._settings.series.step
        if series.start > self.next + step / 2:
            self._begin_run()
            self.next = series.start
        values, found = series.values[: (series.times + step <= until + step / 2).sum()], []
        for first in range(round((self.next - series.start) / step), len(values), _ROWS_AT_ONCE):
            rows = OF_NODES.rounded(values[first : first + _ROWS_AT_ONCE])
            rows[:, self._model.too_coarse(series)] = np.nan
            if not self._judge:
                self._steps = self._model.window_steps(series)
            self.next = series.start + (first + len(rows)) * step
            kept = self._rows[1 - self._steps :] if self._judge else self._rows
            self._rows = np.concatenate([kept, rows[self._to_trim :]])
            self._to_trim = max(self._to_trim - len(rows), 0)
            if len(windows := every_window(self._rows, self._steps)):
                found += self._diagnose(series.node, windows, around)
        return found

    def _begin_run(self) -> None:
        self._rows = np.empty((0, len(self._model.channel_names)), np.float32)
        self._recent, self._standing, self._behind = np.empty(0, np.intp), 0, ()
        self._to_trim, self._judge = self._settings.trimmed_steps, None

    def _diagnose(self, node: str, windows: Floats, around: Surroundings | None) -> list[Diagnosis]:
        model, settings = self._model, self._settings
        ends = self.next - settings.series.step * np.arange(len(windows))[::-1]
        seconds = self._steps * settings.series.step
        surveys = around.surveys(node, ends[0] - seconds, ends[-1]) if around else ()
        accounts = accounts_of(surveys, ends.tolist(), seconds)
        self._judge = self._judge or RunJudge(model, node)
        predicted, metrics, _ = self._judge.judge(windows, ends, accounts, around)
        history = np.concatenate([self._recent, predicted])
        labels = confirmed(history, settings.confidence, self._standing)[len(self._recent) :]
        self._recent, self._standing = history[-settings.confidence :], labels[-1]
        found = []
        for place, (label, account) in enumerate(zip(labels.tolist(), accounts, strict=True)):
            name, shown, culprit = self._names[label], tuple[str, ...](), None
            if label > 0:
                # While the model wavers, the anomaly that stands keeps its own metrics.
                shown = self._behind = metrics[place] if label == predicted[place] else self._behind
                culprit = account and model.culprit(name, account)
            elif label == NO_PREDICTION:
                missing = np.isnan(windows[place]).any(axis=1) & model.used_channels
                shown = tuple(model.channel_names[at] for at in np.flatnonzero(missing))
            found.append(Diagnosis(node, float(ends[place]), name, self._names[predicted[place]], shown, culprit))
        return found


def diagnose(
    source: Source, model: DiagnosisModel, job: Job, node: str, around: Surroundings | None = None
) -> Iterator[Diagnosis]:
    """Every window of a finished run, without its trimmed ends."""
    monitor = NodeMonitor(model)
    for piece in assemble(source, job, node, model.settings.series):
        yield from monitor.feed(piece, around, (job.end or 0) - model.settings.trim)
