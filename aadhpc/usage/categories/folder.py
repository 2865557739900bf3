"""The folder of tables and plots."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from msgspec import Struct

from aadhpc.core.files import atomic_folder, check_replaceable
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.usage.categories import plots
from aadhpc.usage.categories.analysis import Usage, notices, summary
from aadhpc.usage.categories.fields import Field
from aadhpc.usage.categories.tables import Row

VERSION = 1
MANIFEST = "aad-usage.json"


class Manifest(Struct, frozen=True):
    version: int
    field: str | None
    notes: list[str]
    files: list[str]


def earlier_files(out: Path) -> list[str]:
    """Those of an earlier run. A folder that holds anything else, and no such run, is refused."""
    check_replaceable(out, MANIFEST)
    if not (out / MANIFEST).exists():
        return []
    return read_manifest(out / MANIFEST, Manifest, newest=VERSION, what="usage folder", fix="choose a new folder").files


def write_folder(
    out: Path,
    usage: Usage,
    tables: Mapping[str, Iterable[Row]],
    plotted: Sequence[Field],
    write_csv: Callable[[Iterable[Row], Path], None],
) -> None:
    """What an earlier run wrote and this one does not is removed, so that it cannot pass for this one's."""
    earlier = earlier_files(out)
    with atomic_folder(out, MANIFEST, mode=0o700) as draft:
        for name, table in tables.items():
            rows = iter(table)
            if first := next(rows, None):
                write_csv(itertools.chain([first], rows), draft / f"{name}.csv")
        for name, figure in _figures(usage, plotted):
            plots.save(figure, draft / f"{name}.png")
        files = sorted(path.name for path in draft.iterdir())
        write_manifest(draft / MANIFEST, Manifest(VERSION, usage.field, [*summary(usage), *notices(usage)], files))
    for path in list(out.iterdir()):
        if path.name in earlier and path.name not in files:
            path.unlink()


def _figures(usage: Usage, plotted: Sequence[Field]) -> Iterator[tuple[str, Figure]]:
    if tree := usage.dendrogram:
        yield "comparison", plots.comparison_plot(usage.clustering)
        yield "dendrogram", plots.dendrogram_plot(usage, tree)
    yield "all-jobs", plots.field_plot(usage, usage.overall)
    for number, field in enumerate(plotted, 1):
        name = re.sub(r"[^A-Za-z0-9_]+", "-", field.name)[:40]
        yield f"field-{number:03}-{name}".replace("--", "-").rstrip("-"), plots.field_plot(usage, field)
