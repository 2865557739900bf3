"""The paper's figures for one trial. A figure that the data cannot give is None."""

from typing import Any

import numpy as np

from aadhpc.diagnosis.evaluation import Tested, Trial
from aadhpc.diagnosis.recordings import INCOMPLETE, TWO_ANOMALIES, TWO_LABELS, UNLABELLED, Recordings

_LEFT_OUT = {
    "two_labels": TWO_LABELS,
    "two_anomalies": TWO_ANOMALIES,
    "incomplete": INCOMPLETE,
    "unlabelled": UNLABELLED,
}


def figures(recordings: Recordings, trial: Trial) -> dict[str, Any]:
    """`confusion` is by true label, then by the label given."""
    names = recordings.labels
    truth = np.concatenate([one.truth for one in trial.tested])
    given = np.concatenate([one.labels for one in trial.tested])
    matrix = np.zeros((len(names), len(names)), int)
    np.add.at(matrix, (truth[truth >= 0], given[truth >= 0]), 1)
    right, true, said = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    precision, recall = (true @ (right / np.maximum(whole, 1)) / max(true.sum(), 1) for whole in (said, true))
    scores = {name: 2 * right[at] / (true[at] + said[at]) for at, name in enumerate(names) if true[at]}
    delays = [delay for one in trial.tested for delay in _delays(one, trial.window)]
    detected = [delay * recordings.spec.step for delay in delays if delay is not None]
    return {
        "method": trial.method,
        "window": trial.window,
        "confidence": trial.confidence,
        "fdr": trial.fdr,
        "windows": int(true.sum()),
        "false_alarm_rate": _ratio(matrix[0, 1:].sum(), true[0]),
        "miss_rate": _ratio(matrix[1:, 0].sum(), true[1:].sum()),
        "macro_f_score": _ratio(sum(scores.values()), len(scores)),
        "overall_f_score": _ratio(2 * precision * recall, precision + recall),
        "delay_s": float(np.median(detected)) if detected else None,
        "onsets": len(delays),
        "undetected": len(delays) - len(detected),
        **{f"left_out_{why}": int((truth == mark).sum()) for why, mark in _LEFT_OUT.items()},
        "f_scores": {name: _ratio(scores[name], 1) if name in scores else None for name in names},
        "confusion": {name: dict(zip(names, matrix[at].tolist(), strict=True)) for at, name in enumerate(names)},
    }


def _delays(tested: Tested, window: int) -> list[int | None]:
    """For each anomaly that begins on a healthy node, the steps until it is named, if that is before it ends."""
    rows, delays = tested.run.labels, []
    for onset in 1 + np.flatnonzero((rows[:-1] == 0) & (rows[1:] > 0)):
        lasts = np.logical_and.accumulate(np.isin(rows[onset:], [rows[onset], TWO_ANOMALIES])).sum()
        last_rows = window - 1 + np.flatnonzero(tested.labels == rows[onset])
        named = last_rows[(last_rows >= onset) & (last_rows < onset + lasts)]
        delays.append(int(named[0] + 1 - onset) if len(named) else None)
    return delays


def _ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 5) if whole else None
