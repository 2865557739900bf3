"""Node-level metrics, and jobs that share a node. The telemetry is stitched from recordings."""

from dataclasses import replace

import numpy as np
import pytest

from aadhpc import score_job
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.checkout import GROMACS, NONCE_SEARCH, OWN_MODEL
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream, write_long_csv
from tests.support import aad, whole_series

JOB = make_job(600, user="ada")


@pytest.fixture(scope="module")
def search_in_the_middle(detector, recorded_jobs, recorded_profiles):
    """Ten minutes on n1, with a hash search from 200 s to 400 s."""
    ordinary, search = (
        np.resize(whole_series(recorded_profiles, job, job.nodes[0], detector.settings.series)[4:-3], (200, 4))
        for job in (recorded_jobs[GROMACS], recorded_jobs[NONCE_SEARCH])
    )
    values = np.concatenate([ordinary, search, ordinary])
    return [("n1", stream(metric.name, range(600), values[:, number])) for number, metric in enumerate(PROFILE_METRICS)]


def other(first, last, **fields):
    return make_job(last - first, start=T0 + first, **{"job_id": "2"} | fields)


@pytest.mark.parametrize(
    ("neighbour", "verdict"),
    [
        (other(190, 410), "unsure"),
        (replace(other(190, 410), end=None, state="RUNNING"), "unsure"),
        (other(0, 150), "suspect"),
        (other(190, 410, nodes=["n2"]), "suspect"),
        (other(190, 410, cluster="other"), "suspect"),
        (other(-500, 1), "suspect"),
    ],
    ids=["during the search", "still running", "before it", "on another node", "on another cluster", "handing over"],
)
def test_only_time_alone_on_the_node_can_accuse(detector, search_in_the_middle, neighbour, verdict):
    found = score_job(JOB, MemorySource(search_in_the_middle), detector, Neighbours([JOB, neighbour]))
    assert (found.verdict, found.reason) == (verdict, "shared-node" if verdict == "unsure" else None)


def test_the_tasks_of_one_array_do_not_shelter_each_other(detector, search_in_the_middle):
    tasks = [replace(JOB, job_id=f"1_{task}", raw_id=str(task)) for task in (1, 2)]
    assert score_job(tasks[0], MemorySource(search_in_the_middle), detector, Neighbours(tasks)).verdict == "suspect"


def test_metrics_of_the_job_alone_need_no_question(detector, recorded_jobs, recorded_profiles):
    (found,) = Scorer([Pair(recorded_profiles, detector)]).verdicts([recorded_jobs[NONCE_SEARCH]], records=None)
    assert found.verdict == "suspect"


def test_a_jobs_file_shows_the_neighbours_of_a_job_that_is_asked_for_alone(search_in_the_middle, tmp_path):
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end\n1,n1,{T0},{T0 + 600}\n2,n1,{T0 + 190},{T0 + 410}\n")
    flags = ("--source", write_long_csv(tmp_path / "m.csv", search_in_the_middle), "--jobs", tmp_path / "jobs.csv")
    (verdict,) = aad("score", 1, *flags, "--model", OWN_MODEL, "--format", "json").records
    assert (verdict["verdict"], verdict["detail"]) == ("unsure", "the metrics of n1 also show the work of job 2")
