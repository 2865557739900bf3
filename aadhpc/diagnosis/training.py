"""From labelled runs to a model: windows, feature selection, and trees."""

import io
import logging
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.special import kolmogorov
from scipy.stats import false_discovery_control
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from aadhpc.core.errors import InputError, listing
from aadhpc.core.series import Floats, Ints
from aadhpc.diagnosis.intervals import HEALTHY
from aadhpc.diagnosis.model import Settings
from aadhpc.diagnosis.recordings import INCOMPLETE, Recording, Recordings
from aadhpc.diagnosis.trees import CHANGES, TreeModel, change_places, opening_of
from aadhpc.learning.features import OF_NODES
from aadhpc.learning.forest import Trees, pack_arrays
from aadhpc.learning.windows import every_window

# Neighbouring windows are near-copies, so beyond a label's share of these only every few of its windows are used.
_MOST_WINDOWS = 12_000
_TREES, _BOOSTED_DEPTH = 100, 5
# Still familiar: a level within this share of its range beyond training, and a change this many times the largest.
_LEVEL_MARGIN, _CHANGE_MARGIN = 0.25, 4
_MANY_CORES = 4

log = logging.getLogger(__name__)


class Examples(NamedTuple):
    """Windows with one label. `places` are within `runs`, and those that are `apart` share no row.

    `changes` are from the opening of the window's run, which shows nothing if the run `opened_sick`.
    """

    size: int
    features: Floats
    labels: Ints
    runs: Ints
    places: Ints
    applications: NDArray[np.str_]
    apart: NDArray[np.bool_]
    changes: Floats
    opened_sick: NDArray[np.bool_]

    def of_runs(self, runs: Sequence[int]) -> "Examples":
        kept = np.isin(self.runs, runs)
        return Examples(self.size, *(column[kept] for column in self[1:]))  # type: ignore[arg-type]


def examples_of(recordings: Recordings, size: int) -> Examples:
    labels = [run.window_labels(size) for run in recordings.runs]
    counts = np.bincount(np.concatenate([own[own >= 0] for own in labels]), minlength=len(recordings.labels))
    strides = counts * len(counts) // _MOST_WINDOWS + 1
    every = np.arange(len(recordings.spec.channel_names) * len(OF_NODES.statistics))
    changing, parts = change_places(np.arange(len(recordings.spec.channel_names) * len(CHANGES))), []
    for number, (run, own) in enumerate(zip(recordings.runs, labels, strict=True)):
        places = np.concatenate([np.flatnonzero(own == label)[::stride] for label, stride in enumerate(strides)])
        places.sort()
        if not len(whole := np.flatnonzero(own != INCOMPLETE)):
            continue
        windows, first = every_window(run.rows, size), whole[0]
        features = OF_NODES.features(windows[places], every)
        changes = features[:, changing] - OF_NODES.features(opening_of(windows[first])[None], changing)
        is_sick = (run.labels[None, first : first + size] > 0).astype(float)
        opened_sick = np.full(len(places), opening_of(is_sick).mean() > 0.25)
        runs, applications = (np.full(len(places), value) for value in (number, application_of(run)))
        parts.append((features, own[places], runs, places, applications, _apart(places, size), changes, opened_sick))
    if not parts:
        raise _too_few(size, HEALTHY)
    return Examples(size, *map(np.concatenate, zip(*parts, strict=True)))


def _apart(places: Ints, size: int) -> NDArray[np.bool_]:
    apart, free = np.zeros(len(places), bool), 0
    for at, place in enumerate(places.tolist()):
        if place >= free:
            apart[at], free = True, place + size
    return apart


def application_of(run: Recording) -> str:
    return min(run.values_of("application"), default="")


def _too_few(size: int, lacking: str) -> InputError:
    return InputError(
        f"no whole window of {size} steps to train on is {lacking}; "
        "give more or longer intervals, or lower --window or --trim"
    )


