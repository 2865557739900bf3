"""The starter model of nodes, on generated nodes whose every change is known."""

import json
from contextlib import closing

import numpy as np
import pytest

import aadhpc.site
from aadhpc.core.config import load_config
from aadhpc.core.errors import InputError
from aadhpc.diagnosis.intervals import NO_ANOMALY
from aadhpc.diagnosis.model import STARTER, load_diagnosis_model
from aadhpc.diagnosis.monitor import NodeMonitor, diagnose
from aadhpc.diagnosis.surroundings import Surroundings
from aadhpc.probe.outsiders import VERSION, Outsider, Survey, write_survey
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.service.alerts.message import Message, for_chat
from aadhpc.service.watch.setup import open_watch
from aadhpc.store.database import Database
from aadhpc.telemetry.assembly import assemble
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream, write_long_csv
from tests.support import aad

MIB = 1 << 20
SECOND = np.arange(900)
SICK = (SECOND >= 300) & (SECOND < 600)
SINCE = SECOND - 300
# What each adds to a node.
ANOMALIES = {
    "dial": {"cores": SICK * 1.0},
    "dcopy": {"cores": SICK * 1.0, "faults": SICK * 50_000},
    "leak": {"memory": SICK * (SINCE % 20) * 10 * MIB},
    "memeater": {"memory": SICK * SINCE.clip(0, 20) * 18 * MIB},
    "linkclog": {"cores": SICK * -0.6, "switches": SICK * 400},
}
MODEL = load_diagnosis_model(STARTER)


def node(name="n1", busy=1, scrape=1, cores=0, memory=0, faults=0, switches=0, pressure=None):
    random = np.random.default_rng(int(name[1:]))

    def counter(metric, rate, noise, **tags):
        totals = np.cumsum(np.abs(rate + random.normal(0, noise, len(SECOND))))
        return name, stream(metric, SECOND[::scrape], totals[::scrape], **tags)

    held = busy * 200 * MIB + memory + random.normal(0, MIB, len(SECOND))
    rates = {"user": busy + cores, "nice": 0, "system": 0, "steal": 0, "iowait": 0}
    return [
        *(counter("node_cpu_seconds_total", rate, 0.01, mode=mode, cpu="0") for mode, rate in rates.items()),
        (name, stream("node_memory_AnonPages_bytes", SECOND[::scrape], held[::scrape])),
        counter("node_vmstat_pgfault", 100 + faults, 50),
        counter("node_context_switches_total", 300 + switches, 30),
        *([] if pressure is None else [counter("node_pressure_cpu_waiting_seconds_total", pressure, 0.0001)]),
    ]


def windows(*nodes, on="n1", neighbours=(), identities=None):
    source = MemorySource(one for streams in nodes for one in streams)
    job = make_job(len(SECOND), [streams[0][0] for streams in nodes])
    around = Surroundings(job, MODEL.settings.series, source, Neighbours([job, *neighbours]), identities)
    return list(diagnose(source, MODEL, job, on, around))


def named(*nodes, **known):
    return {window.label for window in windows(*nodes, **known)} - set(NO_ANOMALY)


def surveyed(folder, during=SICK, uid=1004, name="a.out", cores=0, memory=0, grown=0):
    culprit = Outsider(4711, uid, name, cores, memory, grown)
    for second in SECOND[10::10].tolist():
        write_survey(folder, "n1", Survey(VERSION, T0 + second, (culprit,) * bool(during[second - 5])))
    return folder


@pytest.mark.parametrize("scrape", [1, 15])
@pytest.mark.parametrize("anomaly", ANOMALIES)
def test_an_anomaly_is_named_for_as_long_as_it_lasts(anomaly, scrape):
    found = windows(node(scrape=scrape, **ANOMALIES[anomaly]))
    assert {window.label for window in found} - set(NO_ANOMALY) == {anomaly}
    assert np.mean([window.label == anomaly for window in found if 400 < window.time - T0 < 590]) > (
        0.5 if scrape > 1 else 0.95
    )
    assert {window.label for window in found if not 285 < window.time - T0 < 680} == {"healthy"}


