"""Split, fit, test and save: what aad-train does."""

import csv
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path
from typing import Literal

from aadhpc import __version__
from aadhpc.core.errors import InputError, listing
from aadhpc.core.files import atomic_folder, check_replaceable
from aadhpc.learning.splits import assign_folds, folds_by_time
from aadhpc.scoring.model import DETECTOR_LABELS, MANIFEST, Model, build_model, load_model, save_model
from aadhpc.training.card import model_card
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.evaluation import by_group, evaluate, figures
from aadhpc.training.fitting import fit_model, labels_of
from aadhpc.training.recipe import Recipe, RecipeName, recipe_for

CARD = "card.md"
SPLIT = "split.csv"
FOLDS = 5

SplitBy = Literal["job", "group", "user", "time"]


def choose_recipe(dataset: Dataset, name: RecipeName) -> Recipe:
    counts = Counter(example.label for example in dataset.examples)
    if len(counts) < 2:
        raise InputError(
            f"every job of {dataset.folder} is labelled {listing(counts)}; training needs two labels or more, "
            "such as normal and abuse"
        )
    balanced_jobs = len(counts) * max(counts.values()) * (FOLDS - 1) // FOLDS
    return recipe_for(name, is_detector=labels_of(dataset.examples) == DETECTOR_LABELS, balanced_jobs=balanced_jobs)


def train(
    dataset: Dataset, out: Path, recipe: Recipe, split_by: SplitBy, seed: int, progress: Callable[[float], None]
) -> Model:
    """One fold is kept for the test figures, and plays no part in the model."""
    check_replaceable(out, MANIFEST)
    folds = deal_folds(dataset.examples, split_by, seed)
    training = [example for example, fold in zip(dataset.examples, folds, strict=True) if fold]
    test = [example for example, fold in zip(dataset.examples, folds, strict=True) if not fold]
    fitted = fit_model(dataset, training, recipe, seed, progress)
    results = evaluate(dataset, test, build_model(fitted.settings, fitted.predictor))
    is_detector = fitted.settings.is_detector
    record = {
        "aadhpc": __version__,
        "seed": seed,
        "recipe": {"name": "forest"} if recipe.name == "forest" else asdict(recipe),
        "split_by": split_by,
        "jobs": Counter(example.label for example in training),
        "export_difference": fitted.export_difference,
        "test": figures(results, is_detector=is_detector),
        "test_by_group": by_group(results, is_detector=is_detector),
    }
    with atomic_folder(out, MANIFEST) as draft:
        save_model(draft, fitted.settings, fitted.predictor, record)
        model = load_model(draft)
        (draft / CARD).write_text(model_card(model), encoding="utf-8")
        with (draft / SPLIT).open("w", newline="", encoding="utf-8") as file:
            sides = [(example.job.key, "train") for example in training] + [
                (example.job.key, "test") for example in test
            ]
            csv.writer(file, lineterminator="\n").writerows([("run", "side"), *sides])
    return model


def deal_folds(examples: Sequence[Example], split_by: SplitBy, seed: int) -> list[int]:
    """A job's nodes and requeued runs always share a fold. By time, fold 0 has the latest jobs of each label."""
    shared = {"group": attrgetter("group"), "user": attrgetter("user")}.get(split_by)
    if shared and not any(map(shared, examples)):
        raise InputError(f"no job of this dataset has a {split_by}; give --split-by job")
    units = [(shared and shared(example)) or f"job {example.job_id}" for example in examples]
    labels = [example.label for example in examples]
    label, count = Counter(label for _, label in set(zip(units, labels, strict=True))).most_common()[-1]
    if count < 2:
        unit, other_way = (split_by, ", or give --split-by job") if shared else ("job", "")
        raise InputError(f"only one {unit} is labelled {label}, which leaves none to test on; label more{other_way}")
    if split_by == "time":
        return folds_by_time(units, labels, [example.start or 0 for example in examples], min(FOLDS, count))
    return assign_folds(units, labels, [example.group for example in examples], min(FOLDS, count), seed)


def trained_runs(folder: Path) -> set[str]:
    """The keys of the runs that the model in `folder` was trained on, if it still has the list."""
    if not (folder / SPLIT).is_file():
        return set()
    with (folder / SPLIT).open(newline="", encoding="utf-8") as file:
        return {row["run"] for row in csv.DictReader(file) if row["side"] == "train"}
