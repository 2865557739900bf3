"""Where a site's files go, and what it has asked for."""

import grp
import pwd
import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from aadhpc.admin.init import hook
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError

# slurm.conf, systemd, cron and logrotate each quote in a way of their own, or not at all.
_PLAIN = re.compile(r"[\w@+./-]+")


@dataclass(frozen=True)
class Layout:
    """Files name their paths under `prefix`, and are written under `stage`, which is DESTDIR."""

    prefix: Path
    stage: Path

    def final(self, path: str | Path) -> Path:
        """Where a path of the templates lies."""
        return self.prefix / Path(path).relative_to("/")

    def staged(self, final: Path) -> Path:
        return self.stage / final.relative_to("/")

    @property
    def config(self) -> Path:
        return self.final("/etc/aadhpc/aadhpc.yaml")

    @property
    def hook(self) -> Path:
        return self.final(f"/etc/slurm/{hook.NAME}")

    @property
    def units(self) -> Path:
        return self.final("/etc/systemd/system")

    @property
    def is_system(self) -> bool:
        return self.prefix == Path("/")

    def name(self, config: Config) -> str:
        """Each of several clusters on one host has a prefix of its own, but their units must also differ in name."""
        return f"aadhpc-{plain(config.slurm.cluster)}" if config.slurm.cluster and not self.is_system else "aadhpc"

    def aad(self) -> str:
        """The command that is running now, by its final path."""
        for path in (Path(sys.argv[0]), Path(sysconfig.get_path("scripts"), "aad")):
            if path.name == "aad" and path.is_file():
                # Not a link on the PATH, or the units would differ with how it was called.
                return self._unstaged(path.resolve() if path.is_symlink() else path.absolute())
        return f"{self._unstaged(Path(sys.executable))} -m aadhpc"

    def _unstaged(self, path: Path) -> str:
        return plain("/" / path.relative_to(self.stage) if path.is_relative_to(self.stage) else path)


@dataclass(frozen=True)
class Installation:
    """`config` is what will be in force. `other_epilogs` are the site's own, as the controller has them now."""

    layout: Layout
    config: Config
    user: str
    slurm_user: str
    sweep_only: bool
    reads_profiles: bool
    other_epilogs: tuple[str, ...]
    hook_registered: bool
    private_jobs: bool

    @property
    def group(self) -> str:
        try:
            return grp.getgrgid(pwd.getpwnam(self.user).pw_gid).gr_name
        except KeyError:
            return self.user

    @property
    def chained_epilog(self) -> str | None:
        """A controller that has several epilogs can take one more."""
        return self.other_epilogs[0] if len(self.other_epilogs) == 1 and not self.hook_registered else None

    def unit(self, ending: str) -> str:
        return f"{self.layout.name(self.config)}-{ending}"


def plain(word: str | Path) -> str:
    if not _PLAIN.fullmatch(str(word)):
        raise InputError(
            f"{str(word)!r} cannot be named in slurm.conf, a unit or a cron file; use only letters, digits and @+./_-"
        )
    return str(word)


def full_path(path: str | Path) -> Path:
    if not Path(plain(path)).is_absolute() or ".." in Path(path).parts:
        raise InputError(f"a service cannot use the path {path}; write it in full in the configuration")
    return Path(path)
