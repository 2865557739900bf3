"""What a record means to Slurm. `read_both` holds Job and History to the same answer."""

import pytest

from aadhpc import read_jobs
from aadhpc.jobs import rows
from aadhpc.jobs.archive import write_jobs
from aadhpc.testbed.samples import T0
from tests.jobs.both_readers import picked, read_both, saved


@pytest.fixture
def read(tmp_path):
    return lambda text, *columns: picked(read_both(saved(tmp_path, text)), *columns)


@pytest.mark.parametrize(("start", "key"), [(T0 + 9, f"/7/{T0 + 9}"), ("None", f"/7/unstarted-{T0}")])
def test_a_job_cancelled_in_the_queue_has_no_start_and_keeps_the_key_of_its_verdict(tmp_path, start, key):
    path = saved(tmp_path, f"JobID|State|Submit|Start|End|NodeList\n7|CANCELLED|{T0}|{start}|{T0 + 9}|None assigned\n")
    write_jobs(archived := tmp_path / "jobs.parquet", read_jobs(path))
    for file in (path, archived):
        assert picked(read_both(file), "start", "end", "runtime") == [(None, T0 + 9, None)]
        assert read_jobs(file)[0].key == key


def test_a_job_cancelled_as_it_began_did_start(read):
    assert read(f"JobID|State|Start|End|NodeList\n7|CANCELLED|{T0}|{T0}|n1\n", "start", "runtime") == [(T0, 0)]


def test_the_expected_start_of_a_pending_job_is_no_start(read):
    assert read(f"job_id,state,start\n7,PENDING,{T0}\n", "start") == [(None,)]


def test_cpus_come_from_the_allocation_where_their_own_column_lacks_them(read):
    text = "JobID|NCPUS|AllocTRES\n1|2|cpu=4\n2||billing=9,cpu=4\n3|0|cpu=4\n4|0|\n"
    assert read(text, "cpus") == [(2,), (4,), (4,), (None,)]


def test_a_start_of_zero_is_a_time_only_in_a_trace_that_counts_from_zero(read):
    assert read(f"job_id,start,end\n1,0,{T0}\n", "start", "runtime") == [(None, None)]
    assert read("job_id,start,end\n1,0,60\n", "start", "runtime") == [(0, 60)]


def test_a_cpu_time_that_sacct_garbled_costs_no_job(read):
    assert read("JobID|TotalCPU\n1|1:2:3:4:5\n2|00:05\n", "job_id", "cpu_seconds") == [("1", None), ("2", 5)]


def test_without_ids_steps_above_the_first_job_are_left_out(read):
    assert read("User|MaxRSS\n|9K\nada|\n|1K\n", "user", "memory") == [("ada", 1024)]


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_where_batches_are_cut_changes_nothing(tmp_path, monkeypatch, size):
    monkeypatch.setattr(rows, "_ROWS_A_BATCH", size)
    path = saved(tmp_path, "JobID|Start\n2.0|5\n1|5\n9.0|5\n1.batch|5\n2|5\n2.batch|5\n1|7\n1.0|7\n8.batch|5\n")
    assert picked(read_both(path), "job_id", "start") == [("1", 5), ("9", 5), ("2", 5), ("1", 7)]
    assert [[step.name for step in job.steps] for job in read_jobs(path)] == [["batch"], [], ["0", "batch"], ["0"]]
