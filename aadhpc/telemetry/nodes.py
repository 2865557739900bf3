"""How a store may spell a node that Slurm calls n1: with a domain, with a port, or with both."""

import functools
import logging
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence

from aadhpc.core.errors import listing
from aadhpc.core.times import DAY

# What may follow a node's name, for Python and for PromQL alike.
DOMAIN_AND_PORT = "([.][^:]*)?(:[0-9]+)?"

_LISTING_KEPT = 300
_HOST_AND_PORT = re.compile(r"(?:(?P<address>[0-9.]+|\[.+\])|(?P<host>[^.:]+)(?:\.[^:]*)?)(?::[0-9]+)?")

log = logging.getLogger(__name__)


def short_name(label: str) -> str:
    """`n1` of `n1.example.org:9100`. An IP address loses only its port, and anything else stays whole."""
    found = _HOST_AND_PORT.fullmatch(label)
    return found["address"] or found["host"] if found else label


def is_name_of(node: str, label: str) -> bool:
    return label.startswith(node) and bool(re.fullmatch(DOMAIN_AND_PORT, label[len(node) :]))


def names_of(node: str, known: Collection[str]) -> list[str]:
    """Those of a store's names that mean the node. Its own is enough, since n1 and n1.big may be two nodes."""
    return [node] if node in known else other_names(node, known)


def other_names(node: str, known: Iterable[str]) -> list[str]:
    """Longer names; or, if it is Slurm's name that has the domain, those without one."""
    short = short_name(node)
    alike = [label for label in known if label.startswith(short) and label != node and short_name(label) == short]
    longer = [label for label in alike if is_name_of(node, label)]
    if len(hosts := {label.partition(":")[0] for label in longer} - {node}) > 1:
        _warn_of_namesakes(node, tuple(sorted(hosts)))
    return longer or [label for label in alike if label.partition(":")[0] == short]


class NodeListing:
    """The names that a store has, for one that is slow to list them. A name that is new is seen some minutes later."""

    def __init__(self, ask: Callable[[str, float, float], Sequence[str]]) -> None:
        self._ask = functools.lru_cache(256)(lambda metric, start, end, _: ask(metric, start, end))

    def between(self, metric: str, start: float, end: float) -> Sequence[str]:
        """Whole days are asked for, so that one answer serves many jobs."""
        return self._ask(metric, start // DAY * DAY, (end // DAY + 1) * DAY - 1, time.monotonic() // _LISTING_KEPT)


@functools.lru_cache(1024)
def _warn_of_namesakes(node: str, hosts: tuple[str, ...]) -> None:
    log.warning("%s are all taken for the node %s; if they are not one machine, set source.tags", listing(hosts), node)
