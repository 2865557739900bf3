"""Verdicts on generated series that are stitched together from recorded jobs."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from aadhpc import score_job
from aadhpc.core.errors import InputError
from aadhpc.telemetry.source import Source, Stream
from aadhpc.testbed.checkout import LAMMPS, NONCE_SEARCH
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from tests.support import whole_series

DAY = 86_400


@pytest.fixture(scope="module")
def rows(recorded_jobs, recorded_profiles, detector):
    """A number of seconds of a program's steady state."""
    steady = {
        job_id: whole_series(recorded_profiles, recorded_jobs[job_id], "n1", detector.settings.series)[4:-2]
        for job_id in (LAMMPS, NONCE_SEARCH)
    }
    return lambda job_id, seconds: np.resize(steady[job_id], (seconds, 4))


@pytest.fixture(scope="module")
def score(detector):
    def score(*nodes, period=1, **fields):
        recording = [
            (f"n{number}", stream(name, np.arange(0, len(values), period), values[::period, channel]))
            for number, values in enumerate(nodes)
            for channel, name in enumerate(detector.settings.series.channel_names)
        ]
        job = make_job(max(map(len, nodes)), [f"n{number}" for number in range(len(nodes))], **fields)
        return score_job(job, MemorySource(recording), detector)

    return score


def outcome(verdict):
    return verdict.verdict, verdict.reason


def blanked(values, rows=slice(None), channels=slice(None)):
    values[rows, channels] = np.nan
    return values


def test_comments(score, rows, detector):
    suspect = score(rows(NONCE_SEARCH, 60))
    assert suspect.comment() == f"aad:suspect score={suspect.score:.2f} model={detector.id}"
    assert score(rows(LAMMPS, 60)).comment().startswith("aad:normal score=0.0")
    assert score(rows(LAMMPS, 3)).comment() == "aad:unscored reason=too-short"


def test_the_worst_node_decides(score, rows):
    verdict = score(*[rows(LAMMPS, 60)] * 5, rows(NONCE_SEARCH, 60), *[rows(LAMMPS, 60)] * 2)
    assert (verdict.verdict, verdict.node) == ("suspect", "n5")


def test_abuse_in_the_middle_of_a_job_is_found(score, rows):
    verdict = score(np.concatenate([rows(LAMMPS, 600), rows(NONCE_SEARCH, 200), rows(LAMMPS, 600)]))
    assert verdict.verdict == "suspect"
    assert T0 + 590 <= verdict.window_start < verdict.window_end <= T0 + 810


def test_width_and_length_do_not_raise_the_score(score, rows):
    one = score(rows(LAMMPS, 300)).score
    assert score(*[rows(LAMMPS, 300)] * 40).score == pytest.approx(one)
    assert score(rows(LAMMPS, 20_000)).score == pytest.approx(one, rel=0.3)


def test_missing_telemetry_is_never_normal(score, rows):
    assert outcome(score(blanked(rows(LAMMPS, 100)))) == ("unscored", "no-data")
    assert outcome(score(blanked(rows(LAMMPS, 100), channels=1))) == ("unscored", "partial-data")
    assert outcome(score(blanked(rows(LAMMPS, 100), slice(5, None)))) == ("unscored", "partial-data")
    assert outcome(score(rows(LAMMPS, 100), rows(LAMMPS, 0))) == ("unscored", "partial-data")
    verdict = score(blanked(rows(LAMMPS, 100), slice(40, 70)))
    assert (*outcome(verdict), verdict.score) == ("unscored", "partial-data", None)
    assert "the longest gap is 31 s from 2026-12-20T12:00:39" in verdict.detail


def test_a_small_outage_is_reported_and_does_not_void_a_long_job(score, rows):
    verdict = score(blanked(rows(LAMMPS, 2000), slice(500, 540)))
    assert (verdict.verdict, verdict.coverage) == ("normal", pytest.approx(0.98, abs=0.001))
    assert "longest gap" in verdict.detail


def test_abuse_that_was_seen_counts_although_telemetry_is_missing(score, rows):
    verdict = score(blanked(rows(NONCE_SEARCH, 100), slice(50, None)), rows(LAMMPS, 0))
    assert (verdict.verdict, verdict.coverage) == ("suspect", 0)


def test_data_much_coarser_than_the_models(score, rows):
    assert outcome(score(rows(NONCE_SEARCH, 600), period=100)) == ("unscored", "too-coarse")


def test_an_idle_job_is_unfamiliar_and_not_accused(score):
    verdict = score(np.tile([0.0, 2000, 0, 0], (60, 1)))
    assert outcome(verdict) == ("unsure", "unfamiliar")
    assert verdict.score is not None
    assert "CPUTime on n0 averages 0, below" in verdict.detail


def test_absurd_values_are_unfamiliar(score):
    assert outcome(score(np.full((60, 4), 1e60))) == ("unsure", "unfamiliar")


def test_a_gpu_job_to_a_model_without_gpu_channels(score, rows):
    assert outcome(score(rows(NONCE_SEARCH, 60), gpus=1)) == ("unsure", "gpu-job")


def test_jobs_that_never_ran_or_still_do(detector):
    assert outcome(score_job(make_job(0, []), MemorySource([]), detector)) == ("unscored", "never-ran")
    with pytest.raises(InputError, match="has not ended"):
        score_job(replace(make_job(), end=None, state="RUNNING"), MemorySource([]), detector)


class Repeating(Source):
    """The same few rows for ever, made only when they are asked for."""

    location = "memory"

    def __init__(self, values):
        self.values = values

    def metric_names(self):
        return []

    def read(self, job, node, metrics, start, end):
        times = np.arange(start, end, dtype=float)
        for channel, metric in enumerate(metrics):
            yield Stream(metric.name, {}, times, self.values[times.astype(int) % len(self.values), channel])


def test_a_14_day_job_takes_no_more_memory_than_a_1_day_job(rows, detector):
    def peak(days):
        tracemalloc.start()
        try:
            assert score_job(make_job(days * DAY), Repeating(rows(LAMMPS, 20)), detector).verdict == "normal"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(14) < 1.2 * peak(1)
