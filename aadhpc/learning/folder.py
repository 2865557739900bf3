"""The folder of a model, of any kind: a predictor's file, and a manifest with its settings. Nothing is pickled."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec

from aadhpc.core.errors import InputError, first_line
from aadhpc.core.manifest import read_manifest, write_manifest

VERSION = 1


class _NamesPredictor(Protocol):
    @property
    def file_name(self) -> str: ...


Settings = TypeVar("Settings", bound=_NamesPredictor)


class Manifest(msgspec.Struct, frozen=True):
    """`id` is a checksum of the predictor and the settings. `training` is for people, and scoring ignores it."""

    version: int
    id: str
    settings: msgspec.Raw
    training: dict[str, Any]


class Stored(NamedTuple, Generic[Settings]):
    id: str
    settings: Settings
    predictor: bytes
    training: dict[str, Any]


@dataclass(frozen=True)
class ModelFormat(Generic[Settings]):
    """`what` names the kind of model, and `fix` says how to get a good one.

    `indent` is how the settings are spaced for the checksum, as msgspec takes it. Stored ids depend on it.
    """

    manifest_name: str
    settings: type[Settings]
    what: str
    fix: str
    manifest: type[Manifest] = Manifest
    indent: int = -1

    def id_of(self, settings: Settings, predictor: bytes) -> str:
        return self._checksum(msgspec.json.encode(settings), predictor)

    def write(self, folder: Path, settings: Settings, predictor: bytes, training: dict[str, Any]) -> None:
        encoded = msgspec.json.encode(settings)
        (folder / settings.file_name).write_bytes(predictor)
        manifest = self.manifest(VERSION, self._checksum(encoded, predictor), msgspec.Raw(encoded), training)
        write_manifest(folder / self.manifest_name, manifest)

    @contextmanager
    def reading(self, folder: Path) -> Iterator[Stored[Settings]]:
        """The block opens the predictor. A failure there is reported as one of the folder."""
        path = folder / self.manifest_name
        manifest = read_manifest(path, self.manifest, newest=VERSION, what=self.what, fix=self.fix)
        try:
            settings = msgspec.json.decode(manifest.settings, type=self.settings)
            predictor = (folder / settings.file_name).read_bytes()
            if self._checksum(bytes(manifest.settings), predictor) != manifest.id:
                raise InputError(
                    f"the model in {folder} is damaged or was edited: its checksum does not match; {self.fix}"
                )
            yield Stored(manifest.id, settings, predictor, manifest.training)
        except OSError as error:
            raise InputError(f"cannot read the model's {error.filename}: {error.strerror}; {self.fix}") from error
        except (ValueError, RuntimeError) as error:
            raise InputError(f"the model in {folder} cannot be loaded ({first_line(error)}); {self.fix}") from error

    def _checksum(self, settings: bytes, predictor: bytes) -> str:
        """Over the settings as they were written, so that keys added by a later release leave an id alone."""
        return hashlib.sha256(msgspec.json.format(settings, indent=self.indent) + predictor).hexdigest()[:8]
