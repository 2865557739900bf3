"""Bootstrap bags. A bag is only its seed and its rows' chances, so whoever needs one draws it again."""

import numpy as np

from aadhpc.ensemble.columns import Ints
from aadhpc.ensemble.tasks import Task, Work

# The most draws for a bag, from the slowest method to the quickest. More would gain little, or slow down scoring.
LARGEST_BAG = {
    "lightgbm": 200_000,
    "extra-trees": 100_000,
    "mlp": 50_000,
    "knn": 5_000,
    "lr": 20_000,
    "qda": 20_000,
    "envelope": 20_000,
    "lda": 20_000,
}
_FEWEST_A_CLASS = 2


def draw_bag(work: Work, task: Task) -> Ints:
    """How often each row is drawn. Classes keep their shares, so none is ever missing and the odds stay true."""
    random, counts = np.random.default_rng(task.seed), np.zeros(len(work.labels), np.intp)
    for label, share in enumerate(work.class_shares):
        rows = np.flatnonzero((work.labels == label) & (task.chances > 0))
        chances = task.chances[rows].astype(float)
        counts[rows] = random.multinomial(max(round(share * task.size), _FEWEST_A_CLASS), chances / chances.sum())
    return counts
