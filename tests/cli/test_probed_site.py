"""The commands at a site with the probe. Its counts are generated."""

import json
import shutil

import pytest

from aadhpc import load_model
from aadhpc.core.files import bundled
from aadhpc.probe.counters import CPU
from aadhpc.scoring.pair import probe_starter
from aadhpc.testbed.checkout import NONCE_SEARCH, OWN_MODEL, RECORDINGS
from aadhpc.testbed.generated.counts import FLOAT_LOOP, SEARCH, Work
from aadhpc.testbed.samples import T0


@pytest.fixture
def site(probed):
    probed.ran("7", "n1", T0, 600, SEARCH)
    probed.ran("8", "n2", T0, 600, FLOAT_LOOP)
    return probed


@pytest.fixture
def with_profiles(site, recorded_jobs):
    """The site also has a recorded job's profile, of which the probe has no counts."""
    job = recorded_jobs[NONCE_SEARCH]
    site.job(job.job_id, job.nodes[0], job.start, job.end)
    site.configure(source=str(RECORDINGS / "profile"))
    return site


def test_a_job_without_counts_falls_back_and_its_verdict_says_so(with_profiles, probe_model, detector):
    with_profiles.configure(jobs=str(RECORDINGS / "sacct.txt"), model=str(OWN_MODEL))
    (fallen,) = with_profiles.records("score", NONCE_SEARCH)
    assert (fallen["verdict"], fallen["model"], fallen["probed"]) == ("suspect", detector.id, False)
    assert f"{with_profiles.counts} had no data for it" in fallen["detail"]
    assert "had no data for it" in " ".join(with_profiles.aad("explain", NONCE_SEARCH).out.split())


def test_the_probe_is_asked_first(with_profiles, probe_model):
    found = [(one["verdict"], one["model"], one["probed"]) for one in with_profiles.records("score", 7, 8)]
    assert found == [(verdict, load_model(probe_model).id, True) for verdict in ("suspect", "normal")]


def test_with_no_other_source_such_a_job_is_unscored(site):
    site.job("9", "n3", T0, T0 + 600)
    assert [(one["verdict"], one["reason"]) for one in site.records("score", 9)] == [("unscored", "no-data")]


def test_a_stored_verdict_outlives_its_counts(with_profiles):
    with_profiles.records("score", 7, "--write")
    shutil.rmtree(with_profiles.counts / "2026-12-20")
    assert "keeps its stored verdict" in with_profiles.aad("score", 7, "--write").err
    assert [one["verdict"] for one in with_profiles.records("verdicts")] == ["suspect"]


@pytest.mark.parametrize("how", ["preset", "metrics", "probe", "model", "source"])
def test_series_come_from_the_probe_when_any_flag_asks(with_profiles, probe_model, how):
    site = with_profiles
    value = {"preset": "probe", "metrics": CPU, "model": probe_model}.get(how, site.counts)
    rows = site.records("series", 7, f"--{how}", value)
    cpu = [sum(value for name, value in row.items() if name.startswith(CPU)) for row in rows]
    assert cpu[len(cpu) // 2] == pytest.approx(1000, rel=0.01)


def test_a_series_is_blank_where_no_probe_was_counting(probed):
    probed.job("7", "n1", T0, T0 + 1200)
    probed.probe("n1", T0 - 60, T0 + 600, Work("7", T0, T0 + 1200, SEARCH))
    rows = probed.records("series", 7, "--step", 60, "--format", "json")
    blank = [{value for name, value in row.items() if name.startswith(CPU)} == {None} for row in rows]
    assert blank == [False] * 10 + [True] * 10


def test_explain_says_when_and_why(probed):
    probed.job("7", "n1", T0, T0 + 1200)
    phases = Work("7", T0, T0 + 900, FLOAT_LOOP), Work("7", T0 + 900, T0 + 1200, SEARCH)
    probed.probe("n1", T0 - 60, T0 + 1260, *phases)
    (told,) = probed.records("explain", 7)
    assert (told["verdict"], told["node"]) == ("suspect", "n1")
    assert "2026-12-20T12:14:30Z" <= told["start"] <= "2026-12-20T12:15:30Z"
    assert "hash" in probed.aad("explain", 7).out


def test_a_judgement_goes_into_a_dataset_of_counts(with_profiles, tmp_path):
    site = with_profiles
    site.records("label", 7, "normal", "--why", "a course on cryptography")
    site.records("label", NONCE_SEARCH, "abuse", "--why", "a decoy")
    outcome = site.aad("dataset", "--preset", "probe", "--out", tmp_path / "dataset", "--format", "json")
    assert outcome.records == [{"label": "abuse", "jobs": 1, "usable": 0}, {"label": "normal", "jobs": 1, "usable": 1}]
    assert f"too little telemetry to train on for job {NONCE_SEARCH}" in outcome.err


def test_a_model_of_counts_goes_live_beside_the_other_and_is_rolled_back_alone(with_profiles, probe_model, tmp_path):
    site, live, other = with_profiles, tmp_path / "probe-model", tmp_path / "model"
    site.configure(probe={"model": None})
    site.aad("model", "use", probe_model).fails_with(2, "probe: {model:")
    site.configure(probe={"model": str(live)}, model=str(other))
    for model in (bundled("model"), probe_starter(), probe_model):
        assert site.aad("model", "use", model).status == 0
    assert site.records("score", 7)[0]["model"] == load_model(probe_model).id
    assert site.aad("model", "rollback").status == 0
    assert site.records("score", 7)[0]["model"] == load_model(probe_starter()).id
    assert load_model(other).id == load_model().id


def test_compare_lists_what_a_model_of_counts_would_change(with_profiles, probe_model):
    site = with_profiles
    site.records("label", 7, "normal", "--why", "a mistake")
    site.records("label", 8, "normal", "--why", "a float loop")
    site.configure(probe={"model": None})
    changed = site.records("model", "compare", probe_model)
    assert [(one["job_id"], one["old_verdict"], one["verdict"]) for one in changed] == [("7", "normal", "suspect")]


def test_a_model_of_other_metrics_is_refused_where_there_is_only_the_probe(site):
    site.aad("score", 7, "--model", bundled("model")).fails_with(2, "does not read the probe's counts")


def test_a_report_needs_no_other_source(site, tmp_path):
    site.configure(verdicts={"store": str(tmp_path / "absent")})
    outcome = site.aad("report", "--out", tmp_path / "report", "--history-days", 0, "--format", "json")
    assert outcome.status == 0, outcome.err
    assert (json.loads(outcome.out)["verdicts"], json.loads(outcome.out)["plotted"]) == (3, 1)
