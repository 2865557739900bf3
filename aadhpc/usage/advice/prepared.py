"""The two files that the nightly run leaves for advice. docs/formats.md describes them.

The model holds no job and no name, so anybody may read it. The jobs are for those who may see them in accounting.
"""

import os
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aadhpc.core.config import Config
from aadhpc.core.drafts import draft_for
from aadhpc.core.errors import InputError
from aadhpc.core.files import give_to_owner_of, sync
from aadhpc.core.history import History
from aadhpc.jobs.sources import is_live
from aadhpc.usage.advice.network import Layers
from aadhpc.usage.advice.runtime_model import FEWEST_TO_LEARN, networks_needed

# Any change to the network's inputs or layers needs a new version too.
VERSION = 1
MODEL, JOBS = "model.json", "jobs.parquet"

_KEY = b"aadhpc"


class Stamp(msgspec.Struct, frozen=True):
    version: int
    made_at: float
    source: str


class PreparedModel(Stamp, frozen=True):
    studied: int
    lacks: frozenset[str]
    networks: dict[str, dict[str, list[list[float]]]]

    def __post_init__(self) -> None:
        if self.studied >= FEWEST_TO_LEARN and set(networks_needed(self.lacks)) - set(self.networks):
            raise ValueError("a network is missing")

    def network(self, name: str) -> Layers:
        return {layer: np.array(weights, np.float32) for layer, weights in self.networks[name].items()}


class PreparedJobs(NamedTuple):
    stamp: Stamp
    history: History  # in order of submission


Stamped = TypeVar("Stamped", bound=Stamp)


def source_of(config: Config) -> str:
    """What is prepared from one source of records is not used for another."""
    location = config.jobs.location or "sacct"
    if is_live(location):
        return f"sacct of {config.slurm.cluster}" if config.slurm.cluster else "sacct"
    return location if "://" in location else os.path.abspath(location)  # noqa: PTH100 - a link may be moved on


def read_model(folder: Path) -> PreparedModel:
    """Raises OSError, or InputError for a file that cannot be used."""
    return _decoded((folder / MODEL).read_bytes(), PreparedModel, folder / MODEL)


def read_jobs(folder: Path) -> PreparedJobs:
    """Raises as `read_model` does."""
    content = (path := folder / JOBS).read_bytes()
    try:
        table = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged") from error
    stamp = _decoded((table.schema.metadata or {}).get(_KEY, b""), Stamp, path)
    return PreparedJobs(stamp, History(table.replace_schema_metadata(), str(path)))


def write_model(folder: Path, model: PreparedModel) -> None:
    _write(folder / MODEL, msgspec.json.encode(model, order="deterministic"), 0o644)


def write_jobs(folder: Path, jobs: PreparedJobs, *, is_public: bool) -> None:
    table, content = jobs.history.table, pa.BufferOutputStream()
    pq.write_table(
        table.replace_schema_metadata({_KEY: msgspec.json.encode(jobs.stamp)}), content, write_page_checksum=True
    )
    _write(folder / JOBS, content.getvalue().to_pybytes(), 0o644 if is_public else 0o600)


def _write(path: Path, content: bytes, mode: int) -> None:
    """The mode holds whatever the umask, and nobody else can open the draft before it does."""
    with draft_for(path, 0o600) as draft:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
            file.write(content)
            give_to_owner_of(path.parent, file.fileno())
            os.fchmod(file.fileno(), mode)
        sync(draft)
        draft.replace(path)
        sync(path.parent)


def _decoded(content: bytes, kind: type[Stamped], path: Path) -> Stamped:
    try:
        if (version := msgspec.json.decode(content, type=dict).get("version")) != VERSION:
            raise InputError(f"{path} has version {version}, and this release reads {VERSION}")
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged") from error
