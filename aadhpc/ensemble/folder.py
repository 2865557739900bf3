"""The folder of a model for tables: the ensemble's file, and the names of its labels."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from aadhpc.ensemble.vote import FILE_NAME, Vote
from aadhpc.learning.folder import Manifest, ModelFormat

MANIFEST = "ensemble.json"
PLOT = "iterations.png"


class Schema(msgspec.Struct, frozen=True, omit_defaults=True):
    """`label` is the column that was learnt. `numeric` has the columns that are read, and which of them are numbers.

    `with_blanks` are those that had a blank in training.
    """

    label: str
    labels: tuple[str, ...]
    numeric: dict[str, bool]
    with_blanks: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        return FILE_NAME


class _Manifest(Manifest, frozen=True):
    settings: msgspec.Raw = msgspec.field(name="schema")


FORMAT = ModelFormat(
    MANIFEST,
    Schema,
    "model for tables",
    "give --model a folder that `aad ensemble --out` wrote, or copy it again",
    _Manifest,
)


class TableModel(NamedTuple):
    id: str
    schema: Schema
    vote: Vote


def load_table_model(folder: Path) -> TableModel:
    folder = folder.parent if folder.name in (MANIFEST, FILE_NAME) and folder.is_file() else folder
    with FORMAT.reading(folder) as stored:
        return TableModel(stored.id, stored.settings, Vote(stored.predictor))
