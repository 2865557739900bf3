"""The job records of ClusterCockpit's archive."""

import os

import pytest

from aadhpc import read_jobs
from aadhpc.jobs import clustercockpit
from aadhpc.jobs.history import read_history
from tests.cockpit import START, add_run, new_archive
from tests.jobs.both_readers import assert_agree, picked, rows_of
from tests.support import aad


@pytest.fixture
def archive(tmp_path):
    return new_archive(tmp_path / "archive")


def ids(archive, *arguments):
    return [job["job_id"] for job in aad("jobs", *arguments, "--jobs", archive, "--format", "json").records]


def test_a_record(archive):
    nodes = [{"hostname": host, "hwthreads": [0, 1], "accelerators": ["00:01"]} for host in ("n1", "n2")]
    details = {"partition": "gpu", "walltime": 7200, "requestedMemory": 8000, "metaData": {"jobName": "fit"}}
    folder = add_run(archive, 1007, resources=nodes, submitTime=START - 5, jobState="out_of_memory", **details)
    history = read_history(archive)
    assert rows_of(history) == [
        {"job_id": "1007", "cluster": "lab", "user": "ann", "account": "phys", "partition": "gpu", "name": "fit"}
        | {"state": "OUT_OF_MEMORY", "submit": START - 5, "start": START, "end": START + 3600, "runtime": 3600}
        | {"time_limit": 7200, "node_count": 2, "cpus": 4, "gpus": 2, "memory": 5e9, "requested_memory": 8000 << 20}
    ]
    for path in (archive, archive / "lab", folder, folder / "meta.json"):
        assert_agree(read_jobs(path), history)


def test_an_early_archive_has_no_version_units_as_words_and_no_submit_time(archive, caplog):
    caplog.set_level("INFO", "aadhpc")
    (archive / "version.txt").unlink()
    for job_id, exclusive in ((1, 1), (2, 0)):
        add_run(archive, job_id, shared=None, exclusive=exclusive, statistics={"mem_used": {"unit": "MB", "max": 3}})
    assert picked(rows_of(read_history(archive)), "cpus", "memory", "submit") == [(4, 3e6, START), (None, None, START)]
    assert "2 jobs have no submit time" in caplog.text
    assert [(job.submit, job.extra["Shared"]) for job in read_jobs(archive)] == [(None, "no"), (None, "yes")]


def test_a_later_version_and_a_damaged_record_are_named(archive, caplog):
    (archive / "version.txt").write_text("4\n")
    add_run(archive, 1)
    (add_run(archive, 2) / "meta.json").write_text('{"jobId": 2, "star')
    assert [job.job_id for job in read_jobs(archive)] == ["1"]
    assert "is of version 4" in caplog.text
    assert "job 2 is left out" in caplog.text


def test_arrays_requeues_and_clusters(archive):
    new_archive(archive, "other")
    add_run(archive, 999, arrayJobId=999, startTime=START + 60, metaData={"slurmInfo": "ArrayTaskId=3 JobName=x"})
    add_run(archive, 1000, arrayJobId=999, metaData={"slurmInfo": "JobId=1000 ArrayJobId=999 ArrayTaskId=1\n"})
    add_run(archive, 1001, arrayJobId=1001)
    for start in (START, START + 4000):
        add_run(archive, 5, startTime=start)
    add_run(archive, 5, cluster="other")
    assert (ids(archive, 999), ids(archive, "999_1"), ids(archive, 1000)) == (["999_1", "999_3"], *[["999_1"]] * 2)
    assert ids(archive, 5) == ["5"] * 3
    assert ids(archive, "--since", START + 3700) == ["5"]


def test_one_job_is_found_without_reading_the_others(archive, monkeypatch):
    for job_id in range(500, 20_000, 500):
        add_run(archive, job_id, shared="multi_user")
    listed, read, listdir, read_json = [], [], os.listdir, clustercockpit.read_json
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    monkeypatch.setattr(clustercockpit, "read_json", lambda path, kind: read.append(path) or read_json(path, kind))
    records = clustercockpit.CockpitJobs(archive)
    assert len(records.runs_beside(records.runs_of(["7500"]))) == 2
    assert (len(read), [folder for folder in listed if folder != archive]) == (1, [archive / "lab/7/500"])


def test_what_is_not_found_is_said_beside_what_is_there(archive, tmp_path):
    for job_id in (7, 2500):
        add_run(archive, job_id)
    aad("jobs", 8, "--jobs", archive).fails_with(2, "job 8 is not in", "which has jobs 7 to 2500 of lab")
    (file := tmp_path / "jobs.csv").write_text(f"job_id,start,end\n9,{START},{START + 60}\n10,{START},{START + 9}\n")
    has = "2 jobs with ids from 9 to 10, between 2026-12-20T12:00:00+00:00 and 2026-12-20T12:01:00+00:00"
    aad("jobs", 8, "--jobs", file).fails_with(2, "job 8 is not in", has)
    assert has in aad("jobs", "--since", START + 100, "--jobs", file).err
    aad("series", 9, "--jobs", file, "--source", archive).fails_with(2, "no nodes column, only job_id, start, end")
    aad("jobs", "--jobs", tmp_path).fails_with(2, "no archive", "it holds archive, jobs.csv")


def test_advice_comes_from_it(archive):
    for number in range(1, 41):
        add_run(archive, number, startTime=START + 4000 * number, walltime=86_400, metaData={"jobName": "fit"})
    flags = ("--user", "ann", "--job-name", "fit", "--time", "24:00:00", "--format", "json")
    (advice,) = aad("advise", "--jobs", archive, *flags).records
    assert 3600 <= advice["walltime_s"] < 7200
