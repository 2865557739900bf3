"""Training on the probe's counts, and the starter that was made so. All of it is on real recordings."""

import csv
from collections import Counter

import numpy as np
import pytest
import yaml

from aadhpc import load_model, read_jobs
from aadhpc.learning.mix import WINDOW, Layout
from aadhpc.scoring.model import DETECTOR_LABELS
from aadhpc.scoring.pair import probe_starter
from aadhpc.testbed.checkout import CHECKOUT, PROBE_RECORDINGS, PROBED
from aadhpc.training.dataset import Dataset
from aadhpc.training.folds import trained_runs
from aadhpc.training.mix_sampler import MixSampler
from tests.support import aad

JSON = ("--format", "json")
with (PROBE_RECORDINGS / "jobs.csv").open(newline="") as file:
    RUNS = list(csv.DictReader(file))
TAUGHT = ("md5", "sha1", "lammps", "gromacs", "files-md5", "deflate", "nauty")


def dataset_of(folder, runs):
    labels = "".join(f"{run['job_id']},{run['label']},{run['family']}\n" for run in runs)
    (folder / "labels.csv").write_text(f"job_id,label,group\n{labels}")
    assert aad(
        "dataset", *PROBED, "--labels", folder / "labels.csv", "--step", "0.25", "--out", folder / "dataset", *JSON
    ).records
    return folder / "dataset"


def verdicts_of(names, *flags):
    """By program and variant."""
    runs = {run["job_id"]: run for run in RUNS if run["name"] in names}
    records = aad("score", *runs, *PROBED, *flags, *JSON).records
    return {(runs[one["job_id"]]["name"], runs[one["job_id"]]["variant"]): one["verdict"] for one in records}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return dataset_of(tmp_path_factory.mktemp("probed"), [run for run in RUNS if run["family"] in TAUGHT])


def test_each_label_is_drawn_as_often_and_as_what_it_is(dataset):
    dataset = Dataset(dataset)
    assert len(set(Counter(example.label for example in dataset.examples).values())) == 2
    sampler, layout = MixSampler(dataset, dataset.examples, DETECTOR_LABELS), Layout(dataset.spec)
    for draw in (sampler.draw, sampler.draw_varied):
        windows, truth = draw(2000, WINDOW, np.random.default_rng(0))
        assert windows.shape == (2000, WINDOW, len(layout.names))
        assert windows.min() >= 0
        assert windows.max() <= 1
        assert 0.4 < truth.mean() < 0.55
        searching = windows[:, :, layout.place("searching")].mean(axis=1)
        assert searching[truth == 1].mean() > 5 * searching[truth == 0].mean()


def test_a_searchs_code_is_also_shown_as_a_checksum(dataset):
    dataset = Dataset(dataset)
    examples = [example for example in dataset.examples if example.group in ("md5", "lammps")]
    sampler, layout = MixSampler(dataset, examples, DETECTOR_LABELS), Layout(dataset.spec)
    windows, truth = sampler.draw_varied(2000, WINDOW, np.random.default_rng(0))
    digest, fed = (windows[truth == 0, :, layout.place(kind)].mean(axis=1) for kind in ("digest", "well-fed"))
    assert (digest > 0.3).sum() > 20
    assert fed[digest > 0.3].min() > 0.8


@pytest.mark.parametrize(
    "flags", [("--recipe", "forest"), pytest.param(("--batches", 200), marks=pytest.mark.tensorflow)]
)
def test_a_sites_own_model_knows_another_hash_and_another_solver(dataset, tmp_path, flags):
    assert aad(
        "train", dataset, "--out", tmp_path / "model", "--split-by", "job", "--threshold", 0.6, *flags, *JSON
    ).records
    verdicts = verdicts_of({"hashcat-sha512", "lorenz"}, "--model", tmp_path / "model")
    assert (verdicts["hashcat-sha512", "plain"], verdicts["lorenz", "plain"]) == ("suspect", "normal")


def test_a_recipe_that_does_not_suit_the_counts_is_refused(dataset, tmp_path):
    done = aad("train", dataset, "--out", tmp_path / "model", "--recipe", "thesis")
    done.fails_with(2, "the default or the forest recipe")


def test_the_starter_has_seen_no_family_that_it_is_shown_on():
    trained_on, family_of = trained_runs(probe_starter()), {run["job_id"]: run["family"] for run in RUNS}
    seen = {family_of[job.job_id] for job in read_jobs(PROBE_RECORDINGS / "jobs.csv") if job.key in trained_on}
    model = load_model(probe_starter())
    shown = {row["group"] for row in model.training["test_by_group"]}
    assert {"ripemd", "lorenz"} <= shown
    assert "md5" in seen
    assert seen.isdisjoint(shown)
    assert f"`{model.id}`" in (CHECKOUT / "model/probe/README.md").read_text()


def test_every_program_of_the_catalogue_is_recorded_under_its_label():
    listed = {
        (program["name"], program["family"], program["label"])
        for kind in ("searches", "look-alikes", "ordinary")
        for program in yaml.safe_load((CHECKOUT / f"model/programs/{kind}.yaml").read_text())["programs"]
    }
    assert {(run["name"], run["family"], run["label"]) for run in RUNS} == listed
