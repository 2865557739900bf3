"""Lines among job records that are no records."""

import pytest

from tests.jobs.both_readers import assert_both_refuse, picked, read_both, saved
from tests.jobs.test_job_formats import aligned

ASIDES = (
    *("# one that ran out of memory", "#9|eve|FAILED|x", "# by user, state, name, id", "second_try", "2nd try"),
    *("sacct: error: slurm_persist_conn_open, again", "[ann@login1 ~]$ sacct -P -o JobID,User,State,JobName | head"),
    *("ann@login1:~/x$ ", "(base) [ann@login1 x]$ exit", "$ sacct", "(2 rows)", "2 rows in set (0.001 sec)"),
    *("MariaDB [slurm_acct_db]> select a, b from t;", "==> b.txt <==", "+-----+----+", "---|---|---|---", "```"),
)
TABLES = {
    "sacct": ("JobID|JobName|User|State", "1|a|ann|COMPLETED", "2|b|bob|FAILED"),
    "no free text": ("User|JobID|State|NCPUS", "ann|1|COMPLETED|1", "bob|2|FAILED|1"),
    "the id after the name": ("User|JobName|JobID|State", "ann|a|1|COMPLETED", "bob|b|2|FAILED"),
    "CSV": ("job_id,user,state,name", "1,ann,COMPLETED,a", "2,bob,FAILED,b"),
    "CSV with the id last": ("user,state,name,job_id", "ann,COMPLETED,a,1", "bob,FAILED,b,2"),
}
EXPECTED = [("1", "ann", "COMPLETED"), ("2", "bob", "FAILED")]


def jobs_in(folder, lines, columns=""):
    return picked(read_both(saved(folder, "\n".join(lines) + "\n"), columns=columns), "job_id", "user", "state")


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_none_becomes_a_job_or_a_part_of_one(tmp_path, table):
    header, first, second = table
    assert jobs_in(tmp_path, [*ASIDES, header, *ASIDES, first, *ASIDES, header, second, *ASIDES]) == EXPECTED


@pytest.mark.parametrize("aside", [aside for aside in ASIDES if aside != "2nd try"])
def test_nor_among_fixed_widths(tmp_path, aside):
    header, rule, first, second = aligned("\n".join(TABLES["sacct"]), (12, 10, 9, 10)).splitlines()
    assert jobs_in(tmp_path, [aside, header, rule, first, aside, header, rule, second, aside]) == EXPECTED


def test_nor_without_a_header(tmp_path, caplog):
    caplog.set_level("INFO", "aadhpc")
    lines = ["# jobs of the night shift", "1|ann|COMPLETED", "# one that failed", "2|bob|FAILED"]
    assert jobs_in(tmp_path, lines, "JobID,User,State") == EXPECTED
    rows = ["101           COMPLETED   00:03:05 ", "101.batch     COMPLETED   00:03:05 "]
    lines = ["first_attempt_a", *rows, "second_try", "102             TIMEOUT   00:15:18 "]
    assert jobs_in(tmp_path, lines, "JobID,State,Elapsed") == [("101", None, "COMPLETED"), ("102", None, "TIMEOUT")]
    assert "the line 'second_try' is no job" in caplog.text


def test_a_note_in_a_spreadsheet_has_empty_cells_beside_it(tmp_path):
    for header, first, second in (TABLES["CSV"], TABLES["CSV with the id last"]):
        assert jobs_in(tmp_path, [header, first, "after the outage,,,", second]) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "+--------+------+-----------+\n| id_job | user | state     |\n+--------+------+-----------+\n"
        "|      1 | ann  | COMPLETED |\n|      2 | bob  | FAILED    |\n+--------+------+-----------+\n2 rows in set",
        " job_id | user |   state\n--------+------+-----------\n      1 | ann  | COMPLETED\n      2 | bob  | FAILED\n"
        "(2 rows)",
        "| JobID | User | State |\n|:---|---|---:|\n| 1 | ann | COMPLETED |\n| 2 | bob | FAILED |",
        "# JobID|User|State\n1|ann|COMPLETED\n2|bob|FAILED",
    ],
    ids=["mysql", "psql", "markdown", "a header that is a comment"],
)
def test_tables_as_clients_draw_them(tmp_path, text):
    assert jobs_in(tmp_path, [text]) == EXPECTED


@pytest.mark.parametrize("header", ["JobName|JobID|State", "name|job_id|state"])
def test_a_job_may_be_named_like_a_comment(tmp_path, header):
    text = f"{header}\n# 1|1|FAILED\n# a comment\n$ x|2|FAILED\n"
    assert picked(read_both(saved(tmp_path, text)), "job_id", "name") == [("1", "# 1"), ("2", "$ x")]


def test_a_second_header_among_fixed_widths_is_named(tmp_path):
    text = aligned("JobID|User|State\n1|ann|FAILED", (9, 9, 9)) + aligned("JobID|State|User\n2|FAILED|bo", (9, 9, 9))
    assert_both_refuse(saved(tmp_path, text), "line 4 is a header with other columns")


def test_a_second_header_that_begins_as_a_comment_is_named(tmp_path):
    text = "#JobID|User|State\n1|ann|FAILED\n#JobID|State|User\n2|FAILED|bob\n"
    assert_both_refuse(saved(tmp_path, text), "line 3 is a header with other columns")


def test_a_file_of_nothing_but_sacct_s_complaint(tmp_path):
    assert_both_refuse(saved(tmp_path, "sacct: error: Problem talking\n"), "empty but for 'sacct: error: Problem")
