"""What every diagnosis model has, and its folder."""

import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from aadhpc.core.files import atomic_folder, bundled
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats, Ints, Mask, Series
from aadhpc.diagnosis.culprits import Account
from aadhpc.learning.folder import ModelFormat
from aadhpc.probe.outsiders import Outsider
from aadhpc.scoring.coverage import MAX_COARSENESS
from aadhpc.telemetry.source import Source

MANIFEST = "diagnosis.json"
# In place of a folder.
STARTER = "starter"
METRICS_NAMED = 3
# In place of a label's number. Those between are the marks of `recordings.py`.
NO_PREDICTION, NOT_FAMILIAR = -1, -5


class Settings(msgspec.Struct, frozen=True):
    """`series` has only the metrics that the model uses, and `features` a channel and a statistic for each input.

    `window` is in steps and `trim` in seconds. `labels` starts with `healthy`. `periods` has the seconds between
    samples in training, for the channels that had them further apart than the step. `changes` is like `features`,
    for the trees that compare a window with its run's normal.
    """

    series: SeriesSpec
    window: int
    confidence: int
    trim: float
    labels: tuple[str, ...]
    features: tuple[tuple[str, str], ...]
    periods: dict[str, float] = {}
    changes: tuple[tuple[str, str], ...] = ()
    kind: Literal["trees", "limits"] = "trees"

    @property
    def file_name(self) -> str:
        return "trees.npz" if self.kind == "trees" else "limits.json"

    @property
    def trimmed_steps(self) -> int:
        return math.ceil(self.trim / self.series.step)

    @property
    def shortest_run(self) -> float:
        """The seconds that one window takes, between a run's trimmed ends."""
        return (self.trimmed_steps + self.window) * self.series.step + self.trim


class Normal(NamedTuple):
    """Earlier windows of the run that share no row, oldest first. The last ended `ages` steps before those judged."""

    windows: Floats
    ages: Floats


class Judged(NamedTuple):
    """For each window, its place in `labels` before the confidence threshold, and the channels behind an anomaly.

    A label is `by_change` if it rests on the run's normal alone, so that a phase of the job could explain it.
    """

    labels: Ints
    metrics: list[tuple[str, ...]]
    by_change: Mask


_FORMAT = ModelFormat(MANIFEST, Settings, "diagnosis model", "make one with `aad diagnose train`", indent=0)


class DiagnosisModel(ABC):
    """Windows are given as windows × channels × steps."""

    used_channels: Mask
    # Whether it compares a window with its run's normal, and whether it may misname one that spans an onset.
    compares: bool
    misnames_onsets: bool

    def __init__(self, settings: Settings, predictor: bytes, stored_id: str | None = None) -> None:
        self.settings, self._predictor = settings, predictor
        self.id = stored_id or _FORMAT.id_of(settings, predictor)
        self.channel_names = settings.series.channel_names
        self._periods = np.array([settings.periods.get(name, settings.series.step) for name in self.channel_names])

    @abstractmethod
    def judge(self, windows: Floats, normal: Normal | None, accounts: list[Account | None]) -> Judged:
        """`accounts` has what the probe saw in each window. Only a model that `compares` is given a normal."""

    @abstractmethod
    def opening(self, window: Floats) -> Floats:
        """What of a run's first window is taken for normal, in the shape of a window."""

    def window_steps(self, series: Series) -> int:
        return self.settings.window

    def culprit(self, label: str, account: Account) -> Outsider | None:
        return account.likeliest

    def too_coarse(self, series: Series) -> Mask:
        """For each channel. A window of it would be mostly interpolation, with a shape that no node had."""
        return np.asarray(series.periods > MAX_COARSENESS * self._periods)

    def check_source(self, source: Source) -> None:
        advice = f" Diagnosis model {self.id} needs it; train one with the --metrics you have."
        source.check_metrics(self.settings.series.metrics, advice)

    def blind_spot(self, source: Source) -> str | None:
        """What it cannot see with this source, although it can work."""
        return None

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        with atomic_folder(folder, MANIFEST) as draft:
            _FORMAT.write(draft, self.settings, self._predictor, training)


def diagnosis_folder(location: str | Path) -> Path:
    return bundled("model") / "nodes" if str(location) == STARTER and not Path(STARTER).exists() else Path(location)


def load_diagnosis_model(location: str | Path) -> DiagnosisModel:
    from aadhpc.diagnosis.limits import LimitsModel
    from aadhpc.diagnosis.trees import TreeModel

    with _FORMAT.reading(diagnosis_folder(location)) as stored:
        kind = TreeModel if stored.settings.kind == "trees" else LimitsModel
        return kind(stored.settings, stored.predictor, stored.id)
