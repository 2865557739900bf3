"""Writing so that a crash leaves the old thing or the new one, and finding the files that aadhpc ships."""

import fcntl
import hashlib
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aadhpc.core.drafts import draft_for, draft_name
from aadhpc.core.errors import InputError


def bundled(name: str) -> Path:
    """`model`, `etc` or `slurm`: inside the package when installed from a wheel, else in the checkout."""
    package = Path(__file__).resolve().parents[1]
    packaged = package / "bundled" / name
    return packaged if packaged.exists() else package.parent / name


def is_unmade(path: Path) -> bool:
    """As opposed to hidden in a folder that is closed to this user."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def is_a_users_folder(path: Path) -> bool:
    """Whether it is named after its owner."""
    with suppress(KeyError, OSError):
        return path.is_dir() and path.owner() == path.name
    return False


def check_replaceable(folder: Path, marker: str) -> None:
    """Refuse a folder that holds anything but an earlier output of the same kind, known by `marker`."""
    if not folder.exists():
        return
    if not folder.is_dir() or (any(folder.iterdir()) and not (folder / marker).is_file()):
        raise InputError(f"{folder} already exists and has no {marker}; choose a new or empty folder")


@contextmanager
def atomic_folder(folder: Path, marker: str, mode: int = 0o777) -> Iterator[Path]:
    """Yield an empty folder whose files appear in `folder` only if the block succeeds.

    Files of the user's that are already there stay. `marker` moves last: it describes the others, so a reader
    can tell a half-replaced folder from a whole one.
    """
    check_replaceable(folder, marker)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with draft_for(folder, mode, is_folder=True) as draft:
        made = draft.stat()
        yield draft
        if not os.path.samestat(made, draft.stat()):
            raise InputError(f"a command on another host has begun to write {folder} too; choose another folder")
        written = sorted(draft.iterdir(), key=lambda path: path.name == marker)
        for path in written:
            sync(path)
        if folder.exists():
            for path in written:
                path.replace(folder / path.name)
        else:
            draft.rename(folder)
        sync(folder)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder that not even a killed command leaves for good."""
    with draft_for(Path(tempfile.gettempdir(), f"aadhpc-{socket.gethostname()}"), 0o700, is_folder=True) as folder:
        yield folder


def write_atomically(path: Path, content: bytes) -> None:
    draft = draft_name(path)
    try:
        draft.write_bytes(content)
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def rewritten(path: Path) -> Iterator[Path]:
    """Yield an empty file with the mode and owner of `path`, which takes its place if the block succeeds."""
    with draft_for(path, 0o600) as draft:
        with open(draft, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
            give_to_owner_of(path, file.fileno())
        shutil.copymode(path, draft)
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)


def point_link(link: Path, target: Path) -> None:
    """Make or replace a symbolic link, with no moment at which it is missing."""
    draft = draft_name(link)
    draft.symlink_to(os.path.relpath(target.resolve(), link.parent.resolve()))
    draft.replace(link)
    sync(link.parent)


@contextmanager
def locked(path: Path, *, wait: bool = True, owned_like: Path | None = None) -> Iterator[bool]:
    """Hold a lock that ends with the process, however that ends. Yields whether it was had."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o660)
    try:
        if owned_like:
            give_to_owner_of(owned_like, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            held = False
        else:
            held = True
        yield held
    finally:
        os.close(descriptor)


def give_to_owner_of(path: Path, descriptor: int) -> None:
    """A file that root makes while running a command by hand must not lock the service's user out."""
    if os.geteuid() == 0:
        status = path.stat()
        os.fchown(descriptor, status.st_uid, status.st_gid)


def give_to_parents_owner(folder: Path) -> None:
    """Likewise a folder and all that it holds, if it is there. No link is followed."""
    if os.geteuid() == 0 and folder.is_dir():
        status = folder.parent.stat()
        for _, _, names, descriptor in os.fwalk(folder):
            os.fchown(descriptor, status.st_uid, status.st_gid)
            for name in names:
                os.chown(name, status.st_uid, status.st_gid, dir_fd=descriptor, follow_symlinks=False)


def beside(path: Path, suffix: str) -> Path:
    """Where something that belongs to this file or folder is kept."""
    return path.with_name(f"{path.name}.{suffix}")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
