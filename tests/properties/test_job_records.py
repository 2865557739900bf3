"""Saved sacct output, whatever its columns and whatever users wrote: no run is lost, and both views agree."""

import contextlib
import gzip
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc import read_jobs
from aadhpc.core.errors import InputError
from aadhpc.core.times import iso
from aadhpc.jobs.history import batches, read_history
from aadhpc.jobs.history.column import ArrowColumn
from aadhpc.jobs.rows import Column
from aadhpc.testbed.checkout import RECORDINGS
from aadhpc.testbed.samples import T0
from tests.jobs.both_readers import picked, read_both, rows_of, saved
from tests.properties.test_files import SPLINTERS, damaged

# A line that begins with a job id and has enough pipes cannot be told from a record.
texts = st.lists(st.sampled_from(["a", "b1", "1x", " ", "|", "\n", '"', "'"]), max_size=7).map("".join)
FREE = {
    "JobName": texts,
    "Constraints": st.sampled_from(["", "a100", "a100|v100", "x86&(a|b|c)"]),
    "SubmitLine": texts.map("sbatch --wrap {}".format),
}
FIXED = {
    "JobID": "{}",
    "User": "user{}",
    "State": "FAILED",
    "Start": str(T0),
    "Elapsed": "00:00:0{}",
    "NodeList": "n[1,3]",
}
HEADER = b"JobID|User|State|Start|End|NCPUS|TotalCPU|NodeList|JobName\n"
LINE = f"%d|ada|FAILED|{iso(T0)}|{T0 + 60}|4|01:30.500|n[1,3]|%s\n".encode()
RUN = (T0, T0 + 60, 4, 90.5, "ada")
RECORDED = "".join((RECORDINGS / "sacct.txt").read_text().splitlines(keepends=True)[:5]).encode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jobs")


@given(st.sampled_from(list(FREE)), st.sampled_from(["", "|"]), st.sampled_from([90, 1 << 20]), st.data())
def test_users_text_in_any_column_loses_no_run(folder, free, trailing, block, data):
    header = data.draw(st.permutations([*FIXED, free]))
    rows = [
        [data.draw(FREE[name]) if name == free else FIXED[name].format(job) for name in header] for job in range(1, 6)
    ]
    path = saved(folder, "".join("|".join(row) + trailing + "\n" for row in [header, *rows]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_BLOCK_CHARACTERS", block)
        read = picked(read_both(path), "job_id", "user", "state", "end", "node_count")
    assert read == [(str(job), f"user{job}", "FAILED", T0 + job, 2) for job in range(1, 6)]


@given(st.data())
def test_a_name_a_constraint_and_a_command_together_lose_no_run(folder, data):
    header = data.draw(st.permutations([*FIXED, *FREE]))
    rows = [
        [data.draw(FREE[name]) if name in FREE else FIXED[name].format(job) for name in header] for job in range(1, 4)
    ]
    try:
        read = read_both(saved(folder, "".join("|".join(row) + "\n" for row in [header, *rows])))
    except InputError as error:
        refusal = str(error)
    else:
        assert picked(read, "job_id", "end") == [(str(job), T0 + job) for job in range(1, 4)]
        return
    # Between two texts, a word of either can pass for a host. A line of one can pass for a record.
    kinds = "".join("t" if name in FREE else name[0] for name in header if name != "User")
    has_newline = any("\n" in cell for row in rows for cell in row)
    assert "tNt" in kinds or has_newline, refusal
    assert re.search(r"line \d", refusal)


def views_of(path):
    """For each view, a function that reads what it says of each run."""
    yield lambda: {
        job.job_id: (job.start, job.end, job.cpus, job.cpu_seconds, job.user) for job in read_jobs(path, "UTC")
    }
    yield lambda: {
        job_id: tuple(others)
        for job_id, *others in picked(
            rows_of(read_history(path, "UTC")), "job_id", "start", "end", "cpus", "cpu_seconds", "user"
        )
    }


def with_last_job(line):
    return HEADER + b"".join(LINE % (job, b"fit") for job in (1, 2, 3)) + line


@given(st.lists(st.sampled_from(SPLINTERS), min_size=1, max_size=3).map(b"".join))
def test_damage_to_a_name_is_never_refused_and_changes_no_run(folder, damage):
    path = saved(folder, with_last_job(LINE % (4, b"a" + damage + b"x")) + LINE % (5, b"fit"))
    for read in views_of(path):
        assert read() == dict.fromkeys("12345", RUN)


@given(damaged(LINE % (4, b"fit")))
def test_a_damaged_record_is_pointed_to_or_leaves_the_others_whole(folder, line):
    path = saved(folder, with_last_job(line))
    for read in views_of(path):
        try:
            runs = read()
        except InputError as error:
            assert re.search(r", (line [5-8]|job (?![123]:))|job id is blank", str(error))  # noqa: PT017 - most are read
        else:
            assert [runs[job] for job in "123"] == [RUN] * 3
            for start, end, cpus, cpu_seconds, _ in runs.values():
                assert None in (start, end) or iso(start) <= iso(end)
                assert 0 <= (cpus or 0) < 2**63
                assert math.isfinite(cpu_seconds or 0)


@given(st.data())
def test_a_file_that_is_damaged_anywhere_never_ends_in_a_traceback(folder, data):
    whole = data.draw(st.sampled_from([RECORDED, gzip.compress(RECORDED, mtime=0)]))
    for read in views_of(saved(folder, whole)):
        assert len(read()) > 1
    for read in views_of(saved(folder, data.draw(damaged(whole)))):
        with contextlib.suppress(InputError):
            assert all(None in (start, end) or start <= end for start, end, *_ in read().values())


@given(
    st.lists(st.sampled_from(["", "7", "7.0", "7.batch", "x.0", "é", "cpu=4,mem=2G", "a\nb"]), min_size=1), st.data()
)
def test_a_column_in_arrow_answers_as_a_plain_one_does(texts, data):
    rows = np.array(data.draw(st.lists(st.booleans(), min_size=len(texts), max_size=len(texts))))

    def answers(column):
        yield column.matches(r"^\d+$|^b")
        yield column.captured(r"mem=(?P<amount>\w+)")
        yield from (column.is_one_of("7"), column.is_one_of("", "é"), column.equals(column.without_suffix(".0")))
        yield from (*column.distinct(), column.repeated(), np.array(column.all_begin_with_a_digit()))
        yield from column[column.matches(r"\.")].around_dot()
        yield column.replaced(rows, column[rows].changed(str.upper)).numbers(lambda text: sum(text.encode()))

    plain, in_arrow = ([answer.tolist() for answer in answers(kind.of(texts))] for kind in (Column, ArrowColumn))
    assert plain == in_arrow
