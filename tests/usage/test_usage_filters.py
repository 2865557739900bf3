import numpy as np
import pytest

from aadhpc.core.errors import InputError
from aadhpc.usage.categories.features import CPUS, MEMORY, RUNTIME, WAIT, job_features, massive_jobs
from aadhpc.usage.categories.fields import software_of
from aadhpc.usage.categories.settings import Exclusions
from aadhpc.usage.filters import correct_jobs, removed_jobs
from tests.usage.usage_support import GIB, MIB, history_of


def everything(history):
    return np.ones(len(history), dtype=bool)


def test_the_papers_table_2():
    history = history_of(
        user=["user1", "user2", "user1", "admin", "user1"],
        cpus=[12, 1, 1032, 288, 98_304],
        memory=np.array([7588, 142_664, 16_276, 11_836, 71_812]) * MIB,
        time_limit=[1800, 19_800, 86_400, 86_399, 115_200],
        runtime=[611, 1127, 86_427, 86_437, 93_621],
        partition=["small", "hpss", "medium", "small", "capability"],
        interactive=[0, 0, 0, 1, 0],
    )
    kept = correct_jobs(history)
    assert kept.tolist() == [True, False, False, False, True]
    assert massive_jobs(history, kept).jobs.tolist() == [False, True]
    assert job_features(history, kept, cores_per_node=12).points == pytest.approx(
        np.log10([[1, 7588, 611], [8192, 71_812, 93_621]])
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"runtime": 31}, None),
        ({"runtime": 30}, "ran 30 s or less"),
        ({"runtime": 3599}, None),
        ({"runtime": 3600}, "reached the time limit"),
        ({"runtime": 3600, "time_limit": None}, None),
        ({"runtime": None}, "not finished"),
        ({"state": "RUNNING"}, "not finished"),
        ({"state": "TIMEOUT"}, "reached the time limit"),
        ({"state": "FAILED"}, None),
        ({"memory": 0}, "used no memory"),
        ({"memory": None}, None),
        ({"user": "root", "partition": "xfer"}, "administrators'"),
        ({"user": None, "partition": None, "name": None}, None),
        ({"partition": "XFER"}, "transfer"),
        ({"partition": "interactive"}, "interactive"),
        ({"interactive": 1}, "interactive"),
        ({"name": "bash"}, None),
        ({"name": "bash", "interactive": None}, "interactive"),
    ],
)
def test_each_filter(change, reason):
    usual = {"runtime": 600, "time_limit": 3600, "memory": GIB, "interactive": 0}
    usual |= {"state": "COMPLETED", "user": "ada", "partition": "batch", "name": "wrf"}
    history = history_of(**{column: [value, change.get(column, value)] for column, value in usual.items()})
    assert [name for name, mask in removed_jobs(history, Exclusions()).items() if mask[1]] == [reason] * bool(reason)
    assert correct_jobs(history).tolist() == [True, reason is None]


def test_a_site_that_measures_no_memory_loses_no_jobs():
    history = history_of(runtime=100, memory=[0, 0, GIB])
    assert correct_jobs(history).all()
    assert job_features(history, everything(history)).used == [RUNTIME]


def test_a_history_without_runtimes_is_refused():
    with pytest.raises(InputError, match="Elapsed"):
        correct_jobs(history_of(user=["ada"]))


def test_a_wait_of_nothing_is_a_second_and_a_negative_one_is_unknown():
    history = history_of(runtime=100, cpus=10, memory=MIB, submit=50, start=[50, 150, 40])
    features = job_features(history, everything(history))
    assert features.used == [CPUS, MEMORY, WAIT, RUNTIME]
    np.testing.assert_allclose(features.points, [[1, 0, 0, 2], [1, 0, 2, 2], [1, 0, np.nan, 2]])


def test_massive_is_the_papers_share_of_a_smaller_machine():
    cpus = [100, 45, 44] + [1] * 50
    history = history_of(cpus=cpus, runtime=100, start=100 * np.arange(len(cpus)))
    massive = massive_jobs(history, everything(history))
    assert (massive.cpus, massive.jobs.sum()) == (45, 2)


def test_ordinary_jobs_of_a_thin_history_are_not_massive():
    history = history_of(cpus=[64, 64, 8], runtime=100, start=[0, 200, 400])
    assert not massive_jobs(history, everything(history)).jobs.any()


def test_runs_of_one_program_count_together():
    programs = {"wrf_001": "wrf", "./jobs/wrf-2.3.sh": "wrf", "g16": "g16", "cp2k.slurm": "cp2k", "307": "307", "": ""}
    history = history_of(name=list(programs))
    codes, names = software_of(history, everything(history))
    assert [names[code] for code in codes] == list(programs.values())
