"""Section 7.4 of Berti's thesis: a network trained on real series should do as well on the oversampler's.

In each of six sessions, the default recipe is trained on four fifths of the short recordings. It is tested on the
others, and on two synthetic series made from each of those.
"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import mean

import numpy as np

from aadhpc.scoring.judging import judge
from aadhpc.scoring.model import Model, build_model
from aadhpc.training.augment import choose_originals, synthesise
from aadhpc.training.card import markdown_table
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.fitting import fit_model
from aadhpc.training.folds import split_jobs
from aadhpc.training.recipe import Recipe
from tools.bench.measure import scratch_folder
from tools.starter import starter_datasets

SESSIONS = 6


def outcomes(model: Model, example: Example, random: np.random.Generator) -> Iterator[tuple[str, str, bool]]:
    """The kind of series, its label, and whether its score is on the right side of even odds."""
    real = next(dataset.pieces(example, example.series[0]))
    values = np.ascontiguousarray(real.values[real.complete])
    made = [synthesise(values, steps, random) for _, steps in choose_originals([len(values)], 2, random)]
    for kind, series in [("original", values), *(("synthetic", one) for one in made)]:
        score = judge(example.job, {real.node: [replace(real, values=series)]}, model).score or 0
        yield kind, example.label, (score >= 0.5) == (example.label == "abuse")


def session(seed: int) -> dict[str, float]:
    """Accuracy with both labels weighing the same, as in the thesis's test sets."""
    split, random = split_jobs(dataset.examples, "job", seed, None), np.random.default_rng(seed)
    fitted = fit_model(dataset, split.train, Recipe(), seed)
    model = build_model(fitted.settings, fitted.predictor)
    results = [outcome for example in split.test for outcome in outcomes(model, example, random)]
    return {
        kind: mean(mean(float(right) for *of, right in results if of == [kind, label]) for label in ("normal", "abuse"))
        for kind in ("original", "synthetic")
    }


with scratch_folder() as folder:
    dataset = Dataset(starter_datasets(folder)[0])
    rows = [{"session": seed} | session(seed) for seed in range(1, SESSIONS + 1)]
    rows.append({"session": "mean"} | {kind: mean(row[kind] for row in rows) for kind in ("original", "synthetic")})
    print(markdown_table(rows))
