import gzip
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from aadhpc import open_source
from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric
from aadhpc.tables import columns
from aadhpc.testbed.samples import T0, make_job, write_long_csv
from tests.telemetry.contract import RECORDING, StoreContract

CLEAN = "timestamp,node,power\n2026-12-20T12:00:00,n1,1.5\n2026-12-20T12:00:05,n1,2.5\n"


class TestLongCsv(StoreContract):
    @pytest.fixture
    def source(self, tmp_path, monkeypatch):
        monkeypatch.setattr(columns, "_BATCH_CHARACTERS", 1000)
        return open_source(write_long_csv(tmp_path / "metrics.csv", RECORDING))


class TestShuffledParquet(StoreContract):
    @pytest.fixture
    def source(self, tmp_path):
        table = pyarrow.csv.read_csv(write_long_csv(tmp_path / "metrics.csv", RECORDING))
        table = table.take(np.random.default_rng(0).permutation(len(table)))
        table = table.set_column(0, "timestamp", table["timestamp"].cast("int64").cast(pa.timestamp("s", "Asia/Tokyo")))
        table = table.set_column(1, "node", table["node"].dictionary_encode())
        pyarrow.parquet.write_table(table.append_column("index", [range(len(table))]), tmp_path / "metrics")
        return open_source(tmp_path / "metrics")


def power(path, timezone="UTC", job=None):
    streams = open_source(path, timezone).read(job or make_job(), "n1", [Metric("power")], T0, T0 + 60)
    return [pair for one in streams for pair in zip((one.times - T0).tolist(), one.values.tolist(), strict=True)]


def saved(tmp_path, content):
    (tmp_path / "metrics.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "metrics.csv"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        "Power, by node\n\n" + CLEAN + ",,\n\n",
        CLEAN.replace("timestamp,node", "Time,Hostname").replace("T12", " 12"),
        CLEAN.replace("2026-12-20T", "20/12/2026 "),
        CLEAN + "timestamp,node,power\n2026-12-20T12:00:10,n1,\n2026-12-20T12:00:15,n1,N/A\n2026-12-20T12:00:2",
        f",timestamp,node,power,rack\n0,{T0}000,n1,1.5,a\n1,{T0 + 5}000,n1,2.5,a\n",
        f"timestamp,node,metric,value\n{T0},n1,power,1.5\n{T0},n2,power,7\n2026-12-20T13:00:05+01:00,n1,power,2.5\n",
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    assert power(saved(tmp_path, content)) == [(0, 1.5), (5, 2.5)]
    assert open_source(tmp_path / "metrics.csv").metric_names() == ["power"]


def test_times_without_a_zone_are_in_the_given_one(tmp_path):
    assert power(saved(tmp_path, CLEAN.replace("T12", "T13")), "Europe/Rome") == [(0, 1.5), (5, 2.5)]
    naive = datetime.fromtimestamp(T0 + 3600, UTC).replace(tzinfo=None)
    pyarrow.parquet.write_table(pa.table({"timestamp": [naive], "node": ["n1"], "power": [3]}), tmp_path / "p")
    assert power(tmp_path / "p", "Europe/Rome") == [(0, 3)]


@pytest.mark.parametrize("column", ["jobid", "job_id", "JobID", "slurm_job_id"])
def test_a_column_of_job_ids_serves_a_job_tag_under_any_name(tmp_path, column):
    rows = f"{T0},n1,1,10\n{T0},n1,2,20\n{T0},n1,,30\n"
    source, metric = (
        open_source(saved(tmp_path, f"timestamp,node,{column},power\n{rows}")),
        Metric("power", job_tag="jobid"),
    )
    (own,) = source.read(make_job(job_id="2"), "n1", [metric], T0, T0 + 1)
    assert own.values.tolist() == [20]
    assert [points.tags for points in source.scan(metric, T0, T0 + 1)] == [{"jobid": "1"}, {"jobid": "2"}, {}]


def test_a_metric_is_per_job_only_if_every_row_of_it_names_a_job(tmp_path):
    source = open_source(saved(tmp_path, f"timestamp,node,job_id,cpu,power\n{T0},n1,1,1,10\n{T0},n1,,,30\n"))
    assert source.is_per_job(Metric("cpu"))
    assert not source.is_per_job(Metric("power"))


def test_rows_with_a_job_id_are_that_jobs_alone(tmp_path):
    path = saved(tmp_path, f"timestamp,node,job_id,power\n{T0},n1,1,10\n{T0},n1,2,20\n")
    assert power(path, job=make_job(job_id="2")) == [(0, 20)]


def test_a_file_that_grows_is_read_again(tmp_path):
    source = open_source(saved(tmp_path, CLEAN), "UTC")
    assert source.metric_names() == ["power"]
    saved(tmp_path, CLEAN.replace("power", "fan_speed"))
    assert source.metric_names() == ["fan_speed"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("node", "where"), "no node column"),
        (CLEAN.replace("2.5", "2.5 W"), "column 'power' has numbers without a unit and in W"),
        (CLEAN.replace("2.5", "2.5x"), "column 'power': '2.5x' is not a number"),
        (CLEAN.replace("2.5", "2,5"), "4 values for 3 columns"),
        (CLEAN.replace("2026-12-20T", "01/02/2026 "), "day or the month first"),
        (CLEAN.replace("power", "power,power").replace(".5", ".5,1"), "two columns named 'power'"),
        (b"PAR1 and nothing more", "damaged"),
        (b"\x00\x01\x02", "binary"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        power(saved(tmp_path, content))


def test_the_hour_that_the_clocks_repeat_is_not_guessed_at_silently(tmp_path, caplog):
    power(saved(tmp_path, CLEAN.replace("2026-12-20T12", "2026-10-25T02")), "Europe/Rome")
    assert "clocks go back" in caplog.text
