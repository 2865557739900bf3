"""What a job made of the CPUs, the memory and the GPUs that it held."""

from typing import Literal, NamedTuple

# A node or a card was idle if it did next to nothing for this share of the run.
IDLE_SHARE = 0.75
# Roughly what a centre bills.
CORES_A_GPU = 16


class HostUse(NamedTuple):
    """Figures are None where the model's metrics do not show them. Seconds are summed over the nodes that were seen.

    `cores` is the mean of all those nodes together, and `peak_memory` the most bytes on any one of them.
    `is_still` says that no node did any work to speak of in the whole run.
    """

    nodes: int
    idle_seconds: float | None = None
    cores: float | None = None
    peak_memory: float | None = None
    is_still: bool = False


class CardUse(NamedTuple):
    """What the job's GPUs did, with a sentence for a person. It is `unseen` if their telemetry has holes.

    `idle_cards` of them were idle, for `idle_seconds` between them.
    """

    work: Literal["idle", "float", "integer", "indistinct", "unseen"]
    text: str
    idle_cards: float = 0
    idle_seconds: float = 0
