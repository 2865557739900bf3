"""A fitted ensemble, and its file: a zip of `vote.json` and an .npz for each bag of each method."""

import io
import zipfile
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats
from aadhpc.ensemble.columns import Columns
from aadhpc.ensemble.encoding import Feature, encode
from aadhpc.ensemble.predictors import open_predictor

VERSION = 1
FILE_NAME = "ensemble.zip"

_HEADER = "vote.json"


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
