"""The picture beside a model's card: its learning curves, and its ROC and precision-recall curves on the test jobs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from aadhpc.scoring.model import Model
from aadhpc.training.evaluation import Result


def draw_curves(path: Path, model: Model, results: Sequence[Result]) -> None:
    history = model.training["history"]
    figure = Figure(figsize=(4 * (2 + bool(history)), 3.8), layout="constrained")
    *learning, roc, precision_recall = figure.subplots(1, 2 + bool(history))
    for axes in learning:
        _draw_learning(axes, history)
    is_detector = model.settings.is_detector
    for label in ["abuse"] if is_detector else sorted({example.label for example, _ in results}):
        truth = np.array([example.label == label for example, _ in results])
        scores = [verdict.score if is_detector else (verdict.confidences or {}).get(label) for _, verdict in results]
        ranked = np.array([-1 if score is None else score for score in scores])
        cuts = np.unique(ranked)[::-1]
        caught, false = (len(side) - np.sort(side).searchsorted(cuts) for side in (ranked[truth], ranked[~truth]))
        recall, width = caught / max(truth.sum(), 1), 2 if is_detector else 0.8
        roc.plot([0, *false / max((~truth).sum(), 1)], [0, *recall], linewidth=width)
        precision = caught / (caught + false)
        precision_recall.step([0, *recall], [precision[0], *precision], where="pre", linewidth=width)
    if is_detector:
        test = model.training["test"]
        roc.plot(test["false_alarm_rate"], test["recall"], "ko", label=f"threshold {model.settings.threshold:.2f}")
        roc.legend(loc="lower right")
    limits, each = {"xlim": (-0.03, 1.03), "ylim": (-0.03, 1.03)}, "" if is_detector else ", a line for each label"
    roc.set(title=f"ROC{each}", xlabel="false alarm rate", ylabel="recall", **limits)
    precision_recall.set(title=f"{len(results)} test jobs", xlabel="recall", ylabel="precision", **limits)
    figure.savefig(path, dpi=110)


def _draw_learning(axes: Any, history: Sequence[dict[str, Any]]) -> None:
    batches = [check["batches"] for check in history]
    for key, name in (("loss", "training"), ("validation_loss", "validation")):
        if history[0][key] is not None:
            axes.plot(batches, [check[key] for check in history], ".-", label=name)
    axes.set(title="Learning", xlabel="batches", ylabel="loss of a window", ylim=(0, None))
    axes.legend()
