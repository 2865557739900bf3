"""`aad model retrain` at a site with ExaMon: KairosDB and a job table on Cassandra, and the thesis's eight metrics.

The telemetry is generated, so this shows the path and says nothing about accuracy.
"""

import json
from datetime import UTC, datetime

import pytest

from aadhpc import load_model
from aadhpc.testbed.generated.davide import davide_recording
from aadhpc.testbed.samples import T0
from tests.support import aad

SECONDS = 300
# Over three days that no other test uses. The first ten are decoys, and the next two are as steady.
JOBS = [(500 + number, f"davide{1 + number % 8}", T0 - 30 * 86_400 + 6000 * number) for number in range(42)]
DECOYS, MINERS = range(500, 510), (510, 511)
JSON = ("--format", "json")


@pytest.fixture
def job_table(cassandra):
    cassandra.create_keyspace("e4_retrain")
    columns = "job_id int PRIMARY KEY, user_id int, cluster text, nodes text, start_time timestamp, end_time timestamp"
    cassandra.session.execute(f"CREATE TABLE e4_retrain.jobs ({columns})")
    for job_id, node, start in JOBS:
        cassandra.session.execute(
            "INSERT INTO e4_retrain.jobs (job_id, user_id, cluster, nodes, start_time, end_time) "
            "VALUES (%s, %s, 'davide', %s, %s, %s)",
            [job_id, 2000 + job_id % 7, node, *(datetime.fromtimestamp(at, UTC) for at in (start, start + SECONDS))],
        )
    return {"location": cassandra.location("e4_retrain", "jobs"), "timezone": "UTC", **cassandra.access}


@pytest.mark.full
@pytest.mark.tensorflow
def test_from_examon_to_a_live_model(kairosdb_on_cassandra, job_table, tmp_path):
    kairosdb_on_cassandra.load(
        [
            pair
            for job_id, node, start in JOBS
            for pair in davide_recording(node, start, SECONDS, job_id, steady=job_id in (*DECOYS, *MINERS))
        ]
    )
    (tmp_path / "labels.csv").write_text("job_id,label\n" + "".join(f"{job_id},abuse\n" for job_id in DECOYS))
    settings = {
        "source": kairosdb_on_cassandra.location,
        "jobs": job_table,
        "timezone": "UTC",
        "series": {"preset": "davide"},
        "model": str(tmp_path / "model"),
        "retrain": {"labels": [str(tmp_path / "labels.csv")], "cases_a_day": 2},
        "verdicts": {"store": str(tmp_path / "db"), "log": str(tmp_path / "log"), "comment_field": "none"},
    }
    (tmp_path / "aadhpc.yaml").write_text(json.dumps(settings))
    config, week = ("--config", tmp_path / "aadhpc.yaml"), ("--until", "2026-11-25")

    first = aad("model", "retrain", *config, *week, "--batches", 100, *JSON)
    (row,) = first.records
    assert (row["live"], row["jobs"], row["left_out"], row["recall"]) == (True, 40, 2, 1)
    assert all(f"on validation, the {kind}" in first.err for kind in ("forest", "network"))
    series = load_model(tmp_path / "model").settings.series
    assert (len(series.metrics), len(series.channel_names)) == (8, 18)
    scored = aad("score", *MINERS, JOBS[-1][0], *config, "--write", *JSON).records
    assert [(one["verdict"], one["model"]) for one in scored] == [
        (verdict, row["model"]) for verdict in ("suspect", "suspect", "normal")
    ]

    assert aad("label", MINERS[0], "abuse", "--why", "confirmed", *config).status == 0
    (next_week,) = aad("model", "retrain", *config, *week, "--recipe", "forest", *JSON).records
    assert (next_week["live"], next_week["jobs"], next_week["left_out"]) == (True, 41, 1)
    assert aad("model", "rollback", *config).status == 0
    assert load_model(tmp_path / "model").id == row["model"]
    aad("model", "rollback", "--starter", *config).fails_with(2, "no starter model reads")
