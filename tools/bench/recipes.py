"""The recipes side by side, through the commands.

    python -m tools.bench.recipes [--data recordings|app-runs] [--seeds 1,2,3] [RECIPE[+imbalanced]]...

On the bundled recordings, a fifth of the programs is held out. The Lumos data set's application runs are trained on
one cloud and tested on the other; set AADHPC_DATA to the folder that holds `app-runs`.
"""

import argparse
import json
import os
import resource
import subprocess
from pathlib import Path
from statistics import mean

from aadhpc.testbed.checkout import CHECKOUT
from aadhpc.training.card import markdown_table
from tools.bench.measure import AAD, cost_of, scratch_folder
from tools.starter import starter_datasets

APP_RUNS = Path(os.environ.get("AADHPC_DATA", CHECKOUT.parent / "shared/data")) / "app-runs"
RECIPES = {
    "recordings": ["default", "forest", "uc2b", "thesis", "default+imbalanced"],
    "app-runs": ["default", "forest", "thesis"],
}


def dataset_of(cloud: str) -> Path:
    header, *rows = (APP_RUNS / "labels.csv").read_text().splitlines()
    (folder / "labels.csv").write_text("\n".join([header, *(row for row in rows if f",{cloud}/" in row)]))
    inputs = ("--source", APP_RUNS / "metrics.parquet", "--jobs", APP_RUNS / "jobs.csv")
    cost_of(AAD, "dataset", *inputs, "--labels", folder / "labels.csv", "--out", folder / cloud)
    return folder / cloud


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def figures_of(*arguments: object) -> dict[str, float]:
    return json.loads(subprocess.check_output([AAD, *map(str, arguments), "--format", "json"]))


def train_and_test(training: list[Path], test: Path | None, recipe: str, seed: int) -> dict[str, float]:
    name, *variants = recipe.split("+")
    flags = ["--recipe", name, *(f"--{variant}" for variant in variants), *["--threshold", 0.5] * (test is None)]
    before, model = children_cpu_seconds(), folder / "model"
    figures = figures_of("train", *training, *flags, "--seed", seed, "--out", model)
    spent = children_cpu_seconds() - before
    if test:
        figures = figures_of("evaluate", test, "--model", model)
    shown = ("f1", "auc", "accuracy", "precision", "recall", "false_alarm_rate")
    return {name: figures[name] or 0.0 for name in shown} | {"CPU seconds": spent}


parser = argparse.ArgumentParser()
parser.add_argument("recipes", nargs="*")
parser.add_argument("--data", choices=RECIPES)
parser.add_argument("--seeds", default=[1, 2, 3], type=lambda text: list(map(int, text.split(","))))
chosen = parser.parse_args()
with scratch_folder() as folder:
    for data in [chosen.data] if chosen.data else RECIPES:
        if data == "app-runs" and not APP_RUNS.is_dir():
            print(f"skipped: {APP_RUNS} is absent")
            continue
        sets = (
            ([dataset_of("alibaba")], dataset_of("huawei")) if data == "app-runs" else (starter_datasets(folder), None)
        )
        for recipe in chosen.recipes or RECIPES[data]:
            # One seed of it takes about half an hour.
            is_slow = (data, recipe) == ("app-runs", "thesis")
            runs = {seed: train_and_test(*sets, recipe, seed) for seed in chosen.seeds[: 1 if is_slow else None]}
            runs["mean"] = {name: mean(run[name] for run in runs.values()) for name in runs[chosen.seeds[0]]}
            rows = [{"data": data, "recipe": recipe, "seed": seed} | run for seed, run in runs.items()]
            print(markdown_table(rows), flush=True)
