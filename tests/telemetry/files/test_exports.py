"""Tables of metrics as other tools export them. Those in `cases` were once refused or misread. All are generated."""

import bz2
import csv
import io
import lzma
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from aadhpc import open_source
from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric
from aadhpc.tables import columns
from aadhpc.testbed.samples import T0, make_job
from tests.support import aad

CASES = Path(__file__).parent / "cases"
START = 1767225600
RISING = [0, 1, 2, 3]
PROFILE = ("--preset", "slurm-profile")


@pytest.fixture
def series(tmp_path):
    """What `aad series` gives for a job of four seconds on n1: each channel's values, and the warnings."""
    (jobs := tmp_path / "jobs.txt").write_text(f"JobID|State|Start|End|NodeList\n1|COMPLETED|{START}|{START + 4}|n1\n")

    def run(source, *flags):
        if isinstance(source, str) and "\n" in source:
            text, source = source, tmp_path / "export.csv"
            source.write_text(text)
            source = f"n1={source}" if "told" in flags else source
        flags = (flag for flag in flags if flag != "told")
        outcome = aad("series", 1, "--jobs", jobs, "--timezone", "UTC", "--format", "csv", "--source", source, *flags)
        run.err, rows = outcome.err, list(csv.reader(io.StringIO(outcome.out)))
        found = {name: [float(cell) for cell in cells] for name, *cells in list(zip(*rows, strict=True))[2:]}
        return {name: cells[0] if len(set(cells)) == 1 else cells for name, cells in found.items()}

    return run


def rising(first):
    return [first + step for step in RISING]


def table(header, *rows, seconds=range(5)):
    """Each row at each second. {t} is its Unix time, {clock} its time of day, and {n} counts the seconds."""
    lines = (row.format(t=START + n, n=n, clock=f"00:00:{n:02}") for n in seconds for row in rows)
    return "\n".join([header, *lines, ""])


@pytest.mark.parametrize(
    ("case", "flags", "expected"),
    [
        ("influx-csv/plain.csv", (), {"cpu_pct": 90, "mem_mb": 4000}),
        ("influx-csv/name-tag.csv", (), {"cpu_pct": 90, "mem_mb": 4000}),
        ("jobid-column/export.csv", ("--preset", "jobstats"), {"cgroup_cpu_user_seconds": 2}),
        ("ldms-decomposition/store", (), {"meminfo.MemFree": rising(100)}),
        ("ldms-decomposition/store/meminfo", (), {"meminfo.MemFree": rising(100)}),
        ("ldms-list-rows/store", ("--metrics", "netdev_list_rx_bytes:counter"), {"netdev_list_rx_bytes": 505}),
        ("ldms-time-msec/store", (), {"meminfo.MemFree": rising(100)}),
        ("nvidia-smi-csv/nounits.csv", ("--metrics", "utilization.gpu"), {"utilization.gpu": rising(90)}),
        ("nvidia-smi-csv/units.csv", (), {"utilization.gpu [%]": rising(90), "memory.used [MiB]": 800}),
        ("repeated-rows/twice.csv", PROFILE, {"CPUTime": 1, "RSS": 5000}),
        ("sadf/restart.csv", (), {"%user": rising(80)}),
        ("sadf/two-reports.csv", (), {"%user": rising(80), "kbmemused": 1000}),
        ("sadf/same-width.csv", (), {"%user": rising(80), "kbmemused": 1000}),
        ("saved-json-telemetry/prometheus.json", (), {"node_load1": rising(1)}),
        ("saved-json-telemetry/kairos.json", (), {"CPU1_Temp": rising(40)}),
        ("sh5util-extract/extract.csv", PROFILE, {"CPUTime": 2, "RSS": 210_000}),
        ("sh5util-extract/srun-only.csv", (), {"CPUTime": 2, "RSS": 200_000}),
        ("table-node-domain/fqdn.csv", (), {"load": rising(1)}),
        ("table-node-domain/port.csv", (), {"load": rising(1)}),
    ],
)
def test_a_case(series, case, flags, expected):
    found = series(CASES / case, *flags)
    assert ({name: found.get(name) for name in expected}, series.err) == (expected, "")


