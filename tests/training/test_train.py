import csv
import itertools
from collections import Counter

import numpy as np
import pytest

from aadhpc import load_model
from aadhpc.core.errors import AadError
from aadhpc.testbed.checkout import OWN_MODEL, RECORDED, RECORDINGS
from aadhpc.training.checkpoint import Checkpoint
from aadhpc.training.dataset import Dataset
from aadhpc.training.folds import deal_folds, group_trials, trained_runs
from aadhpc.training.recipe import Recipe
from tests.support import aad

JSON = ("--format", "json")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "dataset"
    labels = ("--labels", RECORDINGS / "labels.csv", "--group-column", "program")
    assert aad("dataset", *RECORDED, *labels, "--out", folder, *JSON).records == [
        {"label": "abuse", "jobs": 40, "usable": 40},
        {"label": "normal", "jobs": 98, "usable": 98},
    ]
    return folder


@pytest.fixture(scope="module")
def trained(dataset):
    folder = dataset.with_name("model")
    (figures,) = aad("train", dataset, "--out", folder, "--split-by", "job", "--batches", 150, *JSON).records
    return folder, figures


def small_dataset(tmp_path, rows, *flags):
    (tmp_path / "labels.csv").write_text("job_id,label,group\n" + "\n".join(rows.split()))
    return aad("dataset", *RECORDED, "--labels", tmp_path / "labels.csv", "--out", tmp_path / "dataset", *flags)


@pytest.mark.tensorflow
def test_a_trained_model_has_learnt_something_and_says_what(trained):
    folder, figures = trained
    assert (figures["n"], figures["auc"] > 0.9) == (28, True)
    assert "| john | abuse |" in (folder / "card.md").read_text()
    assert "support a false-alarm budget of 4.76%; 1.00% was asked for" in (folder / "card.md").read_text()
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert load_model(folder).training["export_difference"] < 1e-3


@pytest.mark.tensorflow
def test_a_dataset_and_its_source_give_the_same_verdicts(dataset, trained):
    evaluated = aad("evaluate", dataset, "--model", trained[0], "--by", "job", *JSON)
    scored = aad("score", *RECORDED, "--model", trained[0], *JSON).records
    assert [row["verdict"] for row in evaluated.records] == [row["verdict"] for row in scored]
    np.testing.assert_allclose([row["score"] for row in evaluated.records], [row["score"] for row in scored], atol=1e-5)
    assert "trained on 110 of these 138 jobs" in evaluated.err


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.tensorflow
def test_the_test_jobs_play_no_part_in_the_model_and_nor_does_an_interruption(dataset, tmp_path, monkeypatch):
    """The same seed gives the same model, even with the test jobs' telemetry ruined and the run interrupted."""
    flags = ("--split-by", "job", "--batches", 60, *JSON)
    (first,) = aad("train", dataset, "--out", tmp_path / "first", *flags).records
    opened, trained_on = Dataset(dataset), trained_runs(tmp_path / "first")
    values = np.fromfile(dataset / "values.f32", "<f4").reshape(-1, 4)
    for example in opened.examples:
        for series in example.series if example.job.key not in trained_on else ():
            values[series.offset : series.offset + series.steps] = 1e9
    (tmp_path / "ruined").mkdir()
    values.tofile(tmp_path / "ruined/values.f32")
    (tmp_path / "ruined/dataset.json").write_bytes((dataset / "dataset.json").read_bytes())
    with monkeypatch.context() as patch:
        save = Checkpoint.save
        patch.setattr(Checkpoint, "save", lambda *arguments: save(*arguments) or press_ctrl_c())
        assert aad("train", tmp_path / "ruined", "--out", tmp_path / "second", *flags).status == 1
    resumed = aad("train", tmp_path / "ruined", "--out", tmp_path / "second", *flags)
    (second,) = resumed.records
    assert "resuming after 25 batches" in resumed.err
    assert not (tmp_path / "second.checkpoint").exists()
    assert (second["model"], second["unsure_rate"]) == (first["model"], 1)
    with (tmp_path / "second/split.csv").open() as file:
        assert Counter(row["side"] for row in csv.DictReader(file)) == {"train": 82, "validation": 28, "test": 28}


def test_a_group_stays_on_one_side_and_every_fold_has_both_labels(dataset):
    examples = Dataset(dataset).examples
    dealt = list(zip(examples, deal_folds(examples, "group", 3), strict=True))
    assert len({(example.group, fold) for example, fold in dealt}) == 19
    assert len({(example.label, fold) for example, fold in dealt}) == 10


