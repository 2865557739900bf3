"""Classifiers, the other recipes and the other splits, on the recorded jobs."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from aadhpc import load_model
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.learning.features import OF_JOBS, summary_statistics
from aadhpc.learning.quality import classifier_figures
from aadhpc.testbed.checkout import RECORDED, RECORDINGS
from aadhpc.training.augment import (
    LENGTH_WINDOW,
    RADIUS,
    _normal_draws,
    choose_originals,
    coarsen,
    coarsening_factors,
    synthesise,
)
from aadhpc.training.dataset import Dataset
from aadhpc.training.folds import deal_folds
from aadhpc.training.sampler import Sampler, unbroken_runs
from tests.support import aad

JSON = ("--format", "json")


def build(folder, header):
    (folder / "labels.csv").write_text(header + "\n" + (RECORDINGS / "labels.csv").read_text().partition("\n")[2])
    assert aad("dataset", *RECORDED, "--labels", folder / "labels.csv", "--out", folder / "dataset").status == 0
    return folder / "dataset"


@pytest.fixture(scope="module")
def by_program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("programs"), "job_id,kind,label")


@pytest.fixture(scope="module")
def by_abuse(tmp_path_factory):
    return build(tmp_path_factory.mktemp("abuse"), "job_id,label,program")


@pytest.mark.parametrize(
    "flags",
    [("--recipe", "forest"), pytest.param(("--batches", 200), marks=[pytest.mark.full, pytest.mark.tensorflow])],
    ids=["forest", "default"],
)
def test_more_than_two_labels_make_a_classifier(by_program, tmp_path, flags):
    (figures,) = aad("train", by_program, "--out", tmp_path, *flags, *JSON).records
    assert figures["accuracy"] > 0.5  # of 19 programs
    (verdict,) = aad("score", 9, *RECORDED, "--model", tmp_path, *JSON).records
    assert (verdict["label"], verdict["score"]) == (
        "etl",
        pytest.approx(max(verdict["confidences"].values()), abs=1e-5),
    )
    rows = aad("evaluate", by_program, "--model", tmp_path, "--by", "group", *JSON).records
    assert sum(row["right"] + row["wrong"] for row in rows) == 138
    aad("score", 9, *RECORDED, "--model", tmp_path, "--write").fails_with(2, "no verdicts to store")


def test_labelling_by_account(tmp_path):
    rows = aad("dataset", *RECORDED, "--label-by", "account", "--out", tmp_path, *JSON).records
    assert ({"bio", "phys"} <= {row["label"] for row in rows}, sum(row["jobs"] for row in rows)) == (True, 138)
    aad("dataset", *RECORDED, "--label-by", "partition", "--out", tmp_path).fails_with(2, "fewer than two values")


def test_a_forest_is_reproducible_and_scores_a_source_as_it_does_a_dataset(by_abuse, tmp_path):
    ids = [
        aad("train", by_abuse, "--recipe", "forest", "--out", tmp_path / name, *JSON).records[0]["model"]
        for name in "ab"
    ]
    assert ids[0] == ids[1]
    evaluated = aad("evaluate", by_abuse, "--model", tmp_path / "a", "--by", "job", *JSON).records
    scored = aad("score", *RECORDED, "--model", tmp_path / "a", *JSON).records
    assert [row["score"] for row in evaluated] == [row["score"] for row in scored]


@pytest.mark.full
@pytest.mark.tensorflow
def test_the_thesis_recipe_cannot_see_levels(by_abuse, tmp_path):
    assert aad("train", by_abuse, "--recipe", "thesis", "--batches", 5, "--out", tmp_path).status == 0
    model, windows = load_model(tmp_path), np.random.default_rng(0).random((2, 40, 4))
    np.testing.assert_allclose(model.logits(windows * 100 + 7), model.logits(windows), atol=1e-3)
    assert not np.allclose(*model.logits(windows))


def test_an_oversampled_epoch_is_balanced_and_has_each_real_series_once(by_abuse):
    dataset = Dataset(by_abuse)
    real = {
        next(dataset.pieces(example, one)).values.tobytes() for example in dataset.examples for one in example.series
    }
    normal = sum(len(example.series) for example in dataset.examples if example.label == "normal")
    epochs = Sampler(dataset, dataset.examples, ["normal", "abuse"]).oversampled_epochs(5760, np.random.default_rng(0))
    epoch = [next(epochs) for _ in range(2 * normal)]
    assert np.bincount([labels[0] for _, labels in epoch]).tolist() == [normal, normal]
    assert sorted(series.tobytes() for series, _ in epoch if series.tobytes() in real) == sorted(real)


def test_synthetic_lengths_keep_the_real_distribution():
    lengths = [5, 59, 61, 1440, 1450, 1460, 1470, 5759]
    pairs = choose_originals(lengths, 4000, np.random.default_rng(0))
    assert all(steps >= 1 and steps // LENGTH_WINDOW == lengths[original] // LENGTH_WINDOW for original, steps in pairs)
    assert np.mean([steps // LENGTH_WINDOW == 24 for _, steps in pairs]) == pytest.approx(0.5, abs=0.03)


def test_a_synthetic_series_follows_its_original_without_copying_it():
    random, ramp = np.random.default_rng(0), np.arange(2000.0)[:, None] * [1, 0] + [0, 50]
    synthetic = synthesise(ramp, 2000, random)
    assert 1 < np.std(synthetic[:200, 0] - ramp[:200, 0]) < 4
    assert 0 < np.abs(synthetic[:, 1] / 50 - 1).max() <= RADIUS


def test_splits_by_user_and_by_time(by_abuse):
    examples = Dataset(by_abuse).examples
    assert len(set(zip([example.user for example in examples], deal_folds(examples, "user", 0), strict=True))) == 4
    dealt = list(zip(examples, deal_folds(examples, "time", 0), strict=True))
    for label in ("normal", "abuse"):
        training, test = (
            [one.start for one, fold in dealt if one.label == label and bool(fold) == side] for side in (1, 0)
        )
        assert max(training) <= min(test)


def test_summary_statistics_agree_with_scipy():
    windows = np.random.default_rng(0).gamma(2, size=(3, 50, 2))
    windows[0, :, 1] = 0.1
    features = dict(zip(OF_JOBS.statistics, np.split(summary_statistics(windows), 11, axis=1), strict=True))
    np.testing.assert_allclose(features["skew"][1:], stats.skew(windows[1:], axis=1), rtol=1e-4)
    np.testing.assert_allclose(features["kurtosis"][1:], stats.kurtosis(windows[1:], axis=1), rtol=1e-3)
    np.testing.assert_allclose(features["p95"], np.percentile(windows, 95, axis=1), rtol=1e-5)
    assert [features[name][0, 1] for name in ("deviation", "skew", "kurtosis")] == [0, 0, 0]


def test_macro_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=200)
    shares = random.dirichlet([1, 1, 1], 200) + 0.3 * np.eye(3)[truth]
    shares /= shares.sum(axis=1, keepdims=True)
    figures = classifier_figures(
        list(map(str, truth)), ["normal"] * 200, [dict(zip("012", row, strict=True)) for row in shares]
    )
    assert figures["f1"] == pytest.approx(metrics.f1_score(truth, shares.argmax(axis=1), average="macro"), abs=2e-4)
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(truth, shares, multi_class="ovr"), abs=2e-4)


def test_coarsening_averages_rates_and_samples_gauges():
    spec = SeriesSpec((Metric("rate", "counter"), Metric("level")), 1)
    values = np.arange(7.0)[:, None] * [1, 10]
    assert coarsen(values, 3, spec).tolist() == [[1, 20], [4, 50]]
    assert coarsening_factors(1, 30) == [1, 2, 5, 13, 30]


def test_only_the_hidden_stretch_of_a_job_is_learnt_from(tmp_path):
    (tmp_path / "labels.csv").write_text("job_id,label,hidden_start,hidden_end\n9,abuse,4,16\n187,normal,,\n")
    assert aad("dataset", *RECORDED, "--labels", tmp_path / "labels.csv", "--out", tmp_path / "d").status == 0
    dataset = Dataset(tmp_path / "d")
    hidden, whole = dataset.examples
    assert list(unbroken_runs(dataset, hidden)) == [(6, 10)]
    assert [length for _, length in unbroken_runs(dataset, whole)] == [whole.series[0].steps]
    (tmp_path / "labels.csv").write_text("job_id,label,hidden_start,hidden_end\n9,abuse,16,4\n")
    aad("dataset", *RECORDED, "--labels", tmp_path / "labels.csv", "--out", tmp_path / "d").fails_with(2, "line 2")


def test_two_datasets_are_read_as_one(by_abuse, tmp_path):
    header, *rows = (RECORDINGS / "labels.csv").read_text().splitlines()
    for name, part in (("a", rows[:5]), ("b", rows[5:9])):
        (tmp_path / "labels.csv").write_text("\n".join([header, *part]))
        assert aad("dataset", *RECORDED, "--labels", tmp_path / "labels.csv", "--out", tmp_path / name).status == 0

    def values(dataset):
        return {one.job_id: next(dataset.pieces(one, one.series[-1])).values.tobytes() for one in dataset.examples}

    joined = values(Dataset(tmp_path / "b", tmp_path / "a"))
    assert (len(joined), joined.items() <= values(Dataset(by_abuse)).items()) == (9, True)
    aad("train", by_abuse, tmp_path / "a", "--out", tmp_path / "m").fails_with(2, "in another of the datasets")


@pytest.mark.parametrize(("balanced", "share"), [(True, 0.5), (False, 40 / 138)])
def test_labels_are_drawn_equally_often_or_as_they_occur(by_abuse, balanced, share):
    dataset = Dataset(by_abuse)
    sampler = Sampler(dataset, dataset.examples, ["normal", "abuse"], balanced=balanced)
    assert sampler.draw(4000, 10, np.random.default_rng(0))[1].mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(("step", "words"), [(30, "too short"), (0.5, "finer than")])
def test_a_coarsest_step_that_the_data_cannot_give(by_abuse, tmp_path, step, words):
    aad("train", by_abuse, "--coarsest-step", step, "--out", tmp_path).fails_with(2, words)


def test_the_oversamplers_own_normal_draws_are_normal_and_independent():
    draws = _normal_draws(20_001, np.random.default_rng(0))
    assert (len(draws), stats.kstest(draws, "norm").pvalue > 0.01) == (20_001, True)
    assert abs(np.corrcoef(draws[:10_000] ** 2, draws[10_001:] ** 2)[0, 1]) < 0.03
