"""Slurm's host lists, such as `n[01-04,07],gpu3`."""

import functools
import math
import re
import sys

from ClusterShell.NodeSet import NodeSet, NodeSetException
from ClusterShell.RangeSet import RangeSetException

from aadhpc.core.blanks import NOT_RECORDED

MAX_NODES = 200_000
MAX_NAME = 255
NONE_ASSIGNED = "none assigned"

_BOUNDS = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?")
_RANGE = "[0-9]{1,18}+(?:-[0-9]{1,18}+)?"
_PATTERN = re.compile(rf"(?>(?:[\w.-]++|\[{_RANGE}(?>(?:,{_RANGE})*)\])+)")
_LISTED = re.compile(r"""\[(\s*['"].*)?\]""")


@functools.lru_cache(maxsize=4096)
def expand_hosts(text: str) -> tuple[str, ...]:
    """The names in a host list, in order. Raises ValueError with a message for the user."""
    if is_no_hosts(text):
        return ()
    if _LISTED.fullmatch(text):  # a list that pandas or JSON wrote into a cell
        text = re.sub(r"""['"]""", "", text[1:-1])
    patterns = _PATTERN.findall(text)
    # ClusterShell also knows wildcards, set operators and @groups, which run commands. Slurm has none.
    if _PATTERN.sub("", text).strip(",; "):
        raise ValueError(f"{text[:60]!r} is not a host list such as n[01-04],gpu3")
    if any(len(re.sub(r"\[.*?\]", "0", pattern)) > MAX_NAME for pattern in patterns if len(pattern) > MAX_NAME):
        raise ValueError(f"the host list {text[:60]!r} has a name of more than {MAX_NAME} characters")
    if sum(map(_size, patterns)) > MAX_NODES:
        raise ValueError(f"the host list {text[:60]!r} has more than {MAX_NODES:,} nodes")
    try:
        names = (name for part in patterns for name in (NodeSet(part) if "[" in part else [part]))
        return tuple(dict.fromkeys(names))
    except (NodeSetException, RangeSetException, ValueError) as error:
        raise ValueError(f"{text[:60]!r} is not a host list: {error}") from error


def fold_hosts(nodes: tuple[str, ...]) -> str:
    return str(NodeSet.fromlist(nodes)) if len(nodes) > 1 else "".join(nodes)


def is_no_hosts(text: str) -> bool:
    return text.lower() in NOT_RECORDED or text.lower() == NONE_ASSIGNED


def host_count(text: str) -> int:
    """The length of a host list, without making its names."""
    if text.startswith("["):  # a list that pandas wrote into a cell
        return text.count(",") + (text != "[]")
    patterns = [] if is_no_hosts(text) else re.findall(r"(?:[^][,; ]|\[[^][]*\])+", text)
    return min(sum(map(_size, patterns)), sys.maxsize)


def _size(pattern: str) -> int:
    """How many names a pattern stands for, without making them."""
    return math.prod(
        sum(abs(int(last or first) - int(first)) + 1 for first, last in _BOUNDS.findall(ranges))
        for ranges in re.findall(r"\[([^][]*)\]", pattern)[:MAX_NAME]
    )
