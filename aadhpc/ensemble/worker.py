"""What a worker does: fit one of the eight methods on one bag, hand back the outcome, and keep nothing.

Each method is fitted with its own library, and exported as the arrays that `vote` predicts with.
"""

import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from sklearn.covariance import EllipticEnvelope
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from aadhpc.core.errors import AadError, first_line
from aadhpc.core.series import Floats, Ints
from aadhpc.ensemble.tasks import Outcome, Task, Work, draw_bag, failure, from_bytes, to_bytes
from aadhpc.ensemble.vote import Predict, open_predictor
from aadhpc.learning.forest import Trees, pack_arrays

_ROWS_COMPARED = 200
_LARGEST_DIFFERENCE = 1e-4

_MLP_STEPS, _MLP_BATCH, _MLP_MOST_EPOCHS = 1500, 200, 150
_NEIGHBOURS = 5
_ENVELOPE_AXES, _ENVELOPE_ROWS, _ENVELOPE_ROWS_AN_AXIS = 8, 400, 4
_LARGE_BAG = 10_000


def serve(receive: Callable[[], bytes | bytearray], send: Callable[[bytes], None]) -> None:
    """Until an empty message comes. The work is answered with an empty one, to say that the worker is ready."""
    work = None
    # Sums over several threads come out differently, and the other cores are other workers'.
    with threadpool_limits(1):
        while content := receive():
            message, content = from_bytes(content), b""
            if isinstance(message, Work):
                work = message
                send(b"")
            else:
                assert work
                send(to_bytes(perform(work, message)))


def perform(work: Work, task: Task) -> Outcome:
    began = time.process_time()
    try:
        # Libraries warn of fits that stop short, which here is by design. The vote judges the result.
        with warnings.catch_warnings(action="ignore"):
            outcome = _fit(work, task)
    except Exception as error:  # noqa: BLE001  one method's failure, of whatever kind, must not end the others
        return failure(first_line(error))
    if not np.isfinite(outcome.probabilities).all():
        return failure("it gives no number for some rows")
    return outcome._replace(cpu_seconds=time.process_time() - began)


def _fit(work: Work, task: Task) -> Outcome:
    counts = draw_bag(work, task)
    drawn = np.flatnonzero(counts)
    fitted = FITTERS[task.method](Bag(work.rows[drawn], work.labels[drawn], counts[drawn], task.seed))
    if not task.closing:
        return Outcome(fitted.predict(work.probes).astype(np.float32))
    predictor, trial = fitted.export(), work.probes[:_ROWS_COMPARED]
    exported = open_predictor(task.method, predictor)
    if not (difference := np.abs(exported(trial) - fitted.predict(trial)).max()) < _LARGEST_DIFFERENCE:
        raise AadError(f"its export differs from the library's fit by {difference:.3g}")
    unseen = exported(work.unseen) if len(work.unseen) else np.empty((0, len(work.class_shares)))
    return Outcome(unseen, predictor, float(difference))


class Bag(NamedTuple):
    """The distinct rows that were drawn, and how often each was. Every class is among them."""

    rows: Floats
    labels: Ints
    counts: Ints
    seed: int

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def weights(self) -> Floats:
        """Drawing more often must not weaken a method's regularisation."""
        return np.asarray(self.counts / self.counts.mean())

    def repeated(self) -> tuple[Floats, Ints]:
        """For the methods that take no weights."""
        return np.repeat(self.rows, self.counts, axis=0).astype(float), np.repeat(self.labels, self.counts)


class Fitted(NamedTuple):
    predict: Predict
    export: Callable[[], bytes]


def _lr(bag: Bag) -> Fitted:
    model = LogisticRegression(max_iter=100, tol=1e-3).fit(bag.rows.astype(float), bag.labels, bag.weights)
    return Fitted(model.predict_proba, lambda: pack_arrays(_linear(model)))


def _lda(bag: Bag) -> Fitted:
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(*bag.repeated())
    return Fitted(model.predict_proba, lambda: pack_arrays(_linear(model)))


def _linear(model: Any) -> dict[str, Floats]:
    return {"weights0": model.coef_.T, "biases0": model.intercept_}