def test_a_file_of_one_node_is_told_its_name(series):
    assert not series(path := CASES / "nvidia-smi-csv/nohost.csv")
    assert f"--source n1={path}" in series.err
    assert series(f"n1={path}") == {"utilization.gpu [%]": rising(90)}


@pytest.mark.parametrize("column", ["job_id", "JobID", "Job Id", "slurm_job_id", "slurmjobid", "hpc_job", "job"])
def test_jobs_with_rows_of_their_own_do_not_share_a_node(tmp_path, column):
    case = CASES / "job-column-is-per-job"
    (path := tmp_path / "metrics.csv").write_text((case / "metrics.csv").read_text().replace("job_id", column))
    verdicts = aad("score", "--jobs", case / "jobs.txt", "--source", path, "--format", "json").records
    assert [(one["score"] is not None, one["reason"] == "shared-node") for one in verdicts] == [(True, False)] * 2


def test_a_column_of_jobs_may_hold_sluids(tmp_path):
    (path := tmp_path / "a.csv").write_text(f"time,node,jobid,m\n{T0},n1,s8FXJCCS3F9Z00,1\n{T0},n1,s8FXJCCS3F9Z01,2\n")
    job = make_job(extra={"OriginalSLUID": "s8FXJCCS3F9Z01"})
    for metric in (Metric("m"), Metric("m", job_tag="jobid")):
        assert [one.values.tolist() for one in open_source(path).read(job, "n1", [metric], T0, T0 + 1)] == [[2]]


