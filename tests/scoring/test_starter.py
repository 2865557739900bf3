"""The starters for CPU and memory, at the sizes and periods that sites have, on stitched recordings."""

from collections import Counter

import numpy as np
import pytest

from aadhpc import load_model, score_job
from aadhpc.scoring.model import model_folder
from aadhpc.scoring.pair import Pair
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.checkout import NONCE_SEARCH, RECORDED
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream, write_long_csv
from tests.support import aad, public_data, whole_series

SECONDS = 1800
GIB = 1 << 20  # as Slurm counts memory, in KiB
PILING_UP = "piling up"  # the search's recording, with generated memory that grows unevenly
INDISTINCT, NORMAL = ("unsure", "indistinct"), ("normal", None)
EXPECTED = [(NONCE_SEARCH, INDISTINCT), (PILING_UP, NORMAL)]
STARTER = load_model()


@pytest.fixture(scope="module")
def half_an_hour(recorded_jobs, recorded_profiles):
    def of(job_id):
        if job_id == PILING_UP:
            return of(NONCE_SEARCH) + np.outer(
                np.random.default_rng(0).normal(500, 500, SECONDS).cumsum(), [0, 1, 0, 0]
            )
        job = recorded_jobs[job_id]
        values = whole_series(recorded_profiles, job, job.nodes[0], STARTER.settings.series)
        return np.resize(values[4:-3], (SECONDS, 4)) / job.cpus_a_node

    return of


def as_profile(values, period):
    blocks = values.reshape(-1, period, 4)
    columns = [
        blocks[:, -1, number] if metric.kind == "gauge" else blocks[:, :, number].sum(axis=1)
        for number, metric in enumerate(PROFILE_METRICS)
    ]
    times = range(0, SECONDS, period)
    return [("n1", stream(metric.name, times, column)) for metric, column in zip(PROFILE_METRICS, columns, strict=True)]


def as_jobstats(values, period):
    times = range(0, SECONDS, period)
    return [
        ("n1", stream("cgroup_cpu_user_seconds", times, values[:, 0].cumsum()[::period], jobid="1")),
        ("n1", stream("cgroup_memory_rss_bytes", times, values[::period, 1] * 1024, jobid="1")),
    ]


def verdict_of(values, cpus=1, period=30, form=as_profile):
    source = MemorySource(form(values, period))
    return score_job(make_job(SECONDS, cpus=cpus), source, Pair(source).model)


def outcome(*arguments, **options):
    verdict = verdict_of(*arguments, **options)
    return verdict.verdict, verdict.reason


both_starters = pytest.mark.parametrize("form", [as_profile, as_jobstats])


@both_starters
@pytest.mark.parametrize("period", [1, 5, 30, 60])
@pytest.mark.parametrize(("job_id", "expected"), EXPECTED)
def test_a_clear_case_is_clear_at_any_usual_period(half_an_hour, job_id, expected, period, form):
    assert outcome(half_an_hour(job_id), period=period, form=form) == expected


@both_starters
@pytest.mark.parametrize("job_id", [NONCE_SEARCH, PILING_UP])
def test_one_core_and_128_look_alike(half_an_hour, job_id, form):
    small = verdict_of(half_an_hour(job_id), form=form).score
    assert verdict_of(128 * half_an_hour(job_id), cpus=128, form=form).score == pytest.approx(small, abs=0.02)
    assert verdict_of(128 * half_an_hour(job_id), cpus=None, form=form).score == pytest.approx(small, abs=0.05)


@pytest.mark.parametrize("job_id", [NONCE_SEARCH, PILING_UP])
def test_page_cache_that_stays_changes_no_score(half_an_hour, job_id):
    values = half_an_hour(job_id)
    assert verdict_of(values + np.array([0, 400 * GIB, 0, 0])).score == pytest.approx(
        verdict_of(values).score, abs=1e-3
    )


def test_a_search_is_not_cleared_by_the_junk_that_it_writes_into_the_page_cache(half_an_hour):
    values = half_an_hour(NONCE_SEARCH)
    values[:, 3] = 5
    values[:, 1] += 5 * 1024 * np.arange(SECONDS)
    assert outcome(values) == INDISTINCT


