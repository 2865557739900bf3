import numpy as np
import pytest

from aadhpc import open_source
from aadhpc.core.metrics import Metric
from aadhpc.tables import columns
from aadhpc.testbed.generated.thesis_archive import write_jobs, write_metrics
from aadhpc.testbed.samples import T0, make_job, stream
from tests.backup.archive import archived, back_up, recorded
from tests.support import aad
from tests.telemetry.contract import RECORDING, StoreContract

MIDNIGHT_IN_ROME = 11 * 3600
SECONDS = MIDNIGHT_IN_ROME + np.arange(-100, 100, 5)
OVER_MIDNIGHT = [
    ("davide17", stream("CPU1_Temp", SECONDS, SECONDS, plugin="ipmi")),
    ("davide17", stream("power", SECONDS, 500, ts="1s")),
    ("davide17", stream("power", MIDNIGHT_IN_ROME + np.arange(-500, 500) / 1000, 900, ts="1ms")),
    ("davide18", stream("power", SECONDS, 700, ts="1s")),
]
JOB = make_job(60, ["davide17"], T0 + MIDNIGHT_IN_ROME - 30, job_id="812")
ROME = ("--timezone", "Europe/Rome", "--format", "json")


@pytest.fixture
def backups(tmp_path):
    write_metrics(tmp_path / "Backups", OVER_MIDNIGHT)
    write_jobs(tmp_path / "Backups", [JOB])
    return tmp_path / "Backups"


class TestContract(StoreContract):
    @pytest.fixture
    def source(self, tmp_path):
        write_metrics(tmp_path, RECORDING)
        return open_source(tmp_path)


def test_a_job_that_crosses_midnight(backups):
    (job,) = aad("jobs", "--jobs", backups, *ROME).records
    assert (job["user"], job["nodes"], job["start"]) == ("2001", ["davide17"], "2026-12-20T22:59:30+00:00")
    rows = aad("series", 812, "--source", backups, "--metrics", "CPU1_Temp", *ROME).records
    assert [row["CPU1_Temp"] - MIDNIGHT_IN_ROME for row in rows] == list(range(-30, 30, 5))


def test_power_is_read_from_its_nodes_file_and_can_be_filtered(backups):
    (one,) = open_source(backups).read(JOB, "davide17", [Metric("power", tags={"ts": "1s"})], JOB.start, JOB.end)
    assert set(one.values) == {500}


def test_a_file_is_read_once_however_many_jobs_need_it(backups, monkeypatch):
    reads, read = [], columns._parquet_batches
    monkeypatch.setattr(
        columns, "_parquet_batches", lambda table, *rest: reads.append(table.path) or read(table, *rest)
    )
    source = open_source(backups)
    for shift in range(0, 50, 5):
        assert list(source.read(JOB, "davide17", [Metric("CPU1_Temp")], JOB.start + shift, JOB.end + shift))
    assert len(reads) == len(set(reads)) == 2


def test_converting_it_keeps_the_point_at_midnight_once(backups, tmp_path):
    days = ["2026-12-20", "2026-12-21"]
    assert [
        row["jobs"] for row in back_up(backups, tmp_path / "new", *ROME, day="..".join(days), jobs=backups).records
    ] == [0, 1]
    for metric in ("CPU1_Temp", "power"):
        points = [point for day in days for point in archived(tmp_path / "new" / day, metric)]
        assert sorted(points) == recorded(OVER_MIDNIGHT, metric)
