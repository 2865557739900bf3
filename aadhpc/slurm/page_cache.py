"""Whether the memory that Slurm records for a job includes the files that the kernel cached for it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

# The releases from which jobacct_gather/cgroup samples memory.current under cgroup v2, takes the kernel's own peak
# under either version, and can leave the cache out under v2.
_CURRENT, _PEAK, _NO_FILE_CACHE = (23, 11), (24, 11), (25, 11, 1)


class PageCache(NamedTuple):
    """In the RSS of profiles and sstat, and in accounting's figures.

    None where it depends on the nodes' version of cgroups, which the controller does not know.
    """

    in_samples: bool | None = False
    in_accounting: bool | None = False
    has_switch: bool = False


def page_cache_of(settings: Mapping[str, str]) -> PageCache:
    """From the keys of `scontrol show config`."""
    if "cgroup" not in settings.get("JobAcctGatherType", ""):
        return PageCache()
    release = tuple(map(int, re.findall(r"\d+", settings.get("SLURM_VERSION", ""))[:3]))
    has_switch = release >= _NO_FILE_CACHE
    is_left_out = has_switch and "no_file_cache" in settings.get("JobAcctGatherParams", "").lower()
    under_v2 = release >= _CURRENT and not is_left_out
    under_v1 = release >= _PEAK
    plugin = settings.get("CgroupPlugin", "")
    if plugin.endswith("v1"):
        return PageCache(in_samples=False, in_accounting=under_v1)
    # A site that sets the switch has version 2, for which it was made.
    if plugin.endswith("v2") or not under_v2:
        return PageCache(under_v2, under_v2, has_switch)
    return PageCache(None, under_v1 or None, has_switch)
