"""Split, fit, set the threshold, test and save: what aad-train does."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from aadhpc import __version__
from aadhpc.core.errors import InputError, listing
from aadhpc.core.files import atomic_folder, check_replaceable, sha256_of
from aadhpc.core.progress import Show
from aadhpc.scoring.model import DETECTOR_LABELS, EVEN_ODDS, MANIFEST, Model, build_model, load_model, save_model
from aadhpc.scoring.reference import save_reference
from aadhpc.training import dataset as datasets
from aadhpc.training import fitting
from aadhpc.training.card import write_card
from aadhpc.training.checkpoint import Checkpoint
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.evaluation import Result, accusing_scores, by_group, evaluate, figures, intervals
from aadhpc.training.fitting import Fitted, fit_model, labels_of
from aadhpc.training.folds import (
    CLASSIFIER_VALIDATION_FOLDS,
    DETECTOR_VALIDATION_FOLDS,
    FOLDS,
    Split,
    SplitBy,
    group_trials,
    split_jobs,
    split_runs,
    write_split,
)
from aadhpc.training.recipe import Recipe, RecipeName, recipe_for
from aadhpc.training.reference import build_reference
from aadhpc.training.threshold import Calibration, CaseCalibration, calibrate

# The others take so long that they are tested on one fifth of the groups, however few that is.
_QUICK_RECIPES = ("default", "forest")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choices:
    """With a fixed `threshold`, no job is set aside for validation, and so there is no early stopping either."""

    recipe: Recipe
    split_by: SplitBy
    seed: int
    false_alarms: float
    threshold: float | None = None


class Trained(NamedTuple):
    """A model before it is saved, with its threshold set."""

    fitted: Fitted
    calibration: Calibration | CaseCalibration | None

    @classmethod
    def at(cls, fitted: Fitted, calibration: Calibration | CaseCalibration | None, fixed: float | None = None) -> Self:
        threshold = calibration.threshold if calibration else fixed or EVEN_ODDS
        return cls(fitted._replace(settings=replace(fitted.settings, threshold=threshold)), calibration)

    @property
    def model(self) -> Model:
        return build_model(self.fitted.settings, self.fitted.predictor)


def choose_recipe(dataset: Dataset, name: RecipeName) -> Recipe:
    counts = Counter(example.label for example in dataset.examples)
    if len(counts) < 2:
        raise InputError(
            f"every job of {dataset.name} is labelled {listing(counts)}; training needs two labels or more, "
            "such as normal and abuse"
        )
    return recipe_for(
        name, is_detector=labels_of(dataset.examples) == DETECTOR_LABELS, is_probes=dataset.spec.is_probes
    )


def train(dataset: Dataset, out: Path, choices: Choices, show: Show, split: Split | None = None) -> Model:
    """No job is tested on a model that it had a part in.

    A detector must not go live knowing only some of the decoys and of the site's programs. So where whole groups are
    held out, that is for trial models, and the one that is saved learns from every group.
    """
    check_replaceable(out, MANIFEST)
    is_detector = labels_of(dataset.examples) == DETECTOR_LABELS
    validates = choices.threshold is None and (is_detector or choices.recipe.name == "default")
    trials: list[Split] = []
    if not split and is_detector and validates and choices.split_by == "group":
        trials = group_trials(dataset.examples, choices.seed)[: None if choices.recipe.name in _QUICK_RECIPES else 1]
        split = split_runs(dataset.examples, choices.seed, test=())
    folds = DETECTOR_VALIDATION_FOLDS if is_detector else CLASSIFIER_VALIDATION_FOLDS
    split = split or split_jobs(dataset.examples, choices.split_by, choices.seed, folds if validates else None)
    own, *of_trials = checkpoints = _checkpoints(dataset, out, choices, len(trials))
    with _each_warning_once():
        results = _test_on_trials(dataset, list(zip(trials, of_trials, strict=True)), choices, show)
        trained = _fit(dataset, split, choices, own, show)
    if is_detector and validates:
        _warn_of_few_jobs(trained, choices.false_alarms)
    model = save(dataset, out, choices, split, trained, results or evaluate(dataset, split.test, trained.model))
    for checkpoint in checkpoints:
        checkpoint.path.unlink(missing_ok=True)
    return model


def save(
    dataset: Dataset, out: Path, choices: Choices, split: Split, trained: Trained, results: Sequence[Result]
) -> Model:
    """`results` are those of the test."""
    fitted, calibration = trained
    is_detector = fitted.settings.is_detector
    record = {
        "aadhpc": __version__,
        "seed": choices.seed,
        "recipe": asdict(choices.recipe) if choices.recipe.is_network else {"name": choices.recipe.name},
        "split_by": choices.split_by,
        "jobs": Counter(example.label for example in split.train),
        "validation_jobs": len(split.validation),
        "calibration": calibration and calibration._asdict(),
        "export_difference": fitted.export_difference,
        "history": fitted.history,
        "test": figures(results, is_detector=is_detector),
        "test_intervals": intervals(results, is_detector=is_detector),
        "test_by_group": by_group(results, is_detector=is_detector),
    }
    if calibration:
        record["validation"] = figures(evaluate(dataset, split.validation, trained.model))
    if not split.test:
        record["tested_on_trials"] = True
    if fitted.vote:
        record["vote"] = fitted.vote
    with atomic_folder(out, MANIFEST) as draft:
        save_model(draft, fitted.settings, fitted.predictor, record)
        model = load_model(draft)
        write_split(draft, split)
        save_reference(draft, build_reference(dataset, split.train, model, choices.seed))
        write_card(draft, model, results)
    return model


def _fit(dataset: Dataset, split: Split, choices: Choices, checkpoint: Checkpoint, show: Show) -> Trained:
    fitted = fit_model(dataset, split.train, choices.recipe, choices.seed, split.validation, checkpoint, show)
    calibration = None
    if fitted.settings.is_detector and choices.threshold is None:
        calibration = _calibrate(dataset, split.validation, fitted, choices.false_alarms)
    return Trained.at(fitted, calibration, choices.threshold)


def _test_on_trials(
    dataset: Dataset, trials: Sequence[tuple[Split, Checkpoint]], choices: Choices, show: Show
) -> list[Result]:
    results: list[Result] = []
    for number, (trial, checkpoint) in enumerate(trials, 1):
        try:
            trained = _fit(dataset, trial, choices, checkpoint, _prefixed(show, f"trial {number} of {len(trials)}"))
        except InputError:
            # Without these groups there may be too little to learn from, while another trial has enough.
            if number == len(trials) and not results:
                raise
        else:
            results += evaluate(dataset, trial.test, trained.model)
    return results


def _prefixed(show: Show, prefix: str) -> Show:
    return lambda text, done, total: show(f"{prefix}: {text}", done, total)


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Every trial finds the same faults in the data."""
    said: Counter[str] = Counter()

    def is_new(record: logging.LogRecord) -> bool:
        said[record.getMessage()] += 1
        return said[record.getMessage()] == 1

    fitting.log.addFilter(is_new)
    try:
        yield
    finally:
        fitting.log.removeFilter(is_new)


