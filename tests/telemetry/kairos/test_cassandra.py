"""The direct reader against generated points that real KairosDB releases wrote to a real Cassandra."""

import struct

import numpy as np
import pytest

from aadhpc import open_source
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric
from aadhpc.telemetry.kairos import cassandra as reader
from aadhpc.telemetry.kairos.rows import THREE_WEEKS
from aadhpc.testbed.samples import T0, make_job
from aadhpc.testbed.servers.cassandra import start_kairosdb_on
from tests.telemetry.contract import JOB, RECORDING, StoreContract

AT = T0 * 1000
ROW = AT // THREE_WEEKS * THREE_WEEKS
TOP_BIT = ROW + 2**30  # where a shifted column name turns negative in Java
EDGES = [ROW - 1, ROW, ROW + 1, TOP_BIT - 1, TOP_BIT, TOP_BIT + 1, ROW + THREE_WEEKS - 1, ROW + THREE_WEEKS]
AWKWARD_TAGS = {"a:b=c": "=x:y=", "unit": "°C:", "\U0001f600": "1", "\uff21": "2"}


def direct(cassandra, keyspace="kairosdb", tls=False, **settings):
    return open_source(cassandra.location(keyspace, tls=tls), config=SourceConfig(**cassandra.access, **settings))


def series(name, points, **tags):
    return {"name": name, "tags": tags, "datapoints": [list(point) for point in points]}


def scanned(source, name, start=0, end=2 * T0, **selection):
    """(milliseconds, value) pairs."""
    return sorted(
        (time // 1000, value)
        for part in source.scan(Metric(name), start, end, **selection)
        for time, value in zip(part.times.tolist(), np.array(part.values, object).tolist(), strict=True)
    )


def read(source, name, start, end, node="n1"):
    streams = source.read(JOB, node, [Metric(name)], start, end)
    return [(one.tags, one.times.tolist(), one.values.tolist()) for one in streams]


class WrittenByKairosDB(StoreContract):
    """For each row format. A subclass's `writer` is a KairosDB that writes to its `keyspace`."""

    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, cassandra, writer):
        writer.load(RECORDING)
        return direct(cassandra, cls.keyspace)

    def test_ranges_across_rows_and_the_top_bit_of_the_column(self, source, writer):
        points = [(time, number) for number, time in enumerate(EDGES)]
        writer.put([series("edges", points, node="n1")])
        for first, (start, _) in enumerate(points):
            for stop, (end, _) in enumerate(points[first:], first):
                assert scanned(source, "edges", start / 1000, end / 1000) == points[first:stop]
        assert read(source, "edges", 0, 2 * T0) == [({}, [time / 1000 for time in EDGES], list(range(len(EDGES))))]

    def test_a_node_with_a_domain(self, source, writer):
        writer.put([series("far", [(AT, 1)], node="n1.example.org"), series("far", [(AT, 2)], node="n10")])
        assert read(source, "far", T0, T0 + 1) == [({}, [T0], [1])]

    def test_tags_that_are_escaped_in_the_row_key(self, source, writer):
        writer.put([series("PSC-MIB::out", [(AT, 1.5)], node="n=1:", **AWKWARD_TAGS)])
        assert read(source, "PSC-MIB::out", T0, T0 + 1, "n=1:") == [(AWKWARD_TAGS, [T0], [1.5])]

    def test_a_read_merges_longs_and_doubles_as_kairosdb_does_and_a_scan_keeps_each_type(self, source, writer):
        values = [1, 2.5, "ok \U0001f600\0é", -300, 2**63 - 1, -(2**63), -0.125]
        points = [(AT + 1000 * second, value) for second, value in enumerate(values)]
        writer.put([series("typed", points, node="n1", ts="1s")])
        ((_, _, numbers),) = streams = read(source, "typed", T0, T0 + 10)
        assert streams == read(open_source(writer.location), "typed", T0, T0 + 10)
        assert numbers == [float(value) for value in values if not isinstance(value, str)]
        assert repr(scanned(source, "typed")) == repr(points)


class TestRelease13(WrittenByKairosDB):
    keyspace = "kairosdb"

    @pytest.fixture(scope="class")
    @classmethod
    def writer(cls, kairosdb_on_cassandra):
        return kairosdb_on_cassandra


class TestRelease12(WrittenByKairosDB):
    keyspace = "Release12"

    @pytest.fixture(scope="class")
    @classmethod
    def writer(cls, cassandra, tmp_path_factory):
        with start_kairosdb_on(cassandra, f'"{cls.keyspace}"', tmp_path_factory.mktemp("kairosdb"), "1.2") as server:
            yield server


