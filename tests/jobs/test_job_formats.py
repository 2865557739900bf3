"""The forms that job records are saved in, and saved in again."""

import csv
import gzip
import io
import re
import zipfile
from datetime import UTC, datetime, timedelta

import click
import pyarrow as pa
import pyarrow.parquet
import pytest

from aadhpc import read_jobs
from aadhpc.cli.main import root
from aadhpc.jobs.history import batches
from aadhpc.testbed.samples import T0
from tests.jobs.both_readers import assert_both_refuse, picked, read_both, saved
from tests.support import aad

HEADER = "JobID|User|State|Start|End|Elapsed|NCPUS|NodeList|MaxRSS|TotalCPU|JobName"
BODY = """\
7|ada|COMPLETED|2026-12-20T12:00:00|2026-12-20T12:01:00|00:01:00|8|n[1,3]||01:30.500|first
7.batch||COMPLETED|2026-12-20T12:00:00|2026-12-20T12:01:00|00:01:00|4|n1|1K|00:00.500|batch
7.0||COMPLETED|2026-12-20T12:00:00|2026-12-20T12:01:00|00:01:00|4|n3|2K|01:30.000|sleep
8_1|bob|CANCELLED by 0|None|2027-01-02T12:00:00|00:00:00|1|None assigned||00:00:00|second
"""
SACCT = f"{HEADER}\n{BODY}"
LATER = T0 + 13 * 86_400
COLUMNS = ("job_id", "user", "state", "start", "end", "runtime", "cpus", "node_count", "memory", "cpu_seconds")
EXPECTED = [
    ("7", "ada", "COMPLETED", T0, T0 + 60, 60, 8, 2, 2048, 90.5),
    ("8_1", "bob", "CANCELLED", None, LATER, None, 1, None, None, 0),
]


def as_csv(text=SACCT, change=list, **dialect):
    written = io.StringIO()
    csv.writer(written, **dialect).writerows(change(line.split("|")) for line in text.splitlines())
    return written.getvalue()


def with_dates(form, text=SACCT):
    return re.sub(r"\d{4}-[\d-]+T[\d:]+", lambda found: datetime.fromisoformat(found[0]).strftime(form), text)


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("jobs.txt", text)
    return content.getvalue()


