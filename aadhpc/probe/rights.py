"""Giving up every right that the probe does not need, however it was started."""

import contextlib
import ctypes
import os
import resource
import struct
from pathlib import Path

# To open the files of another user's process, and to be allowed to read them.
_CAP_DAC_READ_SEARCH, _CAP_SYS_PTRACE = 1 << 2, 1 << 19
_NEEDED = _CAP_DAC_READ_SEARCH | _CAP_SYS_PTRACE
# To sample a CPU that comes online later. It is in the second word of each set.
_CAP_PERFMON = 1 << 38 - 32
_CAPABILITIES_VERSION = 0x20080522
_PR_SET_NO_NEW_PRIVS = 38
# The effective, permitted and inheritable sets of the first 32 capabilities, and then those of the rest.
_SETS = struct.Struct("=6I")


def keep_only_needed(writes_to: Path | None) -> bool:
    """Returns whether other users' processes can be read. Call it once sampling has begun, and before any thread.

    Root writes as the folder's owner, which also works on a file system that squashes root.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    if writes_to and os.geteuid() == 0:
        with contextlib.suppress(OSError):  # a folder of identities that is away must cost no counts
            folder = writes_to.stat()
            libc.setfsgid(folder.st_gid)
            libc.setfsuid(folder.st_uid)
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITIES_VERSION, 0))
    sets = ctypes.create_string_buffer(_SETS.size)
    libc.capget(header, sets)
    _, permitted, _, _, also_permitted, _ = _SETS.unpack(sets.raw)
    kept, also = permitted & _NEEDED, also_permitted & _CAP_PERFMON
    kept_sets, no_new_rights = _SETS.pack(kept, kept, 0, also, also, 0), map(ctypes.c_ulong, (1, 0, 0, 0))
    if libc.capset(header, kept_sets) or libc.prctl(_PR_SET_NO_NEW_PRIVS, *no_new_rights):
        raise OSError(ctypes.get_errno(), "cannot give up the probe's rights")
    return bool(kept == _NEEDED)


def allow_descriptors() -> None:
    """The probe holds one for each CPU and each sampled process, and a service is given only 1,024."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
