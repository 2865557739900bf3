"""What a site may choose. Nothing numerical is imported here, so that a command's help can name the defaults."""

from collections.abc import Sequence
from dataclasses import dataclass

METHODS = ("kmeans", "pam", "diana", "upgma", "sofm", "sota")
FIELDS = ("account", "group", "user", "partition", "qos", "cluster")

MOST_CATEGORIES = 20
# The sample's distances, and two copies of them, are in memory at once.
LARGEST_SAMPLE = 5000
# Each list of names in Exclusions, with the column that it is looked for in.
EXCLUDED = {"admins": "user", "transfer_partitions": "partition", "interactive_partitions": "partition"}


@dataclass(frozen=True)
class Exclusions:
    """A site's names for the work that is not its users' batch work. Letter case does not matter."""

    admins: Sequence[str] = ("root", "slurm")
    transfer_partitions: Sequence[str] = ("hpss", "xfer", "transfer", "dtn", "datamover", "copy")
    interactive_partitions: Sequence[str] = ("interactive",)


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the analysis. `compare` tries every method and k even if both are given."""

    exclusions: Exclusions = Exclusions()
    field: str | None = None
    method: str | None = None
    k: int | None = None
    massive_cpus: int | None = None
    cores_per_node: int | None = None
    sample: int = 2000
    seed: int = 0
    compare: bool = False
