"""The folder of tables and plots that `aad usage` and `aad users` write."""

import contextlib
import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from aadhpc.cli.output import Record, print_records
from aadhpc.core.files import atomic_folder, check_replaceable
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.learning.plots import require_matplotlib, save_png

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VERSION = 1


class Manifest(Struct, frozen=True):
    version: int
    made_at: float
    notes: list[str]
    files: list[str]


class ResultsFolder:
    """Made before the long work, so that a folder which cannot be written is refused at once."""

    def __init__(self, path: Path, command: str) -> None:
        require_matplotlib("--out")
        self._path, self._manifest = path, path / f"aad-{command}.json"
        check_replaceable(path, self._manifest.name)
        self._earlier: list[str] = []
        if self._manifest.exists():
            what, fix = f"output of aad {command}", "choose a new folder"
            self._earlier = read_manifest(self._manifest, Manifest, newest=VERSION, what=what, fix=fix).files

    def write(
        self, tables: Mapping[str, Iterable[Record]], figures: Iterable[tuple[str, "Figure"]], notes: Sequence[str]
    ) -> None:
        """What an earlier run wrote and this one does not is removed, so that it cannot pass for this one's."""
        with atomic_folder(self._path, self._manifest.name, mode=0o700) as draft:
            for name, records in tables.items():
                _write_csv(records, draft / f"{name}.csv")
            for name, figure in figures:
                save_png(figure, draft / f"{name}.png")
            files = sorted(path.name for path in draft.iterdir())
            write_manifest(draft / self._manifest.name, Manifest(VERSION, round(time.time()), list(notes), files))
            if self._path.exists() and not self._manifest.exists():
                self._path.chmod(0o700)  # the results name people
        for path in list(self._path.iterdir()):
            if path.name in self._earlier and path.name not in files:
                path.unlink()


def _write_csv(records: Iterable[Record], path: Path) -> None:
    """A table without rows gets no file."""
    rows = iter(records)
    if first := next(rows, None):
        with path.open("w", encoding="utf-8", newline="") as file, contextlib.redirect_stdout(file):
            print_records(itertools.chain([first], rows), "csv")
