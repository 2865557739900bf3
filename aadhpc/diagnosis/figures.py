"""The paper's figures for one trial. A figure that the data cannot give is None."""

from typing import Any

import numpy as np

from aadhpc.diagnosis.evaluation import Tested, Trial
from aadhpc.diagnosis.recordings import INCOMPLETE, TWO_ANOMALIES, TWO_LABELS, UNLABELLED, Recordings
from aadhpc.learning.quality import Tally, mean_over_labels, ratio, rounded

_DIGITS = 5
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
    labelled, classed = truth[truth >= 0], given[truth >= 0]
    matrix = np.zeros((len(names), len(names)), int)
    np.add.at(matrix, (labelled, classed), 1)
    anomalous = Tally.of(labelled > 0, classed > 0)
    tallies = {name: Tally.of(labelled == at, classed == at) for at, name in enumerate(names) if matrix[at].any()}
    scores = {name: tally.f1 for name, tally in tallies.items()}
    # The paper weighs each label by its windows.
    precision = sum(tally.true * (tally.precision or 0) for tally in tallies.values()) / max(len(labelled), 1)
    recall = sum(tally.hits for tally in tallies.values()) / max(len(labelled), 1)
    shares = {
        "false_alarm_rate": anomalous.false_alarm_rate,
        "miss_rate": anomalous.miss_rate,
        "macro_f_score": mean_over_labels(list(scores.values())),
        "overall_f_score": ratio(2 * precision * recall, precision + recall),
    }
    delays = [delay for one in trial.tested for delay in _delays(one, trial.window)]
    detected = [delay * recordings.spec.step for delay in delays if delay is not None]
    return {
        "method": trial.method,
        "window": trial.window,
        "confidence": trial.confidence,
        "fdr": trial.fdr,
        "windows": len(labelled),
        **{name: rounded(share, _DIGITS) for name, share in shares.items()},
        "delay_s": float(np.median(detected)) if detected else None,
        "onsets": len(delays),
        "undetected": len(delays) - len(detected),
        **{f"left_out_{why}": int((truth == mark).sum()) for why, mark in _LEFT_OUT.items()},
        "f_scores": {name: rounded(scores.get(name), _DIGITS) for name in names},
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
