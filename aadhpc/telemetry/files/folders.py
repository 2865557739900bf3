"""Telling what kind of source a folder is. Each kind's libraries load only when it is used."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from aadhpc.core.archive import MANIFEST, is_archive, is_thesis_archive
from aadhpc.core.clustercockpit import is_job_archive
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, listing
from aadhpc.core.files import is_a_users_folder
from aadhpc.core.times import Zone
from aadhpc.probe.folder import is_probe_folder
from aadhpc.tables.reader import read_errors
from aadhpc.telemetry.files.kinds import files_under, is_answer, ldms_header_file
from aadhpc.telemetry.source import Source

_ENTRIES_LOOKED_AT = 200


def open_folder(folder: Path, config: SourceConfig, zone: Zone) -> Source:
    """The kinds that have a marker come first, and those that are known by their files after them."""
    if is_archive(folder):
        from aadhpc.telemetry.files.archive import ArchiveSource

        return ArchiveSource(folder, config)
    if is_probe_folder(folder):
        from aadhpc.telemetry.files.probe_folder import ProbeFolderSource

        return ProbeFolderSource(folder)
    if is_thesis_archive(folder):
        from aadhpc.telemetry.files.thesis_archive import ThesisSource

        return ThesisSource(folder, config, zone)
    if is_job_archive(folder):
        from aadhpc.telemetry.files.clustercockpit import CockpitSource

        return CockpitSource(folder)
    if (folder / MANIFEST).is_file() and is_archive(folder.resolve().parent):
        raise InputError(f"{folder} is one day of an archive; give the archive itself, {folder.resolve().parent}")
    # Users can put anything in their own folders, so subfolders count only where there are no profiles.
    is_for_profiles = _is_for_profiles(folder)
    if _is_read_whole(_entries(folder) if is_for_profiles else files_under(folder)):
        from aadhpc.telemetry.files.table import TableSource

        return TableSource(folder, config, zone)
    if is_for_profiles:
        from aadhpc.telemetry.profiles.source import ProfileSource

        return ProfileSource(folder)
    raise InputError(
        f"{folder} is no archive and holds no profiles, LDMS files or saved answers, "
        f"only {listing(sorted(path.name for path in _entries(folder)))}; "
        "give the folder that has a subfolder for each user, or one file of metrics"
    )


def _entries(folder: Path) -> list[Path]:
    with read_errors(folder):
        visible = (path for path in folder.iterdir() if not path.name.startswith("."))
        return list(itertools.islice(visible, _ENTRIES_LOOKED_AT))


def _is_read_whole(paths: Iterable[Path]) -> bool:
    files = (path for path in itertools.islice(paths, _ENTRIES_LOOKED_AT) if path.suffix != ".h5" and path.is_file())
    return any(ldms_header_file(path) or is_answer(path) for path in files)


def _is_for_profiles(folder: Path) -> bool:
    """Slurm may not have written yet, or the backup may have pruned all that it wrote."""
    entries = _entries(folder)
    # Users can put anything in their own folders, which must not get the whole source refused.
    return any(map(is_a_users_folder, entries)) or all(map(_shows_nothing, entries)) or any(_profiles_in(folder))


def _shows_nothing(path: Path) -> bool:
    """An empty folder, or one that may not be listed, such as lost+found."""
    with contextlib.suppress(OSError):
        return path.is_dir() and not any(path.iterdir())
    return True


def _profiles_in(folder: Path) -> Iterator[Path]:
    return itertools.chain(folder.glob("*.h5"), folder.glob("*/*.h5"))
