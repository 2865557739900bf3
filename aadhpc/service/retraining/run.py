"""`aad model retrain`: gather the jobs, fit each recipe, keep the best, check it, and put it live."""

import dataclasses
import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError, listing, require_extra
from aadhpc.core.files import beside, check_replaceable, give_to_parents_owner, locked
from aadhpc.core.progress import Show
from aadhpc.scoring.live_model import put_live
from aadhpc.scoring.model import DETECTOR_LABELS, MANIFEST, Model, build_model, load_model
from aadhpc.service.retraining.apart import run_apart
from aadhpc.service.retraining.gathering import Gathered, gather
from aadhpc.service.retraining.places import Place
from aadhpc.service.retraining.recent import Period
from aadhpc.service.retraining.vetting import fault_at
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.evaluation import accusing_scores, check_compatible, evaluate, figures
from aadhpc.training.fitness import Rescored, fault_beside, fault_in_test
from aadhpc.training.fitting import fit_model
from aadhpc.training.folds import split_runs
from aadhpc.training.lookalikes import lookalikes
from aadhpc.training.recipe import Recipe, RecipeName, recipe_for
from aadhpc.training.threshold import CaseCalibration, calibrate_cases
from aadhpc.training.train import Choices, Trained, save

# The forest is first, so that it is done with its memory before TensorFlow takes its own for good.
RECIPES: tuple[RecipeName, ...] = ("forest", "default")

# Of each label: three to train on, one to set the threshold by, and one to test.
_FEWEST_JOBS = 5

log = logging.getLogger(__name__)


class Plan(NamedTuple):
    """With `dry_run` nothing goes live, and with `force` a model does so whatever its faults."""

    period: Period
    recipes: Sequence[RecipeName] = RECIPES
    batches: int | None = None
    seed: int = 0
    out: Path | None = None
    dry_run: bool = False
    force: bool = False


class Outcome(NamedTuple):
    """The new model is in `folder`. It learnt from `jobs`, and not from `left_out` others."""

    place: Place
    model: Model
    folder: Path
    jobs: int
    left_out: int
    fault: str | None
    is_live: bool


def retrain(config: Config, place: Place, plan: Plan, show: Show) -> Outcome:
    """The live model changes only in the last step, so a run that fails or is stopped leaves it as it was."""
    require_extra("training", "train", "sklearn", *["tensorflow"] * ("default" in plan.recipes))
    out, scratch = plan.out or beside(place.path, "candidate"), beside(place.path, "scratch")
    if out.resolve() == place.path.resolve():
        raise InputError(f"--out {out} is the live model, which changes only after the checks; name another folder")
    for folder in (out, place.path):
        check_replaceable(folder, MANIFEST)
    place.path.parent.mkdir(parents=True, exist_ok=True)
    with locked(beside(place.path, "lock"), wait=False, owned_like=place.path.parent) as is_alone:
        if not is_alone:
            raise AadError(f"{place.path} is being retrained already; wait for that to end")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(0o700)
        try:
            show("Reading jobs", 0, 1)
            gathered = run_apart(gather, config, place, plan.period, scratch)
            outcome = _Retraining(config, plan, gathered).run(place, out, show)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            for kept in ("candidate", "decoys"):
                give_to_parents_owner(beside(place.path, kept))
        if not plan.dry_run and (plan.force or not outcome.fault):
            put_live(out, place.path)
            return outcome._replace(is_live=True)
    return outcome


