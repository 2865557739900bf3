"""Accuracy by iteration: the numbers of the paper's figures 3 to 7, and a picture after them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from aadhpc.core.series import Ints
from aadhpc.ensemble.fitting import Fit, hold_vote
from aadhpc.ensemble.plan import METHODS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAPERS_COUNTS = (4, 6)
# Lines often coincide, so those on top are dashed.
_VOTE = {"color": "black", "linewidth": 2, "linestyle": "--", "zorder": 3}


class History(Struct, frozen=True):
    """`methods` and `votes` are on the validation rows. `votes` has the vote of the first four, six and all methods.

    `training` and `test` are those of the whole vote, on a sample of each kind of row.
    """

    methods: dict[str, list[float]]
    votes: dict[int, list[float]]
    training: list[float]
    test: list[float]


def history_of(fit: Fit, test_labels: Ints) -> History:
    problem, everyone = fit.problem, len(fit.courses)
    votes = {
        count: [hold_vote(problem, fit.courses[:count], iteration + 1) for iteration in range(fit.iterations)]
        for count in (*(count for count in _PAPERS_COUNTS if count < everyone), everyone)
    }
    probed, truth = [vote.probed for vote in votes[everyone]], test_labels[problem.followed_unseen]
    return History(
        methods={course.method: [round(one.accuracy, 4) for one in course.rounds] for course in fit.courses},
        votes={count: [round(vote.accuracy, 4) for vote in of_count] for count, of_count in votes.items()},
        training=[round(problem.accuracy(one.training, problem.followed_training), 4) for one in probed],
        test=[round(float((one.unseen.argmax(axis=1) == truth).mean()), 4) for one in probed],
    )


def draw_history(history: History) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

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
    return figure


def _line(axes: Any, accuracies: Sequence[float], label: str, **style: object) -> None:
    axes.plot(range(1, len(accuracies) + 1), accuracies, marker="o", markersize=4, label=label, **style)
