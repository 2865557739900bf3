"""Diagnosis where the site meets it: in the watch, in alerts, and in a finished job's verdict."""

import csv
import io
import json
import time
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

import aadhpc.site
from aadhpc import open_source
from aadhpc.core.config import AlertsConfig, Config, DiagnosisConfig, JobsConfig, SourceConfig, WatchConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.verdict import Finding, Verdict
from aadhpc.diagnosis.job_health import SickNodes, with_node_health
from aadhpc.diagnosis.model import load_diagnosis_model
from aadhpc.scoring.neighbours import NO_NEIGHBOURS
from aadhpc.scoring.pair import Pair
from aadhpc.service.alerts.message import Message, for_chat
from aadhpc.service.watch.setup import open_watch
from aadhpc.store.database import Database
from aadhpc.store.verdicts import VerdictStore
from aadhpc.telemetry.source import Stream
from aadhpc.testbed.checkout import DETECTED, NONCE_SEARCH
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from aadhpc.testbed.servers.prometheus import start_prometheus
from aadhpc.testbed.servers.receivers import start_webhook
from tests.service.stand_in import Site
from tests.support import aad
from tests.watch.rig import model_of

# In the generated recordings, the first run has a hog from 120 s to 220 s, and the second a leak.
LEAKING_RUN = T0 + 400


def health_of(lab, job):
    return with_node_health(Verdict(job, "normal", "m"), open_source(lab.source), load_diagnosis_model(lab.model))


def moved(lab, start, rows=slice(0, 300), node="n1"):
    frame = lab.frame[rows]
    return frame.assign(timestamp=frame.timestamp - frame.timestamp.iloc[0] + start, node=node)


def test_a_verdict_names_the_sick_node_and_keeps_its_outcome(lab):
    verdict = health_of(lab, make_job(300, nodes=("n1", "absent")))
    (sick,) = verdict.sick_nodes
    assert (sick.node, sick.label, sick.metrics[0], verdict.nodes_diagnosed) == ("n1", "hog", "cpu", 1)
    assert T0 + 120 < sick.start < T0 + 145
    assert sick.seconds == sick.end - sick.start + 1
    assert (verdict.verdict, verdict.detail) == ("normal", "it ran on a sick node: n1 (hog)")
    assert verdict.findings == (Finding("sick-node", verdict.detail),)


@pytest.mark.parametrize(
    ("job", "diagnosed"), [(make_job(120), 1), (make_job(83), 0), (make_job(84), 1), (make_job(300, ["absent"]), 0)]
)
def test_a_healthy_node_is_told_from_one_that_could_not_be_diagnosed(lab, job, diagnosed):
    verdict = health_of(lab, job)
    assert (verdict.nodes_diagnosed, verdict.sick_nodes, verdict.detail) == (diagnosed, (), "")


def health_from(lab, frame, job, tmp_path):
    frame.to_csv(tmp_path / "nodes.csv", index=False)
    source = open_source(tmp_path / "nodes.csv")
    return with_node_health(Verdict(job, "normal", "m"), source, load_diagnosis_model(lab.model))


def test_a_node_that_vanishes_early_is_not_called_healthy(lab, tmp_path):
    assert health_from(lab, lab.frame[:110], make_job(110), tmp_path).nodes_diagnosed == 1
    assert health_from(lab, lab.frame[:110], make_job(300), tmp_path).nodes_diagnosed == 0


def test_telemetry_that_is_too_coarse_for_the_model_gets_no_label(lab, tmp_path):
    assert health_from(lab, lab.frame[:300:2], make_job(300), tmp_path).sick_nodes
    verdict = health_from(lab, lab.frame[:300:5], make_job(300), tmp_path)
    assert (verdict.nodes_diagnosed, verdict.sick_nodes) == (0, ())


def test_a_diagnosis_that_runs_out_of_time_says_so(lab):
    source, model = open_source(lab.source), load_diagnosis_model(lab.model)
    verdict = with_node_health(Verdict(make_job(120), "normal", "m"), source, model, seconds=0)
    assert (verdict.nodes_diagnosed, verdict.detail) == (0, "the diagnosis of its nodes was cut short after 0 s")


def test_further_models_that_do_not_load_cost_no_verdict(tmp_path):
    site, job = Site(tmp_path, model_of()), make_job(300)
    site.source = MemorySource([("n1", stream("load", range(300), 1))])
    site.rows.append(job)
    config = site.config(diagnosis=DiagnosisConfig(str(tmp_path / "gone")), second_model=str(tmp_path / "gone"))
    assert list(site._assessor(config).assess([job])) == [(job, "stored")]
    record = site.store.current(job.key).record
    assert record["verdict"] == "normal"
    assert "there is no second opinion: " in record["detail"]
    assert "its nodes were not diagnosed: " in record["detail"]


