import csv
import random
import stat
import sys

import numpy as np
import pytest

from aadhpc.jobs.history import read_history
from aadhpc.testbed.checkout import RECORDINGS
from aadhpc.testbed.samples import T0
from aadhpc.usage.profiles.change import DEFAULT_THRESHOLD, ChangeDetector
from aadhpc.usage.profiles.grading import Grading, Profile, grade_of
from aadhpc.usage.profiles.plots import figures
from aadhpc.usage.profiles.series import site_series
from tests.support import aad, public_data
from tests.usage.generated_users import HOUR, jobs_of, stolen, write_sacct

JSON = ("--format", "json")
HOSTILE = "=../$\\frac{$<b>\x1b[2J漢"


@pytest.fixture
def users(tmp_path):
    def run(jobs, *flags, without=()):
        outcome = aad("users", "--jobs", write_sacct(tmp_path / "jobs.csv", jobs, without), *flags, *JSON)
        return {record["user"]: record for record in outcome.records}, outcome.err

    return run


def in_reference(found):
    return {user for user, record in found.items() if record["in_reference"]}


def careful():
    return [job for user in ("ann", "bob", "cat") for job in jobs_of(user)]


def test_the_reference_is_the_successful_with_the_closest_requests_and_grades_follow_the_shape(users):
    others = jobs_of("vague", limit=86_400) + jobs_of("failing", failures=0.05) + jobs_of("new", 49)
    found, _ = users(careful() + others + jobs_of("erratic", spread=4, failures=0.5))
    assert in_reference(found) == {"ann", "bob", "cat"}
    assert {found[user]["grade"] for user in ("ann", "bob", "cat", "vague", "failing")} == {"very good"}
    assert found["erratic"]["grade"] == "very bad"
    assert found["erratic"]["success_rate"] == 0.5
    assert found["vague"]["request_error"] == pytest.approx(np.log(86_400 / 600), abs=0.05)
    assert list(found)[-2:] == ["erratic", "new"]
    assert [found["new"][key] for key in ("desirability", "grade", "changed")] == [None] * 3
    assert found["new"]["note"] == "too little history: 49 of 50 jobs"


def test_the_order_of_the_records_does_not_matter(users):
    jobs = careful() + stolen("dan")
    assert users(random.Random(0).sample(jobs, len(jobs)))[0] == users(jobs)[0]


def test_jobs_that_did_not_run_are_left_out_and_a_broken_node_is_not_held_against_its_user(users):
    jobs = jobs_of("ann", 10, failures=0.2)
    jobs[-1] |= {"State": "RUNNING", "End": "Unknown"}
    jobs[-2] |= {"State": "CANCELLED by 7", "Start": "None", "ElapsedRaw": 0}
    jobs[-3] |= {"State": "NODE_FAIL", "TimelimitRaw": "UNLIMITED"}
    ann = users(jobs)[0]["ann"]
    assert (ann["jobs"], ann["success_rate"]) == (8, round(5 / 7, 4))
    assert ann["request_error"] < 0.3


def test_without_a_user_over_95_percent_the_most_successful_stand_in(users):
    found, said = users([job for at in range(1, 7) for job in jobs_of(f"u{at}", failures=at / 10)])
    assert in_reference(found) == {"u1", "u2", "u3"}
    assert "no user with enough history has over 95% success" in said


def test_without_failures_success_is_unknown(users):
    found, said = users(careful() + jobs_of("vague", limit=86_400))
    assert in_reference(found) == {"ann", "bob", "cat"}
    assert {record["success_rate"] for record in found.values()} == {None}
    assert "records no failures" in said


def test_missing_features_are_named_and_done_without(users, tmp_path):
    found, said = users(careful(), without=("State", "Partition", "Start"))
    assert {(record["grade"], record["changed"]) for record in found.values()} == {("very good", False)}
    assert "priority, partition" in said
    nameless = write_sacct(tmp_path / "jobs.csv", careful(), without=["User"])
    aad("users", "--jobs", nameless).fails_with(2, "needs User", "sacct")


def test_the_order_of_the_records_never_stands_in_for_time(users, tmp_path):
    timeless = write_sacct(tmp_path / "timeless.csv", stolen("dan"), without=["Start", "End"])
    aad("users", "--jobs", timeless).fails_with(2, "needs End", "sacct -a")
    jobs = [job | {"Submit": job["Start"] if job["NCPUS"] == 4 else "Unknown"} for job in stolen("dan")]
    dan = users(jobs, without=("Start", "End"))[0]["dan"]
    assert (dan["jobs"], dan["changed"]) == (60, False)