def _checkpoints(dataset: Dataset, out: Path, choices: Choices, trials: int) -> list[Checkpoint]:
    """The model's own, and then each trial's."""
    contents = [sha256_of(folder / name) for folder in dataset.folders for name in (datasets.MANIFEST, datasets.VALUES)]
    run = hashlib.sha256(repr((contents, choices, trials, __version__)).encode()).hexdigest()
    endings = ["checkpoint", *(f"trial-{number + 1}.checkpoint" for number in range(trials))]
    return [Checkpoint(out.resolve().with_name(f"{out.resolve().name}.{ending}"), run) for ending in endings]


def _calibrate(dataset: Dataset, validation: Sequence[Example], fitted: Fitted, budget: float) -> Calibration | None:
    model = build_model(fitted.settings, fitted.predictor)
    normal, abuse = (
        accusing_scores(dataset, [example for example in validation if example.label == label], model)
        for label in DETECTOR_LABELS
    )
    return calibrate(normal, budget, abuse) if normal else None


def _warn_of_few_jobs(trained: Trained, budget: float) -> None:
    if not isinstance(calibration := trained.calibration, Calibration):
        log.warning("too few jobs to set a threshold for any false-alarm budget, so it is %g; label more", EVEN_ODDS)
    elif budget * (calibration.normal_jobs + 1) < 1:
        log.warning(
            "%d normal validation jobs support a false-alarm budget of %.1f%%, not %.3g%%; that takes about %d normal "
            "jobs in the dataset",
            calibration.normal_jobs,
            100 * calibration.supported,
            100 * budget,
            FOLDS / budget,
        )
    elif calibration.supported > budget:
        log.warning(
            "a few normal jobs score as high as the abuse, so expect up to %.1f%% false alarms, not %.3g%%; "
            "`aad evaluate --by job` shows which",
            100 * calibration.supported,
            100 * budget,
        )
