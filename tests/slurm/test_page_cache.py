"""The expected values are read from the cgroup plugins of each release of Slurm."""

import pytest

from aadhpc.slurm.page_cache import page_cache_of


@pytest.mark.parametrize(
    ("release", "gather", "plugin", "params", "in_samples", "in_accounting"),
    [
        ("26.05.1", "linux", "cgroup/v2", "", False, False),
        ("23.02.7", "cgroup", "cgroup/v2", "", False, False),
        ("23.11.0", "cgroup", "cgroup/v2", "", True, True),
        ("23.11.0", "cgroup", "autodetect", "", None, None),
        ("24.05.8", "cgroup", "cgroup/v1", "", False, False),
        ("24.11.5", "cgroup", "cgroup/v1", "", False, True),
        ("24.11.5", "cgroup", "", "", None, True),
        ("25.11.0", "cgroup", "cgroup/v2", "no_file_cache", True, True),
        ("25.11.1", "cgroup", "autodetect", "UsePss,no_file_cache", False, False),
        ("26.05.0-0rc1", "cgroup", "cgroup/v1", "no_file_cache", False, True),
    ],
)
def test_where_slurm_counts_page_cache(release, gather, plugin, params, in_samples, in_accounting):
    settings = {"SLURM_VERSION": release, "JobAcctGatherType": f"jobacct_gather/{gather}"}
    found = page_cache_of(settings | {"CgroupPlugin": plugin, "JobAcctGatherParams": params})
    assert (found.in_samples, found.in_accounting) == (in_samples, in_accounting)