def check_learnable(examples: Examples, labels: Sequence[str]) -> None:
    absent = [label for number, label in enumerate(labels) if number not in examples.labels]
    if HEALTHY in absent or len(absent) == len(labels) - 1:
        raise _too_few(examples.size, HEALTHY if HEALTHY in absent else "anomalous")
    if absent:
        log.warning("no whole window to train on is %s, so the model cannot name it", listing(absent))


def select_features(examples: Examples, fdr: float) -> Ints:
    """Those that some anomaly shifts under some application. The test assumes windows that do not overlap."""
    apart = examples.apart
    features, labels, applications = examples.features[apart], examples.labels[apart], examples.applications[apart]
    chosen = np.zeros(features.shape[1], bool)
    for label, application in set(zip(labels[labels > 0].tolist(), applications[labels > 0].tolist(), strict=True)):
        same = applications == application
        healthy = (labels == 0) & (same if (labels[same] == 0).any() else True)
        if healthy.any():
            p_values = ks_p_values(features[healthy], features[same & (labels == label)])
            chosen |= false_discovery_control(p_values, method="by") <= fdr
    if not chosen.any():
        log.warning("no feature passes the selection, so all are used; longer recordings would help")
    return np.flatnonzero(chosen | ~chosen.any())


def ks_p_values(one: Floats, other: Floats) -> Floats:
    """The asymptotic two-sample Kolmogorov-Smirnov test, of every column at once."""
    both = np.concatenate([one, other]).T
    order = np.argsort(both, axis=1)
    distances = np.cumsum(np.where(order < len(one), 1 / len(one), -1 / len(other)), axis=1)[:, :-1]
    ends_tie = np.diff(np.take_along_axis(both, order, axis=1), axis=1) != 0
    largest = np.abs(distances * ends_tie).max(axis=1)
    return np.asarray(kolmogorov(largest * np.sqrt(len(one) * len(other) / (len(one) + len(other)))))


def fit_model(
    recordings: Recordings, examples: Examples, selected: Ints, method: str, confidence: int, seed: int
) -> TreeModel:
    """The model keeps only the features, and the metrics, that its trees split on."""
    fitted = classifier(method, seed).fit(examples.features[:, selected], examples.labels)
    splits, content = export(fitted)
    if not len(splits):
        raise InputError("nothing in the metrics tells the labels apart; check the intervals' times (--timezone)")
    channels = recordings.spec.channel_names
    of_changes, change_trees = _fit_changes(examples, _of_whole_node(channels, selected), method, seed)

    def named(features: Ints) -> tuple[tuple[str, str], ...]:
        pairs = (divmod(feature, len(OF_NODES.statistics)) for feature in features.tolist())
        return tuple((channels[channel], OF_NODES.statistics[statistic]) for channel, statistic in pairs)

    features, changes = named(selected[splits]), named(of_changes)
    used = {channel for channel, _ in features + changes}
    metrics = tuple(one for one in recordings.spec.metrics if any(channel.name in used for channel in one.channels()))
    labels = tuple(recordings.labels[number] for number in fitted.classes_)
    series = replace(recordings.spec, metrics=metrics)
    periods = {name: period for name, period in recordings.periods.items() if name in used}
    settings = Settings(series, examples.size, confidence, recordings.trim, labels, features, periods, changes)
    with np.load(io.BytesIO(content)) as levels:
        arrays = dict(levels) | _familiar(examples, np.flatnonzero(np.isin(channels, series.channel_names)))
    return TreeModel(settings, pack_arrays(arrays | {"change_trees": np.frombuffer(change_trees, np.uint8)}))


