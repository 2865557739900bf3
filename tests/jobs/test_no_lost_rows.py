"""Files in which one row could be taken for a part of another, or for the header."""

import pytest

from aadhpc.jobs.history.column import ArrowColumn
from aadhpc.jobs.rows import Column
from tests.jobs.both_readers import assert_both_refuse, picked, read_both, saved

NOON = "2024-01-01T12:00:00"


@pytest.fixture
def read(tmp_path):
    return lambda text, *columns: picked(read_both(saved(tmp_path, text)), *columns)


@pytest.mark.parametrize("gap", ["", "\n", "as of today\n"])
@pytest.mark.parametrize("delimiter", "|,")
@pytest.mark.parametrize("title", ["$ sacct -P --format=JobID,User,State,JobName", "Jobs by id, user, state, name"])
def test_a_line_that_names_columns_above_the_header(read, title, delimiter, gap):
    table = "JobID|User|State|JobName\n1|al|COMPLETED|a\n2|bo|FAILED|b\n".replace("|", delimiter)
    assert read(f"{title}\n{gap}{table}", "job_id", "user") == [("1", "al"), ("2", "bo")]


@pytest.mark.parametrize("name", ["c", "c|d"])
def test_a_row_that_lacks_a_cell_does_not_swallow_the_next(tmp_path, name):
    text = f"JobID|JobName|User|State\n1|a|al|FAILED\n2|b|bo\n3|{name}|cy|FAILED\n4|d|cy|FAILED\n"
    assert_both_refuse(saved(tmp_path, text), "line 3 has 3 values")


@pytest.mark.parametrize("row", ["{id},{name},al,FAILED", "{id},al,FAILED,{name}"])
def test_quotes_in_the_names_of_two_jobs(read, row):
    header = row.format(id="JobID", name="JobName").replace("al,FAILED", "User,State")
    names = ['"foo', "x", 'bar"', "y"]
    lines = [row.format(id=number, name=name) for number, name in enumerate(names, 1)]
    assert read("\n".join([header, *lines]), "name") == [(name,) for name in names]


def test_a_quote_left_open_by_a_line_with_two(read):
    text = 'JobID,Account,State,JobName\n1,a"b,FAILED,"foo\n2,p,FAILED,x\n3,a"b,FAILED,bar"\n'
    assert read(text, "job_id") == [("1",), ("2",), ("3",)]


@pytest.mark.parametrize(
    "text",
    [
        "JobID|User|State\n1|al|COMPLETED\nJobID|State|User\n2|FAILED|bo\n",
        "JobID|User|JobName\n1|al|a\nJobID|User|State|JobName\n2|bo|FAILED|b\n",
        "JobID|User\n1|al\nJobID|User|State\n2|bo|FAILED\n",
        "user,account,state\nal,p,FAILED\naccount,user,state\np,bo,FAILED\n",
    ],
)
def test_concatenated_exports_with_different_columns(tmp_path, text):
    assert_both_refuse(saved(tmp_path, text), "line 3 is a header with other columns")


def test_a_job_may_be_named_like_a_column(read):
    assert read("JobName|User|State\njob|user|FAILED\n", "name", "user") == [("job", "user")]


def test_an_unusual_id_in_a_narrow_file(read):
    text = "JobID|State|JobName\n1|COMPLETED|a\nx2|FAILED|b\n3|FAILED|c\n"
    assert read(text, "job_id", "name") == [("1", "a"), ("x2", "b"), ("3", "c")]


def test_ids_with_a_point_are_jobs_if_they_have_users(read):
    text = "job_id,user,state\n1,al,COMPLETED\n1.1,al,FAILED\n1.2,al,FAILED\n1.3,,FAILED\n1.batch,al,FAILED\n"
    assert read(text, "job_id") == [("1",), ("1.1",), ("1.2",)]


def test_a_pipeline_as_wide_as_a_record(read):
    script = 'sbatch --wrap "cd x\ncat f | grep a | cut -f1 | sort | uniq"'
    text = f"JobID|User|State|Start|SubmitLine\n1|al|FAILED|{NOON}|{script}\n3|bo|FAILED|{NOON}|sbatch\n"
    assert read(text, "job_id") == [("1",), ("3",)]


@pytest.mark.parametrize("header", ["JobID,Start,End,State", "job_id,start,end,state"])
@pytest.mark.parametrize("above", ["", "1,1704067200,1704067300,COMPLETED\n"])
def test_an_end_of_zero_has_not_come(read, header, above):
    assert read(f"{header}\n{above}2,1704067200,0,RUNNING\n", "start", "end")[-1] == (1704067200, None)


def test_steps_join_the_job_of_their_own_cluster(read):
    text = "JobID|Cluster|User|MaxRSS\n1|a|al|\n1|b|bo|\n1.batch|a||5K\n1.batch|b||9K\n"
    assert read(text, "cluster", "memory") == [("a", 5 << 10), ("b", 9 << 10)]


@pytest.mark.parametrize(
    ("ids", "shared"),
    [([], []), (["1", "", "2", "1", ""], [0, 3]), (["112345678", "212345678", "ü€€€", "ü€€€", " 1", "1"], [2, 3])],
)
def test_only_equal_ids_are_shared(ids, shared):
    assert Column.of(ids).repeated().tolist() == ArrowColumn.of(ids).repeated().tolist() == shared