def test_the_worker_logs_the_sick_node_from_a_source_of_its_own(lab, tmp_path):
    site, job = Site(tmp_path, model_of()), make_job(300)
    site.source = MemorySource([("n1", stream("load", range(300), 1))])
    site.rows.append(job)
    diagnosis = DiagnosisConfig(str(lab.model), SourceConfig(str(lab.source)))
    assert list(site._assessor(site.config(diagnosis=diagnosis)).assess([job])) == [(job, "stored")]
    stored = site.store.current(job.key)
    assert [one["label"] for one in stored.record["sick_nodes"]] == ["hog"]
    assert stored.comment == "aad:normal score=0.01 model=bylevel"


def test_a_verdict_does_not_wait_for_a_store_that_is_down(lab):
    class Down(MemorySource):
        calls = 0

        def metric_names(self):
            self.calls += 1
            raise UnavailableError("it is down")

    source = Down([])
    examiner = SickNodes(lambda: load_diagnosis_model(lab.model), lambda: source, seconds=20)
    for _ in range(3):
        verdict = examiner.examine(Verdict(make_job(300), "suspect", "m", 0.9), Pair(source), NO_NEIGHBOURS)
        assert (verdict.verdict, verdict.nodes_diagnosed) == ("suspect", None)
        assert verdict.detail == "its nodes were not diagnosed: it is down"
    assert source.calls == 1


def test_a_normal_job_on_a_sick_node_has_a_page(lab, tmp_path):
    with VerdictStore(tmp_path / "v.db") as store:
        store.add(health_of(lab, make_job(300)))
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end\n1,n1,{T0},{T0 + 300}")
    flags = "--store", tmp_path / "v.db", "--jobs", tmp_path / "jobs.csv", "--history-days", 0
    assert aad("report", *flags, "--out", tmp_path / "report").status == 0
    assert '<td>n1</td><td class="wide">hog</td>' in (tmp_path / "report/index.html").read_text()
    (page,) = (tmp_path / "report").rglob("job-*.html")
    assert "n1 was sick with hog" in page.read_text()


def test_score_explain_and_the_page_say_it(lab, tmp_path, recorded_jobs):
    job, model = recorded_jobs[NONCE_SEARCH], tmp_path / "brief.model"
    assert aad("diagnose", "train", *lab.flags, "--window", 5, "--trim", 2, "--out", model).status == 0
    moved(lab, job.start, slice(130, 215), job.nodes[0]).to_csv(tmp_path / "nodes.csv", index=False)
    settings = {
        "diagnosis": {"model": str(model), "source": str(tmp_path / "nodes.csv")},
        "verdicts": {"store": str(tmp_path / "v.db"), "log": str(tmp_path / "v.log"), "comment_field": "none"},
    }
    (tmp_path / "aadhpc.yaml").write_text(json.dumps(settings))
    flags, said = (*DETECTED, "--config", tmp_path / "aadhpc.yaml"), f"{job.nodes[0]} was sick with hog for"
    (row,) = csv.DictReader(io.StringIO(aad("score", NONCE_SEARCH, *flags, "--write", "--format", "csv").out))
    assert (row["verdict"], json.loads(row["sick_nodes"])[0]["label"]) == ("suspect", "hog")
    assert said in aad("explain", NONCE_SEARCH, *flags).out
    assert aad("report", *flags, "--out", tmp_path / "report").status == 0
    (page,) = (tmp_path / "report").rglob(f"job-{NONCE_SEARCH}-*.html")
    assert said in page.read_text()


@pytest.fixture
def watching(lab, tmp_path):
    """Its alerts stay in the store, because no sender runs."""
    with closing(Database(tmp_path / "verdicts.db")) as database:

        def start(*jobs, source=lab.source, **diagnosis):
            (tmp_path / "jobs.csv").write_text("\n".join(["job_id,nodes,start,end", *jobs]))
            config = Config(source=SourceConfig(str(source)), jobs=JobsConfig(str(tmp_path / "jobs.csv")))
            config = replace(config, diagnosis=DiagnosisConfig(str(lab.model), **diagnosis))
            config = replace(config, watch=WatchConfig(period=10), alerts=AlertsConfig(command=("true",)))
            return open_watch(aadhpc.site.Site(config), database, once=False)

        yield start


def alerts_of(watch):
    with watch.database.transaction() as transaction:
        return [json.loads(record) for (record,) in transaction.execute("SELECT record FROM alerts")]


def labels(watch, *seconds):
    return [[record["label"] for record in watch.round(T0 + second)] for second in seconds]


