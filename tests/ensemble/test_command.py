import json
import subprocess
import sys
import zipfile

import pytest

from aadhpc.core.errors import InputError
from aadhpc.ensemble.plan import METHODS
from aadhpc.ensemble.vote import Vote
from tests.ensemble.rig import JSON, QUICK, Inline, flows, write
from tests.support import aad

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """With all eight methods."""
    folder = tmp_path_factory.mktemp("trained")
    tables = write(folder / "train.csv", flows()), "--test", write(folder / "test.csv", flows(seed=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aadhpc.ensemble.local.LocalWorkers", lambda *_: Inline())
        flags = "--bags", 1, "--iterations", 2, "--out", folder / "model", "--plot", folder / "plot.svg"
        return folder, aad("ensemble", *tables, "--label", "kind", *flags, *JSON)


def train(tmp_path, rows, *flags):
    return aad("ensemble", write(tmp_path / "t.csv", rows), "--label", "kind", *QUICK, *flags, *JSON)


def test_each_method_and_last_the_ensemble(trained):
    folder, outcome = trained
    assert [record["method"] for record in outcome.records] == [*METHODS, "ensemble"]
    ensemble = outcome.records[-1]
    assert 0.95 < ensemble["accuracy_low"] < ensemble["accuracy"] <= ensemble["accuracy_high"]
    assert ("iteration 1" in outcome.err, "warning" in outcome.err) == (True, False)
    history = json.loads((folder / "model/ensemble.json").read_text())["training"]["history"]
    assert (list(history["methods"]), list(history["votes"])) == (list(METHODS), ["4", "6", "8"])
    assert (folder / "model/iterations.png").read_bytes().startswith(b"\x89PNG")
    assert all(method in (folder / "plot.svg").read_text() for method in METHODS)


def test_the_saved_model_gives_the_same_figures_with_the_base_install(trained):
    folder, outcome = trained
    absent = ["sklearn", "scipy", "lightgbm", "threadpoolctl", "matplotlib", "mpi4py"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); from aadhpc.cli.main import aad; aad()"
    command = [sys.executable, "-c", code, "ensemble", folder / "test.csv", "--label", "kind", *JSON]
    scored = json.loads(subprocess.check_output([*command, "--model", folder / "model"], timeout=120))
    assert (scored["n"], scored.items() <= outcome.records[-1].items()) == (300, True)
    refused = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (refused.returncode, "the `ensemble` extra" in refused.stderr) == (2, True)


def test_scoring_an_untidy_table_without_labels(trained, tmp_path):
    cells = [("tcp", 20), ("icmp", 20), ("sctp", 90_000), ("udp", "lots"), ("", "")]
    rows = [{"note": "x", "noise": 0, "Proto": proto, "size": size} for proto, size in cells]
    outcome = aad("ensemble", write(tmp_path / "new.csv", rows), "--model", trained[0] / "model", *JSON)
    assert [(one["row"], one["label"]) for one in outcome.records][:3] == [(1, "benign"), (2, "attack"), (3, "attack")]
    assert (len(outcome.records), "'sctp'" in outcome.err, "'lots'" in outcome.err) == (5, True, True)
    as_csv = aad(
        "ensemble", tmp_path / "new.csv", "--model", trained[0] / "model", "--label", "kind", "--format", "csv"
    )
    assert (as_csv.out.splitlines()[0], "no figures" in as_csv.err) == ("row,label,score", True)


def test_a_label_that_was_never_learnt_is_an_error(trained, tmp_path):
    rows = [row | {"kind": "worm"} if number % 2 else row for number, row in enumerate(flows(100))]
    outcome = aad(
        "ensemble", write(tmp_path / "t.csv", rows), "--label", "kind", "--model", trained[0] / "model", *JSON
    )
    assert (outcome.records[0]["accuracy"], "'worm'" in outcome.err) == (0.5, True)


@pytest.mark.parametrize(
    ("change", "flags", "words"),
    [
        (lambda rows: rows, ("--label", "class"), "no class column"),
        (lambda rows: rows, ("--label", "attack"), "--label takes a column"),
        (lambda rows: rows, ("--drop", "noize"), "Did you mean 'noise'?"),
        (lambda rows: rows, ("--drop", "size,proto", "--drop", "noise"), "no column to learn from"),
        (lambda rows: rows, ("--label", "noise"), "so it is no label"),
        (lambda rows: rows, ("--methods", "svm"), "no method 'svm'"),
        (lambda rows: rows, ("--model", "m"), "--methods is for training"),
        (lambda rows: rows, ("--plot", "plot.bmp"), "format of the plot"),
        (lambda rows: rows[:9], (), "10 or more"),
        (lambda rows: [row | {"kind": "benign"} for row in rows], (), "two classes or more"),
        (lambda rows: [row | {"kind": ""} for row in rows], (), "has a label"),
    ],
)
def test_bad_input(tmp_path, change, flags, words):
    train(tmp_path, change(flows()), *flags).fails_with(2, words)


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    train(tmp_path, flows(), "--out", tmp_path).fails_with(2, "already exists")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: [row | {"why": row["kind"][:3]} for row in rows], "column 'why' alone gives the label away"),
        (lambda rows: [rows[0] | {"size": "big"}, *rows[1:]], "column 'size' holds numbers"),
        (lambda rows: [rows[0] | {"kind": "NA"}, *rows[1:]], "1 of 300 rows have no label"),
        (lambda rows: rows[:8] * 20, "only 8 distinct rows"),
    ],
)
def test_what_is_only_warned_of(tmp_path, change, words):
    outcome = train(tmp_path, change(flows()))
    assert (outcome.records[-1]["accuracy"] > 0.85, words in outcome.err) == (True, True)


