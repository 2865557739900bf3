"""The starter models at the periods that sites use, and on jobstats' metrics, with stitched recordings."""

import numpy as np
import pytest

from aadhpc import score_job
from aadhpc.scoring.model import model_folder
from aadhpc.scoring.pair import Pair
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.checkout import GROMACS, NONCE_SEARCH
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream, write_long_csv
from tests.support import aad, whole_series

SECONDS = 1800
JOB = make_job(SECONDS)
EXPECTED = [(NONCE_SEARCH, "suspect"), (GROMACS, "normal")]


@pytest.fixture(scope="module")
def half_an_hour(starter, recorded_jobs, recorded_profiles):
    def of(job_id):
        job = recorded_jobs[job_id]
        return np.resize(
            whole_series(recorded_profiles, job, job.nodes[0], starter.settings.series)[4:-3], (SECONDS, 4)
        )

    return of


def as_profile(values, period):
    blocks = values.reshape(-1, period, 4)
    columns = [
        blocks[:, -1, number] if metric.kind == "gauge" else blocks[:, :, number].sum(axis=1)
        for number, metric in enumerate(PROFILE_METRICS)
    ]
    times = range(0, SECONDS, period)
    return [("n1", stream(metric.name, times, column)) for metric, column in zip(PROFILE_METRICS, columns, strict=True)]


@pytest.mark.parametrize("period", [5, 10, 30, 60])
@pytest.mark.parametrize(("job_id", "verdict"), EXPECTED)
def test_a_clear_case_is_clear_at_any_usual_period(starter, half_an_hour, job_id, verdict, period):
    assert score_job(JOB, MemorySource(as_profile(half_an_hour(job_id), period)), starter).verdict == verdict


def test_a_period_far_beyond_those_trained_on_is_too_coarse(starter, half_an_hour):
    assert score_job(JOB, MemorySource(as_profile(half_an_hour(GROMACS), 100)), starter).reason == "too-coarse"


@pytest.mark.parametrize("period", [1, 30])
def test_a_job_that_only_sleeps_is_not_accused(starter, half_an_hour, period):
    asleep = half_an_hour(NONCE_SEARCH) * [0, 1, 0, 0]
    assert score_job(JOB, MemorySource(as_profile(asleep, period)), starter).reason == "unfamiliar"


@pytest.mark.parametrize(("job_id", "verdict"), EXPECTED)
def test_jobstats_metrics_get_their_own_model(starter, half_an_hour, job_id, verdict):
    values, times = half_an_hour(job_id), range(0, SECONDS, 30)
    streams = [
        stream("cgroup_cpu_user_seconds", times, values[:, 0].cumsum()[::30], jobid="1"),
        stream("cgroup_memory_rss_bytes", times, values[::30, 1] * 1024, jobid="1"),
    ]
    source = MemorySource(("n1", one) for one in streams)
    model = Pair(source).model
    assert (model.id != starter.id, score_job(JOB, source, model).verdict) == (True, verdict)


def test_a_dataset_for_the_starter_keeps_the_period_of_its_data(half_an_hour, tmp_path):
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end\n1,n1,{T0},{T0 + SECONDS}\n")
    (tmp_path / "labels.csv").write_text("job_id,label\n1,abuse\n")
    source = write_long_csv(tmp_path / "metrics.csv", as_profile(half_an_hour(NONCE_SEARCH), 30))
    flags = ("--jobs", tmp_path / "jobs.csv", "--labels", tmp_path / "labels.csv", "--model", model_folder(None))
    assert "a step of 30 s" in aad("dataset", "--source", source, *flags, "--out", tmp_path / "dataset").err
    assert aad("evaluate", tmp_path / "dataset", "--format", "json").records[0]["recall"] == 1


def test_a_short_job_is_read_once_although_its_period_is_probed(starter, half_an_hour):
    source, reads = MemorySource(as_profile(half_an_hour(GROMACS), 30)), []
    read, source.read = source.read, lambda *question: reads.append(question) or read(*question)
    assert (score_job(JOB, source, starter).verdict, len(reads)) == ("normal", 1)
