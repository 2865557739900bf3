"""Profiles against accounting.

`recorded` has honest jobs of awkward kinds, named for them, from Slurm 22.05 under jobacct_gather/linux. Those whose
names end in 30 were sampled every 30 s.
"""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import pytest

from aadhpc import open_source, read_jobs, score_job
from aadhpc.core.job import Step
from aadhpc.testbed.checkout import GROMACS, NONCE_SEARCH, RECORDINGS, TWO_NODE_BCRYPT
from aadhpc.testbed.generated.profiles import task_rows, write_profile
from aadhpc.testbed.samples import T0, make_job
from tests.backup.archive import back_up

AWKWARD = Path(__file__).with_name("recorded")
BUSY = task_rows(range(101), CPUTime=1, RSS=100_000, WriteMB=2)


def test_no_honest_recording_disagrees_with_accounting(recorded_jobs, recorded_profiles):
    assert set(map(recorded_profiles.disagreement, recorded_jobs.values())) == {None}


def test_of_the_awkward_jobs_only_the_one_that_switched_profiling_off_disagrees():
    source, jobs = open_source(AWKWARD / "profile"), read_jobs(AWKWARD / "sacct.txt")
    assert len(jobs) == 16
    found = {job.name: problem for job in jobs if (problem := source.disagreement(job))}
    assert found == {"unprofiled": "step 1 ran for 4 s, and has no profile on n2"}


def test_steps_too_short_to_sample_are_not_waited_for_and_work_done_in_them_is_a_gap(detector):
    source, jobs = open_source(AWKWARD / "profile"), {job.name: job for job in read_jobs(AWKWARD / "sacct.txt")}
    assert source.has_arrived(jobs["steps30"], detector.settings.series)
    assert source.has_arrived(jobs["short"], detector.settings.series)
    assert score_job(jobs["short"], source, detector).reason == "partial-data"


def idle(rows):
    rows["CPUTime"] = rows["ReadMB"] = rows["WriteMB"] = 0
    return rows


@pytest.mark.parametrize(
    ("job_id", "edit", "why"),
    [
        (NONCE_SEARCH, idle, "s of CPU time"),
        (TWO_NODE_BCRYPT, idle, "s of CPU time for step 0"),
        (GROMACS, lambda rows: rows[: len(rows) // 2], "before the step ended"),
    ],
)
def test_an_edited_profile_is_never_scored_and_its_archive_agrees(tmp_path, recorded_jobs, detector, job_id, edit, why):
    job = recorded_jobs[job_id]
    (folder := tmp_path / "profile" / job.user).mkdir(parents=True)
    for path in (RECORDINGS / "profile" / job.user).glob(f"{job.raw_id}_*"):
        with h5py.File(shutil.copy(path, folder), "r+") as profile:
            for tasks in (node["Tasks"] for node in profile.values()):
                for task in list(tasks):
                    tasks[task] = edit(tasks.pop(task)[:])
    source = open_source(tmp_path / "profile")
    assert why in source.disagreement(job)
    assert (verdict := score_job(job, source, detector)).reason == ("mismatch" if edit is idle else "partial-data")
    back_up(tmp_path / "profile", tmp_path / "archive", day="2026-12-25", jobs=RECORDINGS / "sacct.txt")
    (archived,) = (run for run in read_jobs(tmp_path / "archive") if run == job)
    assert open_source(tmp_path / "archive").disagreement(archived) == source.disagreement(job)
    assert score_job(archived, open_source(tmp_path / "archive"), detector) == verdict


def job_with(*steps):
    """A busy batch step of 100 s, and these (start, end, CPU seconds)."""
    others = (Step(str(number), ("n1",), T0 + start, T0 + end, cpu) for number, (start, end, cpu) in enumerate(steps))
    steps = (Step("batch", ("n1",), T0, T0 + 100, 100), *others)
    return make_job(100, user="ada", cpus=2, steps=steps, cpu_seconds=sum(step.cpu_seconds for step in steps))


@pytest.fixture
def folder(tmp_path):
    return write_profile(tmp_path / "ada", 1, "batch", "n1", {"0": BUSY}).parent


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([(95, 100, 5)], "mismatch"),
        ([(98, 100, 2)], None),
        ([(second, second + 1, 0.004) for second in range(0, 100, 3)], None),
        ([(second, second + 1, 1) for second in range(0, 100, 3)], "partial-data"),
    ],
)
def test_only_steps_that_were_too_short_may_lack_a_profile(folder, detector, steps, reason):
    assert score_job(job_with(*steps), open_source(folder.parent), detector).reason == reason


