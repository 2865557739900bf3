import numpy as np
import pytest

from aadhpc.jobs.history import read_history
from aadhpc.usage.advice import rivals
from aadhpc.usage.advice.replay import replay
from aadhpc.usage.advice.timeline import by_submission, timeline_of
from tests.support import public_data
from tests.usage.advice_support import as_history, generated_jobs

WAYS = {"default": {}, "baseline": {"method": "baseline"}, "paper": {"method": "paper"}}


def advice_of(columns, way):
    done = replay(as_history(columns), 0.5, 0.1, **WAYS[way])
    return np.column_stack([done.walltime, done.risk, done.runtime, done.wait])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("row", [300, 537])
def test_another_future_leaves_the_advice_as_it_was(way, row):
    columns, other = generated_jobs(600), generated_jobs(600, seed=1)
    # Some jobs are under way for days.
    columns["start"][::7] += 200_000
    columns["end"][::7] += 200_000
    now, later = columns["submit"][row], np.arange(600) > row
    unended = columns["end"] >= now
    altered = {name: np.where(later, other[name], values) for name, values in columns.items()}
    random = np.random.default_rng(2)
    altered["submit"] = columns["submit"] + 5000 * later
    unstarted, soonest = columns["start"] >= now, np.fmax(altered["submit"], now)
    altered["start"] = np.where(unstarted, soonest + random.integers(0, 9000, 600), columns["start"])
    altered["end"] = np.where(unended, np.fmax(altered["start"], now) + random.integers(0, 900, 600), columns["end"])
    altered["runtime"] = altered["end"] - altered["start"]
    altered["state"] = np.where(unended, random.choice(["FAILED", "TIMEOUT", "COMPLETED"], 600), columns["state"])
    altered["memory"] = np.where(unended, 1e12, columns["memory"])
    assert (unended & ~later).sum() > 20

    before, after = advice_of(columns, way), advice_of(altered, way)
    known = row - 300 + 1
    np.testing.assert_array_equal(before[:known], after[:known])
    assert not np.array_equal(before[known:], after[known:], equal_nan=True)


@pytest.mark.parametrize("way", ["default", "baseline"])
def test_a_job_counts_from_the_second_after_its_end(way):
    def advice_if_it_ends(seconds_before):
        columns = generated_jobs(200)
        columns["user"][[150, 199]] = "zed"
        columns["runtime"][150] = 70_000
        columns["start"][150] = columns["submit"][199] - 60
        columns["end"][150] = columns["submit"][199] - seconds_before
        columns["time_limit"][[150, 199]] = 80_000
        return advice_of(columns, way)[-1, :3].tobytes()

    assert advice_if_it_ends(-500) == advice_if_it_ends(0) != advice_if_it_ends(1)


def test_the_rate_roughly_holds_when_every_habit_changes():
    columns = generated_jobs(2000)
    slower = np.where(np.arange(2000) < 1300, 1, np.random.default_rng(0).uniform(1, 4, 2000))
    columns["runtime"] = np.minimum(np.round(columns["runtime"] * slower), columns["time_limit"])
    columns["end"] = columns["start"] + columns["runtime"]
    assert 0.02 < replay(as_history(columns), 0.5, 0.1).figures()["under_estimate_rate"] < 0.13


def test_a_jobs_own_risk_includes_reaching_its_request():
    done = replay(as_history(generated_jobs(2500)), 0.4, 0.1)
    killed = done.jobs.hit_limit[done.first :] | (done.jobs.runtime[done.first :] > done.walltime)
    tight = done.history.is_one_of("name", ["tight"])
    assert done.risk[tight].mean() == pytest.approx(killed[tight].mean(), rel=0.25)
    assert (done.walltime[tight] == 3600).all()
    assert 0.02 < killed[~tight].mean() <= done.risk[~tight].mean() <= 0.1


def test_failing_just_before_the_limit_is_in_the_risk_and_in_the_rate():
    columns = generated_jobs(1000)
    timed_out = replay(as_history(columns), 0.4, 0.1)
    stopped = columns["state"] == "TIMEOUT"
    columns["state"][stopped] = "FAILED"
    columns["runtime"] -= 60 * stopped
    columns["end"] -= 60 * stopped
    tight = columns["name"][600:] == "tight"
    done = replay(as_history(columns), 0.4, 0.1)
    assert 0.25 < done.risk[tight].mean() == pytest.approx(timed_out.risk[tight].mean(), abs=0.05)
    assert done.figures()["scored"] == (columns["runtime"][600:] > 30).sum()
    assert done.figures()["under_estimate_rate"] <= 0.1


