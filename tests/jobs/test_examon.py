"""Generated jobs in tables of the shapes that ExaMon sites have, on a real Cassandra."""

from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from cassandra.query import BatchStatement, BatchType

from aadhpc.clients.cassandra import ROWS_A_PAGE
from aadhpc.core.config import JobsConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.jobs.examon import ExamonJobs
from aadhpc.testbed.samples import T0
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.servers.relay import Relay

DAY, HOUR = 86_400, 3600
TIMES = "start_time timestamp, end_time timestamp"
SHAPES = {
    "simplekey": f"job_id int PRIMARY KEY, nodes text, {TIMES}",
    "complexkey": f"user_id text, job_id text, node_list text, {TIMES}, PRIMARY KEY (user_id, start_time, job_id)",
    "job_info": f"job_id int, nodes text, {TIMES}, PRIMARY KEY (job_id, start_time, end_time)",
    "by_end": f"user_id text, job_id int, nodes text, {TIMES}, PRIMARY KEY (user_id, end_time, job_id)",
    "by_id": f"user_id text, job_id bigint, nodes text, {TIMES}, PRIMARY KEY (user_id, job_id)",
}
# Seconds after T0. The day from T0 has jobs 2 to 5.
SPANS = {
    1: (-2 * HOUR, -HOUR),
    2: (-40 * DAY, HOUR),
    3: (HOUR, 2 * HOUR),
    4: (DAY - 1, 2 * DAY),
    5: (-DAY, 3 * DAY),
    6: (DAY + 1, DAY + 2),
}
OLD_JOBS = ROWS_A_PAGE + 500


def stamp(seconds):
    return (T0 + seconds) * 1000


def create(cassandra, table, definition, rows):
    cassandra.create_keyspace("jobs")
    cassandra.session.execute(f'CREATE TABLE jobs."{table}" ({definition})')
    names = [f'"{name}"' for name in rows[0]]
    marks = ", ".join("?" * len(names))
    insert = cassandra.session.prepare(f'INSERT INTO jobs."{table}" ({", ".join(names)}) VALUES ({marks})')
    for first in range(0, len(rows), 1000):
        batch = BatchStatement(BatchType.UNLOGGED)
        for row in rows[first : first + 1000]:
            batch.add(insert, [row.get(name) for name in rows[0]])
        cassandra.session.execute(batch)


def open_jobs(cassandra, table, port=None, default_zone="Asia/Tokyo", **settings):
    url = urlsplit(f"cassandra://127.0.0.1:{port or cassandra.port}/jobs/{table}")
    return ExamonJobs(url, JobsConfig(**cassandra.access, **settings), default_zone)


def ids(jobs):
    return sorted(job.job_id for job in jobs)


def scans(cassandra, table):
    """How many reads of more than one partition the server has made of a table."""
    query = "SELECT count FROM system_views.local_scan_latency WHERE keyspace_name = 'jobs' AND table_name = %s"
    return cassandra.session.execute(query, [table]).one()[0]


@pytest.fixture(scope="module")
def tables(cassandra):
    spans = SPANS | {100 + number: (-400 * DAY - number, -399 * DAY) for number in range(OLD_JOBS)}
    for table, definition in SHAPES.items():
        rows = [
            {
                "job_id": str(job_id) if "job_id text" in definition else job_id,
                "node_list" if "node_list" in definition else "nodes": "davide[01-02]",
                "start_time": stamp(start),
                "end_time": stamp(end),
                **({"user_id": f"user{job_id % 3}"} if "user_id" in definition else {}),
            }
            for job_id, (start, end) in spans.items()
        ]
        create(cassandra, table, definition, rows)
    return cassandra


