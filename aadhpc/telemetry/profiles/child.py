"""The process that reads profiles, run as `python -m` with a socket for its standard input.

It loads HDF5 once and never opens a profile itself. For each owner it forks a reader, which gives up its rights for
good. Both end when aadhpc's end of the socket closes, however aadhpc ended.
"""

import contextlib
import ctypes
import errno
import gc
import itertools
import os
import resource
import signal
import socket
import stat
from pathlib import Path

import msgspec

from aadhpc.core.errors import first_line
from aadhpc.telemetry.profiles.file import read_rows
from aadhpc.telemetry.profiles.messages import ListFiles, Owner, ReadRows, Reply, UnusableProfileError, send

MAX_MEMORY = 256 << 20
MAX_LISTED_FILES = 1_000_000

# Faults of the file system or of this machine, which say nothing about the job.
_OUTAGES = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.ESHUTDOWN, errno.EMFILE, errno.ENFILE)
_LONGEST_REQUEST = 1 << 20
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 1, 4, 38
_CAPABILITY_VERSION_3 = 0x20080522
_libc = ctypes.CDLL(None, use_errno=True)


def _keep_readers(control: socket.socket) -> None:
    """Any message ends the current reader. One that names an owner, and brings a socket, starts the next."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd signals a whole service, whose job in hand must finish
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.freeze()
    reader: tuple[int, Owner] | None = None
    while True:
        message, channels = _next_message(control)
        if reader:
            _kill(*reader)
            reader = None
        if not message:
            return
        # Only now, so that the id which was signalled cannot have become another process's.
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if channels:
            owner = msgspec.msgpack.decode(message, type=Owner)
            if not (pid := os.fork()):
                try:
                    control.close()
                    _serve(socket.socket(fileno=channels[0]), owner)
                finally:
                    os._exit(0)
            os.close(channels[0])
            reader = pid, owner


def _next_message(channel: socket.socket) -> tuple[bytes, list[int]]:
    """Empty once the other end has closed."""
    try:
        return socket.recv_fds(channel, _LONGEST_REQUEST, 1)[:2]
    except ConnectionError:
        return b"", []


def _kill(pid: int, owner: Owner) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:  # we may become its user, but lack CAP_KILL
        ours = os.geteuid()
        os.seteuid(owner.uid)
        os.kill(pid, signal.SIGKILL)
        os.seteuid(ours)


def _serve(channel: socket.socket, owner: Owner) -> None:
    size = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
    is_owner = _become(owner)
    for option, value in ((_PR_SET_NO_NEW_PRIVS, 1), (_PR_SET_DUMPABLE, 0), (_PR_SET_PDEATHSIG, signal.SIGKILL)):
        _check(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))
    for kind in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC):
        resource.setrlimit(kind, (0, 0))
    with contextlib.suppress(ValueError):  # the limit is lower already
        resource.setrlimit(resource.RLIMIT_AS, (size + MAX_MEMORY, size + MAX_MEMORY))
    send(channel, Reply())
    while (received := _next_message(channel))[0]:
        request, (folder,) = msgspec.msgpack.decode(received[0], type=ListFiles | ReadRows), received[1]
        send(channel, _answer(folder, request, is_owner=is_owner))
        os.close(folder)


def _become(owner: Owner) -> bool:
    """Whether we now have the owner's rights. Without CAP_SETUID and CAP_SETGID, we keep our own."""
    if owner.uid == os.geteuid():
        return False
    groups, gids = os.getgroups(), os.getresgid()
    try:
        os.setgroups(owner.groups)
    except OSError:
        return False
    try:
        os.setresgid(owner.gid, owner.gid, owner.gid)
        # Root's reader keeps our real uid, because becoming root to end it would cost us our capabilities.
        os.setresuid(owner.uid or os.getuid(), owner.uid, owner.uid)
    except OSError:
        os.setresgid(*gids)
        os.setgroups(groups)
        return False
    # The kernel clears capabilities only for a process that was root.
    _check(_libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()))
    return True


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), "cannot give up rights")


def _answer(folder: int, request: ListFiles | ReadRows, *, is_owner: bool) -> Reply:
    try:
        return read_rows(folder, request) if isinstance(request, ReadRows) else _list_files(folder)
    except UnusableProfileError as error:
        why = str(error)
    except MemoryError:
        why = f"takes more than {MAX_MEMORY >> 20} MiB to read"
    except Exception as error:  # noqa: BLE001 - HDF5 can fail in any way on a file that was made to make it
        # h5py also makes up error numbers from the text of HDF5's messages, which can quote the file.
        number = error.errno if isinstance(error, OSError) and error.strerror == os.strerror(error.errno or 0) else None
        if number in _OUTAGES:
            return Reply("outage", os.strerror(number))
        if number in (errno.EACCES, errno.EPERM):
            if not is_owner and not _is_closed_to_its_owner(folder, request):
                return Reply("rights")
            why = "is not readable by its owner"
        elif number == errno.ENOENT:
            why = "is missing"
        else:
            why = f"is unfinished or damaged ({ascii(first_line(error))[1:-1][:200]})"
    return Reply("owner", why)


def _is_closed_to_its_owner(folder: int, request: ListFiles | ReadRows) -> bool:
    """Slurm leaves nothing so, which tells an owner's chmod from rights that we never had."""
    if ~os.fstat(folder).st_mode & (stat.S_IRUSR | stat.S_IXUSR):
        return True
    with contextlib.suppress(OSError):
        return isinstance(request, ReadRows) and not os.stat(request.file, dir_fd=folder).st_mode & stat.S_IRUSR
    return False


def _list_files(folder: int) -> Reply:
    readable = os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder)
    try:
        with os.scandir(readable) as entries:
            names = [entry.name for entry in itertools.islice(entries, MAX_LISTED_FILES + 1)]
    finally:
        os.close(readable)
    if len(names) > MAX_LISTED_FILES:
        raise UnusableProfileError(f"is in a folder of more than {MAX_LISTED_FILES:,} files")
    return Reply(files=tuple(name for name in names if name.endswith(".h5") and name.isprintable()))


if __name__ == "__main__":
    _keep_readers(socket.socket(fileno=0))
    os._exit(0)  # nothing needs tidying, and aadhpc is waiting to exit
