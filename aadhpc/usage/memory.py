"""What must be said beside a history's figures of memory."""

from msgspec.structs import replace

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError
from aadhpc.jobs.sources import is_live
from aadhpc.slurm.daemons import ask_controller

# A remark is not worth a long wait for slurmctld.
_LONGEST_WAIT = 3


def includes_page_cache(config: Config, jobs_location: str | None) -> bool | None:
    """None if that is not known, as for saved records, which may be another cluster's."""
    if not is_live(jobs_location or "sacct"):
        return None
    try:
        return ask_controller(replace(config.slurm, timeout=_LONGEST_WAIT)).page_cache.in_accounting
    except AadError:
        return None


def page_cache_caveat(is_included: bool | None) -> str | None:
    if is_included is False:
        return None
    includes = "includes" if is_included else "may include"
    return f"Slurm's figure of memory {includes} page cache, so jobs that read or write much can need far less"
