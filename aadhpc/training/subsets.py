"""Copying some of a dataset's jobs into another."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from aadhpc.core.files import atomic_folder
from aadhpc.core.manifest import write_manifest
from aadhpc.training.dataset import MANIFEST, VALUES, VERSION, Dataset, Example, Manifest


def write_subset(folder: Path, dataset: Dataset, examples: Iterable[Example]) -> Dataset:
    """`folder` may be one that `dataset` reads, which must then not be used again."""
    with atomic_folder(folder, MANIFEST) as draft:
        copies, rows = [], 0
        with (draft / VALUES).open("wb") as values:
            for example in examples:
                moved = []
                for series in example.series:
                    values.writelines(piece.values.tobytes() for piece in dataset.pieces(example, series))
                    moved.append(replace(series, offset=rows))
                    rows += series.steps
                copies.append(replace(example, series=tuple(moved)))
        write_manifest(draft / MANIFEST, Manifest(VERSION, dataset.spec, copies))
    return Dataset(folder)
