"""The starter models' recipe, cross-validated on the recordings: each job is judged by a model that never saw it.

python -m tools.bench.quality [slurm-profile | jobstats]...
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import mean

import numpy as np
from sklearn.metrics import roc_auc_score

from aadhpc.core.series import Series
from aadhpc.scoring.coverage import MIN_SAMPLES
from aadhpc.scoring.judging import judge
from aadhpc.scoring.model import Model, build_model
from aadhpc.training.augment import coarsen
from aadhpc.training.card import markdown_table
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.evaluation import Result, by_group, evaluate, figures
from aadhpc.training.fitting import fit_model
from aadhpc.training.folds import SplitBy, deal_folds
from tools.bench.measure import scratch_folder
from tools.starter import RECIPE, THRESHOLDS, starter_datasets

SEEDS = {"slurm-profile": (1, 2, 3), "jobstats": (1,)}
PERIODS = (5, 10, 30)
TRIED_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
SHOWN = ("f1", "auc", "recall", "false_alarm_rate", "unsure_rate")


def folds(dataset: Dataset, split_by: SplitBy, seed: int) -> Iterator[tuple[Model, list[Example]]]:
    """The models' threshold is the lowest there can be, so that any other can be applied to their verdicts."""
    dealt = list(zip(dataset.examples, deal_folds(dataset.examples, split_by, seed), strict=True))
    for held_out in sorted({fold for _, fold in dealt}):
        fitted = fit_model(dataset, [example for example, fold in dealt if fold != held_out], RECIPE, seed)
        yield build_model(fitted.settings, fitted.predictor), [example for example, fold in dealt if fold == held_out]


def at_threshold(results: list[Result], threshold: float) -> list[Result]:
    return [
        Result(example, replace(verdict, verdict="unsure"))
        if verdict.verdict == "suspect" and verdict.score < threshold
        else Result(example, verdict)
        for example, verdict in results
    ]


def at_period(dataset: Dataset, example: Example, model: Model, period: int) -> Result:
    """Thinned out. A recording that then has too few samples is played forwards and backwards until it has enough."""
    series = {}
    for one in example.series:
        values = coarsen(next(dataset.pieces(example, one)).values, period, dataset.spec)
        values = np.pad(values, [(0, max(MIN_SAMPLES - len(values), 0)), (0, 0)], "symmetric")
        each_channel = np.ones(values.shape[1], int)
        series[one.node] = [Series(one.node, 0, period, values, each_channel * len(values), each_channel * period)]
    return Result(example, judge(example.job, series, model.at_step(period)))


def by_program(results: list[Result]) -> dict[str, float]:
    """Each program counts equally, however many runs it has."""
    runs = Counter(example.group for example, _ in results)
    weights = np.array([1 / runs[example.group] for example, _ in results])
    abuse = np.array([example.label == "abuse" for example, _ in results])
    verdicts = np.array([verdict.verdict for _, verdict in results])
    scores = np.array([-1 if verdict.score is None else verdict.score for _, verdict in results])
    return {
        "AUC": roc_auc_score(abuse, scores, sample_weight=weights),
        "abuse suspect": np.average(verdicts[abuse] == "suspect", weights=weights[abuse]),
        "abuse normal": np.average(verdicts[abuse] == "normal", weights=weights[abuse]),
        "ordinary suspect": np.average(verdicts[~abuse] == "suspect", weights=weights[~abuse]),
        "ordinary unsure": np.average(verdicts[~abuse] == "unsure", weights=weights[~abuse]),
    }


def averaged(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(mean(row[name] for row in rows)) for name in rows[0]}


def unseen_programs(dataset: Dataset, long: set[str], preset: str) -> None:
    runs: dict[str, list[list[Result]]] = defaultdict(list)
    for seed in SEEDS[preset]:
        models = list(folds(dataset, "group", seed))
        every = [result for model, examples in models for result in evaluate(dataset, examples, model)]
        runs["all, 1 s"].append(every)
        runs["short, 1 s"].append([result for result in every if result.example.job.key not in long])
        runs["long, 1 s"].append([result for result in every if result.example.job.key in long])
        of_long = [(model, example) for model, examples in models for example in examples if example.job.key in long]
        for period in PERIODS:
            runs[f"long, {period} s"].append([at_period(dataset, example, model, period) for model, example in of_long])
    rows = [
        {"jobs": name, "threshold": threshold} | averaged([by_program(at_threshold(run, threshold)) for run in seeds])
        for name, seeds in runs.items()
        for threshold in TRIED_THRESHOLDS
    ]
    print("Programs held out (targets: AUC 0.90, 70% of abuse and at most 10% of ordinary jobs suspect)\n")
    print(markdown_table(rows))
    print(markdown_table(by_group(at_threshold([one for run in runs["all, 1 s"] for one in run], THRESHOLDS[preset]))))


def known_programs(dataset: Dataset, long: set[str]) -> None:
    """Only the short recordings have several runs of a program."""
    runs = []
    for seed in SEEDS["slurm-profile"]:
        results = [one for model, examples in folds(dataset, "job", seed) for one in evaluate(dataset, examples, model)]
        runs.append([result for result in results if result.example.job.key not in long])
    rows = []
    for threshold in TRIED_THRESHOLDS:
        found = [figures(at_threshold(run, threshold)) for run in runs]
        rows.append({"threshold": threshold} | averaged([{name: one[name] for name in SHOWN} for one in found]))
    print(f"Jobs held out (targets: F1 0.955, AUC 0.99)\n\n{markdown_table(rows)}", flush=True)


if __name__ == "__main__":
    with scratch_folder() as folder:
        for preset in sys.argv[1:] or SEEDS:
            parts = starter_datasets(folder, preset)
            long_runs = {example.job.key for example in Dataset(parts[1]).examples}
            print(f"## {preset}\n")
            unseen_programs(Dataset(*parts), long_runs, preset)
            if preset == "slurm-profile":
                known_programs(Dataset(*parts), long_runs)
