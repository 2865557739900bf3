"""Saved sacct output, whatever its columns and whatever users wrote: no run is lost, and both readers agree."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.core.errors import InputError
from aadhpc.jobs.history import batches, read_history
from aadhpc.testbed.samples import T0
from tests.jobs.both_readers import picked, read_both, saved
from tests.properties.test_files import SACCT, damaged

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
    read = read_both(saved(folder, "".join("|".join(row) + "\n" for row in [header, *rows])))
    assert picked(read, "job_id", "end") == [(str(job), T0 + job) for job in range(1, 4)]


@given(damaged(SACCT))
def test_damaged_history_is_read_or_refused(folder, content):
    with contextlib.suppress(InputError):
        history = read_history(saved(folder, content), "Europe/Rome")
        assert not (history.numbers("end") < history.numbers("start")).any()
        assert not (history.numbers("runtime") < 0).any()
