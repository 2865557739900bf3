"""ExaMon in docs/telemetry.md: KairosDB and a job table on Cassandra, a backup, a model, and a verdict in sacct.

The telemetry is generated, so this shows the path and says nothing about accuracy.
"""

import json
from datetime import UTC, datetime

import pytest

from aadhpc import load_model
from aadhpc.testbed.generated.davide import davide_recording
from aadhpc.testbed.samples import T0
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.site import running_worker, write_config
from tests.support import aad

MIDNIGHT = T0 - 43_200 - 5 * 86_400
# The last of them crosses midnight.
JOBS = [(100 + number, f"davide{17 + number}", MIDNIGHT + 86_100 - 600 * (11 - number) + 100) for number in range(12)]
SECONDS = 300
JSON = ("--format", "json")


@pytest.fixture
def job_table(cassandra):
    """As on D.A.V.I.D.E., its times are Rome's wall clock, an hour ahead."""
    cassandra.create_keyspace("e4_jobs")
    columns = "job_id int PRIMARY KEY, user_id int, nodes text, start_time timestamp, end_time timestamp"
    cassandra.session.execute(f"CREATE TABLE e4_jobs.davide_jobs_simplekey ({columns})")
    for job_id, node, start in JOBS:
        times = [datetime.fromtimestamp(seconds + 3600, UTC) for seconds in (start, start + SECONDS)]
        cassandra.session.execute(
            "INSERT INTO e4_jobs.davide_jobs_simplekey (job_id, user_id, nodes, start_time, end_time) "
            "VALUES (%s, 2001, %s, %s, %s)",
            [job_id, node, *times],
        )
    return {"location": cassandra.location("e4_jobs", "davide_jobs_simplekey"), "timezone": "Europe/Rome"}


@pytest.mark.full
@pytest.mark.tensorflow
def test_from_examon_to_sacct(slurm, cassandra, kairosdb_on_cassandra, job_table, tmp_path):
    store, archive, model = kairosdb_on_cassandra, tmp_path / "archive", tmp_path / "model"
    recording = [
        pair for job_id, node, start in JOBS for pair in davide_recording(node, start, SECONDS, job_id, job_id % 2)
    ]
    labels = "".join(f"{job_id},{'abuse' if job_id % 2 else 'normal'}\n" for job_id, _, _ in JOBS)
    (tmp_path / "labels.csv").write_text("job_id,label\n" + labels)
    site = {"timezone": "UTC", "jobs": job_table | cassandra.access, "backup": {"archive": str(archive)}}
    config = ("--config", write_config(tmp_path, slurm, store.location, wait=300, model=str(model), **site))
    # Ten samples of IPMI's take this long, so the job runs while the model is made.
    job_id = slurm.submit("sleep 96", "--profile=none")
    store.load(recording)

    days = aad("backup", *config, "--preset", "davide", "--day", "2026-12-15..2026-12-16", *JSON).records
    assert [day["jobs"] for day in days] == [11, 1]
    assert sum(day["points"] for day in days) == sum(len(one.times) for _, one in recording)
    assert aad("backup", *config, "--verify").status == 0

    series = ("series", JOBS[-1][0], "--preset", "davide", *JSON)
    from_archive = aad(*series, "--source", archive).records
    assert (len(from_archive), len(from_archive[0])) == (60, 2 + 18)
    assert aad(*series, *config).records == from_archive
    direct = {"source": {"location": cassandra.location("kairosdb"), **cassandra.access}, **site}
    (tmp_path / "direct.yaml").write_text(json.dumps(direct))
    assert aad(*series, "--config", tmp_path / "direct.yaml").records == from_archive

    flags = ("--preset", "davide", "--labels", tmp_path / "labels.csv", "--out", tmp_path / "dataset")
    assert [row["usable"] for row in aad("dataset", "--source", archive, *flags, *JSON).records] == [6, 6]
    assert aad("train", tmp_path / "dataset", "--out", model, "--batches", 100).status == 0

    slurm.wait_for_accounting([job_id])
    ((start, node),) = slurm.rows([job_id], "Start,NodeList")
    store.load(davide_recording(node, int(start), 600, seed=0, steady=True))
    with running_worker(config[1]):
        comment = wait_for(lambda: slurm.rows([job_id], "AdminComment")[0][0], "the verdict")
    (verdict,) = aad("score", job_id, *config, "--jobs", "sacct", *JSON).records
    assert comment == f"aad:{verdict['verdict']} score={verdict['score']:.2f} model={load_model(model).id}"
