"""Hidden files and folders that are being written. They may name people, so none may outlive its writer for long."""

import contextlib
import fcntl
import os
import re
import secrets
import shutil
import signal
import socket
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Earlier releases put no host in the name.
_NAME = re.compile(r"\.(?P<of>.*?)\.[0-9a-f]{8}(?:-aad(?P<host>[0-9a-f]{8}))?\.tmp", re.DOTALL)
_LONGEST_NAME_BYTES = 200


def draft_name(path: Path) -> Path:
    return path.with_name(f".{_shortened(path.name)}.{secrets.token_hex(4)}-aad{_host()}.tmp")


@contextlib.contextmanager
def draft_for(path: Path, mode: int, *, is_folder: bool = False) -> Iterator[Path]:
    """Yield an empty draft beside `path`, which is removed unless the block renames it.

    SIGTERM and SIGHUP remove it too. What a SIGKILL leaves is known by its free lock, and the next writer removes it.
    """
    remove_abandoned_drafts(path)
    while True:
        draft = draft_name(path)
        with _removed_on_stop(draft), contextlib.ExitStack() as stack:
            stack.callback(_remove, draft)
            if is_folder:
                draft.mkdir(mode)
            else:
                draft.touch(mode, exist_ok=False)
            with contextlib.suppress(FileNotFoundError):
                stack.callback(os.close, descriptor := os.open(draft, os.O_RDONLY))
                with contextlib.suppress(OSError):  # a file system without locks keeps its abandoned drafts
                    fcntl.flock(descriptor, fcntl.LOCK_SH)
            # Until it was locked, another writer could take it for abandoned.
            if draft.exists():
                yield draft
                return


def remove_abandoned_drafts(path: Path) -> None:
    """Those of `path`, and all that this host has left beside it. Another host's lock may not show here."""
    try:
        names = os.listdir(path.parent)  # noqa: PTH208 - a folder such as /tmp may hold very many
    except OSError:
        return
    own, host = _shortened(path.name), _host()
    for found in filter(None, map(_NAME.fullmatch, names)):
        if found["of"] == own or found["host"] == host:
            with contextlib.suppress(OSError):
                _remove_if_free(path.with_name(found[0]))


def _remove_if_free(draft: Path) -> None:
    # NFS grants an exclusive lock on a file only if that is open for writing.
    descriptor = os.open(draft, (os.O_RDONLY if draft.is_dir() else os.O_RDWR) | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _remove(draft)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _removed_on_stop(draft: Path) -> Iterator[None]:
    """The signal still ends the process at once. One that is ignored, or that the command handles, is left so."""
    owner, before = os.getpid(), dict[int, Any]()

    def stop(number: int, _: object) -> None:
        if os.getpid() == owner:
            _remove(draft)
        signal.signal(number, before[number])
        signal.raise_signal(number)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM.value, signal.SIGHUP.value):
            handler = signal.getsignal(number)
            if handler == signal.SIG_DFL or getattr(handler, "__module__", None) == __name__:
                before[number] = handler
                signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)


def _shortened(name: str) -> str:
    return os.fsdecode(os.fsencode(name)[:_LONGEST_NAME_BYTES])


def _host() -> str:
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
