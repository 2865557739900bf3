"""A site's loop: judging verdicts, training on the judgements, and changing the live model."""

import json
import shutil

import pytest

from aadhpc import load_model
from aadhpc.scoring import live_model
from aadhpc.scoring.live_model import LiveModel
from aadhpc.scoring.model import model_folder
from aadhpc.scoring.pair import Pair
from aadhpc.testbed.checkout import LAMMPS, NONCE_SEARCH, OWN_MODEL, RECORDED, RECORDINGS, TWO_NODE_BCRYPT
from aadhpc.testbed.samples import MemorySource
from aadhpc.training.dataset import Dataset
from tests.support import aad

JSON = ("--format", "json")


@pytest.fixture
def site(tmp_path):
    """Runs `aad` with a configuration under which three jobs have been scored."""
    settings = {
        "source": str(RECORDINGS / "profile"),
        "jobs": str(RECORDINGS / "sacct.txt"),
        "timezone": "UTC",
        "model": str(OWN_MODEL),
        "verdicts": {"store": str(tmp_path / "db"), "log": str(tmp_path / "log"), "comment_field": "none"},
    }
    (tmp_path / "aadhpc.yaml").write_text(json.dumps(settings))

    def run(*arguments):
        return aad(*arguments, "--config", tmp_path / "aadhpc.yaml")

    assert run("score", NONCE_SEARCH, TWO_NODE_BCRYPT, LAMMPS, "--write").status == 0
    return run


@pytest.fixture(scope="module")
def contrary(tmp_path_factory):
    """A forest that was taught the opposite of the truth."""
    folder = tmp_path_factory.mktemp("contrary")
    swapped = (RECORDINGS / "labels.csv").read_text().replace("abuse", "X").replace("normal", "abuse")
    (folder / "labels.csv").write_text(swapped.replace("X", "normal"))
    aad("dataset", *RECORDED, "--labels", folder / "labels.csv", "--out", folder / "dataset")
    assert aad("train", folder / "dataset", "--recipe", "forest", "--out", folder / "model").status == 0
    return folder / "model"


def labels_in(folder):
    return {example.job_id: example.label for example in Dataset(folder).examples}


def test_a_judgement_is_logged_with_who_and_why_and_no_model_overrides_it(site, tmp_path):
    assert site("label", NONCE_SEARCH, "normal", "--why", "a hash benchmark, agreed", "--by", "ada").status == 0
    site("score", NONCE_SEARCH, "--write")
    last = json.loads((tmp_path / "log").read_text().splitlines()[-1])
    assert [last[key] for key in ("job_id", "comment", "reviewer", "detail")] == [
        NONCE_SEARCH,
        "aad:normal reason=reviewed",
        "ada",
        "a hash benchmark, agreed",
    ]
    site("label", NONCE_SEARCH, "abuse", "--why", "it was not")
    assert json.loads((tmp_path / "log").read_text().splitlines()[-1])["comment"] == "aad:suspect reason=reviewed"


def test_judgements_join_the_labels_and_override_them(site, tmp_path):
    (tmp_path / "labels.csv").write_text(f"job_id,label\n4,abuse\n{NONCE_SEARCH},abuse\n")
    site("label", NONCE_SEARCH, "normal", "--why", "agreed")
    site("label", 6, "normal", "--why", "GROMACS")
    site("dataset", "--labels", tmp_path / "labels.csv", "--out", tmp_path / "dataset")
    assert labels_in(tmp_path / "dataset") == {"4": "abuse", NONCE_SEARCH: "normal", "6": "normal"}


def test_unlabelled_history_is_normal_except_for_suspects_that_nobody_has_judged(site, tmp_path):
    site("label", NONCE_SEARCH, "abuse", "--why", "confirmed")
    outcome = site("dataset", "--unlabelled-normal", "--out", tmp_path / "dataset", *JSON)
    assert [(row["label"], row["jobs"]) for row in outcome.records] == [("abuse", 1), ("normal", 136)]
    assert f"job {TWO_NODE_BCRYPT} is suspect" in outcome.err