@both_starters
def test_a_search_is_not_cleared_by_what_a_real_node_adds(half_an_hour, form):
    search, random = half_an_hour(NONCE_SEARCH), np.random.default_rng(0)
    jittery, hidden = search.copy(), search.copy()
    jittery[:, 1] += 500 * random.standard_normal(SECONDS)
    hidden[: SECONDS * 2 // 3, 0] = 0
    assert outcome(jittery, form=form) == INDISTINCT
    assert outcome(hidden, form=form) == INDISTINCT
    assert outcome(search * [0.2, 1, 1, 1], form=form) == INDISTINCT
    assert outcome(search, cpus=128, form=form) == INDISTINCT


@both_starters
@pytest.mark.parametrize(("cpus", "cores"), [(1, 0), (1, 0.005), (128, 0.02), (128, 0.5)])
def test_an_idle_job_is_normal(half_an_hour, cpus, cores, form):
    assert outcome(half_an_hour(NONCE_SEARCH) * [cores, 50, 0, 0], cpus=cpus, form=form) == NORMAL


def test_a_starter_accuses_nobody_and_points_to_the_probe():
    records = aad("score", *RECORDED, "--format", "json").records
    assert {(record["verdict"], record["reason"]) for record in records} == {INDISTINCT, NORMAL}
    assert all("aad probe" in record["detail"] for record in records if record["reason"])


def test_an_explanation_does_not_hold_the_level_of_memory_against_a_job():
    (record,) = aad("explain", NONCE_SEARCH, *RECORDED, "--format", "json").records
    ranges = {metric["name"]: metric["normal_level_high"] for metric in record["metrics"]}
    assert (ranges["RSS"], ranges["CPUTime"] > 0) == (None, True)
    assert "for one allocated core" in record["notes"][0]


@pytest.mark.full
@pytest.mark.parametrize(("name", "least_cleared"), [("workflow-tasks", 0.5), ("lisa", 0)])
def test_real_jobs_are_cleared_or_indistinct(name, least_cleared):
    flags = "--source", public_data(name) / "metrics.parquet", "--jobs", public_data(name) / "jobs.csv"
    counts = Counter((one["verdict"], one["reason"]) for one in aad("score", *flags, "--format", "json").records)
    assert counts.keys() <= {INDISTINCT, NORMAL}
    assert counts[NORMAL] > least_cleared * counts.total()


def test_a_period_far_beyond_those_trained_on_is_too_coarse(half_an_hour):
    assert verdict_of(half_an_hour(PILING_UP), period=100).reason == "too-coarse"


def test_a_dataset_for_the_starter_keeps_the_period_and_the_allocation(half_an_hour, tmp_path):
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end,ncpus\n1,n1,{T0},{T0 + SECONDS},64\n")
    (tmp_path / "labels.csv").write_text("job_id,label\n1,abuse\n")
    values = half_an_hour(NONCE_SEARCH) * [0.5, 1, 1, 1]
    source = write_long_csv(tmp_path / "metrics.csv", as_profile(values, 30))
    flags = ("--jobs", tmp_path / "jobs.csv", "--labels", tmp_path / "labels.csv", "--model", model_folder(None))
    assert "a step of 30 s" in aad("dataset", "--source", source, *flags, "--out", tmp_path / "dataset").err
    (record,) = aad("evaluate", tmp_path / "dataset", "--by", "job", "--format", "json").records
    assert record["score"] == pytest.approx(verdict_of(values, cpus=64).score, abs=1e-3)
    assert record["score"] != pytest.approx(verdict_of(values, cpus=1).score, abs=0.1)


def test_a_short_job_is_read_once_although_its_period_is_probed(half_an_hour):
    source, reads = MemorySource(as_profile(half_an_hour(PILING_UP), 30)), []
    read, source.read = source.read, lambda *question: reads.append(question) or read(*question)
    assert (score_job(make_job(SECONDS), source, STARTER).verdict, len(reads)) == ("normal", 1)