def test_a_hog_on_a_full_node_of_128_cores_shows_as_pressure():
    assert named(node(busy=128, pressure=SICK / 128)) == {"dial"}
    assert named(node(busy=128, pressure=0)) == set()


@pytest.mark.parametrize(
    "habit",
    [
        pytest.param({"cores": (SECOND > 100) * 63}, id="a long start-up"),
        pytest.param({"memory": SECOND * 5 * MIB}, id="memory that always grows"),
        pytest.param({"memory": SINCE.clip(0) * 5 * MIB}, id="memory that begins to grow"),
        pytest.param({"memory": (SINCE // 20 == 0) * 500 * MIB}, id="a brief allocation"),
        pytest.param({"memory": SICK * 8000 * MIB}, id="a large allocation"),
        pytest.param({"memory": SECOND % 20 * 30 * MIB}, id="a garbage collector"),
        pytest.param({"cores": (SECOND % 200 > 100) * -0.9}, id="pauses"),
    ],
)
def test_a_jobs_habits_raise_no_alarm(habit):
    assert named(node(**habit)) == set()


def test_a_new_phase_is_unfamiliar_until_it_has_become_the_normal():
    labels = {window.time - T0: window.label for window in windows(node(cores=(SECOND > 300) * 30))}
    assert [labels[second] for second in (295, 350, 500)] == ["healthy", "unfamiliar", "healthy"]


def test_what_all_of_a_jobs_nodes_do_is_the_jobs_own():
    others = [node(name, **ANOMALIES["dial"]) for name in ("n2", "n3")]
    assert named(node(**ANOMALIES["dial"]), *others) == set()
    assert named(node(**ANOMALIES["dial"]), node("n2"), node("n3")) == {"dial"}


def test_a_node_that_was_sick_from_the_start_differs_from_the_others():
    nodes = node("n1"), node("n2", cores=1), node("n3")
    assert [named(*nodes, on=name) for name in ("n1", "n2", "n3")] == [set(), {"dial"}, set()]
    assert named(node("n1", cores=1), node("n2"), node("n3")) == set()


def test_a_job_that_joins_the_node_is_no_anomaly():
    assert named(node(**ANOMALIES["dial"]), neighbours=[make_job(300, start=T0 + 300, job_id="2")]) == set()
    assert named(node(**ANOMALIES["dial"]), neighbours=[make_job(100, start=T0 + 50, job_id="2")]) == {"dial"}


@pytest.mark.parametrize(("anomaly", "taken"), [("dial", {"cores": 1}), ("memeater", {"grown": 360 * MIB})])
def test_the_probe_tells_an_outsider_from_the_jobs_own_work(anomaly, taken, tmp_path):
    found = windows(node(**ANOMALIES[anomaly]), identities=surveyed(tmp_path / "a", memory=400 * MIB, **taken))
    assert {(one.label, one.culprit.pid) for one in found if one.label not in NO_ANOMALY} == {(anomaly, 4711)}
    assert named(node(**ANOMALIES[anomaly]), identities=surveyed(tmp_path / "b", during=SECOND < 0)) == set()


def test_the_probe_finds_an_orphan_from_before_the_job_but_leaves_daemons_alone(tmp_path):
    assert named(node(cores=1), identities=surveyed(tmp_path / "a", SECOND >= 0, cores=1)) == {"dial"}
    assert named(node(cores=1), identities=surveyed(tmp_path / "b", SECOND >= 0, uid=0, cores=1)) == set()


def test_a_node_where_jobs_keep_coming_is_judged_only_by_the_probe(tmp_path):
    brief = [make_job(20, start=T0 + second, job_id=str(2 + second)) for second in range(10, 900, 40)]
    assert {one.label for one in windows(node(**ANOMALIES["dial"]), neighbours=brief)} == {"unfamiliar"}
    assert named(node(**ANOMALIES["dial"]), neighbours=brief, identities=surveyed(tmp_path, cores=1)) == {"dial"}


def test_a_folder_of_identities_that_cannot_be_read_costs_only_the_culprit(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert named(node(**ANOMALIES["dial"]), identities=tmp_path / "file") == {"dial"}
    assert "no culprit can be named" in caplog.text


def test_rows_may_come_a_few_at_a_time():
    source = MemorySource(node(**ANOMALIES["leak"], cores=(SECOND > 700) * 9))
    (series,) = assemble(source, make_job(900), "n1", MODEL.settings.series)
    monitor = NodeMonitor(MODEL)
    in_parts = [window for until in range(0, 935, 35) for window in monitor.feed(series, until=T0 + until)]
    assert in_parts == NodeMonitor(MODEL).feed(series)


def test_a_source_without_node_exporter_is_told_so():
    with pytest.raises(InputError, match="reads node_exporter"):
        MODEL.check_source(MemorySource([("n1", stream("load", [0], 1))]))


def test_a_kernel_that_reports_no_pressure_is_named():
    assert "only the probe can find a hog on a full node" in MODEL.blind_spot(MemorySource(node()))
    assert MODEL.blind_spot(MemorySource(node(pressure=0.01))) is None


@pytest.fixture
def config(tmp_path):
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end\n7,n1,{T0},")
    settings = {
        "source": str(write_long_csv(tmp_path / "metrics.csv", node(**ANOMALIES["dial"]))),
        "jobs": str(tmp_path / "jobs.csv"),
        "diagnosis": {"model": STARTER},
        "evidence": {"folder": str(surveyed(tmp_path / "identities", uid=64_004, name="<@all>\x1b", cores=1))},
        "verdicts": {"store": str(tmp_path / "v.db"), "log": str(tmp_path / "v.log"), "comment_field": "none"},
        "alerts": {"command": ["true"]},
    }
    (tmp_path / "aadhpc.yaml").write_text(json.dumps(settings))
    return tmp_path / "aadhpc.yaml"


def alerts_after(config, *seconds):
    with closing(Database(config.with_name("v.db"))) as database:
        watch = open_watch(aadhpc.site.Site(load_config(config)), database, once=False)
        labels = [record["label"] for second in seconds for record in watch.round(T0 + second)]
        return labels, [json.loads(record) for (record,) in database.select_all("SELECT record FROM alerts")]


def test_the_watch_names_the_culprit_as_plain_text(config):
    labels, (alert,) = alerts_after(config, *range(280, 820, 60))
    assert labels == ["healthy", "unfamiliar", *["dial"] * 6, "healthy"]
    line = Message("id", "sick-node", "", "", [alert]).text(for_chat, 10).splitlines()[1]
    assert line.endswith("outside the job is `??all??`, process 4711 of `64004`, with 1.0 cores and 0 MiB")


def test_a_watch_that_has_just_started_finds_the_runs_normal(config):
    assert alerts_after(config, 550)[0] == ["dial"]


def test_diagnose_run_names_the_culprit(config):
    sick = [one for one in aad("diagnose", "run", "--config", config, "--format", "json").records if one["culprit"]]
    assert {(one["label"], one["culprit"]["pid"], one["culprit"]["user"]) for one in sick} == {("dial", 4711, "64004")}
    assert "<@all>\\x1b, process 4711" in aad("diagnose", "run", "--config", config).out


def test_a_culprit_is_exported_and_erased_with_its_user(config):
    alerts_after(config, 400)
    exported = aad("records", "export", "64004", "--what-ran", "--config", config).out
    assert '"kind": "outsider"' in exported
    assert aad("records", "erase", "64004", "--yes", "--config", config).status == 0
    _, (alert,) = alerts_after(config, 400)
    assert (alert["label"], alert["culprit"]) == ("dial", None)
    assert not any(b"@all" in path.read_bytes() for path in config.parent.rglob("*") if path.is_file())
