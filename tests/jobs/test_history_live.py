"""History from a real Slurm, live and in each form that its sacct saves."""

import getpass
import os
import re
import subprocess
import time

import pytest

from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.history import NUMBERS, TEXTS
from aadhpc.jobs.accounting import CommandAccounting
from aadhpc.jobs.history import accounting_history, read_history
from aadhpc.testbed.samples import T0
from tests.jobs.both_readers import assert_agree, picked, read_both, rows_of, saved

NAMES = ("a|b", "two\nlines|9", "ünï")
FIELDS = "JobID,JobName,User,State,Submit,Start,End,NCPUS,Timelimit,ReqMem,NodeList,SubmitLine"
COLUMNS = ("job_id", "name", "user", "state", "submit", "start", "end", "cpus", "time_limit", "requested_memory")
DAY = 86_400


@pytest.fixture(scope="module")
def ids(slurm):
    flags = ("--time=5", "--mem=100M", "--profile=none")
    named = [slurm.submit("echo a | cat\nsrun true", f"--job-name={name}", *flags) for name in NAMES]
    array = slurm.submit("true", "--array=1-2", *flags)
    slurm.wait_for_accounting([*named, f"{array}_1", f"{array}_2"])
    return [*named, array]


def ours(history, ids):
    rows = [row for row in rows_of(history) if row["job_id"].partition("_")[0] in ids]
    return sorted(rows, key=lambda row: (len(row["job_id"].partition("_")[0]), row["job_id"]))


@pytest.fixture(scope="module")
def live(slurm, ids):
    return ours(accounting_history(Config(slurm=slurm.config), time.time() - 3600, time.time() + 5), ids)


def test_live_history_has_every_name_whole_and_agrees_with_the_job_records(slurm, ids, live):
    assert picked(live, "name", "time_limit", "requested_memory", "interactive") == [
        (name, 300, 100 << 20, 0) for name in (*NAMES, "wrap", "wrap")
    ]
    since, until = time.time() - 3600, time.time() + 5
    history = accounting_history(Config(slurm=slurm.config), since, until, [getpass.getuser()])
    jobs = [job for job in slurm.accounting.runs_between(since, until) if job.parent_id in ids]
    assert_agree(jobs, history.take(history.is_one_of("job_id", [job.job_id for job in jobs])))


@pytest.mark.parametrize(
    "flags", ["-P", "-p", "-nP", "-XP --delimiter=;", "-P --delimiter=,", "-p --delimiter=<>", "", "-n", "--json"]
)
def test_each_saved_form_gives_what_live_history_does(slurm, ids, live, tmp_path, flags):
    fields = FIELDS.replace("JobName", "JobName%20")
    # Not through `slurm.run`: with its SLURM_TIME_FORMAT, 22.05 refuses --json.
    command = [slurm.bin_dir / "sacct", f"--jobs={','.join(ids)}", f"--format={fields}", *flags.split()]
    done = subprocess.run(command, capture_output=True, check=True, timeout=60, env=os.environ | {"TZ": "UTC"})
    path = saved(tmp_path, done.stdout)
    rows = read_both(path, columns=fields * flags.startswith("-n"))
    # On 22.05, --json ignores --jobs and can lack the user.
    columns = [column for column in COLUMNS if column != "user" or flags != "--json"]
    rows = [row for row in rows if row["job_id"].partition("_")[0] in ids]
    assert sorted(picked(rows, *columns)) == sorted(picked(live, *columns))


def test_the_command_that_a_message_suggests_gives_the_columns(slurm, ids, live, tmp_path):
    with pytest.raises(InputError) as refusal:
        read_history(saved(tmp_path, "JobID\n1\n")).require("this", *TEXTS, *NUMBERS)
    command = re.search("`(.*)`", str(refusal.value))[1].split()
    exported = ours(read_history(saved(tmp_path, slurm.run(*command))), ids)
    # sacct rounds the memory that it shows.
    rounded = {"memory": 0, "task_memory": 0}
    assert [row | rounded for row in exported] == [row | rounded for row in live]


def test_a_job_that_outlasts_the_time_asked_for_counts_once_with_all_its_steps(slurm):
    job = slurm.submit("srun true", "--profile=none")
    slurm.wait_for_accounting([job])
    began = 1_600_000_000
    slurm.sql(f"""
        UPDATE lab_job_table job JOIN lab_step_table step USING (job_db_inx)
        SET job.time_submit = {began}, job.time_eligible = {began}, job.time_start = {began},
            job.time_end = {began + 9 * DAY}, step.time_start = {began}, step.time_end = {began + 60},
            step.tres_usage_in_tot = '2=4096'
        WHERE job.id_job = {job}""")
    history = accounting_history(Config(slurm=slurm.config), began - DAY, began + 20 * DAY)
    assert picked(ours(history, [job]), "runtime", "memory") == [(9 * DAY, 4096)]
    (run,) = slurm.accounting.runs_between(began + 8 * DAY, began + 10 * DAY)
    assert [step.name for step in run.steps] == ["batch", "0"]


def test_a_slice_that_slurmdbd_refuses_is_asked_for_in_parts(monkeypatch):
    answered, widest = [], DAY / 2

    def cells(self, fields, selection):
        first, last = (int(flag.partition("=uts")[2]) for flag in selection)
        if last - first > widest:
            raise UnavailableError("sacct failed: Too wide of a date range in query")
        answered.append((first, last))
        return []

    monkeypatch.setattr(CommandAccounting, "cells", cells)
    assert not len(accounting_history(Config(), T0, T0 + DAY))
    assert answered == [(T0 + part * DAY // 4, T0 + (part + 1) * DAY // 4) for part in range(4)]
    widest = 1
    with pytest.raises(UnavailableError, match="Too wide"):
        accounting_history(Config(), T0, T0 + DAY)