def test_nobody_is_graded_if_nothing_says_who_belongs_in_the_reference(users):
    found, said = users(careful() + stolen("dan"), without=("TimelimitRaw", "State"))
    assert {(record["grade"], record["in_reference"]) for record in found.values()} == {(None, False)}
    assert found["ann"]["note"].startswith("no reference")
    assert "nobody is graded" in said
    assert found["dan"]["changed"]


def test_a_missing_value_is_no_change_and_is_not_plotted(tmp_path):
    jobs = jobs_of("ann", 300, limit=86_400)
    for user, gaps in {"bob": range(60, 80), "cat": range(60), "dan": range(80)}.items():
        own = jobs_of(user, 80, limit=960)
        jobs += [job | {"TimelimitRaw": "Partition_Limit"} if at in gaps else job for at, job in enumerate(own)]
    site = site_series(read_history(write_sacct(tmp_path / "jobs.csv", jobs), "UTC"))
    assert [user for user in site.users if ChangeDetector(site).check(user).changed] == []

    def plotted(user):
        ((_, figure),) = figures(site, Grading([], None, []), [Profile(user, 80, None, None)])
        return [line.get_ydata() for line in figure.axes[site.features.index("time limit")].lines]

    assert plotted("bob")[0] == pytest.approx([960] * 60 + [np.nan] * 20, rel=1e-4, nan_ok=True)
    assert plotted("dan") == []


@pytest.mark.parametrize(
    "minutes",
    [
        [10_000] * 60 + [5] + ["UNLIMITED"] * 19,
        ["UNLIMITED"] * 60 + [5] + [10_000] * 19,
        [5] * 60 + [365 * 24 * 60] * 20,
    ],
    ids=["one odd limit before gaps", "no limit in the past", "the year that stands for no limit"],
)
def test_limits_that_were_never_asked_for_make_no_change(users, minutes):
    jobs = [job | {"TimelimitRaw": limit} for job, limit in zip(jobs_of("ann", 80), minutes, strict=True)]
    assert users(jobs)[0]["ann"]["change_score"] < 1


def test_users_who_could_not_be_checked_are_counted_and_those_asked_for_are_named(users):
    jobs = jobs_of("ann") + jobs_of("new", 10) + jobs_of("newer", 3)
    assert "2 of the 3 users could not be checked" in users(jobs, "--changed")[1]
    found, said = users(jobs, "--changed", "--user", "ann,new")
    assert found == {}
    assert "1 of the 2 users could not be checked for a change, having under 50 finished jobs: new\n" in said


def test_the_table_dates_a_change(tmp_path):
    jobs = write_sacct(tmp_path / "jobs.csv", jobs_of("ann") + stolen("dan", last=1_500_000_000))
    header, row = aad("users", "--jobs", jobs, "--changed").out.splitlines()
    assert row[header.index("changed") :].split()[:2] == ["yes", "2017-07-14"]


def test_one_user_is_not_graded_against_themselves_and_identical_jobs_are_no_trouble(users):
    found, said = users(jobs_of("ann"))
    assert (found["ann"]["grade"], found["ann"]["changed"]) == (None, False)
    assert "too little history for grades" in said
    found, _ = users(jobs_of("ann", spread=0) + jobs_of("bob", spread=0))
    assert [record["desirability"] for record in found.values()] == [0.95, 0.95]


@pytest.mark.parametrize("intruders_jobs", [20, 500])
def test_a_stolen_account_is_flagged_however_many_jobs_it_runs(users, intruders_jobs):
    found, said = users(careful() + stolen("dan", intruders_jobs), "--changed")
    assert list(found) == ["dan"]
    assert set(found["dan"]["changed_in"]) == {"CPUs", "time limit", "runtime"}
    assert found["dan"]["change_threshold"] == DEFAULT_THRESHOLD
    assert "false alarm rate is unknown" in said


def test_a_return_to_old_work_is_no_change_and_new_work_becomes_a_habit(users):
    back = stolen("ann", last=T0 - 500 * HOUR) + jobs_of("ann", 20)
    settled = jobs_of("bob", last=T0 - 500 * HOUR) + jobs_of("bob", cpus=512, runtime=80_000)
    assert [record["changed"] for record in users(back + settled)[0].values()] == [False, False]


