"""The folder's files: what is written comes back, and damage costs only what follows it."""

import gzip
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc import open_source
from aadhpc.core.errors import AadError, InputError, UnavailableError
from aadhpc.core.metrics import Metric
from aadhpc.probe.counters import NODE_COLUMNS, UP, Reading
from aadhpc.probe.folder import MARKER, FolderSink
from aadhpc.telemetry.files.probe_folder import ProbeFolderSource
from aadhpc.testbed.samples import T0, make_job

DAY = 86_400


def write(sink, seconds, node="n1"):
    for second in seconds:
        sink.write([Reading(node, (("since", "0"),), 1000 * (T0 + second), NODE_COLUMNS, (second * second,))])


def seconds_in(folder, node="n1"):
    streams = list(ProbeFolderSource(folder).read(make_job(), node, [Metric(UP)], T0, T0 + 3 * DAY))
    assert all(((one.times - T0) ** 2 == one.values).all() for one in streams)
    return [second for one in streams for second in (one.times - T0).tolist()]


def test_a_series_runs_on_through_hours_and_days(tmp_path):
    write(FolderSink(tmp_path), seconds := [1, 3599, 3600, DAY // 2 - 1, DAY // 2, DAY])
    assert seconds_in(tmp_path) == seconds
    assert UP in open_source(tmp_path).metric_names()


def test_a_reading_that_was_written_twice_comes_once(tmp_path):
    write(FolderSink(tmp_path), [1, 2, 3])
    write(FolderSink(tmp_path), [2, 3, 4])
    assert seconds_in(tmp_path) == [1, 2, 3, 4]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A file, its content, and its size after each of twenty readings."""
    sink, sizes = FolderSink(folder := tmp_path_factory.mktemp("counts")), []
    for second in range(20):
        write(sink, [second])
        (path,) = folder.glob("*/*/*")
        sizes.append(path.stat().st_size)
    return path, path.read_bytes(), sizes


@given(st.integers(0, 500), st.sampled_from([b"", bytes(4096), b"\xff" * 99]) | st.binary())
def test_a_damaged_tail_costs_only_itself(written, cut, rubbish):
    path, content, sizes = written
    path.write_bytes(damaged := content[:cut] + rubbish)
    whole = sum(damaged[:size] == content[:size] for size in sizes)
    assert seconds_in(path.parents[2]) == list(range(whole))


def test_damage_is_logged_and_other_files_are_still_read(tmp_path, caplog):
    write(FolderSink(tmp_path), [1, 3601])
    (first := min(tmp_path.glob("*/*/*"))).write_bytes(gzip.compress(b"not counts\n"))
    assert seconds_in(tmp_path) == [3601]
    assert f"{first} is damaged" in caplog.text


def test_a_file_that_is_removed_is_replaced_and_not_continued(tmp_path):
    write(sink := FolderSink(tmp_path), [1])
    next(tmp_path.glob("*/*/*")).unlink()
    with pytest.raises(FileNotFoundError):
        write(sink, [2])
    write(sink, [2, 3])
    assert seconds_in(tmp_path) == [2, 3]


def test_a_probe_that_was_given_its_nodes_domain(tmp_path):
    write(FolderSink(tmp_path), [1], "n1.example.org")
    assert (seconds_in(tmp_path, "n1"), seconds_in(tmp_path, "n")) == ([1], [])


@pytest.mark.parametrize("node", ["..", "../n2", "a b/ü%2F", ".hidden"])
def test_a_nodes_name_stays_a_name(tmp_path, node):
    write(FolderSink(tmp_path), [1], node)
    assert seconds_in(tmp_path, node) == [1]
    assert ProbeFolderSource(tmp_path).nodes_with(Metric(UP), T0, T0 + 9) == [node]


@pytest.mark.parametrize(("mode", "folders", "files"), [(0o777, 0o755, 0o644), (0o2770, 0o2750, 0o640)])
def test_readers_are_those_of_the_folder_and_only_its_owner_can_write(tmp_path, mode, folders, files):
    tmp_path.chmod(mode)
    write(FolderSink(tmp_path), [1])
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {folders, files}


def test_a_link_is_not_followed(tmp_path):
    for name in ("counts", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "counts/2026-12-20").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(AadError, match="is a link"):
        write(FolderSink(tmp_path / "counts"), [1])
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_newer_format_is_refused_and_a_missing_folder_is_no_empty_one(tmp_path):
    (tmp_path / MARKER).write_text('{"version": 2}')
    with pytest.raises(InputError, match="version"):
        ProbeFolderSource(tmp_path)
    with pytest.raises(UnavailableError, match="check that it is mounted"):
        seconds_in(tmp_path / "absent")
