"""A model folder: the network, and everything else that scoring needs. Nothing in it is pickled."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from aadhpc.core.errors import InputError, first_line
from aadhpc.core.files import bundled
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats
from aadhpc.learning.familiarity import FamiliarRange
from aadhpc.learning.scaling import Scaling
from aadhpc.scoring.network import Network

VERSION = 1
MANIFEST = "model.json"
NETWORK = "network.tflite"
DETECTOR_LABELS = ("normal", "abuse")

_FIX = "give --model a folder that aad-train wrote, or copy it again"
_STEPS_A_BATCH = 4096


class Settings(Struct, frozen=True):
    """All that decides a score besides the network. `periods` are the training data's, by channel."""

    series: SeriesSpec
    labels: tuple[str, ...]
    periods: tuple[float, ...]
    window: Annotated[int, Meta(ge=1)]
    shortest_window: Annotated[int, Meta(ge=1)]
    scaling: Scaling
    familiar: FamiliarRange
    threshold: Annotated[float, Meta(gt=0, lt=1)]


class Manifest(Struct, frozen=True):
    """`id` is a checksum of the network and the settings. `training` is for people, and scoring ignores it."""

    version: int
    id: str
    settings: msgspec.Raw
    training: dict[str, Any]


@dataclass(frozen=True)
class Model:
    id: str
    settings: Settings
    network: Network
    training: dict[str, Any]

    def logits(self, windows: Floats) -> Floats:
        """Windows × labels, for raw windows × steps × channels."""
        size = max(_STEPS_A_BATCH // windows.shape[1], 1)
        batches = (windows[first : first + size] for first in range(0, len(windows), size))
        logits = np.concatenate([self.network(self.settings.scaling.apply(batch)) for batch in batches])
        if not np.isfinite(logits).all():
            raise InputError(f"model {self.id} gives no number for valid input; train it again")
        return logits


def build_model(settings: Settings, network: bytes) -> Model:
    return Model(_checksum(msgspec.json.encode(settings), network), settings, Network(network), {})


def save_model(folder: Path, settings: Settings, network: bytes, training: dict[str, Any]) -> None:
    encoded = msgspec.json.encode(settings)
    (folder / NETWORK).write_bytes(network)
    write_manifest(folder / MANIFEST, Manifest(VERSION, _checksum(encoded, network), msgspec.Raw(encoded), training))


def load_model(folder: str | Path | None = None) -> Model:
    """The model in `folder`; by default, the starter model."""
    folder = bundled("model") if folder is None else Path(folder)
    if folder.name in (MANIFEST, NETWORK) and folder.is_file():
        folder = folder.parent
    manifest = read_manifest(folder / MANIFEST, Manifest, newest=VERSION, what="model", fix=_FIX)
    try:
        content = (folder / NETWORK).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the model's {folder / NETWORK}: {error.strerror}; {_FIX}") from error
    if _checksum(bytes(manifest.settings), content) != manifest.id:
        raise InputError(f"the model in {folder} is damaged or was edited: its checksum does not match; {_FIX}")
    try:
        settings = msgspec.json.decode(manifest.settings, type=Settings)
        return Model(manifest.id, settings, Network(content), manifest.training)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"the model in {folder} cannot be loaded ({first_line(error)}); {_FIX}") from error


def _checksum(settings: bytes, network: bytes) -> str:
    """Over the settings as they were written, so that keys added by a later release leave an id alone."""
    return hashlib.sha256(msgspec.json.format(settings, indent=-1) + network).hexdigest()[:8]
