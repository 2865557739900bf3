"""Split, fit, set the threshold, test and save: what aad-train does."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from msgspec.structs import replace

from aadhpc import __version__
from aadhpc.core.errors import InputError, listing
from aadhpc.core.files import atomic_folder, check_replaceable, sha256_of
from aadhpc.core.progress import Show
from aadhpc.scoring.model import DETECTOR_LABELS, EVEN_ODDS, MANIFEST, Model, build_model, load_model, save_model
from aadhpc.scoring.reference import save_reference
from aadhpc.training import dataset as datasets
from aadhpc.training.card import write_card
from aadhpc.training.checkpoint import Checkpoint
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.evaluation import by_group, evaluate, figures, intervals
from aadhpc.training.fitting import Fitted, fit_model, labels_of
from aadhpc.training.folds import FOLDS, Split, SplitBy, split_jobs, write_split
from aadhpc.training.recipe import Recipe, RecipeName, recipe_for
from aadhpc.training.reference import build_reference
from aadhpc.training.threshold import Calibration, calibrate

# A detector's threshold takes many normal jobs. A classifier validates only to know when to stop.
_DETECTOR_VALIDATION_FOLDS, _CLASSIFIER_VALIDATION_FOLDS = 4, 8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choices:
    """With a fixed `threshold`, no job is set aside for validation, and so there is no early stopping either."""

    recipe: Recipe
    split_by: SplitBy
    seed: int
    false_alarms: float
    threshold: float | None = None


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
    """The test jobs play no part in the model."""
    check_replaceable(out, MANIFEST)
    is_detector = labels_of(dataset.examples) == DETECTOR_LABELS
    folds = _DETECTOR_VALIDATION_FOLDS if is_detector else _CLASSIFIER_VALIDATION_FOLDS
    validates = choices.threshold is None and (is_detector or choices.recipe.name == "default")
    split = split or split_jobs(dataset.examples, choices.split_by, choices.seed, folds if validates else None)
    checkpoint = _checkpoint(dataset, out, choices)
    fitted = fit_model(dataset, split.train, choices.recipe, choices.seed, split.validation, checkpoint, show)
    calibration = (
        _calibrate(dataset, split.validation, fitted, choices.false_alarms) if is_detector and validates else None
    )
    settings = replace(
        fitted.settings, threshold=calibration.threshold if calibration else choices.threshold or EVEN_ODDS
    )
    results = evaluate(dataset, split.test, build_model(settings, fitted.predictor))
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
    if fitted.vote:
        record["vote"] = fitted.vote
    with atomic_folder(out, MANIFEST) as draft:
        save_model(draft, settings, fitted.predictor, record)
        model = load_model(draft)
        write_split(draft, split)
        save_reference(draft, build_reference(dataset, split.train, model, choices.seed))
        write_card(draft, model, results)
    checkpoint.path.unlink(missing_ok=True)
    return model


def _checkpoint(dataset: Dataset, out: Path, choices: Choices) -> Checkpoint:
    contents = [sha256_of(folder / name) for folder in dataset.folders for name in (datasets.MANIFEST, datasets.VALUES)]
    run = hashlib.sha256(repr((contents, choices, __version__)).encode()).hexdigest()
    return Checkpoint(out.resolve().with_name(f"{out.resolve().name}.checkpoint"), run)


def _calibrate(dataset: Dataset, validation: Sequence[Example], fitted: Fitted, budget: float) -> Calibration | None:
    normal = [example for example in validation if example.label == "normal"]
    if not normal:
        log.warning("too few jobs to set a threshold for any false-alarm budget, so it is %g; label more", EVEN_ODDS)
        return None
    # With the lowest threshold there can be, `suspect` marks each job that some threshold would accuse.
    verdicts = [verdict for _, verdict in evaluate(dataset, normal, build_model(fitted.settings, fitted.predictor))]
    calibration = calibrate([verdict.score or 0 if verdict.verdict == "suspect" else 0 for verdict in verdicts], budget)
    if calibration.supported > budget:
        log.warning(
            "%d normal validation jobs support a false-alarm budget of %.1f%%, not %.3g%%; that takes about %d normal "
            "jobs in the dataset",
            len(normal),
            100 * calibration.supported,
            100 * budget,
            FOLDS / budget,
        )
    return calibration