def test_no_labels_at_all(site, tmp_path):
    site("dataset", "--out", tmp_path / "dataset").fails_with(2, "no job has a label")


def test_compare_lists_what_would_change_and_changes_nothing(site, contrary, tmp_path):
    log = (tmp_path / "log").read_text()
    changes = site("model", "compare", contrary, *JSON).records
    assert {row["job_id"]: (row["old_verdict"], row["verdict"]) for row in changes} == {
        NONCE_SEARCH: ("suspect", "normal"),
        TWO_NODE_BCRYPT: ("suspect", "normal"),
        LAMMPS: ("normal", "suspect"),
    }
    assert "would change 0 of 3" in site("model", "compare", OWN_MODEL).err
    assert (tmp_path / "log").read_text() == log


def test_a_running_worker_follows_use_and_rollback(contrary, detector, tmp_path):
    live = ("--model", tmp_path / "live")
    assert aad("model", "use", model_folder(None), *live).status == 0
    aad("model", "rollback", *live).fails_with(2, "no model came before")
    assert aad("model", "use", OWN_MODEL, *live).status == 0
    followed, seen = LiveModel(live[1], lambda model: None), []
    for arguments in (("use", contrary), ("use", contrary), ("rollback",), ("rollback",)):
        assert aad("model", *arguments, *live).status == 0
        seen.append(followed.current().id)
    assert seen == [load_model(contrary).id] * 2 + [detector.id, load_model(contrary).id]


def test_a_model_that_was_copied_into_place_can_be_gone_back_to(contrary, tmp_path):
    live = shutil.copytree(contrary, tmp_path / "live")
    aad("model", "use", OWN_MODEL, "--model", live)
    aad("model", "rollback", "--model", live)
    assert load_model(live).id == load_model(contrary).id


def test_the_worker_keeps_its_model_while_the_new_one_is_damaged(contrary, detector, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(live_model, "_RETRY_SECONDS", 0)
    for name in ("model.json", "network.tflite"):
        shutil.copy(OWN_MODEL / name, tmp_path)
    followed = LiveModel(tmp_path, lambda model: None)
    shutil.copy(contrary / "model.json", tmp_path)
    assert [followed.current().id for _ in range(2)] == [detector.id] * 2
    assert caplog.text.count(f"keeping model {detector.id}") == 1
    shutil.copy(contrary / "forest.npz", tmp_path)
    assert followed.current().id == load_model(contrary).id


def test_the_worker_keeps_its_model_if_the_source_lacks_the_new_ones_metrics(contrary, detector, tmp_path):
    aad("model", "use", OWN_MODEL, "--model", tmp_path / "live")
    pair = Pair(MemorySource([]), tmp_path / "live", follow=True)
    assert pair.model.id == detector.id
    aad("model", "use", contrary, "--model", tmp_path / "live")
    assert pair.model.id == detector.id


def test_a_damaged_model_is_not_put_live(contrary, tmp_path):
    damaged = shutil.copytree(contrary, tmp_path / "damaged")
    (damaged / "forest.npz").write_bytes(b"")
    aad("model", "use", damaged, "--model", tmp_path / "live").fails_with(2, "checksum")
    assert not (tmp_path / "live").exists()


def test_a_score_is_not_replaced_because_its_telemetry_has_expired(site, tmp_path):
    log = (tmp_path / "log").read_text()
    (tmp_path / "pruned").mkdir()
    assert "keeps its stored verdict" in site("score", NONCE_SEARCH, "--write", "--source", tmp_path / "pruned").err
    assert (tmp_path / "log").read_text() == log


@pytest.mark.parametrize("blank", ["", ",", " "])
def test_a_blank_id_does_not_label_every_job(blank, tmp_path):
    flags = "--store", tmp_path / "v.db", "--log", tmp_path / "v.log", "--field", "none", *RECORDED[2:]
    aad("label", blank, "abuse", "--why", "an unset variable", *flags).fails_with(2, "JOB is blank")
    assert not (tmp_path / "v.db").exists()
