"""A model of jobs: a network, forest or ensemble, and everything else that scoring needs."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from aadhpc.core.errors import InputError
from aadhpc.core.files import bundled
from aadhpc.core.metrics import Seconds, SeriesSpec
from aadhpc.core.series import Floats
from aadhpc.learning import mix, shape
from aadhpc.learning.familiarity import FamiliarRange
from aadhpc.learning.features import statistic_names, summary_statistics
from aadhpc.learning.folder import ModelFormat
from aadhpc.learning.forest import Forest
from aadhpc.learning.scaling import Scaling, standardise_each
from aadhpc.scoring.network import Network

MANIFEST = "model.json"
NETWORK = "network.tflite"
FOREST = "forest.npz"
ENSEMBLE = "ensemble.zip"
DETECTOR_LABELS = ("normal", "abuse")
EVEN_ODDS = 0.5

_STEPS_A_BATCH = 4096
# Added to the shares of a vote, so that a unanimous one has finite odds.
_SMOOTHING = 0.005


class Settings(Struct, frozen=True, omit_defaults=True):
    """All that decides a score besides the predictor. `periods` are the training data's, by channel.

    A model with a `coarsest_step` was trained at every step from its series' up to that one. One that goes
    `by_shape` reads each metric for each allocated core, and from its threshold on it says `indistinct`, not `suspect`.
    """

    series: SeriesSpec
    labels: tuple[str, ...]
    periods: tuple[float, ...]
    window: Annotated[int, Meta(ge=1)]
    shortest_window: Annotated[int, Meta(ge=1)]
    scaling: Scaling
    familiar: FamiliarRange
    threshold: Annotated[float, Meta(gt=0, lt=1)]
    kind: Literal["tcn", "thesis", "forest", "uc2b"] = "tcn"
    coarsest_step: Seconds | None = None
    by_shape: bool = False

    @property
    def is_detector(self) -> bool:
        return self.labels == DETECTOR_LABELS

    @property
    def file_name(self) -> str:
        return {"forest": FOREST, "uc2b": ENSEMBLE}.get(self.kind, NETWORK)

    @property
    def channels(self) -> list[tuple[str, str]]:
        """The name and the unit of each channel of a window."""
        if self.series.is_probes:
            return [(name, "share") for name in mix.Layout(self.series).names]
        return [(channel.name, metric.unit) for metric in self.series.metrics for channel in metric.channels()]

    def inputs(self, windows: Floats, allocated: float = 1) -> Floats:
        """What the predictor takes, from raw windows × steps × channels."""
        if self.series.is_probes and self.kind == "tcn":
            return mix.network_inputs(windows)
        if self.by_shape:
            return shape.network_inputs(windows, self.series, allocated)
        return {"tcn": self.scaling.apply, "thesis": standardise_each}.get(self.kind, summary_statistics)(windows)


_FORMAT = ModelFormat(MANIFEST, Settings, "model", "give --model a folder that aad-train wrote, or copy it again")


@dataclasses.dataclass(frozen=True)
class Model:
    """`allocated` is the number of cores that the job in hand has on each node."""

    id: str
    settings: Settings
    predict: Callable[[Floats], Floats]
    training: dict[str, Any]
    allocated: float = 1

    def at_step(self, period: float) -> "Model":
        """The same model on the grid nearest to `period` that it was trained for."""
        settings = self.settings
        step = min(max(period, settings.series.step), settings.coarsest_step or settings.series.step)
        if step == settings.series.step:
            return self
        return dataclasses.replace(self, settings=replace(settings, series=replace(settings.series, step=step)))

    def logits(self, windows: Floats) -> Floats:
        """Windows × labels, for raw windows × steps × channels."""
        size = max(_STEPS_A_BATCH // windows.shape[1], 1)
        batches = (windows[first : first + size] for first in range(0, len(windows), size))
        logits = np.concatenate([self.predict(self.settings.inputs(batch, self.allocated)) for batch in batches])
        if not np.isfinite(logits).all():
            raise InputError(f"model {self.id} gives no number for valid input; train it again")
        return logits


def build_model(settings: Settings, predictor: bytes) -> Model:
    return Model(_FORMAT.id_of(settings, predictor), settings, _open(settings, predictor), {})


def save_model(folder: Path, settings: Settings, predictor: bytes, training: dict[str, Any]) -> None:
    _FORMAT.write(folder, settings, predictor, training)


def model_folder(path: str | Path | None) -> Path:
    """The starter's by default. A model's own file stands for its folder."""
    path = bundled("model") if path is None else Path(path)
    return path.parent if path.name in (MANIFEST, NETWORK, FOREST, ENSEMBLE) and path.is_file() else path


def load_model(folder: str | Path | None = None) -> Model:
    """The model in `folder`; by default, the starter model."""
    with _FORMAT.reading(model_folder(folder)) as stored:
        return Model(stored.id, stored.settings, _open(stored.settings, stored.predictor), stored.training)


def _open(settings: Settings, predictor: bytes) -> Callable[[Floats], Floats]:
    if settings.kind == "uc2b":
        from aadhpc.ensemble.vote import Vote  # a cold start with a network does without it

        vote, names = Vote(predictor), statistic_names([name for name, _ in settings.channels])
        return lambda features: np.log(vote.probabilities(dict(zip(names, features.T, strict=True))) + _SMOOTHING)
    if settings.kind != "forest":
        return Network(predictor)
    forest = Forest(predictor)
    return lambda features: np.log(forest.probabilities(features) + _SMOOTHING)