class _Retraining:
    def __init__(self, config: Config, plan: Plan, gathered: Gathered) -> None:
        self._config, self._plan, self._gathered = config, plan, gathered
        self._dataset = dataset = Dataset(*gathered.folders)
        self._live = load_model(gathered.live) if gathered.live else None
        self._alike = lookalikes(dataset, gathered.unlabelled)
        left_out = {example.job.key for example in self._alike}
        self._examples = [example for example in dataset.examples if example.job.key not in left_out]
        self._describe_jobs()
        self._split = split_runs(self._examples, plan.seed)

    def run(self, place: Place, out: Path, show: Show) -> Outcome:
        fits = [(recipe, self._fit(recipe, show)) for recipe in map(self._recipe, self._plan.recipes)]
        recipe, best = max(fits, key=lambda fit: self._merit(fit[1]))
        # It was set for a number of cases, and not for a share of jobs.
        choices = Choices(recipe, "job", self._plan.seed, false_alarms=0)
        results = evaluate(self._dataset, self._split.test, best.model)
        if not self._plan.out:
            shutil.rmtree(out, ignore_errors=True)  # last week's may have been of the other recipe
        model = save(self._dataset, out, choices, self._split, best, results)
        fault = fault_in_test(model) or self._fault_beside_live(model, place, out)
        return Outcome(place, model, out, len(self._examples), len(self._alike) + self._gathered.doubted, fault, False)

    def _describe_jobs(self) -> None:
        gathered, counts = self._gathered, Counter(example.label for example in self._examples)
        log.info("%d of %d recent jobs were sampled", len(gathered.kinds), gathered.of_jobs + gathered.doubted)
        if gathered.doubted:
            log.info("jobs left out for an open case or an allow rule: %d", gathered.doubted)
        if alike := [example.job_id for example in self._alike]:
            log.info("jobs left out for looking like the decoys: %d (%s)", len(alike), listing(alike))
        for label, remedy in zip(
            DETECTOR_LABELS, ("reach further back with --since", "run `aad campaign`"), strict=True
        ):
            if counts[label] < _FEWEST_JOBS:
                raise InputError(
                    f"retraining needs {_FEWEST_JOBS} or more {label} jobs with telemetry, and has {counts[label]}; "
                    f"{remedy}"
                )

    def _recipe(self, name: RecipeName) -> Recipe:
        """A site that trained its model for several periods still needs that."""
        spec, live = self._dataset.spec, self._live
        recipe = recipe_for(name, is_detector=True, is_probes=spec.is_probes)
        is_sites_own = live and live.training.get("calibration") and not spec.is_probes
        coarsest = live.settings.coarsest_step if live and is_sites_own else None
        coarsest = coarsest if coarsest and coarsest > spec.step else None
        return dataclasses.replace(recipe, batches=self._plan.batches or recipe.batches, coarsest_step=coarsest)

    def _fit(self, recipe: Recipe, show: Show) -> Trained:
        split = self._split
        fitted = fit_model(self._dataset, split.train, recipe, self._plan.seed, split.validation, show=show)
        return Trained.at(fitted, self._calibrate(build_model(fitted.settings, fitted.predictor)))

    def _calibrate(self, model: Model) -> CaseCalibration:
        """Each kind of job would open one case. The lookalikes count too: they were not learnt from, but will recur."""
        gathered, validation = self._gathered, self._split.validation
        recent = [example for example in validation if example.job.key in gathered.kinds]
        abuse = [example for example in validation if example.label == "abuse"]
        of_recent, of_alike, of_abuse = (
            accusing_scores(self._dataset, examples, model) for examples in (recent, self._alike, abuse)
        )
        highest: dict[str, float] = defaultdict(float)
        for example, score in zip([*recent, *self._alike], of_recent + of_alike, strict=True):
            kind = gathered.kinds[example.job.key]
            highest[kind] = max(highest[kind], score)
        alike = self._kinds(self._alike)
        each = gathered.of_kinds / max(len(set(gathered.kinds.values())), 1) / gathered.days
        # Only some of the other kinds have a job among those that were held out.
        each_other = each * len(self._kinds(self._examples) - alike) / max(len(highest) - len(alike), 1)
        leads = [(score, each if kind in alike else each_other) for kind, score in highest.items()]
        return calibrate_cases(leads, self._config.retrain.cases_a_day, of_recent, of_abuse)

    def _kinds(self, examples: Sequence[Example]) -> set[str]:
        return {kind for example in examples if (kind := self._gathered.kinds.get(example.job.key))}

    def _merit(self, trained: Trained) -> tuple[float, ...]:
        """On the validation jobs. Each model's threshold has spent the same budget."""
        found = figures(evaluate(self._dataset, self._split.validation, trained.model))
        recall, alarms, auc, loss = (found[name] or 0 for name in ("recall", "false_alarm_rate", "auc", "loss"))
        log.info(
            "on validation, the %s catches %.0f%% of the abuse with %.1f%% false alarms, and its AUC is %.3f",
            "forest" if trained.fitted.settings.kind == "forest" else "network",
            100 * recall,
            100 * alarms,
            auc,
        )
        return recall - alarms, auc, -loss

    def _fault_beside_live(self, model: Model, place: Place, folder: Path) -> str | None:
        if not self._live:
            return None
        try:
            check_compatible(self._dataset, self._live)
        except InputError:
            return run_apart(fault_at, self._config, place, folder)
        split, judged = self._split, self._gathered.judged
        examples = [*split.validation, *split.test, *(one for one in split.train if one.job.key in judged)]
        old, new = (evaluate(self._dataset, examples, one) for one in (self._live, model))
        return fault_beside(
            [
                Rescored(example.label, before.verdict, after.verdict, example.job.key in judged)
                for (example, before), (_, after) in zip(old, new, strict=True)
            ]
        )
