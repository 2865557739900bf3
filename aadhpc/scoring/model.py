"""A model folder: the network, forest or ensemble, and everything else that scoring needs. Nothing in it is pickled."""

import dataclasses
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from aadhpc.core.errors import InputError, first_line
from aadhpc.core.files import bundled
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.core.metrics import Seconds, SeriesSpec
from aadhpc.core.series import Floats
from aadhpc.learning.familiarity import FamiliarRange
from aadhpc.learning.features import statistic_names, summary_statistics
from aadhpc.learning.forest import Forest
from aadhpc.learning.scaling import Scaling, standardise_each
from aadhpc.scoring.network import Network

VERSION = 1
MANIFEST = "model.json"
NETWORK = "network.tflite"
FOREST = "forest.npz"
ENSEMBLE = "ensemble.zip"
DETECTOR_LABELS = ("normal", "abuse")
EVEN_ODDS = 0.5

_FIX = "give --model a folder that aad-train wrote, or copy it again"
_STEPS_A_BATCH = 4096
# Added to the shares of a vote, so that a unanimous one has finite odds.
_SMOOTHING = 0.005


class Settings(Struct, frozen=True, omit_defaults=True):
    """All that decides a score besides the predictor. `periods` are the training data's, by channel.

    A model with a `coarsest_step` was trained at every step from its series' up to that one.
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

    @property
    def is_detector(self) -> bool:
        return self.labels == DETECTOR_LABELS

    @property
    def file_name(self) -> str:
        return {"forest": FOREST, "uc2b": ENSEMBLE}.get(self.kind, NETWORK)

    def inputs(self, windows: Floats) -> Floats:
        """What the predictor takes, from raw windows × steps × channels."""
        return {"tcn": self.scaling.apply, "thesis": standardise_each}.get(self.kind, summary_statistics)(windows)


class Manifest(Struct, frozen=True):
    """`id` is a checksum of the predictor and the settings. `training` is for people, and scoring ignores it."""

    version: int
    id: str
    settings: msgspec.Raw
    training: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Model:
    id: str
    settings: Settings
    predict: Callable[[Floats], Floats]
    training: dict[str, Any]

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
        logits = np.concatenate([self.predict(self.settings.inputs(batch)) for batch in batches])
        if not np.isfinite(logits).all():
            raise InputError(f"model {self.id} gives no number for valid input; train it again")
        return logits


def build_model(settings: Settings, predictor: bytes) -> Model:
    return Model(_checksum(msgspec.json.encode(settings), predictor), settings, _open(settings, predictor), {})


def save_model(folder: Path, settings: Settings, predictor: bytes, training: dict[str, Any]) -> None:
    encoded = msgspec.json.encode(settings)
    (folder / settings.file_name).write_bytes(predictor)
    write_manifest(folder / MANIFEST, Manifest(VERSION, _checksum(encoded, predictor), msgspec.Raw(encoded), training))


def model_folder(path: str | Path | None) -> Path:
    """The starter's by default. A model's own file stands for its folder."""
    path = bundled("model") if path is None else Path(path)
    return path.parent if path.name in (MANIFEST, NETWORK, FOREST, ENSEMBLE) and path.is_file() else path


def load_model(folder: str | Path | None = None) -> Model:
    """The model in `folder`; by default, the starter model."""
    folder = model_folder(folder)
    manifest = read_manifest(folder / MANIFEST, Manifest, newest=VERSION, what="model", fix=_FIX)
    try:
        settings = msgspec.json.decode(manifest.settings, type=Settings)
        content = (folder / settings.file_name).read_bytes()
        if _checksum(bytes(manifest.settings), content) != manifest.id:
            raise InputError(f"the model in {folder} is damaged or was edited: its checksum does not match; {_FIX}")
        return Model(manifest.id, settings, _open(settings, content), manifest.training)
    except OSError as error:
        raise InputError(f"cannot read the model's {error.filename}: {error.strerror}; {_FIX}") from error
    except (ValueError, RuntimeError) as error:
        raise InputError(f"the model in {folder} cannot be loaded ({first_line(error)}); {_FIX}") from error


def _open(settings: Settings, predictor: bytes) -> Callable[[Floats], Floats]:
    if settings.kind == "uc2b":
        from aadhpc.ensemble.vote import Vote  # a cold start with a network does without it

        vote, names = Vote(predictor), statistic_names(settings.series.channel_names)
        return lambda features: np.log(vote.probabilities(dict(zip(names, features.T, strict=True))) + _SMOOTHING)
    if settings.kind != "forest":
        return Network(predictor)
    forest = Forest(predictor)
    return lambda features: np.log(forest.probabilities(features) + _SMOOTHING)


def _checksum(settings: bytes, predictor: bytes) -> str:
    """Over the settings as they were written, so that keys added by a later release leave an id alone."""
    return hashlib.sha256(msgspec.json.format(settings, indent=-1) + predictor).hexdigest()[:8]