def test_an_anomaly_raises_one_alert_even_across_a_restart(watching):
    watch = watching(f"7,n1,{T0},")
    assert labels(watch, 60, 100, 190, 200) == [[], ["healthy"], ["hog"], ["hog"]]
    assert labels(watching(f"7,n1,{T0},"), 210, 295) == [["hog"], ["healthy"]]
    assert labels(watching(f"8,n1,{LEAKING_RUN},"), 600) == [["leak"]]
    found = [(alert["node"], alert["label"], alert["metrics"][0], alert["job_ids"]) for alert in alerts_of(watch)]
    assert found == [("n1", "hog", "cpu", ["7"]), ("n1", "leak", "memory", ["8"])]


def test_an_alert_waits_until_the_anomaly_fills_a_window(watching):
    watch = watching(f"7,n1,{T0},")
    assert (labels(watch, 170), alerts_of(watch)) == ([["hog"]], [])
    assert (labels(watch, 190), len(alerts_of(watch))) == ([["hog"]], 1)


def test_a_spell_that_is_over_within_a_round_is_told(lab, watching, tmp_path):
    frame = lab.frame[:300].copy()
    frame.loc[130:, "cpu"] = frame.cpu[130] + 50 * np.arange(170)
    frame.to_csv(tmp_path / "brief.csv", index=False)
    watch = watching(f"7,n1,{T0},", source=tmp_path / "brief.csv")
    assert (labels(watch, 185), len(alerts_of(watch))) == ([["hog"]], 1)


def test_an_anomaly_that_returns_after_an_hour_is_news(watching):
    labels(watch := watching(f"7,n1,{T0},"), 190, 4190)
    assert [alert["label"] for alert in alerts_of(watch)] == ["hog", "hog"]


def test_no_window_reaches_back_into_the_job_before(watching):
    watch = watching(f"6,n1,{T0},{T0 + 220}", f"7,n1,{T0 + 220},")
    assert labels(watch, 240, 300) == [[], ["healthy"]]


def test_a_node_that_disappears_is_unknown_and_raises_nothing(watching):
    watch = watching(f"7,n9,{T0},")
    assert labels(watch, 190) == [["unknown"]]
    assert alerts_of(watch) == []


def test_idle_nodes_are_diagnosed_only_on_request(watching):
    assert labels(watching(), 190) == [[]]
    assert labels(watching(idle_nodes=True), 190) == [["hog"]]


def test_no_window_of_an_idle_node_reaches_back_into_its_last_job(watching):
    assert labels(watching(f"6,n1,{T0},{T0 + 220}", idle_nodes=True), 240, 300) == [[], ["healthy"]]


def test_names_in_a_node_alert_stay_text():
    alert = {"node": "n1", "label": "<@all>", "metrics": ["a{b=`c`}"], "job_ids": ["7"]}
    text = Message("id", "sick-node", "lab", "", [alert]).text(for_chat, 10)
    assert text.splitlines()[:2] == [
        "aadhpc: 1 sick node on `lab`: `n1` (`??all?`)",
        "node `n1` has `??all?`, shown by `a?b??c??`, running job `7`",
    ]


@pytest.mark.server
def test_from_a_real_prometheus_to_a_webhook(lab, tmp_path):
    """The hog began long enough ago, and lasts long enough, for the server's start not to matter."""
    start, random = int(time.time()) - 200, np.random.default_rng(0)
    times = start + np.arange(500.0)
    recording = [
        (node, Stream(name, {}, times, values))
        for node, hog in (("n1", 40), ("n2", 0))
        for name, values in (("cpu", np.cumsum(random.normal(50 + hog, 2, 500))), ("memory", np.full(500, 1000.0)))
    ]
    recording[3][1].values[:] += random.normal(0, 1, 500)
    (tmp_path / "jobs.csv").write_text(f'job_id,nodes,start,end\n7,"n[1-2]",{start},\n')
    with start_prometheus(tmp_path, recording) as server, start_webhook() as webhook:
        (tmp_path / "aadhpc.yaml").write_text(f"alerts: {{webhook: {{url: '{webhook.url}'}}}}")
        flags = "--source", server.location, "--jobs", tmp_path / "jobs.csv", "--diagnosis-model", lab.model
        flags += "--once", "--store", tmp_path / "v.db", "--config", tmp_path / "aadhpc.yaml"
        table, rows = aad("watch", *flags), csv.DictReader(io.StringIO(aad("watch", *flags, "--format", "csv").out))
        windows = aad("diagnose", "run", "--source", server.location, "--model", lab.model, "--format", "json").records
    assert "1 of 2 nodes are healthy" in table.err
    assert table.out.splitlines()[1].split()[1:3] == ["n1", "hog"]
    assert {row["node"]: row["label"] for row in rows} == {"n1": "hog", "n2": "healthy"}
    assert {window["node"]: window["label"] for window in windows} == {"n1": "hog", "n2": "healthy"}
    (post,) = webhook.taken
    assert post.body["kind"] == "sick-node"
    assert "node `n1` has `hog`, shown by `cpu`" in post.body["text"]
