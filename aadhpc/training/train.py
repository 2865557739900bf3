"""Split, fit, test and save: what aad-train does."""

import csv
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from aadhpc import __version__
from aadhpc.core.errors import InputError, listing
from aadhpc.core.files import atomic_folder, check_replaceable
from aadhpc.learning.splits import assign_folds
from aadhpc.scoring.model import DETECTOR_LABELS, MANIFEST, Model, build_model, load_model, save_model
from aadhpc.training.card import model_card
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.evaluation import by_group, evaluate, figures
from aadhpc.training.fitting import fit_model
from aadhpc.training.recipe import Recipe

CARD = "card.md"
SPLIT = "split.csv"
FOLDS = 5

SplitBy = Literal["job", "group"]


def train(
    dataset: Dataset,
    out: Path,
    recipe: Recipe,
    split_by: SplitBy,
    seed: int,
    progress: Callable[[float], None],
) -> Model:
    """One fold is kept for the test figures, and plays no part in the model."""
    check_replaceable(out, MANIFEST)
    _check_labels(dataset)
    folds = deal_folds(dataset.examples, split_by, seed)
    training = [example for example, fold in zip(dataset.examples, folds, strict=True) if fold]
    test = [example for example, fold in zip(dataset.examples, folds, strict=True) if not fold]
    fitted = fit_model(dataset, training, recipe, seed, progress)
    results = evaluate(dataset, test, build_model(fitted.settings, fitted.network))
    record = {
        "aadhpc": __version__,
        "seed": seed,
        "recipe": asdict(recipe),
        "split_by": split_by,
        "jobs": Counter(example.label for example in training),
        "export_difference": fitted.export_difference,
        "test": figures(results),
        "test_by_group": by_group(results),
    }
    with atomic_folder(out, MANIFEST) as draft:
        save_model(draft, fitted.settings, fitted.network, record)
        model = load_model(draft)
        (draft / CARD).write_text(model_card(model), encoding="utf-8")
        with (draft / SPLIT).open("w", newline="", encoding="utf-8") as file:
            rows = [(example.job.key, side) for side, part in (("train", training), ("test", test)) for example in part]
            csv.writer(file, lineterminator="\n").writerows([("run", "side"), *rows])
    return model


def deal_folds(examples: Sequence[Example], split_by: SplitBy, seed: int) -> list[int]:
    """A job's nodes and requeued runs always share a fold."""
    units = [(split_by == "group" and example.group) or f"job {example.job_id}" for example in examples]
    labels = [example.label for example in examples]
    label, count = Counter(label for _, label in set(zip(units, labels, strict=True))).most_common()[-1]
    if count < 2:
        other_way = ", or give --split-by job" if split_by == "group" else ""
        raise InputError(
            f"only one {split_by} is labelled {label}, which leaves none to test on; label more{other_way}"
        )
    return assign_folds(units, labels, [example.group for example in examples], min(FOLDS, count), seed)


def trained_runs(folder: Path) -> set[str]:
    """The keys of the runs that the model in `folder` was trained on, if it still has the list."""
    if not (folder / SPLIT).is_file():
        return set()
    with (folder / SPLIT).open(newline="", encoding="utf-8") as file:
        return {row["run"] for row in csv.DictReader(file) if row["side"] == "train"}


def _check_labels(dataset: Dataset) -> None:
    labels = sorted({example.label for example in dataset.examples})
    if set(labels) != set(DETECTOR_LABELS):
        raise InputError(
            f"training needs jobs labelled normal and jobs labelled abuse; {dataset.folder} has {listing(labels)}"
        )