@pytest.mark.parametrize(("job_id", "start"), [(NONCE_SEARCH, "Unknown"), (GROMACS, "None")])
def test_a_step_that_never_left_the_queue_changes_no_verdict(tmp_path, recorded_profiles, detector, job_id, start):
    """Its row has all the job's nodes, on one of which nothing ran."""
    lines = (RECORDINGS / "sacct.txt").read_text().splitlines()
    header = lines[0].split("|")
    rows = [dict(zip(header, line.split("|"), strict=True)) for line in lines if re.match(rf"{job_id}\b", line)]
    rows[0]["NodeList"] += ",n9"
    queued = {"JobID": f"{job_id}.7", "JobIDRaw": f"{job_id}.7", "Start": start, "NodeList": rows[0]["NodeList"]}
    rows.append(rows[-1] | queued | {"State": "CANCELLED", "Elapsed": "00:00:00", "TotalCPU": "00:00:00"})
    (tmp_path / "sacct").write_text("\n".join("|".join(row) for row in [header, *(row.values() for row in rows)]))
    (job,) = read_jobs(tmp_path / "sacct", "UTC")
    verdict, without = (
        score_job(one, recorded_profiles, detector) for one in (job, replace(job, steps=job.steps[:-1]))
    )
    assert job.steps[-1].start is None
    assert verdict.score is not None
    assert replace(verdict, job=without.job) == without
    assert recorded_profiles.has_arrived(job, detector.settings.series)


@pytest.mark.parametrize(
    ("cpu_seconds", "profile", "reason"),
    [
        pytest.param([30], BUSY[70:], None, id="profiled"),
        pytest.param([45], BUSY[70:], None, id="some CPU time was lost with children"),
        pytest.param([300], BUSY[70:], "mismatch", id="profiled in part"),
        pytest.param([0], BUSY[70:], None, id="killed before accounting heard of it"),
        pytest.param([1, 1], None, None, id="short ones"),
        pytest.param([30], None, "partial-data", id="unprofiled"),
        pytest.param([1] * 30, None, "partial-data", id="many short ones"),
    ],
)
def test_steps_that_ran_without_a_start_go_by_their_profiles_and_cpu_time(
    folder, detector, cpu_seconds, profile, reason
):
    job = job_with(*((70, 100, seconds) for seconds in cpu_seconds))
    job = replace(job, steps=(job.steps[0], *(replace(step, start=None) for step in job.steps[1:])))
    if profile is not None:
        write_profile(folder, 1, "0", "n1", {"0": profile})
    verdict = score_job(job, source := open_source(folder.parent), detector)
    assert (verdict.reason if verdict.verdict == "unscored" else None) == reason
    assert source.has_arrived(job, detector.settings.series) == (reason != "partial-data")
    assert ("0" in source.tallies(job)) == (profile is not None)


@pytest.mark.parametrize("kept", [slice(70), slice(30, None), slice(None, None, 100)])
def test_rows_taken_from_one_step_are_missed_although_another_covers_the_time(folder, kept):
    job, source = job_with((0, 100, 100)), open_source(folder.parent)
    write_profile(folder, 1, "0", "n1", {"0": BUSY})
    assert source.disagreement(job) is None
    write_profile(folder, 1, "0", "n1", {"0": BUSY[kept]})
    assert "step 0" in open_source(folder.parent).disagreement(job)


@pytest.mark.parametrize("has_steps", [True, False])
def test_the_jobs_total_serves_where_steps_have_none(folder, has_steps):
    job, source = job_with(), open_source(folder.parent)
    job = replace(job, steps=(replace(job.steps[0], cpu_seconds=None),) * has_steps)
    assert source.disagreement(job) is None
    assert source.disagreement(replace(job, cpu_seconds=None)) is None
    assert "400 s of CPU time for the job" in source.disagreement(replace(job, cpu_seconds=400))
