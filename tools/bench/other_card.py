"""A site's own detector on hardware that it has never seen, through the commands and with their defaults.

    python -m tools.bench.other_card [--seeds 0,1] [RECIPE]...

It is trained on the K40 runs of Zou et al., and tested on their P100 runs. Set AADHPC_DATA to the folder that holds
`gpu-runs`. The held-out figures are those that aad-train prints, which are for unseen programs.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean

from aadhpc.testbed.checkout import CHECKOUT
from aadhpc.training.card import markdown_table
from tools.bench.measure import AAD, scratch_folder

GPU_RUNS = Path(os.environ.get("AADHPC_DATA", CHECKOUT.parent / "shared/data")) / "gpu-runs"
SHOWN = ("recall", "false_alarm_rate", "auc")


def first_record(*arguments: object) -> dict[str, float]:
    done = subprocess.run([AAD, *map(str, arguments), "--format", "json"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[0])


def dataset_of(card: str) -> Path:
    with (GPU_RUNS / "jobs.csv").open() as file:
        own = {row["job_id"] for row in csv.DictReader(file) if row["nodes"].startswith(card)}
    header, *rows = (GPU_RUNS / "labels.csv").read_text().splitlines()
    (folder / "labels.csv").write_text("\n".join([header, *(row for row in rows if row.partition(",")[0] in own)]))
    inputs = ("--source", GPU_RUNS / "metrics.parquet", "--jobs", GPU_RUNS / "jobs.csv")
    first_record("dataset", *inputs, "--labels", folder / "labels.csv", "--out", folder / card)
    return folder / card


def train_and_test(recipe: str, seed: int) -> dict[str, float]:
    held_out = first_record("train", k40, "--recipe", recipe, "--seed", seed, "--out", folder / "model")
    other = first_record("evaluate", p100, "--model", folder / "model")
    return {f"{where} {name}": one[name] for where, one in (("P100", other), ("held-out", held_out)) for name in SHOWN}


parser = argparse.ArgumentParser()
parser.add_argument("recipes", nargs="*", default=["default", "forest"])
parser.add_argument("--seeds", default=[0, 1], type=lambda text: list(map(int, text.split(","))))
chosen = parser.parse_args()
if not GPU_RUNS.is_dir():
    print(f"skipped: {GPU_RUNS} is absent")
    sys.exit()
with scratch_folder() as folder:
    k40, p100 = dataset_of("k40"), dataset_of("p100")
    print("target: a P100 recall of at least 0.6, with a false alarm rate of at most 0.05")
    for recipe in chosen.recipes:
        runs = {seed: train_and_test(recipe, seed) for seed in chosen.seeds}
        runs["mean"] = {name: mean(run[name] for run in runs.values()) for name in runs[chosen.seeds[0]]}
        print(markdown_table([{"recipe": recipe, "seed": seed} | run for seed, run in runs.items()]), flush=True)
