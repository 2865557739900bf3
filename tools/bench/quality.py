"""The default recipe on the bundled recordings, cross-validated by job and with whole programs left out."""

from statistics import mean

from aadhpc.scoring.model import build_model
from aadhpc.training.card import markdown_table
from aadhpc.training.dataset import Dataset
from aadhpc.training.evaluation import Result, by_group, evaluate, figures
from aadhpc.training.fitting import fit_model
from aadhpc.training.folds import SplitBy, deal_folds
from aadhpc.training.recipe import Recipe
from tools.bench.measure import scratch_folder, starter_dataset

SEEDS = (1, 2, 3)
SHOWN = ("f1", "auc", "precision", "recall", "false_alarm_rate", "unsure_rate")


def cross_validate(dataset: Dataset, split_by: SplitBy, seed: int) -> list[Result]:
    """Each job is judged by the one model of five that did not see it."""
    dealt = list(zip(dataset.examples, deal_folds(dataset.examples, split_by, seed), strict=True))
    results = []
    for held_out in sorted({fold for _, fold in dealt}):
        fitted = fit_model(dataset, [example for example, fold in dealt if fold != held_out], Recipe(), seed)
        model = build_model(fitted.settings, fitted.predictor)
        results += evaluate(dataset, [example for example, fold in dealt if fold == held_out], model)
    return results


with scratch_folder() as folder:
    dataset = Dataset(starter_dataset(folder))
    for split_by in ("job", "group"):
        runs = [cross_validate(dataset, split_by, seed) for seed in SEEDS]
        rows = [
            {"seed": seed} | {name: figures(run)[name] for name in SHOWN} for seed, run in zip(SEEDS, runs, strict=True)
        ]
        rows.append({"seed": "mean"} | {name: mean(row[name] for row in rows) for name in SHOWN})
        print(f"Split by {split_by} (target, by job: F1 0.955, AUC 0.99)\n\n{markdown_table(rows)}")
        print(markdown_table(by_group([result for run in runs for result in run])), flush=True)
