"""Errors that a person is meant to read: one line that names the cause and, where there is one, the fix."""

import difflib
import sys
from collections.abc import Iterable
from importlib.util import find_spec


class AadError(Exception):
    """Any failure that aadhpc can explain."""


class InputError(AadError):
    """A file, flag or setting is wrong, so trying again will not help."""


class UnavailableError(AadError):
    """Slurm or a telemetry store did not answer properly. Trying again later may help."""


def missing_extra(purpose: str, extra: str, error: ModuleNotFoundError) -> InputError:
    return InputError(
        f"{purpose} needs the `{extra}` extra, and {error.name} is missing; "
        f"run `{sys.executable} -m pip install 'aadhpc[{extra}]'`"
    )


def require_extra(purpose: str, extra: str, *modules: str) -> None:
    """To be called before the long work. It imports none of them, which can take seconds."""
    for module in modules:
        if not find_spec(module):
            raise missing_extra(purpose, extra, ModuleNotFoundError(name=module))


def suggestion(wrong: str, known: Iterable[str], most: int = 8) -> str:
    """A sentence that points from a mistyped name to the right one, or else lists the choices."""
    by_lower = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(wrong.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    if not by_lower:
        return "There are none."
    return f"Choose from: {listing(sorted(by_lower.values()), most)}."


def listing(names: Iterable[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more


def if_unexpected(error: Exception) -> Exception | None:
    """For a log's `exc_info`: only an error that may be a bug is worth a traceback."""
    return None if isinstance(error, AadError | OSError) else error


def first_line(error: object) -> str:
    """What a library or a command said, cut to fit in one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
