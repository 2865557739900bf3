"""A fitted ensemble, and its file: a zip of `vote.json` and an .npz for each bag of each method.

Once fitted, each of the eight methods comes to plain arrays that predict with NumPy alone.
"""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats
from aadhpc.ensemble.columns import Columns
from aadhpc.ensemble.encoding import Feature, encode
from aadhpc.learning.forest import Forest

VERSION = 1
FILE_NAME = "ensemble.zip"

_HEADER = "vote.json"

# From rows × features to rows × classes.
Predict = Callable[[Floats], Floats]
Arrays = Mapping[str, Any]

# Rows go through in batches of about this many distances or trees, which then stay in the processor's cache.
_CELLS_A_BATCH = 1 << 16
_ROWS_A_BATCH = 1024


class _Versioned(msgspec.Struct):
    version: int


class _Header(_Versioned):
    features: tuple[Feature, ...]
    weights: dict[str, float]
    bags: int


class Vote:
    """Raises ValueError if `content` is not what `pack_vote` writes."""

    def __init__(self, content: bytes) -> None:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as bundle:
                header = _read_header(bundle.read(_HEADER))
                self._members = [
                    (weight / header.bags, open_predictor(method, bundle.read(f"{method}.{bag}.npz")))
                    for method, weight in header.weights.items()
                    for bag in range(header.bags)
                ]
        except (KeyError, zipfile.BadZipFile, msgspec.DecodeError) as error:
            raise ValueError(f"{FILE_NAME} is no ensemble: {error}") from error
        self.features = header.features

    def probabilities(self, columns: Columns) -> Floats:
        """Rows × classes."""
        rows = encode(self.features, columns)
        return np.asarray(sum(weight * predict(rows) for weight, predict in self._members))


def pack_vote(features: Sequence[Feature], weights: Mapping[str, float], bags: Mapping[str, Sequence[bytes]]) -> bytes:
    """Methods without weight are left out. There are no time stamps, so equal ensembles give equal bytes."""
    voting = {method: weight for method, weight in weights.items() if weight}
    header = _Header(VERSION, tuple(features), voting, bags=len(bags[next(iter(voting))]))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as bundle:
        bundle.writestr(zipfile.ZipInfo(_HEADER), msgspec.json.encode(header))
        for method in voting:
            for bag, predictor in enumerate(bags[method]):
                bundle.writestr(zipfile.ZipInfo(f"{method}.{bag}.npz"), predictor)
    return content.getvalue()


def _read_header(text: bytes) -> _Header:
    if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
        raise InputError(
            f"{FILE_NAME} has format version {version}, and this release reads up to {VERSION}; upgrade aadhpc"
        )
    return msgspec.json.decode(text, type=_Header)


def open_predictor(method: str, content: bytes) -> Predict:
    if method == "extra-trees":
        forest = Forest(content)
        return _in_batches(forest.probabilities, _CELLS_A_BATCH // len(forest))
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        if method == "lightgbm":
            return _boosted(Forest(content), int(arrays["outputs"]))
        return _OPENERS[method](dict(arrays))


def _layers(arrays: Arrays) -> Predict:
    """A linear model is a network of one layer."""

    def predict(rows: Floats) -> Floats:
        values = rows.astype(float)
        for layer in range(len(arrays) // 2):
            values = (np.maximum(values, 0) if layer else values) @ arrays[f"weights{layer}"] + arrays[f"biases{layer}"]
        return _softmax(values)

    return _in_batches(predict, _ROWS_A_BATCH)


def _quadratic(arrays: Arrays) -> Predict:
    return _in_batches(lambda rows: _softmax(arrays["biases"] - _distances(arrays, rows) / 2), _ROWS_A_BATCH)


def _envelopes(arrays: Arrays) -> Predict:
    def predict(rows: Floats) -> Floats:
        return _softmax(np.log1p(_distances(arrays, rows @ arrays["axes"])) @ arrays["weights0"] + arrays["biases0"])

    return _in_batches(predict, _ROWS_A_BATCH)


def _distances(arrays: Arrays, rows: Floats) -> Floats:
    """The squared Mahalanobis distance of each row from each centre."""
    pairs = zip(arrays["centres"], arrays["whiteners"], strict=True)
    return np.column_stack([np.square((rows - centre) @ whitener).sum(axis=1) for centre, whitener in pairs])


def _neighbours(arrays: Arrays) -> Predict:
    known, count = arrays["rows"].astype(float), int(arrays["neighbours"])
    votes = np.eye(int(arrays["classes"]))[arrays["labels"]]
    # A row's own length adds the same to all its distances, so it is left out.
    lengths, twice = np.square(known).sum(axis=1), np.ascontiguousarray(-2 * known.T)

    def predict(rows: Floats) -> Floats:
        distances = rows @ twice
        distances += lengths
        total = np.zeros((len(rows), votes.shape[1]))
        # For so few neighbours, this is several times quicker than a partial sort.
        for _ in range(count):
            nearest = distances.argmin(axis=1)
            total += votes[nearest]
            distances[np.arange(len(rows)), nearest] = np.inf
        return total / count

    return _in_batches(predict, 4 * _CELLS_A_BATCH // len(known))


def _boosted(trees: Forest, outputs: int) -> Predict:
    def predict(rows: Floats) -> Floats:
        return _softmax(trees.votes(rows).reshape(len(rows), -1, outputs).sum(axis=1, dtype=float))

    return _in_batches(predict, _CELLS_A_BATCH // len(trees))


def _softmax(logits: Floats) -> Floats:
    """A single column is the log odds of the second of two classes."""
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def _in_batches(predict: Predict, size: int) -> Predict:
    size = max(size, 1)
    return lambda rows: np.concatenate([predict(rows[first : first + size]) for first in range(0, len(rows), size)])


_OPENERS = {
    "lr": _layers,
    "mlp": _layers,
    "lda": _layers,
    "qda": _quadratic,
    "envelope": _envelopes,
    "knn": _neighbours,
}