class TestRelease13OverTheDataOf12(WrittenByKairosDB):
    keyspace = "upgraded"

    @pytest.fixture(scope="class")
    @classmethod
    def writer(cls, cassandra, tmp_path_factory):
        with start_kairosdb_on(cassandra, cls.keyspace, tmp_path_factory.mktemp("kairosdb"), "1.2") as server:
            server.put([series("upgraded", [(AT, 1)], node="n1")])
        with start_kairosdb_on(cassandra, cls.keyspace, tmp_path_factory.mktemp("kairosdb")) as server:
            yield server

    def test_points_from_before_and_after_the_upgrade(self, cassandra, source, writer):
        writer.put([series("upgraded", [(AT + 1, 2)], node="n1")])
        assert "LEGACY" in [row.value for row in cassandra.session.execute("SELECT value FROM upgraded.spec")]
        assert scanned(source, "upgraded") == [(AT, 1), (AT + 1, 2)]


def test_rows_in_seconds_give_the_same_points_as_kairosdb(cassandra, tmp_path):
    """These rows start every half hour, and not on a whole second, which moves their points."""
    points = [(AT + 1000 * second, second) for second in range(0, 7200, 10)]
    with start_kairosdb_on(cassandra, "seconds", tmp_path, row_time_unit="SECONDS") as writer:
        writer.put([series("slow", points, node="n1")])
        expected = read(open_source(writer.location), "slow", T0 - 5, T0 + 7205)
    source = direct(cassandra, "seconds")
    assert read(source, "slow", T0 - 5, T0 + 7205) == expected
    pieces = [
        point for first in range(-1, 7200, 601) for point in scanned(source, "slow", T0 + first, T0 + first + 601)
    ]
    assert [value for _, value in pieces] == [value for _, value in points]
    assert all(0 <= given - stored < 1000 for (given, _), (stored, _) in zip(points, pieces, strict=True))


def _write_old_row(cassandra, keyspace, metric, key, cells):
    """As releases before 1.2 did. The bytes are spelt out here, because no such release was run."""
    execute = cassandra.session.execute
    execute(f"INSERT INTO {keyspace}.row_key_index (key, column1) VALUES (%s, %s)", (metric.encode(), key))
    execute(f"INSERT INTO {keyspace}.string_index (key, column1) VALUES (%s, %s)", (b"metric_names", metric))
    for column, cell in cells.items():
        values = (key, column.to_bytes(4), cell)
        execute(f"INSERT INTO {keyspace}.data_points (key, column1, value) VALUES (%s, %s, %s)", values)


def test_a_keyspace_from_before_12_with_untyped_rows(cassandra):
    cassandra.create_keyspace("ancient")
    for table, column in (("data_points", "blob"), ("row_key_index", "blob"), ("string_index", "text")):
        columns = f"key blob, column1 {column}, value blob, PRIMARY KEY (key, column1)"
        cassandra.session.execute(f"CREATE TABLE ancient.{table} ({columns})")
    first, second = (b"old\0" + struct.pack(">q", time) for time in (ROW, ROW + THREE_WEEKS))
    untyped = {0: b"", 2: b"\1\x2c", 5: b"\1" + struct.pack(">f", 1.5), 2**31: b"\xff" * 8}
    untyped[2**31 + 3] = b"\2" + struct.pack(">d", 0.1)
    _write_old_row(cassandra, "ancient", "old", first + b"node=n1:port=a=:1:", untyped)
    _write_old_row(cassandra, "ancient", "old", second + b"\0\x0bkairos_longnode=n1:port=a=:1:", {0: b"\xd8\4"})
    source = direct(cassandra, "ancient")
    points = [(ROW, 0), (ROW + 1, 300), (ROW + 2, 1.5), (TOP_BIT, -1), (TOP_BIT + 1, 0.1), (ROW + THREE_WEEKS, 300)]
    assert source.metric_names() == ["old"]
    assert repr(scanned(source, "old")) == repr(points)
    assert scanned(source, "old", (ROW + 2) / 1000, (TOP_BIT + 1) / 1000) == points[2:4]
    assert read(source, "old", 0, 2 * T0) == [({"port": "a:1"}, [t / 1000 for t, _ in points], [v for _, v in points])]


