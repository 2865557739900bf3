import os
from dataclasses import replace

import h5py
import numpy as np
import pytest

from aadhpc import open_source, score_job
from aadhpc.core.errors import UnavailableError
from aadhpc.core.job import Step
from aadhpc.core.metrics import SeriesSpec
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.generated.profiles import task_rows, write_profile, write_recording
from aadhpc.testbed.samples import T0, make_job
from tests.support import whole_series
from tests.telemetry.contract import JOB, RECORDING, SourceContract

SPEC = SeriesSpec(PROFILE_METRICS, 1)
CPU, RSS = 0, 1
BUSY = task_rows(range(61), CPUTime=1, RSS=100_000, WriteMB=2)
IDLE = task_rows(range(61), RSS=10_000)


def job_with_steps(*steps, nodes=("n1",)):
    steps = tuple(Step(name, tuple(on), T0, T0 + 60) for name, *on in steps)
    return make_job(60, nodes, user="ada", cpus=1, steps=steps)


class TestContract(SourceContract):
    @pytest.fixture
    def source(self, tmp_path):
        write_recording(tmp_path / JOB.user, JOB.raw_id, RECORDING)
        return open_source(tmp_path)


def test_real_profiles_account_for_the_cpu_time_that_sacct_reports(recorded_jobs, recorded_profiles):
    shares = [
        sum(whole_series(recorded_profiles, job, node, SPEC)[:, CPU].sum() for node in job.nodes) / job.cpu_seconds
        for job in recorded_jobs.values()
    ]
    assert np.median(shares) == pytest.approx(1, abs=0.03)


def test_steps_add_up_and_the_launchers_row_is_dropped(tmp_path):
    rows = BUSY.copy()
    rows[0] = (T0, 0, 5, 0, 0, 0)
    write_profile(tmp_path / "ada", 1, "batch", "n1", {"0": IDLE})
    write_profile(tmp_path / "ada", 1, "0", "n1", {"0": rows, "1": rows})
    series = whole_series(open_source(tmp_path), job_with_steps(("batch", "n1"), ("0", "n1")), "n1", SPEC)
    np.testing.assert_allclose(series[:, [CPU, RSS]], [[2, 210_000]] * 60)


def test_rows_of_the_same_second_add_their_cpu_time(tmp_path):
    rows = task_rows([0, 1, 2, 2, 3, 4], CPUTime=[0, 1, 0.75, 0.25, 1, 1], RSS=7)
    write_profile(tmp_path, 1, "batch", "n1", {"0": rows})
    assert whole_series(open_source(tmp_path), make_job(4), "n1", SPEC)[:, CPU].tolist() == [1] * 4


def test_a_row_that_holds_the_whole_cpu_total_is_rejected(tmp_path):
    rows = BUSY.copy()
    rows["CPUTime"][30] = 29
    write_profile(tmp_path / "ada", 1, "batch", "n1", {"0": rows})
    series = whole_series(open_source(tmp_path), job_with_steps(("batch", "n1")), "n1", SPEC)
    assert series.max(axis=0).tolist() == [1, 100_000, 0, 2]


def test_a_long_table_is_read_in_pieces(tmp_path):
    seconds = np.arange(40_000)
    write_profile(tmp_path, 1, "batch", "n_1", {"0": task_rows(seconds, CPUTime=1, RSS=seconds)})
    series = whole_series(open_source(tmp_path), make_job(40_000, ["n_1"]), "n_1", SPEC)
    assert series[1:, RSS].tolist() == seconds[1:].tolist()
    assert set(series[:, CPU]) == {1}


def test_another_users_file_of_the_same_name_is_not_read(tmp_path, detector):
    write_profile(tmp_path / "eve", 1, "batch", "n1", {"0": BUSY})
    assert score_job(job_with_steps(("batch", "n1")), open_source(tmp_path), detector).reason == "no-data"


def test_a_node_on_which_nothing_ran_is_not_missing(tmp_path, detector):
    write_profile(tmp_path / "ada", 1, "batch", "n1", {"0": BUSY})
    write_profile(tmp_path / "ada", 1, 4294967292, "n2", {"1": IDLE})
    write_profile(tmp_path / "ada", 1, 4294967292, "n3", {"2": BUSY})
    job = job_with_steps(("batch", "n1"), ("extern", "n1", "n2", "n3"), nodes=["n1", "n2", "n3"])
    assert open_source(tmp_path).nodes(job) == ["n1", "n3"]
    assert score_job(job, open_source(tmp_path), detector).verdict == "normal"


def _link_outside(path):
    elsewhere = write_profile(path.parent / "elsewhere", 9, "0", "n1", {"0": BUSY})
    with h5py.File(path, "w") as profile:
        profile["n1"] = h5py.ExternalLink(elsewhere, "n1")


def _without_columns(path):
    with h5py.File(path, "w") as profile:
        profile["n1/Tasks/0"] = np.arange(60)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda path: None, "is missing"),
        (lambda path: path.write_bytes(b"\x89HDF\r\n"), "damaged"),
        (lambda path: h5py.File(path, "w").close(), "has no task samples"),
        (_without_columns, "damaged"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to("1_batch_n1.h5"), "is a symbolic link"),
        (_link_outside, "outside itself"),
        (lambda path: write_profile(path.parent, 1, "0", "n1", {"0": task_rows([500, 501])}), "another run"),
    ],
)
def test_a_step_without_a_good_profile_is_never_normal(tmp_path, detector, make, why):
    write_profile(tmp_path / "ada", 1, "batch", "n1", {"0": BUSY})
    make(tmp_path / "ada/1_0_n1.h5")
    job, source = job_with_steps(("batch", "n1"), ("0", "n1")), open_source(tmp_path)
    verdict = score_job(job, source, detector)
    assert (verdict.verdict, verdict.reason) == ("unscored", "partial-data")
    assert why in verdict.detail
    assert not source.has_arrived(job, SPEC)
    assert score_job(replace(job, steps=job.steps[:1]), source, detector).verdict == "normal"


def test_a_file_has_not_arrived_while_it_is_open_for_writing(tmp_path):
    path = write_profile(tmp_path / "ada", 1, "batch", "n1", {"0": BUSY})
    job, source = job_with_steps(("batch", "n1")), open_source(tmp_path)
    with h5py.File(path, "r+", locking=True):
        assert not source.has_arrived(job, SPEC)
    assert source.has_arrived(job, SPEC)


@pytest.mark.parametrize("mount_point_stays", [True, False])
def test_a_folder_that_is_unmounted_is_an_outage_and_no_verdict(tmp_path, detector, mount_point_stays):
    write_profile(tmp_path / "profile/ada", 1, "batch", "n1", {"0": BUSY})
    source = open_source(tmp_path / "profile")
    (tmp_path / ("profile/ada" if mount_point_stays else "profile")).rename(tmp_path / "away")
    with pytest.raises(UnavailableError, match="mounted"):
        score_job(job_with_steps(("batch", "n1")), source, detector)