@pytest.mark.parametrize("table", SHAPES)
class TestEveryShape:
    def test_a_range_has_the_jobs_that_started_earlier_or_end_later(self, tables, table):
        jobs = open_jobs(tables, table).runs_between(T0, T0 + DAY)
        assert {int(job.job_id): (job.start - T0, job.end - T0) for job in jobs} == {n: SPANS[n] for n in (2, 3, 4, 5)}
        assert {job.nodes for job in jobs} == {("davide01", "davide02")}

    def test_open_ranges_and_more_jobs_than_a_page(self, tables, table):
        source = open_jobs(tables, table)
        assert ids(source.runs_between(T0 + DAY + 10, None)) == ["4", "5"]
        assert len(source.runs_between(None, T0)) == OLD_JOBS + 3

    def test_jobs_by_id(self, tables, table):
        asked = ["3", "1", "3", "99", "9" * 30, "it's", ""]
        assert ids(open_jobs(tables, table).runs_of(asked)) == ["1", "3"]


@pytest.mark.parametrize("table", ["simplekey", "job_info"])
def test_a_job_id_that_is_the_key_needs_no_scan(tables, table):
    source, before = open_jobs(tables, table), scans(tables, table)
    assert ids(source.runs_of(["2", "5", "99"])) == ["2", "5"]
    assert scans(tables, table) == before
    source.runs_between(T0, T0 + DAY)
    assert scans(tables, table) > before


@pytest.mark.parametrize("table", ["complexkey", "by_end", "by_id"])
def test_a_clustering_column_spares_reading_the_old_jobs(tables, table):
    with Relay(tables.port) as relay:
        source = open_jobs(tables, table, relay.port)
        assert source.runs_of(["3"]) if table == "by_id" else source.runs_between(T0, T0 + DAY)
        for_a_few = relay.received
        source.runs_between(None, None)
        assert for_a_few < relay.received / 20


def test_every_field_of_job_info_and_its_arrays(cassandra):
    definition = (
        f"job_id int, {TIMES}, submit_time timestamp, user_id int, account text, partition text, qos text, name text, "
        "job_state text, run_time int, nodes text, num_cpus int, tres_alloc_str text, array_job_id int, "
        "array_task_id int, admin_comment text, PRIMARY KEY (job_id, start_time, end_time)"
    )
    plain = {"job_id": 10, "start_time": stamp(0), "end_time": stamp(60), "submit_time": stamp(-5), "user_id": 1001}
    plain |= {"account": "bio", "partition": "gpu", "qos": "long", "name": "fold", "job_state": "COMPLETED"}
    plain |= {"run_time": 60, "nodes": "r1n[1,3]", "num_cpus": 64, "tres_alloc_str": "cpu=64,gres/gpu=4"}
    plain |= {"array_job_id": 0, "array_task_id": None, "admin_comment": "seen"}
    running = {"job_state": "RUNNING", "end_time": stamp(DAY)}
    tasks = [plain | {"job_id": 22 - task, "array_job_id": 20, "array_task_id": task} for task in range(3)]
    requeued = [plain | {"job_id": 30, "start_time": stamp(start), "end_time": stamp(start + 60)} for start in (0, 90)]
    rows = [plain, plain | running, plain | running | {"job_id": 11}, *tasks, *requeued]
    create(cassandra, "job_info_m100", definition, rows)
    source = open_jobs(cassandra, "job_info_m100")
    assert source.runs_of(["10"]) == [
        Job(
            job_id="10",
            raw_id="10",
            nodes=("r1n1", "r1n3"),
            start=T0,
            end=T0 + 60,
            submit=T0 - 5,
            state="COMPLETED",
            user="1001",
            account="bio",
            partition="gpu",
            qos="long",
            name="fold",
            cpus=64,
            gpus=4,
            comments={"AdminComment": "seen"},
        )
    ]
    assert [job.start - T0 for job in source.runs_of(["30"])] == [0, 90]
    assert ids(source.runs_of(["21"])) == ["20_1"]
    assert scans(cassandra, "job_info_m100") == 0
    assert ids(source.runs_of(["20"])) == ["20_0", "20_1", "20_2"]
    assert [job.raw_id for job in source.runs_of(["20_0"])] == ["22"]
    assert [(job.job_id, job.end) for job in source.runs_between(T0 + 2 * DAY, None)] == [("11", None)]


def test_an_index_on_the_job_id_is_used(cassandra):
    rows = [{"user_id": "ada", "job_id": f"{n}.io01", "start_time": stamp(n), "node_list": "n1"} for n in range(2000)]
    create(cassandra, "indexed", SHAPES["complexkey"], rows)
    cassandra.session.execute("CREATE INDEX by_job ON jobs.indexed (job_id)")
    built = """SELECT * FROM system."IndexInfo" WHERE table_name = 'jobs' AND index_name = 'by_job'"""
    wait_for(lambda: cassandra.session.execute(built).one(), "the index to be built")
    with Relay(cassandra.port) as relay:
        source = open_jobs(cassandra, "indexed", relay.port)
        assert ids(source.runs_of(["7.io01"])) == ["7.io01"]
        for_one = relay.received
        assert len(source.runs_between(None, None)) == 2000
        assert for_one < relay.received / 5


def test_wall_clock_timestamps_and_a_sites_own_column_names(cassandra):
    def wall(text):
        return datetime.fromisoformat(f"2026-{text}Z")

    spans = {1: ("07-01T12:00", "07-01T12:30"), 2: ("01-01T12:00", "01-01T12:30"), 3: ("10-25T02:50", "10-25T02:10")}
    rows = [
        {"who": "ada", "Nr": number, "from": wall(start), "to": wall(end), "where": ["a1", "a2"]}
        for number, (start, end) in spans.items()
    ]
    definition = 'who text, "Nr" int, "from" timestamp, "to" timestamp, "where" list<text>, PRIMARY KEY (who, "from")'
    create(cassandra, "Rome", definition, rows)
    columns = {"job_id": "Nr", "start": "from", "end": "to", "nodes": "where", "user": "who"}
    source = open_jobs(cassandra, "Rome", timezone="Europe/Rome", columns=columns)
    in_utc = {
        job.job_id: [f"{datetime.fromtimestamp(time, UTC):%H:%M}" for time in job.span]
        for job in source.runs_between(None, None)
    }
    assert in_utc == {"1": ["10:00", "10:30"], "2": ["11:00", "11:30"], "3": ["00:50", "01:10"]}
    (job,) = source.runs_between(wall("07-01T09:59").timestamp(), wall("07-01T10:01").timestamp())
    assert (job.job_id, job.user, job.nodes) == ("1", "ada", ("a1", "a2"))


def test_times_as_text_or_numbers_and_a_bad_row_fails_only_its_own_range(cassandra):
    rows = [
        {"job_id": 1, "nodes": "n1", "start_time": "2026-12-20 21:00:00", "end_time": T0 + 60},
        {"job_id": 2, "nodes": "n[1", "start_time": "2026-12-22 21:00:00", "end_time": None},
    ]
    create(cassandra, "untyped", "job_id int PRIMARY KEY, nodes text, start_time text, end_time bigint", rows)
    source = open_jobs(cassandra, "untyped")
    assert [job.span for job in source.runs_between(T0, T0 + DAY)] == [(T0, T0 + 60)]
    with pytest.raises(InputError, match=r"untyped, job 2: nodes: 'n\[1' is not a host list"):
        source.runs_between(T0, None)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ("simplkey", {}, "no table 'simplkey'. Did you mean 'simplekey'"),
        ("", {}, "write it as cassandra://host:9042/keyspace/table"),
        ("simplekey", {"columns": {"ends": "end_time"}}, "unknown key 'ends'. Did you mean 'end'"),
        ("simplekey", {"columns": {"end": "endtime"}}, "no column 'endtime'. Did you mean 'end_time'"),
        ("simplekey", {"timezone": "Europe/Roma"}, "Did you mean 'Europe/Rome'"),
    ],
)
def test_a_wrong_setting_is_named(tables, table, settings, message):
    with pytest.raises(InputError, match=message):
        open_jobs(tables, table, **settings).runs_of(["1"])


def test_a_column_that_cannot_be_found_is_asked_for(cassandra):
    create(cassandra, "nameless", f"job_id int PRIMARY KEY, machines text, {TIMES}", [{"job_id": 1}])
    with pytest.raises(InputError, match=r"no nodes column; name it under jobs\.columns.*machines"):
        open_jobs(cassandra, "nameless").runs_of(["1"])
