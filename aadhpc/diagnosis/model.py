"""A diagnosis model, and its folder: settings as JSON and trees as plain arrays."""

import math
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from aadhpc.core.files import atomic_folder
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats, Ints, Series
from aadhpc.learning.features import OF_NODES
from aadhpc.learning.folder import ModelFormat
from aadhpc.learning.forest import Forest
from aadhpc.scoring.coverage import MAX_COARSENESS
from aadhpc.telemetry.source import Source

MANIFEST, TREES = "diagnosis.json", "trees.npz"
METRICS_NAMED = 3


class Settings(msgspec.Struct, frozen=True):
    """`series` has only the metrics that the trees use, and `features` a channel and a statistic for each input.

    `window` is in steps and `trim` in seconds. `labels` starts with `healthy`. `periods` has the seconds between
    samples in training, for the channels that had them further apart than the step.
    """

    series: SeriesSpec
    window: int
    confidence: int
    trim: float
    labels: tuple[str, ...]
    features: tuple[tuple[str, str], ...]
    periods: dict[str, float] = {}

    @property
    def file_name(self) -> str:
        return TREES

    @property
    def trimmed_steps(self) -> int:
        return math.ceil(self.trim / self.series.step)

    @property
    def shortest_run(self) -> float:
        """The seconds that one window takes, between a run's trimmed ends."""
        return (self.trimmed_steps + self.window) * self.series.step + self.trim


_FORMAT = ModelFormat(MANIFEST, Settings, "diagnosis model", "make one with `aad diagnose train`", indent=0)


class DiagnosisModel:
    def __init__(self, settings: Settings, trees: bytes) -> None:
        self.settings, self.id = settings, _FORMAT.id_of(settings, trees)
        self._trees, self._forest = trees, Forest(trees)
        self.channel_names = settings.series.channel_names
        places = {name: place for place, name in enumerate(self.channel_names)}
        self._channel_of_feature = np.array([places[channel] for channel, _ in settings.features])
        statistics = np.array([OF_NODES.statistics.index(statistic) for _, statistic in settings.features])
        self._wanted = self._channel_of_feature * len(OF_NODES.statistics) + statistics
        self.used_channels = np.isin(np.arange(len(places)), self._channel_of_feature)
        self._periods = np.array([settings.periods.get(name, settings.series.step) for name in places])

    def too_coarse(self, series: Series) -> NDArray[np.bool_]:
        """For each channel. A window of it would be mostly interpolation, with a shape that no node had."""
        return np.asarray(series.periods > MAX_COARSENESS * self._periods)

    def check_source(self, source: Source) -> None:
        advice = f" Diagnosis model {self.id} needs it; train one with the --metrics you have."
        source.check_metrics(self.settings.series.metrics, advice)

    def features(self, windows: Floats) -> Floats:
        """From windows × channels × steps. The windows may be of one node or of many."""
        return OF_NODES.features(windows, self._wanted)

    def predict(self, features: Floats) -> Ints:
        """Each window's place in `labels`, before the confidence threshold."""
        if not len(features):
            return np.empty(0, np.intp)
        return np.asarray(self._forest.probabilities(features).argmax(axis=1))

    def metrics_behind(self, features: Floats, labels: Ints) -> list[tuple[str, ...]]:
        """For each window, the channels that moved the trees furthest towards its label."""
        named = []
        for gains in self._forest.contributions(features, labels):
            by_channel = np.bincount(self._channel_of_feature, gains)
            best = np.argsort(-by_channel)[:METRICS_NAMED]
            named.append(tuple(self.channel_names[channel] for channel in best if by_channel[channel] > 0))
        return named

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        with atomic_folder(folder, MANIFEST) as draft:
            _FORMAT.write(draft, self.settings, self._trees, training)


def load_diagnosis_model(location: str | Path) -> DiagnosisModel:
    with _FORMAT.reading(Path(location)) as stored:
        return DiagnosisModel(stored.settings, stored.predictor)
