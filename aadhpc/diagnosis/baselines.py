"""The two methods that Tuncer et al. compare with. They are evaluated, and never saved."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from aadhpc.core.series import Floats, Ints
from aadhpc.diagnosis.recordings import Recordings
from aadhpc.diagnosis.training import Examples
from aadhpc.learning.features import OF_NODES
from aadhpc.learning.windows import every_window

Predictor = Callable[[Floats], Ints]

_COMPONENTS, _NEIGHBOURS = 10, 5
_HEALTHY_RANGE = (2, 98)
_PERCENTILES = np.array([OF_NODES.statistics.index(name) for name in ("p25", "p50", "p95")])
_L1_PENALTY = 0.01


def fit_ica_lan(recordings: Recordings, examples: Examples, seed: int) -> Predictor:
    """The nearest neighbours among ten independent components of the normalised windows, which do not overlap."""
    chosen = zip(examples.runs[examples.apart], examples.places[examples.apart], strict=True)
    windows = np.stack([every_window(recordings.runs[run].rows, examples.size)[place] for run, place in chosen])
    mean, deviation = (of(windows, axis=(0, 2), dtype=float)[:, None] for of in (np.mean, np.std))

    def flat(some: Floats) -> Floats:
        return np.asarray((some - mean) / np.where(deviation > 0, deviation, np.inf)).reshape(len(some), -1)

    pipeline = make_pipeline(
        PCA(min(_COMPONENTS, len(windows) - 1, windows[0].size), random_state=seed),
        FastICA(random_state=seed),
        KNeighborsClassifier(min(_NEIGHBOURS, len(windows))),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a rotation changes no distance
        pipeline.fit(flat(windows), examples.labels[examples.apart])
    return lambda some: np.asarray(pipeline.predict(flat(some)))


def fit_fp_bodik(recordings: Recordings, examples: Examples, seed: int) -> Predictor:
    """The nearest fingerprint: whether three percentiles of each chosen metric are below, in or above health."""
    wanted = np.arange(len(recordings.spec.channel_names))[:, None] * len(OF_NODES.statistics) + _PERCENTILES
    regression = SGDClassifier(loss="log_loss", penalty="l1", alpha=_L1_PENALTY, random_state=seed)
    regression.fit(scale(examples.features[:, wanted.ravel()].astype(float)), examples.labels)
    matters = regression.coef_.reshape(-1, *wanted.shape).any(axis=(0, 2))
    wanted = wanted[matters | ~matters.any()].ravel()
    low, high = np.percentile(examples.features[:, wanted][examples.labels == 0], _HEALTHY_RANGE, axis=0)

    def fingerprints(features: Floats) -> Floats:
        return np.asarray((features > high).astype(np.float32) - (features < low))

    nearest = KNeighborsClassifier(1).fit(fingerprints(examples.features[:, wanted]), examples.labels)
    return lambda some: np.asarray(nearest.predict(fingerprints(OF_NODES.features(some, wanted))))


BASELINES = {"ica-lan": fit_ica_lan, "fp-bodik": fit_fp_bodik}
