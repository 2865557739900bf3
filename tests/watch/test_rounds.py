import json
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from aadhpc import open_source
from aadhpc.core.config import AlertsConfig, Config, ExemptConfig, JobsConfig, WatchConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.metrics import Metric
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.service.watch.feeds import StoreFeed
from aadhpc.service.watch.rounds import Watch
from aadhpc.service.watch.setup import open_watch
from aadhpc.site import Site
from aadhpc.store.database import Database
from aadhpc.store.journal import Journal
from aadhpc.telemetry.recent import RecentSamples
from aadhpc.testbed.samples import T0, MemorySource, write_long_csv
from aadhpc.testbed.servers.prometheus import start_prometheus
from tests.service.stand_in import fail
from tests.watch.rig import BUSY, CALM, LOAD, UNFAMILIAR, MemoryStore, by_minute, model_of, running

HEADER = "job_id,user,nodes,start,end,state,gpus\n"


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "verdicts.db")) as database:
        yield database


@pytest.fixture
def start_watch(tmp_path, database):
    """Its alerts stay in the store, because no sender runs."""

    def start(store, *rows, metric=LOAD, fallback=None, **settings):
        (jobs := tmp_path / "jobs.csv").write_text(HEADER + "\n".join(rows or [f"1,ada,n1,{T0},,,"]))
        config = replace(Config(jobs=JobsConfig(str(jobs)), alerts=AlertsConfig(command=("true",))), **settings)
        stores = [store, fallback] if fallback else [store]
        feeds = [StoreFeed(one, lambda: open_source(store.location), config.watch) for one in stores]
        scorer = Scorer([Pair(one, model_of(metric)) for one in stores], exempt=config.exempt)
        return Watch(config, scorer, feeds, database)

    return start


def alerts_in(database):
    with database.transaction() as transaction:
        return [json.loads(record) for (record,) in transaction.execute("SELECT record FROM alerts")]


def outcomes(records):
    return {record["job_id"]: record["reason"] or record["verdict"] for record in records}


def test_a_job_that_the_first_source_lacks_is_checked_in_the_next(start_watch):
    near, far = MemoryStore([("n1", by_minute([CALM]))]), MemoryStore([(n, by_minute([BUSY])) for n in ("n1", "n2")])
    watch = start_watch(near, f"1,ada,n1,{T0},,,", f"2,ada,n2,{T0},,,", fallback=far)
    records = watch.round(T0 + 60)
    assert outcomes(records) == {"1": "normal", "2": "suspect"}
    assert records[1]["detail"] == "memory:// had no data for it"
    near.error = UnavailableError("it is down")
    with pytest.raises(UnavailableError):
        watch.round(T0 + 61)


def test_a_source_that_is_read_job_by_job_is_watched_like_a_store(start_watch, database):
    recording = [("n1", by_minute([CALM, BUSY]))]
    of_store = start_watch(MemoryStore(recording))
    site = Site(of_store.config)
    site.pairs = [Pair(source := MemorySource(recording), model_of())]
    watch = open_watch(site, database, once=False)
    for now, verdict in ((T0 + 60, "normal"), (T0 + 120, "suspect")):
        (own,), (other,) = watch.round(now), of_store.round(now)
        assert (own["verdict"], own["score"]) == (verdict, other["score"])
    source.read = fail
    with pytest.raises(UnavailableError):
        watch.round(T0 + 180)


def test_one_alert_comes_after_three_suspect_checks_in_a_row_across_restarts(start_watch, database):
    levels = [CALM, BUSY, BUSY, CALM, BUSY, BUSY, BUSY, BUSY, CALM, BUSY, BUSY, BUSY]
    store, seen = MemoryStore([("n1", by_minute(levels))]), []
    for minute in range(1, len(levels) + 1):
        (record,) = start_watch(store).round(T0 + 60 * minute)
        seen.append((record["checks"], len(alerts_in(database))))
    assert seen == list(zip([0, 1, 2, 0, 1, 2, 3, 4, 0, 1, 2, 3], [0] * 6 + [1] * 6, strict=True))
    (alert,) = alerts_in(database)
    assert alert.items() >= {"job_id": "1", "user": "ada", "node": "n1", "end": None, "flagged": True}.items()
    assert "2026-12-20T12:06:00" <= alert["window_start"] < alert["window_end"] <= "2026-12-20T12:07:01"
    with database.transaction() as transaction:
        assert not transaction.execute("SELECT * FROM verdicts").fetchall()


def test_a_suspended_job_is_not_alerted_again_but_a_requeued_one_is(start_watch, database):
    store, once = MemoryStore([("n1", by_minute([BUSY] * 5))]), WatchConfig(checks=1)
    for minute, start, state in [(1, 0, "RUNNING"), (2, 0, "SUSPENDED"), (3, 0, "RUNNING")]:
        start_watch(store, f"1,ada,n1,{T0 + start},,{state},", watch=once).round(T0 + 60 * minute)
    assert len(alerts_in(database)) == 1
    start_watch(store, f"1,ada,n1,{T0 + 200},,RUNNING,", watch=once).round(T0 + 300)
    assert len(alerts_in(database)) == 2


def test_a_job_flagged_before_there_was_a_channel_is_alerted_once_there_is(start_watch, database):
    store, once = MemoryStore([("n1", by_minute([BUSY] * 2))]), WatchConfig(checks=1)
    assert start_watch(store, watch=once, alerts=AlertsConfig()).round(T0 + 60)[0]["flagged"]
    start_watch(store, watch=once).round(T0 + 120)
    assert len(alerts_in(database)) == 1


def test_only_a_job_that_is_plainly_suspect_is_alerted(start_watch, database):
    levels = {f"n{number}": BUSY for number in range(1, 10)} | {"calm": CALM, "odd": UNFAMILIAR}
    store = MemoryStore([(node, by_minute([level] * 10)) for node, level in levels.items()])
    rows = {
        f"1,ada,n1,{T0},,,": "suspect",
        f"2,ada,calm,{T0},,,": "normal",
        f"3,ada,odd,{T0},,,": "unfamiliar",
        f"4,ada,n2,{T0},,,1": "gpu-job",
        f"5,ada,n3,{T0},,,": "shared-node",
        f"6,bob,n3,{T0},,,": "exempt",
        f"7,ada,n4,{T0},,,": "shared-node",
        f"8,bob,n4,{T0},{T0 + 595},COMPLETED,": None,
        f"9,ada,n5,{T0 + 597},,,": "too-short",
        f"10,ada,silent,{T0},,,": "no-data",
        "11,ada,,,,PENDING,": None,
    }
    watch = start_watch(store, *rows, watch=WatchConfig(checks=1), exempt=ExemptConfig(users=("bob",)))
    assert outcomes(watch.round(T0 + 600)) == {row.split(",")[0]: said for row, said in rows.items() if said}
    assert [alert["job_id"] for alert in alerts_in(database)] == ["1"]


def test_only_new_samples_are_read_and_late_ones_are_not_missed(start_watch):
    store = MemoryStore([("n1", by_minute([CALM] * 20))], delay=25)
    watch = start_watch(store)
    for now in range(600, 800, 10):
        assert watch.round(T0 + now)[0].items() >= {"verdict": "normal", "coverage": 1}.items()
    assert store.scanned[1:] == [(now - 10 - watch.config.watch.lag, now) for now in range(610, 800, 10)]


def test_old_samples_and_streams_that_have_ended_are_let_go():
    store = MemoryStore([("n1", by_minute([CALM] * 10)), ("n2", by_minute([CALM]))])
    recent = RecentSamples(store, [LOAD], lag=30)
    for now in range(T0 + 60, T0 + 601, 60):
        recent.advance([], now - 100, now)
    (held,) = recent.read(running("1"), "n1", [LOAD], 0, 2 * T0)
    assert held.times.tolist() == list(range(T0 + 500, T0 + 600))
    assert not list(recent.read(running("1"), "n2", [LOAD], 0, 2 * T0))


def test_coarse_telemetry_is_scored_over_a_whole_window_from_the_first_round(start_watch):
    watch = start_watch(MemoryStore([("n1", by_minute([BUSY] * 30, period=30))]))
    (record,) = watch.round(T0 + 1800)
    assert (record["verdict"], record["window_start"]) == ("suspect", "2026-12-20T12:15:00+00:00")


def test_a_file_that_grows_is_followed(start_watch, tmp_path):
    watch = start_watch(open_source(write_long_csv(tmp_path / "metrics.csv", [("n1", by_minute([CALM]))])))
    assert outcomes(watch.round(T0 + 60)) == {"1": "normal"}
    assert watch.round(T0 + 300)[0]["detail"].startswith("n1 has no samples since 2026-12-20T12:03")
    write_long_csv(tmp_path / "metrics.csv", [("n1", by_minute([CALM, *[BUSY] * 4]))])
    assert watch.round(T0 + 301)[0].items() >= {"verdict": "suspect", "coverage": 1}.items()


def test_an_outage_is_noted_and_counts_as_no_check(start_watch, database, monkeypatch):
    store = MemoryStore([("n1", by_minute([BUSY] * 10))])
    errors = iter([UnavailableError("the store is down"), InputError("no password"), None])
    clock = SimpleNamespace(
        time=iter(range(T0 + 60, T0 + 600, 60)).__next__,
        monotonic=lambda: 0,
        sleep=lambda _: setattr(store, "error", next(errors)),
    )
    monkeypatch.setattr("aadhpc.service.watch.rounds.time", clock)
    rounds = start_watch(store).rounds()
    assert [next(rounds)[0]["checks"] for _ in range(2)] == [1, 2]
    assert [error.message for error in Journal(database).errors(0)] == ["no password", "the store is down"]


@pytest.mark.server
def test_metrics_of_each_job_from_prometheus(start_watch, tmp_path):
    recording = [
        ("n1.lab:9306", by_minute([CALM, level, level], jobid=job)) for job, level in [("1", BUSY), ("2", CALM)]
    ]
    stored = Metric("load", job_tag="jobid")
    query = Metric("load", job_tag="jobid", query='sum(load{$node_labels,jobid="$job"})', query_step=1)
    with start_prometheus(tmp_path, recording) as server:
        for metric in (stored, query):
            watch = start_watch(open_source(server.location), f"1,ada,n1,{T0},,,", f"2,bob,n1,{T0},,,", metric=metric)
            assert outcomes(watch.round(T0 + 60)) == {"1": "normal", "2": "normal"}
            assert outcomes(watch.round(T0 + 120)) == {"1": "suspect", "2": "normal"}


@pytest.mark.full
def test_from_kairosdb(start_watch, kairosdb):
    kairosdb.load([("watched1", by_minute([CALM, BUSY])), ("watched2", by_minute([CALM, CALM]))])
    watch = start_watch(open_source(kairosdb.location), f"1,ada,watched1,{T0},,,", f"2,bob,watched2,{T0},,,")
    assert outcomes(watch.round(T0 + 60)) == {"1": "normal", "2": "normal"}
    assert outcomes(watch.round(T0 + 120)) == {"1": "suspect", "2": "normal"}
