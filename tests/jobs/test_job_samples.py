"""Real sites' job records. What is expected is taken from the files by other means than the readers'."""

import gzip
import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from aadhpc import read_jobs
from aadhpc.jobs.archive import write_jobs
from aadhpc.jobs.history import read_history
from aadhpc.testbed.checkout import RECORDINGS
from tests.jobs.both_readers import picked, read_both, rows_of, saved
from tests.support import aad, public_data

RECORDED = Path(__file__).parent / "recorded"
MIB = 1 << 20
XDMOD = (
    "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End,Elapsed,ExitCode,State,"
    "NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName"
)
GRONINGEN = (
    "JobID,JobName,User,Partition,NodeList,NNodes,NCPUs,NTasks,State,Submit,Start,End,Timelimit,Elapsed,TotalCPU,"
    "CPUTime,UserCPU,SystemCPU,ReqMem,MaxRSS,MaxVMSize,ReqTRES,AllocTRES,TRESUsageInMax,TRESUsageInTot,TRESUsageOutTot,"
    "MaxDiskRead,MaxDiskWrite,MaxRSSNode,MaxRSSTask,MaxVMSizeNode,MaxVMSizeTask,MaxDiskReadNode,MaxDiskReadTask,"
    "MaxDiskWriteNode,MaxDiskWriteTask,Comment"
)


def by_id(rows):
    return {row["job_id"]: row for row in rows}


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("path", [*sorted(RECORDED.iterdir()), RECORDINGS / "sacct.txt"], ids=lambda path: path.name)
def test_both_readers_agree_on_our_own_recordings(path):
    assert len(read_both(path)) > 15


@pytest.mark.parametrize("release", ["22.05", "24.11"])
def test_json_gives_what_the_parsable_output_of_the_same_jobs_does(release):
    text, from_json = (by_id(read_both(RECORDED / f"own-{release}{end}")) for end in ("-steps.psv", ".json.gz"))
    columns = ("state", "submit", "start", "end", "node_count", "cpus", "requested_cpus", "requested_memory")
    assert from_json.keys() >= text.keys()
    assert picked((from_json[job] for job in text), *columns) == picked(text.values(), *columns)
    limited = [job for job in text if "time_limit" in text[job]]
    assert [from_json[job]["time_limit"] for job in limited] == [text[job]["time_limit"] for job in limited]
    assert {"pipe|name", "new\nline"} < {row["name"] for row in from_json.values()}
    (wide,) = (job for job in read_jobs(RECORDED / f"own-{release}.json.gz") if job.name == "mem")
    assert [(step.name, len(step.nodes)) for step in wide.steps] == [("batch", 1), ("0", 3)]
    assert wide.cpu_seconds == pytest.approx(0.038, abs=0.0011)


def test_json_as_jq_or_cat_leaves_it(tmp_path):
    whole = gzip.decompress((RECORDED / "own-24.11.json.gz").read_bytes()).decode()
    expected = read_both(saved(tmp_path, whole))
    for text in (json.dumps(json.loads(whole)["jobs"]), f"sacct: warning: old\n{whole}{whole}"):
        assert read_both(saved(tmp_path, text)) == expected
    aad("jobs", "--jobs", saved(tmp_path, whole[:50_000])).fails_with(2, "cut short")


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("21_8_8", ("55978384", "purah", "REQUEUED", 86_301, 1440 * 60, 4, 1, 40_960 * MIB)),
        ("22_5_9", ("20247445_100", "hudson", "FAILED", 124_403, 2880 * 60, 96, 16, 262_144 * MIB)),
        ("23_2_6", ("4", "masterkohga", "RUNNING", 83_853_331, 7200 * 60, 4, 2, 32_768 * MIB)),
        ("23_11_5", ("4", "masterkohga", "RUNNING", 102_228_976, 7200 * 60, 4, 2, 32_768 * MIB)),
    ],
)
def test_json_of_other_releases(release, expected):
    rows = read_both(public_data("sacct") / f"sarc-slurm_{release}.json")
    columns = ("job_id", "user", "state", "runtime", "time_limit", "cpus", "gpus", "requested_memory")
    assert picked(rows, *columns) == [expected]


def test_xdmod_has_no_header_and_slurms_mark_for_memory_per_cpu():
    path = public_data("sacct") / "xdmod-noheader.log"
    rows, lines = read_both(path, columns=XDMOD), [line.split("|") for line in path.read_text().splitlines()]
    assert picked(rows, "job_id", "user", "end") == [(line[0], line[8], utc(line[13])) for line in lines]
    assert picked([rows[0], rows[1], rows[2]], "requested_memory") == [
        (31_000 * MIB,),
        (64_000 * MIB,),
        (24_000 * MIB,),
    ]
    aad("jobs", "--jobs", path).fails_with(2, "--columns")


def test_groningen_has_a_snowman_for_a_delimiter():
    path = public_data("sacct") / "groningen-noheader.txt"
    shown = aad("jobs", "--jobs", path, "--columns", GRONINGEN, "--format", "json").records
    ids = [line.partition("☃")[0] for line in path.read_text().splitlines()]
    assert [job["job_id"] for job in shown] == [job for job in ids if "." not in job]
    job = by_id(read_both(path, columns=GRONINGEN))["7965768"]
    assert (job["memory"], job["gpus"], job["requested_memory"]) == (1_294_440 * 1024, 1, 10_240 * MIB)


def test_slurm2sql_has_pipes_in_a_file_named_csv():
    rows = read_both(public_data("sacct") / "slurm2sql.csv")
    assert picked(rows, "job_id", "runtime", "memory") == [
        ("43974388", 12_805, 231_092 << 10),
        ("43977780", 17, 1092 << 10),
    ]


@pytest.mark.full
@pytest.mark.parametrize(
    "name",
    ["KTH-SP2-1996-2.1-cln", "CTC-SP2-1996-3.1-cln", "HPC2N-2002-2.2-cln"],
)
def test_the_parallel_workloads_archive(name):
    path = public_data("swf") / f"{name}.swf.gz"
    lines = gzip.decompress(path.read_bytes()).decode(errors="replace").splitlines()
    began = next(int(line.split()[-1]) for line in lines if "UnixStartTime" in line)
    fields, rows = [line.split() for line in lines if line.strip() and ";" not in line], read_both(path)
    assert picked(rows, "job_id", "user", "submit") == [(job[0], job[11], began + int(job[1])) for job in fields]
    assert sum(row.get("runtime", 0) for row in rows) == sum(max(int(job[3]), 0) for job in fields)
    assert sum(row.get("time_limit", 0) for row in rows) == sum(max(int(job[8]), 0) for job in fields)
    assert Counter(row.get("state") for row in rows)["COMPLETED"] == sum(job[10] == "1" for job in fields)
    assert any("memory" in row for row in rows) == name.startswith("HPC2N")


def test_an_archive_gives_the_history_of_the_file_it_was_made_from(tmp_path):
    write_jobs(tmp_path / "jobs.parquet", read_jobs(RECORDED / "own-22.05-steps.psv", "UTC"))
    original = rows_of(read_history(RECORDED / "own-22.05-steps.psv", "UTC"))
    assert read_both(tmp_path / "jobs.parquet") == [{"gpus": 0} | row for row in original]