def test_trials_hold_out_whole_groups_until_a_few_of_each_label_are_tested(dataset):
    trials = group_trials(Dataset(dataset).examples, 0)
    for trial in trials:
        assert {one.group for one in trial.test}.isdisjoint(one.group for one in trial.train + trial.validation)
    tested = [one for trial in trials for one in trial.test]
    assert len(tested) == len({one.job_id for one in tested})
    assert len({one.group for one in tested if one.label == "abuse"}) == 4


def test_a_detector_that_is_tested_by_group_has_learnt_every_group(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("aadhpc.training.tabular._TREES", 10)
    (figures,) = aad("train", dataset, "--recipe", "forest", "--out", tmp_path / "model", *JSON).records
    assert (figures["n"] > 100, figures["recall"] > figures["false_alarm_rate"]) == (True, True)
    with (tmp_path / "model/split.csv").open() as file:
        trained_on = {row["run"] for row in csv.DictReader(file) if row["side"] == "train"}
    assert len({one.group for one in Dataset(dataset).examples if one.job.key in trained_on}) == 19
    assert "trial models" in (tmp_path / "model/card.md").read_text()


@pytest.mark.tensorflow
def test_an_export_that_differs_from_keras_is_refused(detector):
    from aadhpc.training.network import build_network, check_parity

    another = build_network(Recipe(), inputs=8, labels=2, window=4, seed=0)
    with pytest.raises(AadError, match="differs from Keras"):
        check_parity(another, (OWN_MODEL / "network.tflite").read_bytes(), np.ones((4, 10, 8), np.float32))


def test_evaluate_prints_the_figures(dataset):
    (figures,) = aad("evaluate", dataset, *JSON).records
    assert {"accuracy", "precision", "recall", "f1", "auc", "false_alarm_rate", "n", "coverage"} <= figures.keys()


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("4,abuse 4,normal", "line 3 conflicts"),
        ("4,", "needs both"),
        ("5000,abuse", "unknown or have not ended"),
    ],
)
def test_bad_labels(tmp_path, rows, words):
    small_dataset(tmp_path, rows).fails_with(2, words)
    assert not (tmp_path / "dataset").exists()


def test_labels_for_unknown_jobs_are_reported(tmp_path):
    assert "1 of 2 labelled jobs are unknown" in small_dataset(tmp_path, "4,Abuse 5000,abuse").err


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("6,normal 9,normal", "two labels or more"),
        ("4,abuse,a 8,abuse,a 6,normal,b 9,normal,c", "only one group is labelled abuse"),
        ("4,abuse 8,abuse 6,normal 9,normal", "label more jobs"),
    ],
)
def test_too_little_to_train_on(tmp_path, rows, words):
    small_dataset(tmp_path, rows)
    aad("train", tmp_path / "dataset", "--out", tmp_path / "model").fails_with(2, words)


def test_a_model_is_not_evaluated_on_other_metrics(tmp_path):
    small_dataset(tmp_path, "4,abuse", "--metrics", "RSS,VMSize")
    aad("evaluate", tmp_path / "dataset").fails_with(2, "the model takes CPUTime", "aad-dataset --model")


def test_a_cut_dataset_is_refused(tmp_path):
    small_dataset(tmp_path, "4,abuse")
    (tmp_path / "dataset/values.f32").write_bytes(b"")
    aad("evaluate", tmp_path / "dataset").fails_with(2, "values.f32", "aad-dataset")


@pytest.mark.tensorflow
def test_training_stops_early_and_keeps_the_best_weights():
    """On generated windows whose validation labels are the opposite, so that every step makes things worse."""
    from aadhpc.training.network import fit_network
    from aadhpc.training.tensorflow_setup import keras

    network = keras.Sequential([keras.Input((None, 1)), keras.layers.GlobalMaxPooling1D(), keras.layers.Dense(2)])
    inputs, labels = np.array([[[-1.0]], [[1.0]]]), np.array([0, 1])
    recipe, validation = Recipe(label_smoothing=0), [(inputs, 1 - labels)]
    history = fit_network(network, itertools.repeat((inputs, labels)), validation, recipe, 500, None, lambda *_: None)
    assert history[-1]["batches"] == 225
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(1 - labels, network(inputs))
    assert float(loss) == pytest.approx(history[0]["validation_loss"], abs=1e-4)