def test_a_request_for_nodes_goes_before_the_cpus_that_were_given(caplog):
    caplog.set_level("INFO", "aadhpc")
    columns = generated_jobs(60)
    asked = columns | {"requested_nodes": columns["node_count"]}
    assert timeline_of(as_history(asked), "account").size.tolist() == columns["node_count"].tolist()
    replay(as_history(asked), 0.5, 0.1)
    assert not caplog.text
    replay(as_history(columns), 0.5, 0.1)
    assert "30 replayed jobs lack ReqCPUS, so NCPUS stands in" in caplog.text


def test_the_baseline_and_the_figures_by_hand():
    runtime = np.array([100, 200, 900, 300, 400, 500, 20, 100, 450, 700, 800, 50.0])
    submit, waited = 5000.0 * np.arange(12), np.array([100] * 8 + [100, 50, 400, 0])
    columns = {"user": ["ada"] * 11 + ["bo"], "time_limit": [1000] * 10 + [820, 1000], "submit": submit}
    history = as_history(columns | {"start": submit + waited, "end": submit + waited + runtime})
    done = replay(history, 1 / 3, 0.1, method="baseline")
    assert done.walltime.tolist() == [600, 600, 820, 1000]
    assert done.figures() == pytest.approx(
        {
            "jobs": 4,
            "scored": 4,
            "reached_request": 0,
            "under_estimate_rate": 1 / 4,
            "accuracy": (450 / 600 + 800 / 820 + 50 / 1000) / 3,
            "request_accuracy": (0.45 + 0.7 + 800 / 820 + 0.05) / 4,
            "wait_median_error_s": 75,
            "wait_mean_error_s": 450 / 4,
            "wait_mape": (0 + 1 + 0.75) / 3,
        }
    )


def test_every_job_gets_advice_however_odd():
    columns = generated_jobs(400)
    columns["time_limit"] = np.resize([np.nan, 20, 30, 31, 1e9, np.inf, 0, 28_800, 28_800], 400)
    columns["state"][300::11] = "CANCELLED"
    columns["start"][300::11] = columns["runtime"][300::11] = np.nan
    columns["end"][305::13] = np.nan
    columns["submit"][:5] = columns["submit"][0]
    done = replay(as_history(columns), 0.999, 0.1)
    assert len(done.walltime) == 400
    assert not (done.walltime > done.jobs.limit).any()
    # The first jobs have nothing to go by.
    assert (np.isfinite(done.walltime) & (done.walltime > 0))[30:].all()


@pytest.mark.full
@pytest.mark.parametrize(
    ("trace", "figures"),
    [("KTH-SP2-1996-2.1", (65.4, 17.2)), ("CTC-SP2-1996-3.1", (49.2, 12.5)), ("HPC2N-2002-2.2", (57.2, 22.2))],
)
def test_the_baseline_has_its_known_figures(trace, figures):
    jobs = timeline_of(by_submission(read_history(public_data(f"swf/{trace}-cln.swf.gz"), "UTC")), "group")
    rows = np.flatnonzero(jobs.correct & (np.arange(len(jobs)) >= int(0.7 * len(jobs))))
    ratios = jobs.runtime[rows] / np.fmin(rivals.baseline(jobs, rows)[2], jobs.limit[rows])
    assert (100 * ratios[ratios <= 1].mean(), 100 * (ratios > 1).mean()) == pytest.approx(figures, abs=0.05)


@pytest.mark.full
def test_it_beats_the_baseline_on_the_first_part_of_a_real_trace():
    history = by_submission(read_history(public_data("swf/KTH-SP2-1996-2.1-cln.swf.gz"), "UTC"))
    history = history.take(np.arange(int(0.7 * len(history))))
    baseline = replay(history, 0.3, 0.1, method="baseline").figures()
    default = replay(history, 0.3, 0.5, field="group").figures()
    assert default["under_estimate_rate"] <= baseline["under_estimate_rate"]
    assert default["accuracy"] >= baseline["accuracy"] + 0.03
