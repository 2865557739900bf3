"""The folder of a model for tables: the ensemble's file, and the names of its labels."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from aadhpc.core.errors import InputError, first_line
from aadhpc.core.files import atomic_folder
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.ensemble.vote import FILE_NAME, Vote

VERSION = 1
MANIFEST = "ensemble.json"
PLOT = "iterations.png"

_FIX = "give --model a folder that `aad ensemble --out` wrote, or copy it again"


class Schema(msgspec.Struct, frozen=True, omit_defaults=True):
    """`label` is the column that was learnt. `numeric` has the columns that are read, and which of them are numbers.

    `with_blanks` are those that had a blank in training.
    """

    label: str
    labels: tuple[str, ...]
    numeric: dict[str, bool]
    with_blanks: tuple[str, ...] = ()


class _Manifest(msgspec.Struct, frozen=True):
    """`training` is for people, and scoring ignores it."""

    version: int
    id: str
    schema: Schema
    training: dict[str, Any]


class TableModel(NamedTuple):
    id: str
    schema: Schema
    vote: Vote


def model_id(schema: Schema, content: bytes) -> str:
    return hashlib.sha256(msgspec.json.encode(schema) + content).hexdigest()[:8]


def save_table_model(
    folder: Path, schema: Schema, content: bytes, training: dict[str, Any], plot: bytes | None
) -> None:
    with atomic_folder(folder, MANIFEST) as draft:
        (draft / FILE_NAME).write_bytes(content)
        if plot:
            (draft / PLOT).write_bytes(plot)
        write_manifest(draft / MANIFEST, _Manifest(VERSION, model_id(schema, content), schema, training))


def load_table_model(folder: Path) -> TableModel:
    folder = folder.parent if folder.name in (MANIFEST, FILE_NAME) and folder.is_file() else folder
    manifest = read_manifest(folder / MANIFEST, _Manifest, newest=VERSION, what="model for tables", fix=_FIX)
    try:
        content = (folder / FILE_NAME).read_bytes()
        if model_id(manifest.schema, content) != manifest.id:
            raise InputError(f"the model in {folder} is damaged or was edited: its checksum does not match; {_FIX}")
        return TableModel(manifest.id, manifest.schema, Vote(content))
    except OSError as error:
        raise InputError(f"cannot read the model's {error.filename}: {error.strerror}; {_FIX}") from error
    except ValueError as error:
        raise InputError(f"the model in {folder} cannot be loaded ({first_line(error)}); {_FIX}") from error
