"""What only a History has: resources, limits, and the choice of jobs by time and user."""

import math

import click
import pytest

from aadhpc.cli.inputs import load_history
from aadhpc.core.config import Config, JobsConfig
from aadhpc.core.errors import InputError
from aadhpc.jobs import cells
from aadhpc.jobs.history import accounting_history, batches, read_history
from aadhpc.testbed.generated.history import write_history
from aadhpc.testbed.samples import T0
from tests.jobs.both_readers import picked, read_both, rows_of, saved

MIB = 1 << 20


@pytest.fixture
def column(tmp_path):
    return lambda name, text: [row.get(name) for row in read_both(saved(tmp_path, text))]


@pytest.mark.parametrize(
    ("asked", "megabytes"),
    [
        ("3G", 3072),
        ("100Mc", 800),
        ("1.50Gn", 3072),
        ("100", 100),
        ("2147483748Mn", 800),
        ("9223372036854775908", 800),
        ("-9223372036854775708", 800),
        ("9.223372036854776e+18", 50),
        ("4294967296", 4096),
        ("0?", 50),
        ("", 50),
    ],
)
def test_requested_memory_is_the_whole_job_s(column, asked, megabytes):
    text = f"JobID|NNodes|NCPUS|ReqMem|ReqTRES\n1|2|8|{asked}|cpu=8,mem=50\n"
    assert column("requested_memory", text) == [megabytes * MIB]


def test_memory_is_that_of_the_largest_step_over_all_its_tasks(column):
    steps = "1|||\n1.batch|1|5K|\n1.0|4|2K|\n2|||\n2.0|4|2K|cpu=00:00:01,mem=3K,vmem=9K\n3|||\n"
    assert column("memory", f"JobID|NTasks|MaxRSS|TRESUsageInTot\n{steps}") == [8192, 3072, None]


def test_steps_find_their_jobs_in_a_file_that_was_sorted(column):
    assert column("memory", "JobID|MaxRSS\n2.batch|2K\n1|\n2|\n1.0|1K\n9.batch|9K\n") == [1024, 2048]


def test_each_run_of_a_requeued_job_has_its_own_steps(column):
    assert column("memory", "JobID|Start|MaxRSS\n1|5|\n1.batch|5|2K\n1|9|\n1.batch|9|1K\n") == [2048, 1024]


@pytest.mark.parametrize(
    ("name", "limit", "seconds"),
    [
        ("Timelimit", "1-02:04:00", 93_840),
        ("Timelimit", "UNLIMITED", None),
        ("Timelimit", "Partition_Limit", None),
        ("TimelimitRaw", "5", 300),
        ("TimelimitRaw", "4294967295", None),
        ("time_limit_s", "300", 300),
        ("Requested time (h)", "1.5", 5400),
        ("time_limit", "2h30m", 9000),
    ],
)
def test_time_limits(column, name, limit, seconds):
    assert column("time_limit", f"JobID,{name}\n1,{limit}\n") == [seconds]


@pytest.mark.parametrize(("limits", "unit"), [((60, 120), "minutes"), ((3600, 7200), "seconds")])
def test_the_unit_of_a_bare_limit_is_told_from_the_runtimes_and_stated(column, caplog, limits, unit):
    caplog.set_level("INFO", "aadhpc")
    assert column("time_limit", "job_id,run_time,time_limit\n1,3000,{}\n2,60,{}\n".format(*limits)) == [3600, 7200]
    assert f"read as {unit}" in caplog.text


def test_a_state_that_is_not_slurm_s_is_pointed_out(column, caplog):
    caplog.set_level("INFO", "aadhpc")
    assert column("state", "job_id,status\n1,3\n2,OUT_OF_ME+\n") == ["3", "OUT_OF_MEMORY"]
    assert "the state '3' is none of Slurm's" in caplog.text


def test_interactive_jobs(column):
    text = "JobID|SubmitLine\n1|salloc -N1\n2|srun -n1 --pty bash\n3|sbatch salloc.sh\n4|\n4.interactive|\n5|\n"
    assert column("interactive", text) == [1, 1, 0, 1, None]


def test_local_times_through_the_hour_that_repeats(tmp_path):
    rows = (
        "01:00:00|2026-10-25T04:00:00|04:00:00",
        "02:10:00|2026-10-25T02:20:00|01:10:00",
        "02:50:00|2026-10-25T02:05:00|",
    )
    text = "JobID|Start|End|Elapsed\n" + "".join(f"{job}|2026-10-25T{row}\n" for job, row in enumerate(rows, 1))
    assert [row["end"] - row["start"] for row in read_both(saved(tmp_path, text), "Europe/Rome")] == [14_400, 4200, 900]


def test_a_missing_column_is_named_with_the_command_that_gives_it(tmp_path):
    history = read_history(saved(tmp_path, "JobName|User\nfit|ada\n"))
    with pytest.raises(InputError, match=r"advice needs MaxRSS, .* -o JobID,User,MaxRSS,NTasks,JobName`"):
        history.require("advice", "user", "memory")
    with pytest.raises(InputError, match=r"advice needs jobs, and .* has none"):
        read_history(saved(tmp_path, "JobID|User\n")).require("advice", "user")


def test_jobs_are_chosen_by_time_and_user(tmp_path):
    runs = (("ada", "COMPLETED", T0, T0 + 10), ("bob", "RUNNING", T0, ""), ("ada", "FAILED", T0 + 50, T0 + 60))
    text = "JobID|User|State|Start|End\n" + "".join(
        "|".join(map(str, (job, *run))) + "\n" for job, run in enumerate(runs)
    )
    config = Config(jobs=JobsConfig(str(saved(tmp_path, text))))

    def ids(history):
        return "".join(history.table["job_id"].to_pylist())

    assert ids(accounting_history(config, T0 + 20)) == "12"
    assert ids(accounting_history(config, -math.inf, users=["ada"])) == "02"
    with click.Context(click.Command("aad")):
        assert ids(load_history(config, default_days=0)) == "012"
        assert ids(load_history(config, until=str(T0 + 50))) == "01"


def test_where_blocks_are_cut_changes_nothing(tmp_path, monkeypatch):
    write_history(path := tmp_path / "jobs", 300)
    path.write_text(path.read_text().replace("|vasp\n", "|a|b\n").replace("|namd\n", "|two\nlines\n"))
    whole = read_both(path)
    assert len(whole) == 300
    assert {("a|b",), ("two\nlines",)} < set(picked(whole, "name"))
    monkeypatch.setattr(batches, "_BLOCK_CHARACTERS", 2000)
    monkeypatch.setattr(batches, "_BATCH_ROWS", 50)
    assert rows_of(read_history(path, "UTC")) == whole


def test_the_shortcuts_give_what_the_plain_parsers_do(tmp_path):
    durations = (
        "01:02:03",
        "59:58.123",
        "1-02:03:04",
        "12345-23:59:59",
        "12345678",
        "1.5",
        "1:2:3",
        "1 h 30 m",
        "INVALID",
    )
    times = ("2026-12-20T12:00:00", "20.12.2026 12:00:00", "2026-12-20T13:00+01", f"{T0}000000000", str(T0), f"{T0}.0")
    path = saved(tmp_path, "JobID|Elapsed\n" + "".join(f"{job}|{text}\n" for job, text in enumerate(durations)))
    assert picked(read_both(path), "runtime") == [(cells.seconds(text),) for text in durations]
    path = saved(tmp_path, "JobID|Start\n" + "".join(f"{job}|{text}\n" for job, text in enumerate(times)))
    assert picked(read_both(path), "start") == [(T0,)] * len(times)