EXPORTS = {
    "nvidia-smi, whose cards each have their own time": (
        table(
            "timestamp, index, pstate, driver_version, utilization.gpu [%], power.draw [W], fan.speed [%]",
            "2026/01/01 {clock}.101, 0, P{n}, 535.104.05, 9{n} %, 250.50 W, [N/A]",
            "2026/01/01 {clock}.107, 1, P0, 535.104.05, 1{n} %, [Not Supported], [N/A]",
        ),
        ("told", "--metrics", "utilization.gpu,power.draw"),
        {"utilization.gpu": rising(50), "power.draw": 250.5},
    ),
    "nvidia-smi dmon -o DT": (
        table(
            "#Date       Time        gpu    pwr     sm\n#YYYYMMDD   HH:MM:SS    Idx      W      %",
            " 20260101   {clock}      0    100     9{n} ",
            " 20260101   {clock}      1      -     1{n} ",
        ),
        ("told",),
        {"pwr": 100, "sm": rising(50)},
    ),
    "collectl -P": (
        table("####\n# Host: n1  DaemonOpts: -f, -r\n####\n#Date Time [CPU]User% [MEM]Used", "20260101 {clock} 8{n} 7"),
        ("told",),
        {"[CPU]User%": rising(80), "[MEM]Used": 7},
    ),
    "pmrep -o csv": (
        table('Time,"kernel.all.load-1 minute","disk.all.read"', "2026-01-01 {clock},{n}.000,7.000"),
        ("told",),
        {"kernel.all.load-1 minute": RISING, "disk.all.read": 7},
    ),
    "InfluxDB 1": (
        table("name,time,host,used", "mem,{t}000000000,n1,4000", "swap,{t}000000000,n1,{n}"),
        (),
        {"mem.used": 4000, "swap.used": RISING},
    ),
    "InfluxDB 1, grouped by tags": (
        table("name,tags,time,mean", 'cpu,"cpu=cpu0,host=n1",{t},{n}', 'cpu,"cpu=cpu0,host=n2",{t},50'),
        (),
        {"mean": RISING},
    ),
    "InfluxDB 2, with tables of several shapes": (
        table(
            "#datatype,string,long\n,result,table,_time,_value,_field,_measurement,host",
            ",,0,{t},4000,used,mem,n1",
            ',,1,{t},"3 days,  0:0{n}",uptime_format,system,n1',
        )
        + table(
            "\n#group,false\n,result,table,_time,_value,_field,_measurement,device,host", ",,2,{t},{n},used,disk,a,n1"
        ),
        ("--metrics", "mem.used,disk.used"),
        {"mem.used": 4000, "disk.used": RISING},
    ),
    "Telegraf": (
        table("timestamp,measurement,tag_cpu,tag_host,field_usage", "{t},cpu,cpu0,n1,9{n}", "{t},cpu,cpu1,n1,1{n}"),
        (),
        {"field_usage": rising(50)},
    ),
    "Grafana, joined by time": (
        table(
            'sep=,\n"Time","load{instance=""n1:9100"", job=""node""}","load{instance=""n2:9100""}"', "{t}000,{n}%,7%"
        ),
        (),
        {"load": RISING},
    ),
    "Grafana, series to rows": (
        table("Time,Metric,Value", '{t},"{{__name__=""load"", instance=""n1""}}",{n}', '{t},"load{{host=n2}}",9'),
        (),
        {"load": RISING},
    ),
    "sadf, whose reports share a name": (
        table("# hostname;interval;timestamp;tps;rtps", "n1;1;{t};500.00;1.00")
        + f"n1;-1;{START};COM moved; again\n"
        + table("# hostname;interval;timestamp;DEV;tps", "n1;1;{t};sda;{n},00")
        + table("# hostname;interval;timestamp;INTR;CPU*", "n1;1;{t};sum;385.00;251.00;134.00"),
        (),
        {"tps.tps": 500, "rtps": 1, "DEV.tps": RISING, "CPU*": 385},
    ),
    "two exports with their columns in another order": (
        table("time,node,a,b", "{t},n1,{n},7", seconds=[0, 1, 2])
        + table("b,a,node,time", "7,{n},n1,{t}", seconds=[2, 3]),
        (),
        {"a": RISING, "b": 7},
    ),
    "comments and markers": (
        table("time,node,a", "{t},n1,{n}", "#{t},n1,99", "# the time, the node, a, b", "Failed to initialize NVML"),
        (),
        {"a": RISING},
    ),
    "a long table under other names": (
        table("date,host,sensor,value,logged", "{t},n1,fan,6100 RPM,{clock}", "{t},n1,power,{n} W,{clock}"),
        (),
        {"fan": 6100, "power": RISING},
    ),
    "statistics of each metric": (
        table("time,node,metric,mean,max", "{t},n1,cpu,{n},9", "{t},n1,mem,4000,4001"),
        (),
        {"cpu.mean": RISING, "mem.mean": 4000, "cpu.max": 9, "mem.max": 4001},
    ),
    "InfluxDB 2, pivoted": (
        table(",result,table,_time,_measurement,host,used,free", ",_result,0,{t},mem,n1,{n},7"),
        (),
        {"used": RISING, "free": 7},
    ),
    "pandas, with each node's rows numbered from 0": (
        table("index,time,node,a", "{n},{t},n1,{n}", "{n},{t},n2,9", "{n},{t},n3,9"),
        (),
        {"a": RISING},
    ),
    "pandas, with an export twice and the rows numbered again": (
        table(",time,node,a", "1{n},{t},n1,{n}", "2{n},{t},n1,{n}"),
        (),
        {"a": RISING},
    ),
    "a text that changes with each row": (
        table("time,node,local,a", "{t},n1,2026-01-01 {clock},{n}"),
        (),
        {"a": RISING},
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export(series, tool):
    text, flags, expected = EXPORTS[tool]
    assert series(text, *flags) == expected, series.err
    assert ("warning" in series.err) == ("several shapes" in tool)


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize("column", ["task", "cpu", "index", "gpu_id", "slot"])
def test_a_number_that_tells_rows_apart_is_a_tag(series, tmp_path, column, parquet):
    text = table(f"time,node,{column},CPUTime,RSS,ReadMB,WriteMB", *(f"{{t}},n1,{n},1,{n + 1}00,0,0" for n in (0, 1)))
    if parquet:
        pd.read_csv(io.StringIO(text)).to_parquet(text := tmp_path / "export.parquet")
    assert series(text, *PROFILE) == {"CPUTime": 2, "RSS": 300, "ReadMB": 0, "WriteMB": 0}
    assert ("'slot' is taken to tell them apart" in series.err) == (column == "slot")
    assert column not in series(text)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (table("# hostname;interval;timestamp;CPU;%user", "n1;1;{t};-1;50.00", "n1;1;{t};0;99.00"), "CPU is -1, 0"),
        (table("time,node,name,value,unit", "{t},n1,mem,50,%", "{t},n1,mem,4000,MB"), "unit is %, MB"),
        (table("time,node,what,value", "{t},n1,cpu,50", "{t},n1,mem,4000"), "what is cpu, mem"),
    ],
)
def test_what_may_be_unlike_is_not_combined_in_silence(series, text, rows):
    series(text)
    assert f"combines rows whose {rows};" in series.err


