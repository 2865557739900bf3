"""Telling what kind of source a folder is."""

import gzip
import itertools
import re
from pathlib import Path

from aadhpc.core.archive import MANIFEST, is_archive, is_thesis_archive
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError
from aadhpc.core.times import Zone
from aadhpc.tables.reader import read_errors
from aadhpc.telemetry.source import Source

_ENTRIES_LOOKED_AT = 200
_LDMS_NAME = re.compile(
    r"(?P<stem>(?P<schema>.*?)(?:\.\d+(?=\.csv))?(?:\.csv)?)(?P<rollover>(?:\.\d+)?)(?:\.gz)?", re.DOTALL
)


def open_folder(folder: Path, config: SourceConfig, zone: Zone) -> Source:
    if is_archive(folder):
        from aadhpc.telemetry.files.archive import ArchiveSource

        return ArchiveSource(folder, config)
    if is_thesis_archive(folder):
        from aadhpc.telemetry.files.thesis_archive import ThesisSource

        return ThesisSource(folder, config, zone)
    if (folder / MANIFEST).is_file() and is_archive(folder.resolve().parent):
        raise InputError(f"{folder} is one day of an archive; give the archive itself, {folder.resolve().parent}")
    with read_errors(folder):
        entries = itertools.islice(folder.iterdir(), _ENTRIES_LOOKED_AT)
        others = [path for path in entries if path.suffix != ".h5" and path.is_file()]
        if any(map(ldms_header, others)):
            from aadhpc.telemetry.files.table import TableSource

            return TableSource(folder, config, zone)
    tables = [path for path in others if path.suffix in (".csv", ".parquet")]
    if tables and not any(folder.glob("*.h5")) and not any(folder.glob("*/*.h5")):
        raise InputError(
            f"{folder} is no archive and holds no profiles or LDMS files; "
            "give the folder that has a subfolder for each user, or one file of metrics"
        )
    from aadhpc.telemetry.profiles.source import ProfileSource

    return ProfileSource(folder)


def split_ldms_name(name: str) -> tuple[str, str, str]:
    """Of `meminfo.csv.1700.gz`: the schema `meminfo`, the stem `meminfo.csv`, and the rollover's mark `.1700`."""
    found = _LDMS_NAME.fullmatch(name)
    assert found, "every part is optional"
    return found["schema"], found["stem"], found["rollover"]


def ldms_header(path: Path) -> Path | None:
    """The file that has the header of this LDMS data file: itself, or the one that `altheader` wrote."""
    if ".HEADER" in path.name:
        return None
    _, stem, rollover = split_ldms_name(path.name)
    for candidate in (path, path.with_name(f"{stem}.HEADER{rollover}"), path.with_name(f"{stem}.HEADER")):
        if candidate.is_file():
            with read_errors(candidate), (gzip.open if candidate.suffix == ".gz" else open)(candidate, "rb") as file:
                head = file.read(100)
            if b"#Time" in head[:10] and b"ProducerName" in head:
                return candidate
    return None
