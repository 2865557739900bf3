"""What only a cluster with proctrack/cgroup can show. `make test-full` starts one for this and the other job tests."""

import os

import pytest

from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.servers.slurm import CGROUPS
from tests.end_to_end.probed import built, probed_site, records

pytestmark = [pytest.mark.full, pytest.mark.skipif(not os.environ.get(CGROUPS), reason=f"{CGROUPS} is not set")]


def test_a_search_that_has_left_its_parent_is_still_its_jobs(slurm, tmp_path):
    """It no longer descends from slurmstepd, so only its cgroup tells whose it is."""
    search = built("ripemd_search", slurm.folder / "out")
    with probed_site(slurm, tmp_path) as site:
        job_id = slurm.submit(f"(setsid {search} /none &); sleep 25", "--nodelist=n1")
        slurm.wait_for_accounting([job_id])
        (verdict,) = wait_for(lambda: [one for one in records(site, "score", job_id) if one["probed"]], "its counts")
    assert (verdict["verdict"], verdict["program"]["path"]) == ("suspect", str(search))
