"""A picture of an ensemble's history, after the paper's figures 3 to 7."""

import io
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from aadhpc.ensemble.history import History
from aadhpc.ensemble.plan import METHODS

# Lines often coincide, so those on top are dashed.
_VOTE = {"color": "black", "linewidth": 2, "linestyle": "--", "zorder": 3}


def draw_history(history: History, form: str = "png") -> bytes:
    figure = Figure(figsize=(13, 4.6), layout="constrained")
    methods, sides, counts = panels = figure.subplots(1, 3)
    everyone = max(history.votes)
    _line(methods, history.votes[everyone], "ensemble", **_VOTE)
    for method, accuracies in history.methods.items():
        _line(methods, accuracies, method, color=f"C{METHODS.index(method)}")
    methods.set(title="Each method, on the validation rows", ylabel="accuracy")
    _line(sides, history.training, "training", color="0.6")
    _line(sides, history.votes[everyone], "validation", **_VOTE)
    _line(sides, history.test, "test", color="C3")
    sides.set(title="The ensemble, on each kind of row")
    for count, accuracies in history.votes.items():
        style = _VOTE if count == everyone else {"linewidth": 4 if count == min(history.votes) else 1.5}
        _line(counts, accuracies, f"{count} method{'s' * (count > 1)}", **style)
    counts.set(title="Adding methods, on the validation rows")
    for axes in panels:
        axes.set(xlabel="iteration", xticks=range(1, len(history.test) + 1, len(history.test) // 12 + 1))
        low, high = axes.get_ylim()
        axes.set_ylim(low, min(high, 1 + (1 - low) / 20))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.15))
    picture = io.BytesIO()
    figure.savefig(picture, format=form, dpi=110)
    return picture.getvalue()


def _line(axes: Any, accuracies: Sequence[float], label: str, **style: object) -> None:
    axes.plot(range(1, len(accuracies) + 1), accuracies, marker="o", markersize=4, label=label, **style)
