"""Quality figures. A figure that the data cannot give, such as recall without positives, is None."""

from collections.abc import Mapping, Sequence

import numpy as np

Figures = dict[str, float | int | None]


def detector_figures(is_abuse: Sequence[bool], verdicts: Sequence[str], scores: Sequence[float | None]) -> Figures:
    """Only `suspect` is a positive. Unsure and unscored jobs stay in every denominator."""
    truth, flagged = np.array(is_abuse, bool), np.array(verdicts, str) == "suspect"
    caught, false_alarms, abusive = (
        int((truth & flagged).sum()),
        int((~truth & flagged).sum()),
        int(truth.sum()),
    )
    return {
        "n": len(truth),
        "accuracy": _ratio(int((truth == flagged).sum()), len(truth)),
        "precision": _ratio(caught, caught + false_alarms),
        "recall": _ratio(caught, abusive),
        "f1": _ratio(2 * caught, caught + false_alarms + abusive),
        "auc": auc(is_abuse, [-1 if score is None else score for score in scores]),
        "false_alarm_rate": _ratio(false_alarms, len(truth) - abusive),
        "coverage": _ratio(sum(verdict != "unscored" for verdict in verdicts), len(truth)),
        "unsure_rate": _ratio(list(verdicts).count("unsure"), len(truth)),
    }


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
        values = [figures[name] for figures in each]
        known = any(value is not None for value in values)
        overall[name] = round(sum(value or 0 for value in values) / len(values), 4) if known else None
    return overall | {
        "accuracy": _ratio(sum(true == given for true, given in zip(truth, labels, strict=True)), len(truth))
    }


def auc(is_positive: Sequence[bool], scores: Sequence[float]) -> float | None:
    """The chance that a positive outscores a negative, with ties counting half."""
    truth, values = np.array(is_positive, bool), np.array(scores, float)
    negatives = np.sort(values[~truth])
    beaten = negatives.searchsorted(values[truth], "left") + negatives.searchsorted(values[truth], "right")
    return _ratio(int(beaten.sum()), 2 * len(negatives) * int(truth.sum()))


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
