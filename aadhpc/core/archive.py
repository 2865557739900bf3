"""The layout of an archive: a folder for each day, whose manifest says what it holds."""

import math
import re
import zlib
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from aadhpc.core.manifest import read_manifest
from aadhpc.core.metrics import Metric
from aadhpc.core.times import DAY

VERSION = 1
MARKER = "archive.json"
MANIFEST = "manifest.json"
# In place of the manifest, for a day that was copied before it was over.
PROVISIONAL = "provisional.json"
JOBS_FILE = "jobs.parquet"

# A metric's file has these columns, and one for each tag.
OWN_COLUMNS = ("timestamp", "node", "name", "value", "value_long", "value_text")
# Points that were copied job by job have these tags.
JOB_TAG, JOB_START_TAG = "job_id", "job_start"

_DAY_NAME = re.compile(r"\d{4}-\d\d-\d\d")
_THESIS_DAY_NAME = re.compile(r"FROM_(\d\d)_(\d\d)_(\d{4})_\d{6}_TO_(\d\d)_(\d\d)_(\d{4})_\d{6}")
_TAG_PREFIX = "tag:"


class ArchivedFile(Struct, frozen=True, omit_defaults=True):
    """`path` is relative to the day's folder. `node` is set if the file holds one node alone."""

    path: str
    rows: int
    bytes: int
    sha256: str
    metric: str | None = None
    node: str | None = None


class Part(Struct, frozen=True, omit_defaults=True):
    """What is copied in one go: the job records, a metric, one node of it, or the telemetry of some jobs.

    A part with a `slice` (which one, of how many) is copied job by job. With `profiles` it holds Slurm's raw
    rows; without `metrics`, of every column but those it `leaves_out`. `files` is filled in once it is done.
    """

    name: str
    metrics: tuple[Metric, ...] = ()
    node: str | None = None
    slice: tuple[int, int] | None = None
    profiles: bool = False
    leaves_out: tuple[str, ...] = ()
    files: tuple[ArchivedFile, ...] = ()


class Day(Struct, frozen=True):
    """[start, end) is the calendar day in Unix seconds. `until` is where the copy stops.

    `everything` says that all the source's metrics were asked for.
    """

    version: int
    day: str
    start: float
    end: float
    until: float
    source: str
    parts: tuple[Part, ...]
    everything: bool = False


def is_archive(folder: Path) -> bool:
    return (folder / MARKER).is_file()


def day_folders(archive: Path) -> list[Path]:
    return sorted(path for path in archive.iterdir() if _DAY_NAME.fullmatch(path.name))


def latest_end(day_folder: Path) -> float:
    """In whatever time zone, its day is over by then."""
    try:
        return datetime.fromisoformat(day_folder.name).replace(tzinfo=UTC).timestamp() + 2 * DAY
    except ValueError:
        return math.inf


def is_in_slice(raw_id: str, index: int, slices: int) -> bool:
    """Whether that part of a copy by job has this one."""
    return zlib.crc32(raw_id.encode()) % slices == index


def read_day(path: Path) -> Day | None:
    """The manifest, provisional manifest or plan at `path`, if there is one."""
    if not path.exists():
        return None
    return read_manifest(path, Day, newest=VERSION, what="day", fix="move the day's folder away, and back it up again")


def readable_day(folder: Path) -> Day | None:
    return read_day(folder / MANIFEST) or read_day(folder / PROVISIONAL)


def covered_until(archive: Path) -> float:
    """Where the copy of its newest day stops."""
    return next((day.until for day in map(readable_day, reversed(day_folders(archive))) if day), -math.inf)


def column_of_tag(tag: str) -> str:
    return _TAG_PREFIX + tag if tag in OWN_COLUMNS or tag.startswith(_TAG_PREFIX) else tag


def tag_of_column(column: str) -> str:
    return column.removeprefix(_TAG_PREFIX)


def is_thesis_archive(folder: Path) -> bool:
    """The layout of section 2.3 of Berti's thesis."""
    return bool(thesis_days(folder / "Metrics") or thesis_days(folder / "Jobs"))


def thesis_days(folder: Path) -> list[tuple[str, str, Path]]:
    """The first date, the date after the last, and the folder, in order."""
    found = [(_THESIS_DAY_NAME.fullmatch(path.name), path) for path in folder.glob("FROM_*")]
    return sorted((name.expand(r"\3-\2-\1"), name.expand(r"\6-\5-\4"), path) for name, path in found if name)
