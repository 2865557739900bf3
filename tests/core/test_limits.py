"""Input past a limit in docs/reference.md is refused, and large honest input is not."""

import gzip
import stat

import pyarrow as pa
import pyarrow.parquet
import pytest

from aadhpc import read_jobs
from aadhpc.core.errors import InputError
from aadhpc.jobs.formats.delimited import Splitter
from aadhpc.jobs.history import read_history
from aadhpc.slurm.hostlist import expand_hosts
from aadhpc.tables import reader as tables
from aadhpc.testbed.samples import T0
from tests.backup.archive import back_up
from tests.support import aad

JOBS = f"job_id,nodes,start,end\n1,n1,{T0},{T0 + 86_400}\n"
METRICS = f"timestamp,node,m\n{T0},n1,1\n{T0 + 1},n1,2\n"
SACCT = "JobID|NodeList|Start|End|JobName\n1|"


@pytest.fixture
def series(tmp_path):
    def run(*flags, jobs=JOBS, metrics=METRICS):
        for name, content in (("jobs", jobs), ("metrics", metrics)):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return aad("series", 1, "--source", tmp_path / "metrics", "--jobs", tmp_path / "jobs", *flags)

    return run


def test_a_job_of_centuries(series):
    series("--step", 3600, jobs=f"job_id,nodes,start,end\n1,n1,{T0},2400-01-01\n").fails_with(2, "1,000 days")


def test_a_tiny_step(series):
    series("--step", 0.001).fails_with(2, "50,000,000", "--step")


def test_a_gap_of_very_many_steps(series, tmp_path):
    (tmp_path / "config").write_text("series: {max_gap: 86400}")
    series("--step", 0.01, "--config", tmp_path / "config").fails_with(2, "max_gap", "100,000")


@pytest.mark.parametrize(("name", "start"), [("jobs", JOBS), ("jobs", SACCT), ("metrics", METRICS)])
def test_a_huge_line_and_a_gzip_bomb(series, name, start):
    huge = start.encode() + b"x" * (2 * tables.MAX_LINE)
    series(**{name: huge}).fails_with(2, "a line of over")
    series(**{name: gzip.compress(huge)}).fails_with(2, "500 times its size")


@pytest.mark.parametrize("read", [read_jobs, read_history])
@pytest.mark.parametrize(
    ("line", "pack", "why"),
    [
        (b"\n", gzip.compress, "500 times its size"),
        (b"||||\n", gzip.compress, "500 times its size"),
        (b"\n", bytes, "empty lines in a row"),
    ],
    ids=["gzipped newlines", "gzipped empty rows", "newlines"],
)
def test_a_flood_of_short_lines_is_refused_before_they_are_parsed(tmp_path, monkeypatch, read, line, pack, why):
    parsed, is_blank = [], Splitter._is_passed_over
    monkeypatch.setattr(Splitter, "_is_passed_over", lambda *row: parsed.append(row) or is_blank(*row))
    monkeypatch.setattr(tables, "MAX_EMPTY_LINES", 1000)
    (tmp_path / "jobs").write_bytes(pack(f"{SACCT}n1|{T0}|{T0}|a\n".encode() + line * (9_000_000 // len(line))))
    with pytest.raises(InputError, match=why):
        read(tmp_path / "jobs")
    assert len(parsed) < 10


def test_a_huge_header(series):
    series(metrics="timestamp,node," + "m," * 200_000).fails_with(2, "100,000 columns")
    series(metrics="timestamp,node," + "metric," * 200_000).fails_with(2, "a header of over")


def test_parquet_that_claims_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_ALWAYS_UNPACKED_GROUP", 0)
    monkeypatch.setattr(tables, "MAX_ROWS", 9)
    for names, why in ((["x" * (8 << 20)], "500 times its size"), (["x"] * 10, "over 9 rows")):
        pyarrow.parquet.write_table(pa.table({"job_id": names}), tmp_path / "jobs", compression="zstd")
        aad("jobs", "--jobs", tmp_path / "jobs").fails_with(2, why)


@pytest.mark.full
def test_steady_telemetry_is_no_bomb(series):
    rows = "".join(f"{T0 + second},n1{',0' * 100}\n" for second in range(30_000))
    steady = gzip.compress(f"timestamp,node,{','.join(f'm{number}' for number in range(100))}\n{rows}".encode(), 6)
    assert series("--step", 3600, "--metrics", "m0", metrics=steady).status == 0


@pytest.mark.parametrize(
    ("text", "why"),
    [("n[1-999999999999]", "200,000 nodes"), ("n[1-999]x[1-999]", "200,000 nodes"), ("n" * 256, "255 characters")],
)
def test_a_host_list_that_is_too_large(text, why):
    with pytest.raises(ValueError, match=why):
        expand_hosts(text)


def test_every_other_node_of_a_large_machine_is_not():
    assert len(expand_hosts(f"nid[{','.join(f'{number:05}' for number in range(0, 20_000, 2))}]")) == 10_000


@pytest.mark.parametrize(("before", "after"), [(None, 0o700), (0o755, 0o750)])
def test_an_archive_is_closed_to_ordinary_users(tmp_path, before, after):
    (tmp_path / "metrics").write_text(METRICS)
    if before:
        (tmp_path / "archive").mkdir()
        (tmp_path / "archive").chmod(before)
    assert back_up(tmp_path / "metrics", tmp_path / "archive").status == 0
    assert stat.S_IMODE((tmp_path / "archive").stat().st_mode) == after
