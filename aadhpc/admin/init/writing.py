"""Putting a site's files and folders in place. Nothing that is there already changes, unless it is forced to."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from aadhpc.admin.init.layout import Layout
from aadhpc.admin.init.templates import File, Folder
from aadhpc.core.files import give_to_owner_of, rewritten, sync
from aadhpc.store.database import Database

Outcome = Literal["created", "unowned", "refused", "unchanged", "differs", "replaced"]


def make_folder(layout: Layout, folder: Folder) -> Outcome:
    """One that exists keeps its owner and mode even when forced, because it may be a shared one such as /var/log."""
    path = layout.staged(folder.path)
    if path.is_dir():
        return "unchanged"
    try:
        _make_parents(path)
        path.mkdir(0o700)
    except PermissionError:
        if not folder.is_shared:
            raise
        return "refused"
    path.chmod(folder.mode)
    try:
        shutil.chown(path, folder.user, folder.group)
    except (LookupError, OSError):
        return "unowned"
    return "created"


def make_store(layout: Layout, path: Path) -> None:
    """For its folder's owner, or the first `sudo aad sweep` would make one that the services cannot open.

    Not under DESTDIR: a package with a store in it would replace the site's.
    """
    if os.geteuid() == 0 and layout.staged(path) == path and not os.path.lexists(path):
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            give_to_owner_of(path.parent, file.fileno())
        Database(path).close()


def write_file(layout: Layout, file: File, *, force: bool) -> Outcome:
    path, content = layout.staged(file.path), file.text.encode()
    if not os.path.lexists(path):
        _make_parents(path)
        write_with_mode(path, content, file.mode)
        return "created"
    if path.is_file() and path.read_bytes() == content and (file.holds_settings or _has_mode(path, file.mode)):
        return "unchanged"
    if not force:
        return "differs"
    if file.holds_settings and path.is_file():
        # The site may have closed it, because of a password in it.
        write_with_mode(path.with_name(f"{path.name}.old"), path.read_bytes(), 0o600)
        with rewritten(path.resolve()) as draft:
            draft.write_bytes(content)
    else:
        write_with_mode(path, content, file.mode)
    return "replaced"


def write_with_mode(path: Path, content: bytes, mode: int) -> None:
    """Whatever the umask, and with no moment at which the file has another mode."""
    descriptor, draft = tempfile.mkstemp(".tmp", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(draft).replace(path)
        sync(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


def _has_mode(path: Path, mode: int) -> bool:
    return path.stat().st_mode & 0o777 == mode


def _make_parents(path: Path) -> None:
    """SlurmUser must get through them, whatever root's umask."""
    for parent in reversed(path.parents):
        if not parent.exists():
            parent.mkdir()
            parent.chmod(0o755)
