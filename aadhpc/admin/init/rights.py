"""What another user, such as SlurmUser or the service's, may do on this host."""

import os
import pwd
import subprocess
import sys
from pathlib import Path

OPEN_INSTALLATION = "install aadhpc and its Python where every user can read them, as in /opt/aadhpc"


def may(user: str, rights: str, path: Path) -> bool | None:
    """Whether the user has each of `rights` (r, w, x); None if this process cannot find out.

    The kernel is asked, since modes say nothing of ACLs, read-only mounts or NFS.
    """
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        return None
    if account.pw_uid == os.geteuid():
        return all(os.access(path, getattr(os, f"{right.upper()}_OK")) for right in rights)
    tests = " && ".join(f'test -{right} "$0"' for right in rights)
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", tests, path.absolute()],
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=os.getgrouplist(user, account.pw_gid),
            env={},
            timeout=30,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.returncode == 0


def closed_part_of_aadhpc(user: str) -> Path | None:
    """What keeps the user from running this installation: it is in a home folder, say, or was made under umask 077."""
    needs = (("rx", Path(sys.executable)), ("r", Path(__file__)))
    return next((path for rights, path in needs if may(user, rights, path) is False), None)
