"""How long work tells a command how far it has come."""

from collections.abc import Callable

# Takes what is being done, the steps done and their total.
Show = Callable[[str, int, int], None]


def show_nothing(what: str, done: int, total: int) -> None:
    """For a caller that has no progress bar."""
