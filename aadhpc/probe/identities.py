"""The private folder that says what jobs ran: a file for each job, node and day. docs/formats.md has the format."""

import contextlib
import logging
import os
import secrets
import shutil
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, first_line
from aadhpc.core.evidence import LONGEST_COMMAND, LONGEST_PATH, Executable, Library, cut
from aadhpc.core.files import give_to_owner_of, is_unmade
from aadhpc.core.times import DAY
from aadhpc.probe.counters import outside_uid
from aadhpc.probe.folder import day_name, days, make_node_folder, node_folder

VERSION = 1
SUBFOLDER = "identities"
# The files of `outsiders.py`, which share the folder, begin with this.
OUTSIDERS = "outsiders"
MOST_EXECUTABLES, MOST_LIBRARIES, MOST_PEERS, MOST_MATCHES = 16, 8, 16, 8

_HOUR = 3600
_MOST_NODES_READ, _MOST_FILES_A_NODE = 16, 72
_MOST_SPANS, _MOST_BYTES = 16, 16 << 20

log = logging.getLogger(__name__)


class Sighting(Struct, frozen=True):
    first: float
    last: float
    executable: Executable


class Span(Struct, frozen=True):
    """What one run of a job did on a node, from `since` to the end of `file_seconds` at the latest."""

    since: float
    uids: tuple[int, ...]
    sightings: tuple[Sighting, ...]


class _Versioned(Struct):
    version: int


class _File(_Versioned):
    spans: list[Span]


def identities_folder(config: Config) -> Path | None:
    if not config.evidence.folder:
        return config.probe.folder and config.probe.folder / SUBFOLDER
    if Path(config.evidence.folder) == config.probe.folder:
        raise InputError("evidence.folder is the folder of the probe's counts; unset it, or name another")
    return Path(config.evidence.folder)


def file_seconds(job: str) -> int:
    return int(DAY) if outside_uid(job) is None else _HOUR


def _path(folder: Path, job: str, node: str, moment: float) -> Path:
    hour = int(moment // _HOUR)
    ending = "" if outside_uid(job) is None else f".{hour % 24:02}"
    return node_folder(folder, node, hour) / f"{quote(job, safe='')}{ending}.json"


def write_executables(
    folder: Path, raw_id: str, node: str, start: float, end: float, executables: Iterable[Executable], uid: int = 0
) -> None:
    """As if a probe had seen each of them from `start` to `end`."""
    sightings = tuple(Sighting(start, end, bounded(one)) for one in executables)
    write_span(folder, raw_id, node, Span(start, (uid,), sightings))


def write_span(folder: Path, job: str, node: str, span: Span) -> None:
    """It replaces the span that began at the same time."""
    make_folder_for(path := _path(folder, job, node, span.since), folder)
    others = [other for other in _spans(path) if other.since != span.since]
    # A job of many steps can come to a node again and again.
    others.sort(key=lambda other: [importance(one.executable) for one in other.sightings[:1]], reverse=True)
    _replace(path, sorted([*others[: _MOST_SPANS - 1], span], key=lambda one: one.since))


def _replace(path: Path, spans: list[Span]) -> None:
    replace_private(path, msgspec.json.encode(_File(VERSION, spans)) + b"\n")


def make_folder_for(path: Path, folder: Path) -> None:
    """The group gets what rights `folder` gives it."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir(0o700)
    make_node_folder(path.parent, stat.S_IMODE(folder.stat().st_mode) & 0o2770)


def _opener(name: str, flags: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)


@contextlib.contextmanager
def open_private(path: Path, mode: str) -> Iterator[IO[bytes]]:
    """For writing. A new file gets its folder's owner and rights."""
    with open(path, mode, opener=_opener) as file:
        if not file.tell():
            with contextlib.suppress(PermissionError):  # a probe that is root already writes as the folder's owner
                give_to_owner_of(path.parent, file.fileno())
            os.fchmod(file.fileno(), path.parent.stat().st_mode & 0o660)
        yield file


def read_private(path: Path) -> bytes:
    with open(path, "rb", opener=_opener) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, _MOST_BYTES))


