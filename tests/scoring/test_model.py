import json
import shutil

import numpy as np
import pytest

from aadhpc import load_model, score_job
from aadhpc.core.errors import InputError
from aadhpc.testbed.checkout import CHECKOUT, GROMACS, LAMMPS, NONCE_SEARCH, OWN_MODEL, RECORDINGS, TWO_NODE_BCRYPT
from aadhpc.training.card import card_facts
from aadhpc.training.folds import trained_runs
from aadhpc.training.labels import read_labels

STARTER = CHECKOUT / "model"


@pytest.fixture
def copy(tmp_path):
    for name in ("model.json", "network.tflite"):
        shutil.copy(OWN_MODEL / name, tmp_path)
    return tmp_path


def edit(folder, change):
    manifest = json.loads((folder / "model.json").read_text())
    change(manifest)
    (folder / "model.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").unlink(), "no model in"),
        (lambda folder: (folder / "model.json").write_text('{"version": 1, "id'), "is damaged"),
        (lambda folder: (folder / "network.tflite").unlink(), "cannot read the model's"),
        (lambda folder: (folder / "network.tflite").write_bytes(b"TFL3"), "checksum does not match"),
        (lambda folder: edit(folder, lambda model: model["settings"].update(window=7)), "checksum does not match"),
        (lambda folder: edit(folder, lambda model: model.update(version=99)), "upgrade aadhpc"),
    ],
)
def test_a_damaged_model_is_refused(copy, damage, message):
    damage(copy)
    with pytest.raises(InputError, match=message):
        load_model(copy)


def test_line_endings_do_not_change_a_models_id(copy, detector):
    (copy / "model.json").write_bytes((copy / "model.json").read_bytes().replace(b"\n", b"\r\n"))
    assert load_model(copy).id == detector.id


@pytest.mark.parametrize("steps", [1, 7, 5000])
def test_the_network_takes_any_length(detector, steps):
    assert detector.logits(np.ones((2, steps, 4))).shape == (2, 2)


def test_the_starters_card_tells_what_it_does_on_its_held_out_jobs(recorded_jobs, recorded_profiles):
    starter = load_model()
    assert card_facts(starter) in (STARTER / "README.md").read_text()
    labels, trained_on = read_labels(RECORDINGS / "labels.csv"), trained_runs(STARTER) | trained_runs(OWN_MODEL)
    held_out = {job_id: job for job_id, job in recorded_jobs.items() if job.key not in trained_on}
    cleared = [
        labels[job_id].name
        for job_id, job in held_out.items()
        if score_job(job, recorded_profiles, starter).verdict == "normal"
    ]
    assert len(held_out) == starter.training["test"]["n"]
    assert cleared == ["normal"] * sum(row["normal"] for row in starter.training["test_by_group"]) != []
    assert {NONCE_SEARCH, TWO_NODE_BCRYPT, LAMMPS, GROMACS} <= held_out.keys()