def _of_whole_node(channels: Sequence[str], selected: Ints) -> Ints:
    """The selected channels, less those of one core among many: which core does what differs between applications."""
    families = [re.sub(r"\d+", "#", name) for name in channels]
    sizes, chosen = Counter(families), np.unique(selected // len(OF_NODES.statistics))
    whole = chosen[[sizes[families[channel]] < _MANY_CORES for channel in chosen]]
    return whole if len(whole) else chosen


def _fit_changes(examples: Examples, channels: Ints, method: str, seed: int) -> tuple[Ints, bytes]:
    """The statistics whose changes the trees split on, and the trees. There are none if anomalies come too early."""
    if any(examples.opened_sick[examples.labels == label].mean() > 0.5 for label in np.unique(examples.labels)):
        log.warning(
            "an anomaly begins as early as most of its runs, so the model will call new applications unfamiliar; "
            "let each run be healthy for a minute first"
        )
        return np.empty(0, np.intp), b""
    places = change_places(np.arange(examples.changes.shape[1]))
    columns = np.flatnonzero(np.isin(places // len(OF_NODES.statistics), channels))
    changes, labels = examples.changes[~examples.opened_sick][:, columns], examples.labels[~examples.opened_sick]
    # What drifts one way under these applications may drift the other way under the next.
    mirrored = -changes[labels == 0]
    changes, labels = np.concatenate([changes, mirrored]), np.concatenate([labels, labels[labels == 0]])
    splits, content = export(classifier(method, seed).fit(changes, labels))
    return places[columns[splits]], content


def _familiar(examples: Examples, channels: Ints) -> dict[str, Floats]:
    """The bounds of each channel's mean under each label, of its mean in a run's normal, and of its change."""
    means = examples.features[:, channels * len(OF_NODES.statistics) + OF_NODES.statistics.index("mean")].astype(float)
    # With the healthy windows, since one that spans an onset lies between the two.
    by_label = [_bounds(means[np.isin(examples.labels, (0, label))]) for label in np.unique(examples.labels)]
    changes = examples.changes[:, channels * len(CHANGES) + CHANGES.index("mean")]
    openings = (means - changes)[~examples.opened_sick]
    return {
        "familiar_levels": np.stack(by_label, axis=1),
        "familiar_normals": _bounds(np.concatenate([means[examples.labels == 0], openings])),
        "runs": np.array(len(np.unique(examples.runs))),
        "familiar_changes": _CHANGE_MARGIN * np.abs(changes).max(axis=0),
    }


def _bounds(means: Floats) -> Floats:
    low, high = means.min(axis=0), means.max(axis=0)
    margin = _LEVEL_MARGIN * (high - low) + 1e-6 * np.abs(high)
    return np.array([low - margin, high + margin])


def classifier(method: str, seed: int) -> Any:
    if method == "stumps":
        # Trees of one split cannot recognise a training run by a combination of memory levels, as deep ones do.
        return LGBMClassifier(
            n_estimators=150,
            num_leaves=2,
            learning_rate=0.2,
            colsample_bytree=0.3,
            min_child_samples=5,
            class_weight="balanced",
            random_state=seed,
            n_jobs=1,
            verbose=-1,
        )
    if method == "tree":
        return DecisionTreeClassifier(random_state=seed)
    if method == "adaboost":
        return AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=_BOOSTED_DEPTH), n_estimators=_TREES, random_state=seed
        )
    return RandomForestClassifier(_TREES, class_weight="balanced", random_state=seed)


def export(fitted: Any) -> tuple[Ints, bytes]:
    """The columns that the trees split on, and the trees as they apply to just those."""
    is_lightgbm, classes = isinstance(fitted, LGBMClassifier), np.eye(len(fitted.classes_))
    trees = Trees.of_lightgbm(fitted.booster_) if is_lightgbm else Trees.of_scikit_learn(fitted)
    shares, tree = trees.shares, trees.tree_of_node
    if is_lightgbm:
        # A round has a stump for each class; of two classes, only for the second.
        odds = shares * classes[tree % len(classes) if len(classes) > 2 else 1]
        shares = odds - odds[:, :1]  # against the first class
    if isinstance(fitted, AdaBoostClassifier):  # each tree casts its whole weight for one class
        shares = classes[shares.argmax(axis=1)] * fitted.estimator_weights_[tree, None]
    splits = np.unique(trees.features[~trees.is_leaf])
    return splits, trees._replace(features=splits.searchsorted(trees.features), shares=shares).packed()