def test_a_test_table_that_was_trained_on(tmp_path):
    test = write(tmp_path / "test.csv", flows()[:7] + flows(50, seed=1))
    assert "7 of the 57 rows" in train(tmp_path, flows(), "--test", test).err


def test_a_small_table_with_a_class_of_one_row(tmp_path):
    rows = flows(14)
    outcome = train(tmp_path, [rows[0] | {"kind": "worm"}, *rows[1:]], "--methods", ",".join(METHODS))
    assert (len(outcome.records), "failed" in outcome.err) == (9, False)


def test_a_table_without_a_column_that_the_model_reads(trained, tmp_path):
    table = write(tmp_path / "t.csv", [{"size": 1, "noise": 0, "protocol": "tcp"}])
    aad("ensemble", table, "--model", trained[0] / "model").fails_with(2, "no column 'proto'", "'protocol'?")


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("ensemble.zip", lambda content: content[:-9], "checksum does not match"),
        ("ensemble.json", lambda content: content.replace(b'"attack"', b'"benign"', 1), "checksum does not match"),
        ("ensemble.json", lambda content: content.replace(b'"version": 1', b'"version": 2'), "upgrade aadhpc"),
    ],
)
def test_a_damaged_model(trained, tmp_path, name, edit, words):
    for path in (trained[0] / "model").iterdir():
        (tmp_path / path.name).write_bytes(edit(path.read_bytes()) if path.name == name else path.read_bytes())
    aad("ensemble", trained[0] / "test.csv", "--model", tmp_path).fails_with(2, words)


def test_an_ensembles_file_from_a_later_release(tmp_path):
    with zipfile.ZipFile(tmp_path / "ensemble.zip", "w") as bundle:
        bundle.writestr("vote.json", '{"version": 2}')
    with pytest.raises(InputError, match="upgrade aadhpc"):
        Vote((tmp_path / "ensemble.zip").read_bytes())


def test_tasks_that_srun_started_without_mpi(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    train(tmp_path, flows()).fails_with(2, "--mpi=pmix")
    assert train(tmp_path, flows(), "--workers", 1).status == 0
