import gzip

import numpy as np
import pytest

from aadhpc import open_source
from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.testbed.samples import T0, make_job
from tests.support import public_data, whole_series
from tests.telemetry.contract import RECORDING, StoreContract

HEADER = "#Time,Time_usec,ProducerName,component_id,job_id,app_id,MemFree,Dirty\n"


def rows(seconds):
    return "".join(f"{T0 + second}.001500,1500,n1,1,0,0,{1000 + second},7\n" for second in seconds)


def free_memory(path, name="meminfo.MemFree"):
    source = open_source(path)
    source.check_metrics([Metric(name)])
    return [value - 1000 for one in source.read(make_job(), "n1", [Metric(name)], T0, T0 + 60) for value in one.values]


class TestContract(StoreContract):
    """LDMS has no tags but its ids, so two of those carry the recording's."""

    step, task = "app_id", "component_id"

    @pytest.fixture
    def source(self, tmp_path):
        lines = ["#Time,Time_usec,ProducerName,component_id,job_id,app_id,RSS,CPUTime,Pages"]
        for first in range(0, len(RECORDING), 3):
            node, one = RECORDING[first]
            columns = np.column_stack([one.times, *(other.values for _, other in RECORDING[first : first + 3])])
            for time, *values in columns.tolist():
                lines.append(
                    f"{time:.6f},0,{node},{one.tags['task']},0,{one.tags['step']},{','.join(map(str, values))}"
                )
        (tmp_path / "tasks").write_text("\n".join(lines) + "\n")
        return open_source(tmp_path)

    def test_lists_its_metrics(self, source):
        assert source.metric_names() == ["tasks.RSS", "tasks.CPUTime", "tasks.Pages"]

    def test_a_misspelt_metric_gets_a_suggestion(self, source):
        with pytest.raises(InputError, match=r"Did you mean 'tasks\.CPUTime'"):
            source.check_metrics([Metric("RSS"), Metric("CPUTim")])


@pytest.mark.parametrize("cut", [0, 1, 5, 30])
def test_a_truncated_last_row_is_dropped(tmp_path, cut):
    (tmp_path / "meminfo").write_text((HEADER + rows(range(3)))[: -cut or None])
    assert free_memory(tmp_path / "meminfo") == free_memory(tmp_path, "MemFree") == ([0, 1] if cut else [0, 1, 2])


def test_rolled_over_files_with_their_headers_apart(tmp_path):
    (tmp_path / "meminfo.HEADER.100").write_text(HEADER)
    (tmp_path / "meminfo.100.gz").write_bytes(gzip.compress(rows([0, 1]).encode()))
    (tmp_path / "meminfo.200").write_text(HEADER + rows([2]) + HEADER + rows([3]))
    assert free_memory(tmp_path) == [0, 1, 2, 3]
    assert open_source(tmp_path).metric_names() == ["meminfo.MemFree", "meminfo.Dirty"]


def test_a_column_that_two_schemas_have_needs_its_schema(tmp_path):
    for schema in ("meminfo", "numa"):
        (tmp_path / schema).write_text(HEADER + rows([0]))
    with pytest.raises(InputError, match=r"Did you mean '\w+\.MemFree'"):
        free_memory(tmp_path, "MemFree")


def test_a_row_describes_the_whole_node_whatever_job_it_names(tmp_path):
    (tmp_path / "meminfo").write_text(HEADER + rows([0]).replace("n1,1,0,0", "n1,1,555,0"))
    (stream,) = open_source(tmp_path).read(make_job(), "n1", [Metric("Dirty")], T0, T0 + 60)
    assert stream.tags == {"component_id": "1", "app_id": "0", "ldms_job_id": "555"}


def test_real_files():
    source = open_source(public_data("ldms/raw"))
    job = make_job(1074, ["ubuntu-rog"], start=1746584778)
    spec = SeriesSpec((Metric("meminfo.MemFree"), Metric("procstat.user", "counter")), 1)
    series = whole_series(source, job, "ubuntu-rog", spec)
    assert (len(source.metric_names()), series[0, 0]) == (55 + 238, 54_635_800)
    assert np.median(series[:, 1]) == pytest.approx(2000, rel=0.05)  # twenty busy cores, in jiffies
