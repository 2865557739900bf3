from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from aadhpc import read_jobs
from aadhpc.core.errors import InputError
from aadhpc.jobs.selection import JobIndex
from aadhpc.testbed.samples import T0
from tests.support import aad

RECORDED = Path(__file__).parent / "recorded"
CLEAN = "job_id,nodes,start,end\n7,n[1-2],2026-12-20T12:00:00,2026-12-20T12:01:00\n"


def read(tmp_path, text, timezone="UTC", required=()):
    (tmp_path / "jobs").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_jobs(tmp_path / "jobs", timezone, required)


@pytest.mark.parametrize("path", sorted(RECORDED.glob("*.psv")), ids=lambda path: path.name)
def test_real_sacct_output_loses_no_job_to_a_pipe_or_a_newline(path):
    jobs = read_jobs(path, "UTC")
    assert any(job.name.endswith("pipe|name") for job in jobs)
    assert any(job.name.endswith("new\nline") for job in jobs)
    starts = [line.partition("|")[0] for line in path.read_text().splitlines() if line.count("|") > 10]
    assert [job.job_id for job in jobs] == [start for start in starts[1:] if "." not in start]


def test_arrays_heterogeneous_jobs_and_requeues():
    index = JobIndex(read_jobs(RECORDED / "own-22.05-XD-epoch.psv"))
    assert [(job.job_id, job.raw_id) for job in index.find("2")] == [("2_0", "9"), ("2_1", "10"), ("2_2", "2")]
    assert [job.job_id for job in index.find("4") + index.find("3+0")] == ["3+1", "3+0"]
    assert len({job.key for job in index.find("17")}) == 2
    (cancelled,), (running,) = index.find("95"), index.find("98")
    assert (cancelled.state, cancelled.finished, cancelled.span) == ("CANCELLED", True, None)
    assert not running.finished


def test_steps_are_folded_into_their_jobs(recorded_jobs):
    job = recorded_jobs["42"]
    assert [(step.name, step.nodes) for step in job.steps] == [("batch", ("n1",)), ("0", ("n1", "n2"))]
    assert recorded_jobs["4"].cpu_seconds == 24.754


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Our jobs\r\n\r\n".encode("utf-8-sig") + CLEAN.replace(",", ";").replace("\n", "\r\n").encode() + b";;;\r\n",
        CLEAN.replace("job_id,nodes,start,end", "Job ID,NodeList,Start Time,END_TIME"),
        CLEAN.replace("7,n[1-2]", '7.0,"n1,n2"'),
        CLEAN + CLEAN,
        f"JobID|NodeList|Start|End|\n7|n[1-2]|{T0}|{T0 + 60}|\n",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    assert [(job.job_id, job.nodes, job.span) for job in read(tmp_path, text)] == [("7", ("n1", "n2"), (T0, T0 + 60))]


def test_parquet(tmp_path):
    columns = {"job_id": [7], "nodes": [["n1", "n2"]], "start": [datetime.fromtimestamp(T0, UTC)], "end": [T0 + 60.0]}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "saved")
    assert read_jobs(tmp_path / "saved") == read(tmp_path, CLEAN)


@pytest.mark.parametrize(("tres", "gpus"), [("cpu=1,gres/gpu=2,gres/gpu:a100=2", 2), ("gres/gpumem=5,cpu=1", 0)])
def test_gpus(tmp_path, tres, gpus):
    assert read(tmp_path, f"JobID|AllocTRES\n1|{tres}\n")[0].gpus == gpus


def test_elapsed_settles_the_hour_that_the_clocks_repeat(tmp_path):
    text = "JobID|Start|End|Elapsed\n1|2026-10-25T02:10:00|2026-10-25T02:20:00|01:10:00\n"
    text += "2|2026-10-25T02:50:00|2026-10-25T02:05:00|\n"
    assert [job.end - job.start for job in read(tmp_path, text, "Europe/Rome")] == [4200, 900]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",start", ",begun"), "no start column"),
        (CLEAN.replace("12:01", "11:01"), "line 2: it ends .* before it starts"),
        (CLEAN.replace("n[1-2]", "n[1,2]"), "line 2 has 5 values for 4 columns"),
        (CLEAN.replace("2026-12-20T12:00:00", "soon"), "line 2: start: 'soon' is not a time"),
        ('{\n  "job_id": 7,\n  "start": 1\n}', "is JSON"),
        ("JobID|Start|End\n1|5|6\n2|5", "line 3 has 2 values"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, required=["start"])


def test_gpus_survive_being_printed_and_read_again(tmp_path):
    read(tmp_path, "JobID|AllocTRES\n1|gres/shard=4\n")
    assert read(tmp_path, aad("jobs", "--jobs", tmp_path / "jobs", "--format", "csv").out)[0].gpus == 1


def test_a_step_on_a_node_with_a_slow_clock_took_no_time(tmp_path):
    (job,) = read(tmp_path, f"JobID|Start|End\n1|{T0}|{T0 + 9}\n1.0|{T0}|{T0 - 1}\n")
    assert job.steps[0].end == T0