def test_one_wrong_row_makes_no_measurement_a_tag(series):
    text = table("time,node,gpu,watts", "{t},n1,100,7", seconds=range(9)) + f"{START},n1,0,7\n"
    assert series(text) == {"gpu": [50, 100, 100, 100], "watts": 7}
    assert "rows with different values" in series.err


def test_an_archive_of_a_table_serves_a_job_tag(series, tmp_path):
    flags = ("--day", "2026-01-01", "--timezone", "UTC", "--no-jobs", "--out", tmp_path / "archive")
    assert aad("backup", "--source", CASES / "jobid-column/export.csv", *flags).status == 0
    assert series(tmp_path / "archive", "--preset", "jobstats")["cgroup_cpu_user_seconds"] == 2


def test_a_measurement_is_no_tag_whatever_its_name(series):
    assert series(table("index,time,node,cpu,gpu", "{n},{t},n1,9{n},1")) == {"cpu": rising(90), "gpu": 1}


@pytest.mark.parametrize("batch", [20, 1000])
def test_rows_that_nothing_tells_apart_are_not_combined_in_silence(series, monkeypatch, batch):
    monkeypatch.setattr(columns, "_BATCH_CHARACTERS", batch)
    text = table("time,node,a,b", "{t},n1,9{n},1.5") + table("time,node,a,b", "{t},n1,1{n},1.5")
    assert series(text) == {"a": rising(50), "b": 1.5}
    assert series.err.count("rows with different values for n1 at 2026-01-01T00:00:00") == 1


def test_a_backup_also_counts_a_repeated_row_once(monkeypatch):
    monkeypatch.setattr(columns, "_BATCH_CHARACTERS", 100)
    parts = open_source(CASES / "repeated-rows/twice.csv").scan(Metric("CPUTime"), START, START + 9)
    assert [value for part in parts for value in part.values] == [1] * 5


@pytest.mark.parametrize(
    ("cells", "problem"),
    [(("900 MiB", "1.2 GiB"), "in MiB and in GiB"), (("950", "1.2 K"), "without a unit and in K"), (("1", "x"), "'x'")],
)
def test_a_bad_column_matters_only_if_it_is_asked_for(series, cells, problem):
    text = table("time,node,a,b", f"{{t}},n1,{{n}},{cells[0]}").replace(f"4,{cells[0]}", f"4,{cells[1]}")
    assert series(text) == {"a": RISING}
    assert problem in series.err
    assert not series(text, "--metrics", "b")
    assert problem in series.err.splitlines()[-1]


def test_a_unit_other_than_the_presets_is_pointed_out(series):
    series(table("time,node,CPUTime,RSS,ReadMB,WriteMB", "{t},n1,1,5 MiB,0,0"), *PROFILE)
    assert "RSS in MiB, where KiB is expected" in series.err


def test_a_part_with_another_delimiter_is_not_taken_for_markers(series):
    assert not series(table("time,node,a", "{t},n1,1") + table("time;node;a", "{t};n1;1"))
    assert "is not a time" in series.err


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, lambda text: pa.compress(text, "zstd", asbytes=True)])
def test_other_compressions(series, tmp_path, pack):
    (path := tmp_path / "packed").write_bytes(content := pack(table("time,node,a", "{t},n1,{n}").encode()))
    assert series(path) == {"a": RISING}
    path.write_bytes(content[:20] + bytes(30))
    with pytest.raises(InputError, match="damaged"):
        open_source(path).metric_names()