@pytest.mark.parametrize(
    ("before", "after", "changed_in"),
    [
        ({"AllocTRES": "cpu=4"}, {"AllocTRES": "cpu=4,gres/gpu=4"}, ["GPUs"]),
        ({"Priority": 10}, {"Priority": 1_000_000}, []),
    ],
)
def test_taking_gpus_is_a_change_and_a_new_priority_is_not(users, before, after, changed_in):
    jobs = [job | before for job in jobs_of("ann", last=T0 - 200 * HOUR)] + [job | after for job in jobs_of("ann", 20)]
    assert users(jobs)[0]["ann"]["changed_in"] == changed_in


def test_the_same_step_counts_for_less_in_a_user_whose_jobs_always_vary(users):
    def moved(user, spread):
        return jobs_of(user, spread=spread, last=T0 - 200 * HOUR) + jobs_of(user, 20, spread=0, cpus=64)

    found, _ = users(moved("steady", 0) + moved("varied", 4))
    assert found["steady"]["change_score"] == 4
    assert found["varied"]["change_score"] < 3.7


def test_the_threshold_comes_from_the_other_users_of_a_large_site(tmp_path):
    noisy = [job for at in range(20) for job in jobs_of(f"u{at}", 450, spread=1)]
    history = read_history(write_sacct(tmp_path / "jobs.csv", noisy + stolen("dan", 400)), "UTC")
    detector = ChangeDetector(site_series(history))
    dan, bystander = detector.check("dan"), detector.check("u0")
    assert (dan.is_calibrated, dan.changed, dan.threshold, bystander.changed) == (True, True, 1, False)
    assert bystander.threshold > 5
    assert not detector.check("dan", T0 - 48 * HOUR).changed


def test_the_folder_has_the_table_and_plots_is_closed_and_keeps_names_as_text(users, tmp_path):
    out, jobs = tmp_path / "out", jobs_of("ann") + jobs_of(HOSTILE, spread=3)
    users(jobs, "--out", out, "--user", HOSTILE)
    assert stat.S_IMODE(out.stat().st_mode) == 0o700
    (row,) = csv.DictReader((out / "users.csv").read_text().splitlines())
    assert row["user"] == "'" + HOSTILE.replace("\x1b", r"\x1b")
    assert row["grade"] == grade_of(float(row["desirability"]))
    kinds = sorted(path.name.split("-")[-1] for path in out.glob("*.png"))
    assert kinds == ["betti.png", "desirability.png", "reference.png", "series.png"]
    users(jobs[:5], "--out", out)
    assert not list(out.glob("*.png"))


def test_a_small_sacct_file_lists_its_users():
    shown = aad("users", "--jobs", RECORDINGS / "sacct.txt", "--timezone", "UTC")
    assert shown.status == 0
    assert [line.count("too little history") for line in shown.out.splitlines()] == [0, 1, 1, 1, 1]


def test_bad_requests(tmp_path, monkeypatch):
    jobs = ("--jobs", write_sacct(tmp_path / "jobs.csv", jobs_of("anna", 3)))
    aad("users", *jobs, "--user", "ana").fails_with(2, "Did you mean 'anna'")
    aad("users", *jobs, "--user", "").fails_with(2, "blank")
    aad("users", *jobs, "--out", tmp_path).fails_with(2, "new or empty folder")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    aad("users", *jobs, "--out", tmp_path / "out").fails_with(2, "--out needs the `report` extra", "matplotlib")
    monkeypatch.setitem(sys.modules, "ripser", None)
    for module in ("topology", "grading"):
        monkeypatch.delitem(sys.modules, f"aadhpc.usage.profiles.{module}")
    aad("users", *jobs).fails_with(2, "`usage` extra")


@pytest.mark.full
def test_a_real_trace():
    records = aad("users", "--jobs", public_data("swf") / "KTH-SP2-1996-2.1-cln.swf.gz", *JSON).records
    assert len(records) > 200
    assert all((record["grade"] is None) == (record["jobs"] < 50) for record in records)
    assert len({record["grade"] for record in records}) == 6
    assert sum(bool(record["changed"]) for record in records) < 8
