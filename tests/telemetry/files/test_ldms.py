import gzip
import lzma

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


AT = f"{T0}.001500,1500"


def held(path):
    """Each metric's first value in each of its streams."""
    source = open_source(path)
    return {
        name: [one.values[0] for one in source.read(make_job(), "n1", [Metric(name)], T0, T0 + 1)]
        for name in source.metric_names()
    }


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("#Time,Time_usec,ProducerName,job_id,a0,a1", f"{AT},n1,0,5,6"),
        ("#Time_msec,Time_usec,ProducerName,job_id,a0,a1", f"{T0}001,500,n1.example.org,0,5,6"),
        ('#"Time","Time_usec","ProducerName","job_id","a0","a1"', f'{AT},"n1",0,5,6'),
        (
            "#Time,Time_usec,ProducerName,job_id.userdata,job_id.value,a0.userdata,a0.value,a1.userdata,a1.value",
            f"{AT},n1,9,0,9,5,9,6",
        ),
        *(("#Time,Time_usec,ProducerName,a", f"{AT},n1,{cell}") for cell in ('"5:6"', '"5,6"', "[5;6]", "[5,6]")),
        ("#Time,Time_usec,ProducerName,a.userdata,a.value", f'{AT},n1,9,"5:6"'),
        ("#Time,Time_usec,prdcr,inst,comp_id,a0,a1", f"{AT},n1,n1/s,1,5,6"),
        ("#Time,Time_usec,instance,a0,a1", f"{AT},n1/s,5,6"),
        ("Saved again\n\n#TIME;Time Usec;Producer Name;Job Id;a0;a1", f"{T0};1500;n1;0;5;6"),
        ("#producer,Time,Time_usec,a0,a1", f"n1,{AT},5,6"),
        ("#,comp_id,ts,ts_usec,producer,a0,a1", f"1,{AT},n1,5,6"),
    ],
)
@pytest.mark.parametrize("apart", [False, True], ids=["", "altheader"])
def test_each_layout_of_store_csv(tmp_path, header, row, apart):
    (tmp_path / "s.KIND").write_text("#!ldms-kinds!timestamp,u32,char[]64,u64\n")
    (tmp_path / "s").write_text(f"{row}\n" if apart else f"{header}\n{row}\n" * 2)
    if apart:
        (tmp_path / "s.HEADER").write_text(header + "\n")
    assert held(tmp_path) == {"s.a0": [5], "s.a1": [6]}


def test_each_list_has_its_own_streams(tmp_path):
    """The shorter list's last entry is written again, as is all that is in no list."""
    header = "#Time,Time_usec,ProducerName,up,cpu_entry_idx,cpu_name,cpu_user,irq_entry_idx,irq\n"
    entries = ("0,cpu0,10,0,7", "1,cpu1,10,1,8", "2,cpu2,30,1,8")
    (tmp_path / "s").write_text(header + "".join(f"{AT},n1,4,{entry}\n" for entry in entries))
    assert held(tmp_path) == {"s.up": [4], "s.cpu_user": [10, 10, 30], "s.irq": [7, 8]}


def test_containers_and_files_that_were_moved_and_compressed(tmp_path, caplog):
    (spool := tmp_path / "node/spool").mkdir(parents=True)
    (spool / "meminfo.HEADER.100.gz").write_bytes(gzip.compress(HEADER.encode()))
    (spool / "meminfo.100.xz").write_bytes(lzma.compress(rows([0, 1]).encode()))
    (spool / "meminfo.150").write_text(rows([9]))
    (tmp_path / "node/meminfo.200").write_text(HEADER + rows([2]))
    (tmp_path / "node/as_is").write_text(f"#Time,Time_usec,component_id,a\n{AT},1,5\n")
    assert free_memory(tmp_path) == [0, 1, 2]
    assert "for want of a header" in caplog.text
    assert "as_is has no producer's column" in caplog.text
