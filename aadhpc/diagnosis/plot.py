"""A picture of a trial: the confusion matrix, above each tested run's true and given labels over time."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from aadhpc.core.series import true_runs
from aadhpc.diagnosis.evaluation import Trial
from aadhpc.diagnosis.intervals import UNFAMILIAR

_MOST_RUNS = 100


def draw_trial(trial: Trial, confusion: Mapping[str, Mapping[str, int]], step: float) -> Figure:
    names = [name.replace("$", r"\$") for name in confusion]
    # If there are too many, those with the most mistakes.
    shown = sorted(trial.tested, key=lambda one: -((one.truth >= 0) & (one.truth != one.labels)).sum())[:_MOST_RUNS]
    heights = 1 + 0.35 * len(names), 1 + 0.22 * len(shown)
    figure = Figure(figsize=(10, sum(heights) + 1), layout="constrained")
    above, below = figure.subplots(2, height_ratios=heights)
    figure.suptitle(f"{trial.method}, W = {trial.window}, C = {trial.confidence}, on runs that it was not trained on")

    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    above.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        above.text(column, row, f"{count:,}", ha="center", va="center", color="w" if shares[row, column] > 0.6 else "k")
    above.set_xticks(range(counts.shape[1]), [*names, UNFAMILIAR][: counts.shape[1]])
    above.set_yticks(range(len(names)), names)
    above.set(xlabel="given label", ylabel="true label")

    colours = ["0.85", *(f"C{number}" for number in range(len(names) - 1))]
    for row, one in enumerate(shown):
        for labels, top in ((one.truth, row - 0.4), (one.labels, row + 0.02)):
            for number, colour in enumerate(colours):
                spans = [(first * step, (stop - first) * step) for first, stop in true_runs(labels == number)]
                below.broken_barh(spans, (top, 0.38), facecolors=colour)
    below.set_yticks(range(len(shown)), [f"{one.run.node} {one.run.unit}" for one in shown], size=7, parse_math=False)
    below.set(
        ylim=(len(shown) - 0.4, -0.6), xlabel="seconds; true label above, given below; blank is left out or unfamiliar"
    )
    keys = [Patch(color=colour) for colour in colours]
    below.legend(keys, names, ncols=6, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure
