"""The uc2b recipe's model, in the commands that take any model."""

import json
import subprocess
import sys

import pytest

from aadhpc import load_model
from aadhpc.ensemble.plan import Plan
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.checkout import DETECTED, LAMMPS, NONCE_SEARCH, RECORDED, RECORDINGS
from aadhpc.testbed.samples import recording_of
from tests.ensemble.rig import Inline
from tests.service.stand_in import Site
from tests.support import aad

JSON = ("--format", "json")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uc2b")
    assert aad("dataset", *RECORDED, "--labels", RECORDINGS / "labels.csv", "--out", folder / "dataset").status == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aadhpc.training.tabular.LocalWorkers", lambda *_: Inline())
        patch.setattr("aadhpc.training.tabular.Plan", lambda seed: Plan(bags=1, iterations=2, seed=seed))
        flags = "--recipe", "uc2b", "--threshold", 0.5, "--out", folder / "model"
        assert aad("train", folder / "dataset", *flags, *JSON).records[0]["auc"] > 0.9
    return folder


def test_it_scores_a_source_as_it_does_a_dataset(folder):
    evaluated = aad("evaluate", folder / "dataset", "--model", folder / "model", "--by", "job", *JSON).records
    scored = aad("score", NONCE_SEARCH, LAMMPS, *RECORDED, "--model", folder / "model", *JSON).records
    assert {row["job_id"]: row["verdict"] for row in scored} == {NONCE_SEARCH: "suspect", LAMMPS: "normal"}
    assert {(row["job_id"], row["score"]) for row in scored} <= {(row["job_id"], row["score"]) for row in evaluated}
    assert "| lightgbm |" in (folder / "model/card.md").read_text()


def test_it_explains_with_the_base_install(folder):
    absent = ["sklearn", "scipy", "lightgbm", "threadpoolctl", "tensorflow"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); from aadhpc.cli.main import aad; aad()"
    command = [sys.executable, "-c", code, "explain", NONCE_SEARCH, *RECORDED, "--model", folder / "model", *JSON]
    explained = json.loads(subprocess.check_output(command, timeout=120))
    assert (explained["verdict"], bool(explained["metrics"])) == ("suspect", True)


@pytest.mark.full
def test_beside_the_network_a_disagreement_is_said(folder):
    records = aad("score", *DETECTED, "--second-model", folder / "model", *JSON).records
    first = {record["job_id"]: record["verdict"] for record in aad("score", *DETECTED, *JSON).records}
    opposed = [{first[one["job_id"]], one["second_opinion"]["verdict"]} == {"normal", "suspect"} for one in records]
    assert [record["reason"] == "disagreement" for record in records] == opposed
    assert 0 < sum(opposed) < len(records) / 5


def test_the_worker_uses_it_alone_or_beside_the_network(folder, tmp_path, detector, recorded_jobs, recorded_profiles):
    ensemble, job = load_model(folder / "model"), recorded_jobs[NONCE_SEARCH]
    for first, settings in ((ensemble, {}), (detector, {"second_model": str(folder / "model")})):
        (tmp_path / first.id).mkdir()
        site = Site(tmp_path / first.id, first)
        site.source.recording = recording_of(recorded_profiles, job, PROFILE_METRICS)
        site.ends(job)
        assert site.worker(**settings).drain() == []
        site.store.close()
        (line,) = site.log
        assert (line["verdict"], (line["second_opinion"] or line)["model"]) == ("suspect", ensemble.id)


@pytest.mark.full
def test_a_classifier_on_real_workers(tmp_path):
    lines = (RECORDINGS / "labels.csv").read_text().splitlines()
    kept = [line for line in lines if line.endswith((",etl", ",xz", ",lammps"))]
    (tmp_path / "labels.csv").write_text("\n".join(["job_id,kind,label", *kept]))
    assert aad("dataset", *RECORDED, "--labels", tmp_path / "labels.csv", "--out", tmp_path / "d").status == 0
    assert aad("train", tmp_path / "d", "--recipe", "uc2b", "--out", tmp_path / "m").status == 0
    assert aad("score", LAMMPS, *RECORDED, "--model", tmp_path / "m", *JSON).records[0]["label"] == "lammps"