def test_a_row_in_both_indexes_is_read_once(cassandra, kairosdb_on_cassandra):
    kairosdb_on_cassandra.put([series("both", [(AT, 7)], node="n1")])
    _write_old_row(cassandra, "kairosdb", "both", b"both\0" + struct.pack(">q", ROW) + b"\0\x0bkairos_longnode=n1:", {})
    assert scanned(direct(cassandra), "both") == [(AT, 7)]


def test_a_type_that_is_not_known_fails_a_scan_and_is_passed_over_by_a_read(cassandra, kairosdb_on_cassandra):
    key = b"wave\0" + struct.pack(">q", ROW) + b"\0\x0ekairos_complexnode=n1:"
    _write_old_row(cassandra, "kairosdb", "wave", key, {AT - ROW: bytes(16)})
    source = direct(cassandra)
    assert read(source, "wave", T0, T0 + 1) == []
    with pytest.raises(InputError, match=r"the metric wave .*kairos_complex.* kairosdb://"):
        scanned(source, "wave")


def test_the_node_tag_and_the_filters_of_the_site_and_the_job(cassandra, kairosdb_on_cassandra):
    tags = [("a", "7"), ("a", "8"), ("b", "7")]
    kairosdb_on_cassandra.put(
        [series("cgroup", [(AT, value)], host="m1", cluster=name, job=job) for value, (name, job) in enumerate(tags)]
        + [series("cgroup", [(AT, 9)], cluster="a")]
    )
    source = direct(cassandra, node_tag="host", tags={"cluster": "a"})
    (one,) = source.read(make_job(job_id="8"), "m1", [Metric("cgroup", job_tag="job")], T0, T0 + 1)
    assert (one.tags, one.values.tolist()) == ({"cluster": "a", "job": "8"}, [1])
    assert source.nodes_with(Metric("cgroup"), T0, T0 + 1) == ["", "m1"]
    assert scanned(source, "cgroup", node="") == [(AT, 9)]
    assert scanned(source, "cgroup") == [(AT, 0), (AT, 1), (AT, 9)]


def test_many_long_rows_come_in_pages_and_one_read_has_a_limit(cassandra, kairosdb_on_cassandra, monkeypatch):
    points = [(AT + offset, offset) for offset in range(250)]
    kairosdb_on_cassandra.put([series("paged", points, node="n1", core=str(core)) for core in range(20)])
    monkeypatch.setattr(reader, "NUMBERS_A_PAGE", 100)
    source = direct(cassandra)
    parts = list(source.scan(Metric("paged"), T0, T0 + 1))
    assert max(len(part.times) for part in parts) == 100
    for core in range(20):
        assert [value for part in parts if part.tags["core"] == str(core) for value in part.values] == list(range(250))
    monkeypatch.setattr(reader, "MAX_POINTS_A_READ", 1000)
    with pytest.raises(InputError, match="over 1,000 points; narrow the metrics"):
        read(source, "paged", T0, T0 + 1)


@pytest.mark.parametrize(("long_listing", "seconds", "seen"), [(2, 3600, 2), (1, 3600, 1), (1, 0, 2)])
def test_only_a_long_list_of_series_is_kept_and_not_for_ever(
    cassandra, kairosdb_on_cassandra, monkeypatch, long_listing, seconds, seen
):
    monkeypatch.setattr(reader, "LONG_LISTING", long_listing)
    monkeypatch.setattr(reader, "LISTING_KEPT_SECONDS", seconds)
    source, name = direct(cassandra), f"listed.{long_listing}.{seconds}"
    for node in ("n1", "n2"):
        kairosdb_on_cassandra.put([series(name, [(AT, 1)], node=node)])
        nodes = source.nodes_with(Metric(name), T0, T0 + 1)
    assert len(nodes) == seen


@pytest.mark.parametrize(
    ("keyspace", "message"),
    [("kairos", "no keyspace 'kairos'. Did you mean 'kairosdb'"), ("system_auth", "does not hold KairosDB's tables")],
)
def test_a_wrong_keyspace_is_named(cassandra, kairosdb_on_cassandra, keyspace, message):
    with pytest.raises(InputError, match=message):
        direct(cassandra, keyspace).metric_names()


@pytest.mark.parametrize("path", ["", "/kairosdb/data_points", "/a;b"])
def test_the_address_must_end_in_a_keyspace(path):
    with pytest.raises(InputError, match="write it as cassandra://host:9042/keyspace"):
        open_source(f"cassandra://127.0.0.1{path}")
