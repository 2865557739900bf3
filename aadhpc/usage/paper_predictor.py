"""Wait and runtime from the categories of a job's field: equations 4 and 5 of Zhang et al. (2012)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aadhpc.core.errors import InputError
from aadhpc.core.history import History
from aadhpc.core.series import Floats
from aadhpc.usage.categories.features import MEMORY, group_means, job_features, logarithm, massive_jobs
from aadhpc.usage.categories.hierarchical import upgma
from aadhpc.usage.categories.sample import draw_sample, label_all
from aadhpc.usage.filters import correct_jobs

ALPHA, SAFE_BETA = 0.05, 0.3

_CATEGORIES, _SAMPLE = 6, 1000
_SIGMA = 0.01  # the paper asks only for a small positive number; this is 2% in nodes or memory


@dataclass(frozen=True)
class PaperPredictor:
    """`shares` is by field and category; `means` also by feature: log nodes, MiB, wait and runtime.

    `rows` has each field's place in both. The last place is that of all jobs together.
    """

    rows: Mapping[str, int]
    shares: Floats
    means: Floats

    @classmethod
    def fit(cls, history: History, field: str = "account", seed: int = 0) -> "PaperPredictor":
        """With the categories that the paper settled on: six by UPGMA, and the massive jobs."""
        kept = correct_jobs(history)
        if not kept.any():
            raise InputError(f"the paper's predictor has no correct job in {history.origin} to learn from")
        features, massive = job_features(history, kept), massive_jobs(history, kept).jobs
        labels = np.full(len(massive), _CATEGORIES)
        if len(points := features.points[~massive]):
            sample = draw_sample(points, _SAMPLE, seed)
            k = min(_CATEGORIES, sample.distinct)
            labels[~massive] = label_all(points, sample, upgma(sample, [k])[k])

        codes, names = history.coded(field)
        cells = np.concatenate([codes[kept], np.full(len(labels), len(names))]) * (_CATEGORIES + 1) + np.tile(labels, 2)
        shape = len(names) + 1, _CATEGORIES + 1
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        means = group_means(np.tile(features.logs, (2, 1)), cells, counts.size).reshape(*shape, -1)
        jobs = counts.sum(axis=1, keepdims=True)
        rows = {name: row for row, name in enumerate(names) if name and jobs[row, 0]}
        return cls(rows, counts / np.maximum(jobs, 1), np.where(np.isnan(means), means[-1], means))

    def predict(
        self, nodes: ArrayLike, memory: ArrayLike, fields: Sequence[str], beta: float = 0.0
    ) -> tuple[Floats, Floats]:
        """Seconds of wait and of runtime for each planned job; the wait is NaN if the history had none.

        Memory is in bytes, and nodes are CPUs if the history had no node counts. Either may be NaN.
        SAFE_BETA gives the paper's safe runtime.
        """
        rows = np.fromiter((self.rows.get(name, -1) for name in fields), np.intp, len(fields))
        planned = np.column_stack([logarithm(nodes), logarithm(np.divide(memory, MEMORY.unit))])
        means = self.means[rows]
        distances = np.sqrt(np.nansum((planned[:, None] - means[..., :2]) ** 2, axis=2))
        weights = (self.shares[rows] / (distances + _SIGMA))[..., None] * ~np.isnan(means[..., 2:])
        with np.errstate(invalid="ignore"):
            mixed = np.nansum(weights * means[..., 2:], axis=1) / weights.sum(axis=1)
        return 10 ** mixed[:, 0], 10 ** ((1 + ALPHA) * mixed[:, 1] + beta)
