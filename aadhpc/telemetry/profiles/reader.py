"""Asking `child` for what is in a user's folder, and ending a reader that hangs. aadhpc never parses HDF5."""

import atexit
import contextlib
import os
import pwd
import socket
import stat
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

import msgspec

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.telemetry.profiles.messages import ListFiles, Owner, ReadRows, Reply, UnusableProfileError, receive_reply

_START_SECONDS = 120
_NOBODY = 65534
# A reader runs as a user, and so is given no passwords.
_KEPT_VARIABLES = ("LD_LIBRARY_PATH", "PYTHONHOME", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONDONTWRITEBYTECODE")


class ReaderLostError(UnusableProfileError):
    """The file made its reader hang or crash."""


class ProfileReader:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._channel: socket.socket | None = None
        self._uid = -1
        self._start()
        atexit.register(self.close)

    def ask(self, folder: Path, request: ListFiles | ReadRows, seconds: float) -> tuple[Reply, float]:
        """The reply, and how many of the `seconds` it took. Raises UnusableProfileError for the owner's faults."""
        path = folder / request.file if isinstance(request, ReadRows) else folder
        descriptor = _open_folder(folder)
        try:
            with self._lock:
                reply, took = self._exchange(descriptor, _uid_for(descriptor, request), request, seconds)
        finally:
            os.close(descriptor)
        if reply.fault == "rights":
            raise _unreadable(path)
        if reply.fault == "outage":
            raise UnavailableError(f"cannot read {path}: {reply.why}; check its file system")
        if reply.fault:
            raise UnusableProfileError(reply.why)
        return reply, took

    def close(self) -> None:
        self._end_reader()
        self._control.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.005)  # it ends by itself, but may still be loading

    def _exchange(self, folder: int, uid: int, request: ListFiles | ReadRows, seconds: float) -> tuple[Reply, float]:
        for _ in range(2):  # the first reader may have died of something else
            channel, began = self._reader_for(uid), time.monotonic()
            try:
                socket.send_fds(channel, [msgspec.msgpack.encode(request)], [folder], socket.MSG_NOSIGNAL)
                return receive_reply(channel, began + seconds), time.monotonic() - began
            except TimeoutError:
                self._end_reader()
                raise ReaderLostError("takes too long to read") from None
            except (EOFError, ValueError, ConnectionError):
                self._end_reader()
            except BaseException:
                self._end_reader()  # or its reply would be taken for the next request's
                raise
        raise ReaderLostError("crashes the process that reads it")

    def _reader_for(self, uid: int) -> socket.socket:
        """Each owner gets a new one, so that a file which took a reader over sees nobody else's."""
        if self._channel and uid == self._uid:
            return self._channel
        self._end_reader()
        if self._process.poll() is not None:
            self._control.close()
            self._start()
        self._channel, theirs = socket.socketpair()
        try:
            with theirs:
                socket.send_fds(self._control, [msgspec.msgpack.encode(_owner(uid))], [theirs.fileno()])
            receive_reply(self._channel, time.monotonic() + _START_SECONDS)
        except (EOFError, OSError) as error:
            self._end_reader()
            raise UnavailableError(
                "the process that reads profiles did not start; check that h5py is installed, and that the service "
                "may fork, set limits and change its user"
            ) from error
        self._uid = uid
        return self._channel

    def _end_reader(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel, self._uid = None, -1
            with contextlib.suppress(OSError):
                self._control.send(b"end")

    def _start(self) -> None:
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(_START_SECONDS)
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ} | {
            "PYTHONPATH": os.pathsep.join([*map(os.path.abspath, sys.path), str(Path(__file__).parents[3])]),
            "OPENBLAS_NUM_THREADS": "1",
            "HDF5_PLUGIN_PRELOAD": "::",  # HDF5's way to say none
        }
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-S", "-m", "aadhpc.telemetry.profiles.child"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                cwd="/",
                start_new_session=True,
            )


def shared_reader() -> ProfileReader:
    """This process's own. The first call starts it, and it loads while the caller goes on."""
    return _reader_of(os.getpid())


@cache
def _reader_of(pid: int) -> ProfileReader:
    return ProfileReader()


def _open_folder(folder: Path) -> int:
    """As a place only, which takes no right to the folder itself. The reader then needs none to those above it."""
    try:
        return os.open(folder, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        raise UnusableProfileError("is missing") from None
    except NotADirectoryError:
        raise UnusableProfileError("is in a folder that is a symbolic link") from None
    except PermissionError as error:
        raise _unreadable(folder) from error
    except OSError as error:
        raise UnavailableError(f"cannot read {folder}: {error.strerror}; check its file system") from error


def _uid_for(folder: int, request: ListFiles | ReadRows) -> int:
    """Slurm gives a folder to the job's user. In one that is root's or ours, and open, each file has its own owner."""
    status = os.fstat(folder)
    if isinstance(request, ReadRows) and status.st_uid in (0, os.geteuid()) and status.st_mode & stat.S_IXOTH:
        with contextlib.suppress(OSError):
            return os.stat(request.file, dir_fd=folder, follow_symlinks=False).st_uid
    return status.st_uid


def _owner(uid: int) -> Owner:
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        return Owner(uid, _NOBODY, ())
    return Owner(uid, user.pw_gid, tuple(os.getgrouplist(user.pw_name, user.pw_gid)))


def _unreadable(path: Path) -> InputError:
    return InputError(
        f"no permission to read {path}; other users' profiles take root, CAP_SETUID with CAP_SETGID, "
        "or CAP_DAC_READ_SEARCH"
    )