def aligned(text=SACCT, widths=(12, 9, 14, 19, 19, 10, 10, 15, 10, 10, 10)):
    """As sacct does without -P."""
    rows = [line.split("|") for line in text.splitlines()]
    rows.insert(1, ["-" * width for width in widths])
    fitted = (
        [cell if len(cell) <= width else cell[: width - 1] + "+" for cell, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return "".join(
        "".join(f"{cell:>{width}} " for cell, width in zip(row, widths, strict=True)) + "\n" for row in fitted
    )


FORMS = {
    "parsable2": SACCT,
    "parsable": SACCT.replace("\n", "|\n"),
    "a long delimiter": SACCT.replace("|", "^|^"),
    "a delimiter of letters": SACCT.replace("|", "XyX"),
    "commas from sacct, without quotes": SACCT.replace("|", ","),
    "fixed width": aligned(),
    "fixed width, trimmed": aligned().replace(" \n", "\n") + "\n\n",
    "fixed width, twice": aligned() + aligned(),
    "twice": SACCT + SACCT,
    "with warnings": f"sacct: error: slow\n{SACCT}sacct: error: slower\n",
    "gzip": gzip.compress(SACCT.encode()),
    "zip": zipped(SACCT),
    "Windows": SACCT.replace("\n", "\r\n").encode("utf-16"),
    "CSV": as_csv(),
    "all in quotes": as_csv(quoting=csv.QUOTE_ALL),
    "quotes after a space": as_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "tabs": as_csv(delimiter="\t"),
    "columns reversed": as_csv(change=reversed),
    "sacct's columns reversed": as_csv(change=reversed, delimiter="|"),
    "a row number": as_csv(change=lambda row: ["" if row[0] == "JobID" else 1, *row]),
    "a title and a total": f"Jobs, by user;;\n\n{as_csv(delimiter=';')};;;\nTotal;;;;;;17\n",
    "decimal commas": as_csv(delimiter=";").replace(".500", ",500"),
    "a step's id taken for a number": as_csv().replace("7.0,", "7,"),
    "a code block": f"```\n{SACCT}```\n",
    "lower case": SACCT.lower().replace("0t12", "0 12").replace("2t12", "2 12"),
    "upper case": SACCT.upper().replace("ADA", "ada").replace("BOB", "bob"),
    "names as words": as_csv().replace("JobID", "Job ID").replace("NodeList", "Node list"),
    "day first": with_dates("%d/%m/%Y %H:%M"),
    "month first": with_dates("%m/%d/%Y %I:%M:%S %p"),
    "dots": with_dates("%d.%m.%y %H:%M"),
    "the month's name": with_dates("%d %b %Y %H:%M:%S"),
    "as date prints it": with_dates("%a %b %d %H:%M:%S UTC %Y"),
    "an offset": with_dates("%Y-%m-%d 17:%M:%S+05:00"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_jobs(tmp_path, content):
    assert picked(read_both(saved(tmp_path, content)), *COLUMNS) == EXPECTED
    assert [step.name for step in read_jobs(tmp_path / "jobs", "UTC")[0].steps] == ["batch", "0"]


@pytest.mark.parametrize("content", [BODY, BODY.replace("\n", "|\n"), BODY.replace("|", "☃"), as_csv(BODY), SACCT])
def test_columns_names_those_of_a_file_without_a_header(tmp_path, content):
    assert picked(read_both(saved(tmp_path, content), columns=HEADER.replace("|", ",")), *COLUMNS) == EXPECTED


def test_fixed_width_without_a_header_has_sacct_s_widths(tmp_path):
    columns = HEADER.replace("|", ",").replace("State", "State%14")
    assert picked(read_both(saved(tmp_path, aligned().split("\n", 2)[2]), columns=columns), *COLUMNS) == EXPECTED


def test_the_configuration_can_name_the_columns(tmp_path):
    (tmp_path / "config").write_text(f"jobs: {{location: {saved(tmp_path, '7|ada')}, header: 'JobID,User'}}")
    assert aad("jobs", "--config", tmp_path / "config", "--format", "json").records[0]["user"] == "ada"
    aad("jobs", "--columns", "JobID").fails_with(2, "--jobs")


def test_what_fixed_width_cuts_off_is_not_taken_for_the_whole(tmp_path, caplog):
    path = saved(
        tmp_path, aligned(SACCT.replace("n[1,3]", "node[001,003,005]"), (5, 9, 10, 19, 19, 10, 10, 15, 10, 10, 10))
    )
    assert picked(read_both(path), "job_id", "state", "memory", "node_count")[0] == ("7", "COMPLETED", 2048, None)
    assert "sacct cut values such as 'node[001,003,0+' short" in caplog.text
    aad("series", 7, "--jobs", path, "--source", tmp_path / "jobs").fails_with(2, "NodeList%40")


def test_any_choice_of_columns_is_shown_and_a_missing_one_is_named(tmp_path):
    path = saved(tmp_path, "User|Elapsed|Reservation\nada|00:01:00|course\n|00:01:00|\nada|00:01:00|course\n")
    assert picked(read_both(path), "user", "runtime") == [("ada", 60)] * 2
    assert aad("jobs", "--jobs", path).out.split()[:6] == [
        "user",
        "Elapsed",
        "Reservation",
        "ada",
        "00:01:00",
        "course",
    ]
    outcome = aad("series", 7, "--jobs", path, "--source", path)
    outcome.fails_with(2, "no job_id or nodes or start or end column", "-o JobID,User,Start,End,Elapsed,NodeList`")


@pytest.mark.parametrize(
    "text",
    [
        f"id,owner,status,submitted_at,wait_time,run_time,cores,nodes\n7,ada,done,{T0 - 5},5,60,8,2",
        f"Job Number;Login;Job state;Started;Duration (min);Wait (s);Procs;Node count\n7.0;ada;CD;{T0}000;1,0;5;8,0;2",
        "id_job,id_user,job_state,time_submit,time_start,time_end,cpus_alloc,nodes_alloc\n"
        f"7,ada,Completed.,{T0 - 5},{T0},{T0 + 60},8e0,2",
    ],
)
def test_other_names_for_the_columns_and_times_that_follow_from_others(tmp_path, text):
    (row,) = read_both(saved(tmp_path, text))
    assert picked([row], "job_id", "user", "state", "cpus", "node_count") == [("7", "ada", "COMPLETED", 8, 2)]
    assert picked([row], "submit", "start", "end", "runtime") == [(T0 - 5, T0, T0 + 60, 60)]


def test_parquet_with_its_own_types(tmp_path):
    columns = {
        "job_id": [7.0, 8.0],
        "user_id": pa.array([1000, 1001]),
        "state": pa.array(["COMPLETED", "PENDING"]).dictionary_encode(),
        "submit_time": [datetime.fromtimestamp(T0, UTC)] * 2,
        "start_time": [datetime.fromisoformat("2026-12-20T13:00"), None],
        "run_time": [timedelta(days=1, seconds=1), None],
        "nodes": [["n1", "n2"], []],
        "num_gpus": [2, None],
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "jobs")
    rows = read_both(tmp_path / "jobs", "Europe/Rome")
    assert picked(rows, "job_id", "user", "submit", "start", "end", "node_count", "gpus") == [
        ("7", "1000", T0, T0, T0 + 86_401, 2, 2),
        ("8", "1001", T0, None, None, None, None),
    ]


def test_swf(tmp_path):
    text = f"; UnixStartTime: {T0}\n1 10 5 60 4 30 100 8 600 200 1 3 2 9 0 -1 -1 -1\n\n"
    text += "2 20 5 -1 -1 -1 -1 2 -1 -1 5 3 2 -1 1 -1 -1 -1\n"
    columns = (
        "job_id",
        "user",
        "state",
        "start",
        "end",
        "time_limit",
        "cpu_seconds",
        "memory",
        "requested_memory",
        "interactive",
    )
    assert picked(read_both(saved(tmp_path, text)), *columns) == [
        ("1", "3", "COMPLETED", T0 + 15, T0 + 75, 600, 120, 400 << 10, 1600 << 10, 1),
        ("2", "3", "CANCELLED", None, T0 + 25, None, None, None, None, 0),
    ]
    assert_both_refuse(saved(tmp_path, f"{text}3 30 5\n"), "line 5 is not the 18 numbers")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("JobID|JobIDRaw|Start\n7_1|7|5\n7_2|7|5\n", ["7_1", "7_2"]),
        ("JobID|JobIDRaw|Start\n7|8|5\n7|9|5\n", ["7", "7"]),
        ("job_id,array_task_id,start\n7,1,5\n7,2,5\n8,,5\n", ["7_1", "7_2", "8"]),
        ("id_job,id_array_job,id_array_task\n8,7,1\n7,7,2\n9,0,4294967294\n", ["7_1", "7_2", "9"]),
        ("job_id,start,end,nodes\n7,5,6,n1\n7,5,6,n2\n7,5,8,n1\n", ["7", "7", "7"]),
        ("JobID,JobName,User\njob-a,x,ada\njob-b,y,bob\n", ["job-a", "job-b"]),
    ],
)
def test_tasks_that_share_an_id_are_all_kept(tmp_path, text, ids):
    assert [row["job_id"] for row in read_both(saved(tmp_path, text))] == ids


def test_of_overlapping_exports_the_row_that_knows_most_is_kept_and_the_rest_are_counted(tmp_path, caplog):
    caplog.set_level("INFO", "aadhpc")
    rows = ("PENDING|1|Unknown|Unknown", "COMPLETED|1|5|9", "RUNNING|1|5|Unknown", "COMPLETED|1|5|9")
    path = saved(tmp_path, "JobID|State|Submit|Start|End\n" + "".join(f"7|{row}\n" for row in rows))
    assert picked(read_both(path), "state", "end") == [("COMPLETED", 9)]
    assert caplog.text.count("3 are left out") == 2


def test_a_run_has_the_steps_of_all_the_exports_that_it_spans(tmp_path):
    """sacct leaves out the steps that lie outside the time asked for, and their CPU time too."""
    first = "7|FAILED|5|01:05|\n7.batch|FAILED|5|00:05|1K\n7.0|FAILED|5|01:00|9K\n"
    second = "7|FAILED|5|00:35|\n7.batch|FAILED|5|00:05|1K\n7.1|FAILED|9|00:30|2K\n"
    for earlier in (first, first.replace("FAILED", "RUNNING").replace("00:05", "00:02")):
        path = saved(tmp_path, f"JobID|State|Start|TotalCPU|MaxRSS\n{earlier}8|FAILED|5|00:01|\n{second}")
        assert picked(read_both(path), "job_id", "cpu_seconds", "memory") == [("8", 1, None), ("7", 95, 9216)]
        assert [step.name for step in read_jobs(path)[1].steps] == ["batch", "0", "1"]


def test_a_pipe_goes_to_the_constraint_the_command_or_the_name_that_held_it(tmp_path):
    text = "JobID|JobName|Constraints|User|SubmitLine|State\n7|fit|a100|v100|ada|sbatch --wrap ls|wc\ncat|FAILED\n"
    (job,) = read_jobs(saved(tmp_path, text))
    assert (job.name, job.user, job.state) == ("fit", "ada", "FAILED")
    assert job.extra == {"Constraints": "a100|v100", "SubmitLine": "sbatch --wrap ls|wc\ncat"}


def test_sacct_s_output_that_pandas_saved_again_with_quotes(tmp_path):
    assert picked(read_both(saved(tmp_path, 'JobID|JobName|Start\n7|"a|b"|5\n')), "name", "start") == [("a|b", 5)]


def test_a_name_of_very_many_pipes(tmp_path):
    path = saved(tmp_path, f"JobID|JobName|User\n6|a|ada\n7|a{'|' * 256}|bob\n8|a|eve\n")
    assert picked(read_both(path), "user") == [("ada",), ("bob",), ("eve",)]


def test_a_file_in_which_every_record_has_several_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_BLOCK_CHARACTERS", 50)
    text = "JobID|JobName|User\n" + "".join(f"{number}|a\nb\nc|ada\n" for number in range(1, 30))
    assert picked(read_both(saved(tmp_path, text)), "name", "user") == [("a\nb\nc", "ada")] * 29


def test_sacct_s_own_record_that_ends_before_it_starts_took_no_time(tmp_path):
    assert picked(read_both(saved(tmp_path, "JobID|Start|End\n7|9|5\n")), "start", "end") == [(9, 9)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (BODY, "--columns JobID,User"),
        ("job_id,start\n7,01/02/2026 10:00\n", "day or the month first"),
        ("job_id,start\n7,46376.5\n", "day number"),
        ("job_id,start\n7,1.79777E+09\n", "rounded"),
        ("JobID|Start\n7|Ystday 10:00\n", "SLURM_TIME_FORMAT"),
        ("job_id,start,end\n7,9,5\n", r"ends \(5\) before it starts \(9\)"),
        ("job_id;cpus\n7;1.024\n", "is not a count"),
        ("job_id,user\n7,ada\n,bob\n", "job id is blank"),
        ("job_id,user,User\n7,ada,bob\n", "two columns named 'user'"),
        (SACCT[:-50], "line 5 has .* cut short"),
        (SACCT.replace("|4|n1|1K|00:00.500|batch", ""), "line 3 has 6 values"),
        (aligned().replace("ada", "a much longer name"), "line 3 does not line up"),
        ('{"errors": [{"description": "Unable to parse time format"}]}', "sacct's error 'Unable to parse time"),
        ('[{"job_id": 7}]', "not what `sacct --json` writes.*it has job_id"),
    ],
)
def test_what_is_ambiguous_or_damaged_is_named(tmp_path, text, message):
    assert_both_refuse(saved(tmp_path, text), message)


def test_json_gives_the_sluid_that_names_a_jobs_cgroup(tmp_path):
    text = '[{"job_id": 7, "sluid": "s8FXKTA79XAR99", "original_sluid": "s8FXKTA79XAR00", "time": {"elapsed": 0}}]'
    assert read_jobs(saved(tmp_path, text))[0].tag_ids == ("7", "s8FXKTA79XAR00")


def test_the_wrong_number_of_columns(tmp_path):
    assert_both_refuse(saved(tmp_path, BODY), "names 2 columns, but the lines of .* have 11", ["JobID", "User"])


def test_every_command_with_jobs_has_columns():
    def flags_of(command):
        yield {flag for parameter in command.params for flag in parameter.opts}
        for name in command.list_commands(context) if isinstance(command, click.Group) else ():
            yield from flags_of(command.get_command(context, name))

    context = click.Context(root)
    with_jobs = [flags for flags in flags_of(root) if "--jobs" in flags]
    assert len(with_jobs) > 10
    assert all("--columns" in flags for flags in with_jobs)
