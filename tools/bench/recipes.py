"""Recipes side by side on the Lumos data set's application runs: trained on one cloud, tested on the other.

    python -m tools.bench.recipes [RECIPE]...

The data is not in the checkout: set AADHPC_DATA to the folder that holds `app-runs`.
"""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from statistics import mean

from aadhpc.training.card import markdown_table
from tools.bench.measure import AAD, CHECKOUT, cost_of, scratch_folder

DATA = Path(os.environ.get("AADHPC_DATA", CHECKOUT.parent / "shared/data")) / "app-runs"
SEEDS = (1, 2, 3)


def dataset_of(cloud: str) -> Path:
    header, *rows = (DATA / "labels.csv").read_text().splitlines()
    (folder / "labels.csv").write_text("\n".join([header, *(row for row in rows if f",{cloud}/" in row)]))
    inputs = ("--source", DATA / "metrics.parquet", "--jobs", DATA / "jobs.csv", "--labels", folder / "labels.csv")
    cost_of(AAD, "dataset", *inputs, "--out", folder / cloud)
    return folder / cloud


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def train_and_test(recipe: str, seed: int) -> dict[str, float]:
    before, model = children_cpu_seconds(), folder / f"{recipe}-{seed}"
    cost_of(AAD, "train", training, "--recipe", recipe, "--seed", seed, "--out", model)
    spent = children_cpu_seconds() - before
    figures = json.loads(subprocess.check_output([AAD, "evaluate", test, "--model", model, "--format", "json"]))
    return {"macro F1": figures["f1"], "accuracy": figures["accuracy"], "CPU seconds": spent}


if not DATA.is_dir():
    print(f"skipped: {DATA} is absent")
    sys.exit()
with scratch_folder() as folder:
    training, test = dataset_of("alibaba"), dataset_of("huawei")
    for recipe in sys.argv[1:] or ("default", "forest"):
        runs = [train_and_test(recipe, seed) for seed in SEEDS]
        rows = [{"recipe": recipe, "seed": seed} | run for seed, run in zip(SEEDS, runs, strict=True)]
        rows.append({"recipe": recipe, "seed": "mean"} | {name: mean(run[name] for run in runs) for name in runs[0]})
        print(markdown_table(rows), flush=True)
