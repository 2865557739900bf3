"""What one run of `aad inject` is to do, and what came of it."""

from msgspec import Struct

HEALTHY = "healthy"
LINKCLOG = "linkclog"


class Plan(Struct, frozen=True):
    """`scratch` is a folder that does not exist yet, for linkclog's library."""

    label: str
    intensity: float
    after: float
    seconds: float
    memory_cap: int
    node: str
    group: str
    out: str
    scratch: str
    application: tuple[str, ...]


class Interval(Struct, frozen=True):
    node: str
    start: float
    end: float
    label: str
    group: str
    intensity: float | None


class Outcome(Struct):
    """`refused` says that the problem lies in what the user gave."""

    intervals: list[Interval] = []
    problems: list[str] = []
    refused: bool = False
