import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.usage.advice import grid, network
from aadhpc.usage.advice.peers import Peers, PeerSearch, Sample, jobs_needed
from aadhpc.usage.advice.precedents import Precedents
from aadhpc.usage.advice.runtime_model import Learner, forecast
from aadhpc.usage.advice.timeline import Past, timeline_of
from aadhpc.usage.advice.wait import expected_waits
from tests.usage.advice_support import as_history, generated_jobs


def timeline(**columns):
    return timeline_of(as_history(columns), "account")


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(0, 9) | st.just(np.nan)), min_size=1))
def test_the_past_is_what_ended_strictly_before(drawn):
    key, gaps, lasted = map(np.array, zip(*drawn, strict=True))
    submit = np.cumsum(gaps)
    jobs = timeline(submit=submit, start=submit, end=submit + lasted)
    past = Past(jobs, key, jobs.end)
    for row, latest in enumerate(past.latest(np.arange(len(key)), 3)):
        earlier = sorted(np.flatnonzero((key == key[row]) & (jobs.end < submit[row])), key=lambda one: jobs.end[one])
        assert latest.tolist() == [*earlier[::-1], -1, -1, -1][:3]
        assert past.total(gaps)[row] == gaps[earlier].sum()
        assert past.largest(jobs.runtime)[row] == jobs.runtime[earlier].max(initial=0)


def test_the_gradients_are_those_of_the_loss():
    random = np.random.default_rng(0)
    evidence = Precedents(timeline(**generated_jobs(100))).evidence(np.array([0, 9, 60, 99]))
    layers = {
        name: random.normal(0, 0.2, layer.shape) for name, layer in network.Network(evidence, random)._layers.items()
    }
    likelihoods = random.random(evidence.shapes.shape) ** 4

    def loss(changed):
        return -np.log((network.forward(layers | changed, evidence)[0] * likelihoods).sum(axis=1)).mean()

    for name, slope in network.gradients(layers, evidence, likelihoods).items():
        step = 1e-7 * random.normal(size=slope.shape)
        measured = (loss({name: layers[name] + step}) - loss({name: layers[name] - step})) / 2
        assert (slope * step).sum() == pytest.approx(measured, rel=1e-3), name


def test_every_shape_is_a_distribution():
    shapes = np.arange(grid.AT_LIMIT + 1)[:, None]
    assert grid.blend(shapes, np.ones(shapes.shape)).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_the_forecast_finds_each_habits_own_quantiles():
    columns = generated_jobs(3000)
    jobs = timeline(**columns)
    layers = Learner(as_history(columns), jobs.submit[2700]).network("user+limit+name+size")
    told = forecast(layers, Precedents(jobs), np.arange(2700, 3000))
    steady, erratic, tight = (columns["name"][2700:] == name for name in ("steady", "erratic", "tight"))
    assert np.median(told.median()[steady]) == pytest.approx(3000, rel=0.03)
    assert np.median(told.best_within(0.1)[steady]) == pytest.approx(3000 * np.exp(2 * 0.02), rel=0.04)
    # Where it errs, it should be on the safe side.
    assert 0.9 < np.median(told.best_within(0.1)[erratic]) / (600 * np.exp(1.28 * 0.8)) < 1.5
    assert told.outlasts[tight, -1].mean() == pytest.approx(0.386, abs=0.08)
    assert told.outlasts[~tight, -1].mean() < 0.02
    assert (told.risk_at(told.best_within(0.1))[~tight] <= 0.1).all()
    # A risk is taken only where it buys accuracy.
    taken = told.risk_at(told.best_within(0.4))
    assert np.median(taken[steady]) < 0.1 < 0.15 < np.median(taken[erratic])


def test_the_next_job_is_counted_and_a_killed_one_would_have_run_on():
    def survival(runtimes):
        zeros = np.zeros(len(runtimes))
        jobs = timeline(submit=zeros, start=zeros, end=runtimes, time_limit=zeros + 900)
        return Peers(np.arange(4), jobs.runtime, jobs.hit_limit, "user", ()).survival

    whole, cut = survival([400, 100, 300, 200]), survival([900, 100, 900, 200])
    assert [whole.risk_at(seconds) for seconds in (99, 100, 400)] == pytest.approx([1, 0.8, 0.2])
    assert (whole.within(0.2), whole.within(0.19), jobs_needed(0.2), jobs_needed(0.19)) == (400, None, 4, 5)
    assert cut.risk_at(5000) == pytest.approx(0.6)


def test_a_failure_just_before_the_limit_has_hit_it_and_is_still_scored():
    state = ["FAILED", "FAILED", "FAILED", "COMPLETED", "TIMEOUT", "TIMEOUT"]
    zeros, end = np.zeros(len(state)), [3500, 3200, 20, 3590, 3590, 3600]
    jobs = timeline(state=state, submit=zeros, start=zeros, end=end, time_limit=zeros + 3600)
    assert jobs.hit_limit.tolist() == [True, False, False, False, True, True]
    assert jobs.correct.tolist() == [True, True, False, True, True, False]


def test_one_persons_array_does_not_speak_for_a_field():
    user = ["bo"] * 30 + ["cy"] * 30 + ["di"] * 500 + ["newcomer"]
    submit = 100.0 * np.arange(len(user))
    jobs = timeline(user=user, account=["physics"] * len(user), submit=submit, start=submit, end=submit + 60)
    search = PeerSearch(jobs, jobs.limit, np.ones(len(user), bool), named=False)
    peers, _ = search.find(len(user) - 1, 0.05, lambda rows: Sample(jobs.runtime[rows], rows >= 0, rows < 0))
    assert (peers.whose, np.bincount(jobs.user[peers.rows]).tolist()) == ("field", [30, 30, 40])


def test_the_wait_follows_the_request_and_its_high_figure_is_passed_one_time_in_ten():
    columns = generated_jobs(2000)
    jobs = timeline(**columns)
    waits = expected_waits(jobs, 1000, queue_known=False)
    assert np.median(np.abs(np.log(waits.median / (600 * columns["node_count"][1000:])))) < 0.06
    assert (jobs.wait[1000:] > waits.long).mean() == pytest.approx(0.1, abs=0.04)


def test_jobs_with_gpus_wait_for_those():
    columns = generated_jobs(2000)
    gpus = np.random.default_rng(0).integers(2, size=2000)
    columns |= {"gpus": gpus, "start": columns["start"] + 20_000 * gpus, "end": columns["end"] + 20_000 * gpus}
    jobs = timeline(**columns)
    assert np.median(np.abs(np.log(expected_waits(jobs, 1000, queue_known=False).median / jobs.wait[1000:]))) < 0.15


def test_a_known_queue_foretells_the_wait():
    """One machine that takes its jobs in turn."""
    random = np.random.default_rng(0)
    submit, runtime = np.cumsum(random.exponential(1000, 2000)), random.uniform(700, 900, 2000)
    start = submit.copy()
    for row in range(1, len(start)):
        start[row] = max(submit[row], start[row - 1] + runtime[row - 1])
    jobs = timeline(submit=submit, start=start, end=start + runtime)
    blind, seeing = (
        np.median(np.abs(expected_waits(jobs, 1000, queue_known=known).median - jobs.wait[1000:]))
        for known in (False, True)
    )
    assert seeing < 0.7 * blind
