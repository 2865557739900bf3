"""Recognising aadhpc's hook among a controller's epilogs, and reading its settings without running them."""

import contextlib
import re
import shlex
from pathlib import Path

NAME = "aad-epilog"
SPOOL, SITE_EPILOG = "AADHPC_SPOOL", "AADHPC_SITE_EPILOG"

_BYTES_READ = 1 << 16
_CALL = re.compile(rf"^[^#\n]*?(/[\w@+./-]*/{NAME})(?![\w.-])", re.MULTILINE)


def hook_behind(epilog: str) -> Path | None:
    """The hook that this epilog is, or that it calls by its full path."""
    text = head_of(Path(epilog))
    if Path(epilog).name == NAME or f"${{{SPOOL}" in text:
        return Path(epilog)
    return Path(call[1]) if (call := _CALL.search(text)) else None


def settings_file(hook: Path) -> Path:
    return hook.with_name(f"{hook.name}.conf")


def settings_in(text: str) -> dict[str, str]:
    settings = {}
    for name, rest in re.findall(rf"^\s*(?:export +)?({SPOOL}|{SITE_EPILOG})=(.*)", text, re.MULTILINE):
        with contextlib.suppress(ValueError):
            settings[name] = "".join(shlex.split(rest, comments=True)[:1])
    return settings


def with_setting(text: str, name: str, value: str) -> str:
    if settings_in(text).get(name) == value:
        return text
    line = f"{name}={shlex.quote(value)}"
    edited, count = re.subn(rf"^[ \t]*(export +)?{name}=.*", lambda _: line, text, flags=re.MULTILINE)
    return edited if count else f"{text.rstrip()}\n{line}\n"


def head_of(path: Path) -> str:
    """Empty for what cannot be read, such as a file on another host."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_BYTES_READ).decode(errors="replace")
    return ""
