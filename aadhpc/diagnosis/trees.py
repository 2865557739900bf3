"""A trained model. One set of trees knows the levels of the applications that it was trained on. Another knows how
an anomaly changes a run, and judges the windows whose levels are new."""

import io
from collections.abc import Sequence

import numpy as np

from aadhpc.core.series import Floats, Ints, Mask
from aadhpc.diagnosis.culprits import Account
from aadhpc.diagnosis.model import METRICS_NAMED, NOT_FAMILIAR, DiagnosisModel, Judged, Normal, Settings
from aadhpc.learning.features import OF_NODES
from aadhpc.learning.forest import Forest

# Spreads and extremes are left out, because they follow an application's own noise.
CHANGES = ("p25", "p50", "p75", "mean")
_PLACES_OF_CHANGES = np.array([OF_NODES.statistics.index(name) for name in CHANGES])
_OPENING_SHARE = 4
_NORMAL_WINDOWS = 2
# A change is unfamiliar if over this share of the channels are beyond what training prepared for.
_STRANGE_SHARE = 0.25


def opening_of(window: Floats) -> Floats:
    """The first quarter, repeated, since an anomaly may begin within the first window."""
    steps = window.shape[1]
    return window[:, np.arange(steps) % max(steps // _OPENING_SHARE, 1)]


def change_places(features: Ints) -> Ints:
    """From numbers among the changes of all channels, to numbers among their statistics."""
    channel, change = np.divmod(features, len(CHANGES))
    return np.asarray(channel * len(OF_NODES.statistics) + _PLACES_OF_CHANGES[change])


class _Trees:
    def __init__(self, content: bytes, features: Sequence[tuple[str, str]], channel_names: Sequence[str]) -> None:
        self._forest, self._names = Forest(content), channel_names
        self.channel_of_feature = np.array([channel_names.index(channel) for channel, _ in features])
        statistics = np.array([OF_NODES.statistics.index(statistic) for _, statistic in features])
        self._wanted = self.channel_of_feature * len(OF_NODES.statistics) + statistics
        self.channels = np.isin(np.arange(len(channel_names)), self.channel_of_feature)

    def features(self, windows: Floats) -> Floats:
        return OF_NODES.features(windows, self._wanted)

    def predict(self, features: Floats) -> Ints:
        if not len(features):
            return np.empty(0, np.intp)
        return np.asarray(self._forest.probabilities(features).argmax(axis=1))

    def metrics_behind(self, features: Floats, labels: Ints) -> list[tuple[str, ...]]:
        """For each anomalous window, the channels that moved the trees furthest towards its label."""
        named, sick = list[tuple[str, ...]]([()] * len(labels)), np.flatnonzero(labels > 0)
        for place, gains in zip(sick, self._forest.contributions(features[sick], labels[sick]), strict=True):
            by_channel = np.bincount(self.channel_of_feature, gains)
            best = np.argsort(-by_channel)[:METRICS_NAMED]
            named[place] = tuple(self._names[channel] for channel in best if by_channel[channel] > 0)
        return named


class TreeModel(DiagnosisModel):
    """A model of an earlier release has only the trees of levels, and trusts them everywhere."""

    misnames_onsets = True

    def __init__(self, settings: Settings, predictor: bytes, stored_id: str | None = None) -> None:
        super().__init__(settings, predictor, stored_id)
        self.levels = _Trees(predictor, settings.features, self.channel_names)
        self.used_channels, self.compares = self.levels.channels, bool(settings.changes)
        with np.load(io.BytesIO(predictor), allow_pickle=False) as arrays:
            self._familiar_levels: Floats | None = arrays.get("familiar_levels")
            if self.compares:
                self._changes = _Trees(arrays["change_trees"].tobytes(), settings.changes, self.channel_names)
                self._familiar_changes: Floats = arrays["familiar_changes"]
                self._familiar_normals: Floats = arrays["familiar_normals"]
                # Of n + 1 runs that are alike, the last is the lowest or the highest with this chance.
                self._outside_by_chance = 2 / (int(arrays["runs"]) + 1)
                self.used_channels = self.used_channels | self._changes.channels

    def opening(self, window: Floats) -> Floats:
        return opening_of(window)

    def judge(self, windows: Floats, normal: Normal | None, accounts: list[Account | None]) -> Judged:
        labels = self.levels.predict(features := self.levels.features(windows))
        is_new = self._is_new(windows, labels) & (normal is None or not self._knows_run(normal))
        labels[is_new] = NOT_FAMILIAR
        metrics = self.levels.metrics_behind(features, labels)
        if normal is not None and is_new.any():
            labels[is_new], behind = self._by_change(windows[is_new], normal)
            for place, names in zip(np.flatnonzero(is_new), behind, strict=True):
                metrics[place] = names
        return Judged(labels, metrics, is_new)

    def _is_new(self, windows: Floats, labels: Ints) -> Mask:
        """Whether any channel lies outside what training had for that label."""
        if self._familiar_levels is None:
            return np.zeros(len(windows), bool)
        means, (low, high) = windows.mean(axis=2, dtype=float), self._familiar_levels[:, labels]
        return np.asarray((((means < low) | (means > high)) & self.used_channels).any(axis=1))

    def _knows_run(self, normal: Normal) -> bool:
        """Under a known application, an anomaly may well be stronger or weaker than any in training."""
        means, (low, high) = normal.windows[-1].mean(axis=1, dtype=float), self._familiar_normals
        is_outside = (means < low) | (means > high)
        return bool(is_outside[self.used_channels].mean() <= self._outside_by_chance)

    def _by_change(self, windows: Floats, normal: Normal) -> tuple[Ints, list[tuple[str, ...]]]:
        trees, usual = self._changes, normal.windows[-_NORMAL_WINDOWS:]
        labels = trees.predict(features := trees.features(windows) - trees.features(usual).mean(axis=0))
        shifts = windows.mean(axis=2, dtype=float) - usual.mean(axis=(0, 2), dtype=float)
        moved = np.abs(shifts) - usual.std(axis=(0, 2), dtype=float)
        labels[(moved > self._familiar_changes)[:, trees.channels].mean(axis=1) > _STRANGE_SHARE] = NOT_FAMILIAR
        return labels, trees.metrics_behind(features, labels)
