"""Quality figures, and their 95% confidence intervals.

A figure that the data cannot give, such as recall without positives, is None. The intervals take the test jobs, or
groups of rows, as independent.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Figures = dict[str, float | int | None]

Intervals = dict[str, tuple[float, float]]

_Z = 1.959964
_RESAMPLES = 200


def probability(log_odds: ArrayLike) -> NDArray[np.floating]:
    return np.asarray((1 + np.tanh(np.divide(log_odds, 2))) / 2)


class Tally(NamedTuple):
    """One label against the rest: of so many `rows`, those that have it, that were given it, and both."""

    rows: int
    true: int
    given: int
    hits: int

    @classmethod
    def of(cls, is_true: ArrayLike, is_given: ArrayLike) -> "Tally":
        true, given = np.asarray(is_true, bool), np.asarray(is_given, bool)
        return cls(len(true), int(true.sum()), int(given.sum()), int((true & given).sum()))

    @property
    def accuracy(self) -> float | None:
        return ratio(self.rows - self.true - self.given + 2 * self.hits, self.rows)

    @property
    def precision(self) -> float | None:
        return ratio(self.hits, self.given)

    @property
    def recall(self) -> float | None:
        return ratio(self.hits, self.true)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.hits, self.true + self.given)

    @property
    def false_alarm_rate(self) -> float | None:
        return ratio(self.given - self.hits, self.rows - self.true)

    @property
    def miss_rate(self) -> float | None:
        return ratio(self.true - self.hits, self.true)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def rounded(figure: float | None, digits: int = 4) -> float | None:
    return None if figure is None else round(figure, digits)


def mean_over_labels(figures: Sequence[float | None]) -> float | None:
    """A label without the figure, as one that was never given has no precision, counts as 0."""
    known = [figure for figure in figures if figure is not None]
    return sum(known) / len(figures) if known else None


def detector_figures(is_abuse: Sequence[bool], verdicts: Sequence[str], scores: Sequence[float | None]) -> Figures:
    """Only `suspect` is a positive. Unsure and unscored jobs stay in every denominator."""
    tally = Tally.of(is_abuse, [verdict == "suspect" for verdict in verdicts])
    shares = {
        "accuracy": tally.accuracy,
        "precision": tally.precision,
        "recall": tally.recall,
        "f1": tally.f1,
        "auc": auc(is_abuse, [-1 if score is None else score for score in scores]),
        "false_alarm_rate": tally.false_alarm_rate,
        "coverage": ratio(sum(verdict != "unscored" for verdict in verdicts), tally.rows),
        "unsure_rate": ratio(list(verdicts).count("unsure"), tally.rows),
    }
    return {"n": tally.rows} | {name: rounded(share) for name, share in shares.items()}


def classifier_figures(
    truth: Sequence[str], verdicts: Sequence[str], confidences: Sequence[Mapping[str, float]]
) -> Figures:
    """Each true label against the rest, averaged over labels. An unscored job has no confidences, and is wrong."""
    labels = [max(shares, key=shares.__getitem__, default=None) for shares in confidences]
    each = [
        detector_figures(
            [true == label for true in truth],
            ["suspect" if given == label else "normal" for given in labels],
            [shares.get(label) for shares in confidences],
        )
        for label in sorted(set(truth))
    ]
    overall = detector_figures([False] * len(truth), verdicts, [None] * len(truth))
    for name in ("precision", "recall", "f1", "auc", "false_alarm_rate"):
        overall[name] = rounded(mean_over_labels([figures[name] for figures in each]))
    right = sum(true == given for true, given in zip(truth, labels, strict=True))
    return overall | {"accuracy": rounded(ratio(right, len(truth)))}


def auc(is_positive: Sequence[bool], scores: Sequence[float]) -> float | None:
    """The chance that a positive outscores a negative, with ties counting half."""
    truth, values = np.array(is_positive, bool), np.array(scores, float)
    negatives = np.sort(values[~truth])
    beaten = negatives.searchsorted(values[truth], "left") + negatives.searchsorted(values[truth], "right")
    return rounded(ratio(int(beaten.sum()), 2 * len(negatives) * int(truth.sum())))


def wilson(share: float, count: float) -> tuple[float, float]:
    """Unlike a bootstrap's, this interval does not shrink to a point when a few jobs happen to be all right."""
    middle = share + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return round(max((middle - spread) / scale, 0), 4), round(min((middle + spread) / scale, 1), 4)


def grouped_wilson(right: NDArray[np.bool_], groups: NDArray[np.intp]) -> tuple[float, float]:
    """For rows that come in groups, such as repeats: with as many independent rows as would vary as much."""
    share, group_of_row = float(right.mean()), np.unique(groups, return_inverse=True)[1]
    variance = float(np.square(np.bincount(group_of_row, right - share)).sum()) / len(right) ** 2
    return wilson(share, min(share * (1 - share) / variance, len(right)) if variance else int(group_of_row.max()) + 1)


def detector_intervals(figures: Figures, is_abuse: Sequence[bool], flagged: Sequence[bool]) -> Intervals:
    tally = Tally.of(is_abuse, flagged)
    counts = {
        "accuracy": tally.rows,
        "precision": tally.given,
        "recall": tally.true,
        "false_alarm_rate": tally.rows - tally.true,
        # An AUC varies no more than a share of the smaller class does.
        "auc": min(tally.true, tally.rows - tally.true),
    }
    intervals = {name: wilson(value, count) for name, count in counts.items() if (value := figures[name]) is not None}
    if (f1 := figures["f1"]) is not None:
        # F1 is 2J / (1 + J), where J is the share of abusive or flagged jobs that are both.
        either = tally.true + tally.given - tally.hits
        low, high = (round(2 * share / (1 + share), 4) for share in wilson(f1 / (2 - f1), either))
        intervals["f1"] = low, high
    return intervals


def bootstrap_intervals(figures_of: Callable[[list[int]], Figures], jobs: int) -> Intervals:
    """`figures_of` gets the indexes of a resample."""
    random = np.random.default_rng(0)
    resamples = [figures_of(random.integers(jobs, size=jobs).tolist()) for _ in range(_RESAMPLES)]
    intervals = {}
    for name in resamples[0]:
        if values := [value for figures in resamples if (value := figures[name]) is not None]:
            low, high = np.percentile(values, [2.5, 97.5]).round(4).tolist()
            intervals[name] = low, high
    return intervals
