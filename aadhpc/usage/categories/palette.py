"""One colour for a category, in every plot and page."""

from collections.abc import Sequence

from aadhpc.usage.categories.analysis import MASSIVE

GREY = "#6d7683"

_COLOURS = (
    *("#1d5c9e", "#e08a1e", "#2e9468", "#b8321f", "#7b5bb0"),
    *("#56b4e9", "#8c5a3c", "#d675b0", "#a6a51c", "#17a2b0"),
)


def colours_of(categories: Sequence[str]) -> list[str]:
    return ["#1c2430" if name == MASSIVE else _COLOURS[at % len(_COLOURS)] for at, name in enumerate(categories)]