def replace_private(path: Path, content: bytes) -> None:
    """It is not synced, which would cost a shared file system more than a crash costs us."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    try:
        with open_private(draft, "xb") as file:
            file.write(content)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def _spans(path: Path) -> list[Span]:
    try:
        content = read_private(path)
        if (version := msgspec.json.decode(content, type=_Versioned).version) > VERSION:
            raise InputError(f"{path} has version {version}, and this release reads {VERSION}; upgrade aadhpc")
        return msgspec.json.decode(content, type=_File).spans
    except FileNotFoundError:
        return []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        log.warning("%s is damaged (%s), so what that job ran there is not known", path, first_line(error))
        return []


def read_executables(
    folder: Path, raw_id: str, nodes: Sequence[str], start: float, end: float | None
) -> tuple[Executable, ...]:
    """Only the first 16 nodes are read, so name first those that matter. Raises OSError if the folder is closed."""
    # Slurm's times are cut to whole seconds.
    until, step = time.time() if end is None else end + 1, file_seconds(raw_id)
    moments = range(int(start // step) * step, int(until) + 1, step)[-_MOST_FILES_A_NODE:]
    paths = (
        _path(folder, raw_id, node, at) for node in list(dict.fromkeys(nodes))[:_MOST_NODES_READ] for at in moments
    )
    alike = defaultdict(list)
    for one in (one for path in paths for span in _spans(path) for one in span.sightings):
        if one.last >= start and (end is None or one.first < until):
            alike[identity(one.executable)].append(one.executable)
    kept = sorted(map(_merged, alike.values()), key=importance, reverse=True)[:MOST_EXECUTABLES]
    return tuple(sorted(kept, key=lambda one: -one.cpu_seconds))


def identity(one: Executable) -> tuple[str, bool, str | None]:
    return one.sha256 or one.path, one.is_interpreter, one.script.sha256 if one.script else None


def importance(one: Executable) -> tuple[bool, float, bool]:
    """Where not all can be kept, a crowd of busy programs must not push out one that a rule knows."""
    return bool(one.matches), one.cpu_seconds, bool(one.peers)


def _merged(alike: list[Executable]) -> Executable:
    alike.sort(key=lambda one: -one.cpu_seconds)
    cpu, seconds_in = sum(one.cpu_seconds for one in alike), Counter[str]()
    for one in alike:
        for library in one.libraries:
            seconds_in.update({library.path: library.share * (one.cpu_seconds / cpu if cpu else 1 / len(alike))})
    whole = replace(
        alike[0],
        cpu_seconds=cpu,
        searching_seconds=sum(one.searching_seconds for one in alike),
        libraries=tuple(Library(*entry) for entry in seconds_in.most_common()),
        peers=tuple(dict.fromkeys(peer for one in alike for peer in one.peers)),
        matches=tuple(dict.fromkeys(match for one in alike for match in one.matches)),
    )
    return bounded(whole)


def bounded(one: Executable) -> Executable:
    return replace(
        one,
        path=cut(one.path, LONGEST_PATH),
        command=one.command and cut(one.command, LONGEST_COMMAND),
        script=one.script and replace(one.script, path=cut(one.script.path, LONGEST_PATH)),
        libraries=tuple(replace(its, path=cut(its.path, LONGEST_PATH)) for its in one.libraries[:MOST_LIBRARIES]),
        peers=one.peers[:MOST_PEERS],
        matches=one.matches[:MOST_MATCHES],
    )


def _days(folder: Path) -> list[Path]:
    return [] if is_unmade(folder) else days(folder)


def expire_identities(folder: Path, before: float) -> int:
    """Removes the days that had ended by then, and returns how many."""
    old = [day for day in _days(folder) if day.name < day_name(before)]
    for day in old:
        shutil.rmtree(day)
    return len(old)


def files_in(folder: Path, *, outsiders: bool = False) -> Iterator[Path]:
    """Also the drafts that a killed probe has left."""
    for day in _days(folder):
        for node in sorted(day.iterdir()):
            yield from (path for path in sorted(node.iterdir()) if path.name.startswith(OUTSIDERS) == outsiders)


def identities_of(folder: Path, uid: int) -> Iterator[dict[str, Any]]:
    """One record for each program of each span. It reads the whole folder."""
    for path in files_in(folder):
        place = {"raw_id": unquote(path.name.partition(".")[0]), "node": unquote(path.parent.name)}
        for one in (one for span in _spans(path) if uid in span.uids for one in span.sightings):
            yield place | {"first": one.first, "last": one.last} | msgspec.to_builtins(one.executable)


def erase_identities(folder: Path, uid: int) -> int:
    """Returns how many of the records of `identities_of` it has removed."""
    erased = 0
    for path in files_in(folder):
        spans = _spans(path)
        if len(kept := [span for span in spans if uid not in span.uids]) < len(spans):
            erased += sum(len(span.sightings) for span in spans if uid in span.uids)
            if kept:
                _replace(path, kept)
            else:
                path.unlink()
    return erased
