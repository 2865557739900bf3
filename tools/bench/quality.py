"""The starters for CPU and memory: on recorded programs that they never saw, and on other sites' real jobs.

python -m tools.bench.quality [real | slurm-profile | jobstats]...
"""

import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from aadhpc import open_source, read_jobs
from aadhpc.core.series import Series
from aadhpc.core.verdict import Verdict
from aadhpc.scoring.coverage import MIN_SAMPLES
from aadhpc.scoring.judging import judge
from aadhpc.scoring.model import Model, build_model
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.training.augment import coarsen
from aadhpc.training.card import markdown_table
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.evaluation import Result, evaluate
from aadhpc.training.fitting import fit_model
from aadhpc.training.folds import deal_folds
from tools.bench.measure import public_data, scratch_folder
from tools.starter import SHAPE_RECIPE, THRESHOLDS, starter_datasets

SEED = 2
COARSE_PERIOD = 30
TRIED_THRESHOLDS = (0.2, THRESHOLDS["shape"], 0.5)


def folds(dataset: Dataset) -> Iterator[tuple[Model, list[Example]]]:
    dealt = list(zip(dataset.examples, deal_folds(dataset.examples, "group", SEED), strict=True))
    for held_out in sorted({fold for _, fold in dealt}):
        fitted = fit_model(dataset, [example for example, fold in dealt if fold != held_out], SHAPE_RECIPE, SEED)
        yield build_model(fitted.settings, fitted.predictor), [example for example, fold in dealt if fold == held_out]


def at_period(dataset: Dataset, example: Example, model: Model, period: int) -> Result:
    """Thinned out. A recording that then has too few samples is played forwards and backwards until it has enough."""
    series = {}
    for one in example.series:
        values = coarsen(next(dataset.pieces(example, one)).values, period, dataset.spec)
        values = np.pad(values, [(0, max(MIN_SAMPLES - len(values), 0)), (0, 0)], "symmetric")
        each_channel = np.ones(values.shape[1], int)
        series[one.node] = [Series(one.node, 0, period, values, each_channel * len(values), each_channel * period)]
    return Result(example, judge(example.job, series, model.at_step(period)))


def cleared(results: Sequence[Result], label: str, threshold: float) -> dict[str, float]:
    """For each program, the share of its runs that would be `normal`."""
    runs = defaultdict(list)
    for example, verdict in results:
        if example.label == label:
            runs[example.group].append(verdict.score is not None and verdict.score < threshold)
    return {program: float(np.mean(outcomes)) for program, outcomes in runs.items()}


def unseen_programs(preset: str) -> None:
    with scratch_folder() as folder:
        parts = starter_datasets(folder, preset, per_core=True)
        dataset, long = Dataset(*parts), {example.job.key for example in Dataset(parts[1]).examples}
        fine, coarse = list[Result](), list[Result]()
        for model, examples in folds(dataset):
            fine += evaluate(dataset, examples, model)
            coarse += [at_period(dataset, one, model, COARSE_PERIOD) for one in examples if one.job.key in long]
    rows = [
        {"jobs": name, "threshold": threshold}
        | {f"{label} cleared": np.mean([*cleared(results, label, threshold).values()]) for label in ("abuse", "normal")}
        for name, results in (("all, 1 s", fine), (f"long, {COARSE_PERIOD} s", coarse))
        for threshold in TRIED_THRESHOLDS
    ]
    print(f"{preset}, on programs that were held out; each counts equally\n\n{markdown_table(rows)}")
    for results in (fine, coarse):
        print(
            "abuse cleared:",
            {name: share for name, share in cleared(results, "abuse", THRESHOLDS["shape"]).items() if share},
        )


def real_jobs() -> None:
    rows = []
    for name in ("workflow-tasks", "lisa"):
        folder = public_data(name)
        scorer = Scorer([Pair(open_source(folder / "metrics.parquet"))])
        verdicts = {job.job_id: scorer.score(job) for job in read_jobs(folder / "jobs.csv")}
        rows.append(_shares(name, list(verdicts.values())))
        with (folder / "labels.csv").open() as file:
            kinds = {row["job_id"]: row["group"] for row in csv.DictReader(file)}
        # The threshold was chosen on the other kinds.
        if held_back := sorted(set(kinds.values()))[1::2]:
            rows.append(
                _shares("its held-back kinds", [one for job, one in verdicts.items() if kinds[job] in held_back])
            )
    print(f"Real jobs, all taken to be honest\n\n{markdown_table(rows)}", flush=True)


def _shares(name: str, verdicts: Sequence[Verdict]) -> dict[str, Any]:
    counts = Counter(verdict.reason if verdict.verdict == "unsure" else verdict.verdict for verdict in verdicts)
    outcomes = ("normal", "indistinct", "suspect", "unfamiliar", "unscored")
    return {"set": name, "jobs": len(verdicts)} | {outcome: counts[outcome] / len(verdicts) for outcome in outcomes}


if __name__ == "__main__":
    for part in sys.argv[1:] or ("real", "slurm-profile", "jobstats"):
        if part == "real":
            real_jobs()
        else:
            unseen_programs(part)