def _mlp(bag: Bag) -> Fitted:
    rows, labels = bag.repeated()
    batch = min(_MLP_BATCH, len(rows))
    epochs = min(_MLP_STEPS * batch // len(rows) + 1, _MLP_MOST_EPOCHS)
    model = MLPClassifier(
        (64,), alpha=0.01, batch_size=batch, learning_rate_init=0.01, max_iter=epochs, tol=1e-3, random_state=bag.seed
    ).fit(rows, labels)
    arrays = {f"weights{layer}": weights for layer, weights in enumerate(model.coefs_)}
    arrays |= {f"biases{layer}": biases for layer, biases in enumerate(model.intercepts_)}
    return Fitted(model.predict_proba, lambda: pack_arrays(arrays))


def _knn(bag: Bag) -> Fitted:
    """There is nothing to fit. A row that was drawn twice is still one neighbour."""
    neighbours = min(_NEIGHBOURS, len(bag.rows) // bag.classes)
    content = pack_arrays({"rows": bag.rows, "labels": bag.labels, "classes": bag.classes, "neighbours": neighbours})
    return Fitted(open_predictor("knn", content), lambda: content)


def _qda(bag: Bag) -> Fitted:
    rows, labels = bag.repeated()
    counts, axes = np.bincount(labels), np.eye(rows.shape[1])
    # A class with no more rows than features has no covariance. A step each way along each axis gives it a round one.
    for label in np.flatnonzero(counts <= len(axes)):
        rows = np.vstack([rows, rows[labels == label].mean(axis=0) + np.vstack([axes, -axes])])
        labels = np.append(labels, [label] * 2 * len(axes))
    model = QuadraticDiscriminantAnalysis(priors=counts / counts.sum(), reg_param=0.05).fit(rows, labels)
    arrays = {
        "centres": model.means_,
        "whiteners": np.array(model.rotations_) / np.sqrt(model.scalings_)[:, None, :],
        "biases": np.log(model.priors_) - np.log(model.scalings_).sum(axis=1) / 2,
    }
    return Fitted(model.predict_proba, lambda: pack_arrays(arrays))


def _envelope(bag: Bag) -> Fitted:
    """An envelope gives only a distance, so each class gets one, and a logistic regression on those gives the odds.

    They lie in the leading principal components, since half of a class is often constant in some feature.
    """
    random, (rows, labels) = np.random.default_rng(bag.seed), bag.repeated()
    counts = np.bincount(labels)
    count = int(np.clip(counts.max() // _ENVELOPE_ROWS_AN_AXIS, 1, _ENVELOPE_AXES))
    axes = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))[1][:, -count:]
    # scikit-learn's search for the core of a class can come up empty on a handful of points.
    support = 0.9 if count > 1 else 1.0
    envelopes = []
    for label in np.flatnonzero(counts >= min(_ENVELOPE_ROWS_AN_AXIS * count, counts.max())):
        points = random.permutation(rows[labels == label] @ axes)[:_ENVELOPE_ROWS]
        # The noise keeps repeated rows from making an envelope of no width.
        points += random.normal(0, 0.05, points.shape)
        envelopes.append(EllipticEnvelope(support_fraction=support, random_state=bag.seed).fit(points))

    def distances(rows: Floats) -> Floats:
        return np.asarray(np.log1p(np.column_stack([envelope.mahalanobis(rows @ axes) for envelope in envelopes])))

    odds = LogisticRegression(max_iter=100, tol=1e-3).fit(distances(bag.rows), bag.labels, bag.weights)
    arrays = _linear(odds) | {
        "axes": axes,
        "centres": np.array([envelope.location_ for envelope in envelopes]),
        "whiteners": np.linalg.cholesky([envelope.get_precision() for envelope in envelopes]),
    }
    return Fitted(lambda rows: odds.predict_proba(distances(rows)), lambda: pack_arrays(arrays))


def _extra_trees(bag: Bag) -> Fitted:
    large = len(bag.rows) > _LARGE_BAG
    model = ExtraTreesClassifier(
        20 if large else 40, max_features=0.4, min_samples_leaf=2 if large else 1, random_state=bag.seed
    ).fit(bag.rows, bag.labels, bag.weights)
    return Fitted(model.predict_proba, lambda: Trees.of_scikit_learn(model).packed())


def _lightgbm(bag: Bag) -> Fitted:
    outputs = 1 if bag.classes == 2 else bag.classes
    settings = {
        "objective": "binary" if outputs == 1 else "multiclass",
        "num_class": outputs,
        "learning_rate": 0.1,
        "num_leaves": 63 if len(bag.rows) > _LARGE_BAG else 31,
        "min_data_in_leaf": int(np.clip(len(bag.rows) // 50, 2, 20)),
        "min_data_in_bin": 1,
        "feature_fraction": 0.6 if bag.rows.shape[1] > 8 else 1,
        "lambda_l2": 1,
        "seed": bag.seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    # Each round grows a tree for each output.
    rounds = max(int(250 / outputs**0.6), 40)
    model = lightgbm.train(settings, lightgbm.Dataset(bag.rows, bag.labels, weight=bag.weights), rounds)

    def predict(rows: Floats) -> Floats:
        shares = np.asarray(model.predict(rows, num_threads=1))
        return np.column_stack([1 - shares, shares]) if outputs == 1 else shares

    def export() -> bytes:
        trees = Trees.of_lightgbm(model)
        # Only the leaves vote, and zeros take no room.
        return trees._replace(shares=np.where(trees.is_leaf[:, None], trees.shares, 0)).packed(outputs=outputs)

    return Fitted(predict, export)


FITTERS: dict[str, Callable[[Bag], Fitted]] = {
    "lr": _lr,
    "mlp": _mlp,
    "knn": _knn,
    "extra-trees": _extra_trees,
    "lda": _lda,
    "qda": _qda,
    "envelope": _envelope,
    "lightgbm": _lightgbm,
}
