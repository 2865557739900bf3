"""Testing on runs that were not trained on, beside the paper's two baselines, and its figures for each trial."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.series import Floats, Ints
from aadhpc.diagnosis.intervals import UNFAMILIAR
from aadhpc.diagnosis.judging import RunJudge
from aadhpc.diagnosis.model import NOT_FAMILIAR
from aadhpc.diagnosis.monitor import confirmed
from aadhpc.diagnosis.recordings import INCOMPLETE, TWO_ANOMALIES, TWO_LABELS, UNLABELLED, Recording, Recordings
from aadhpc.diagnosis.training import Examples, application_of, check_learnable, examples_of, fit_model, select_features
from aadhpc.learning.features import OF_NODES
from aadhpc.learning.quality import Tally, mean_over_labels, ratio, rounded
from aadhpc.learning.splits import assign_folds
from aadhpc.learning.windows import every_window
from aadhpc.tables.reader import plain_name

_WINDOWS_AT_ONCE = 1024

_DIGITS = 5
_LEFT_OUT = {
    "two_labels": TWO_LABELS,
    "two_anomalies": TWO_ANOMALIES,
    "incomplete": INCOMPLETE,
    "unlabelled": UNLABELLED,
}

Predictor = Callable[[Floats], Ints]
# It is given all of a run's windows, and the places of those that have no gap.
RunPredictor = Callable[[Floats, Ints], Ints]

_COMPONENTS, _NEIGHBOURS = 10, 5
_HEALTHY_RANGE = (2, 98)
_PERCENTILES = np.array([OF_NODES.statistics.index(name) for name in ("p25", "p50", "p95")])
_L1_PENALTY = 0.01


class Sweep(NamedTuple):
    methods: Sequence[str]
    windows: Sequence[int]
    confidences: Sequence[int]
    fdrs: Sequence[float]


class Tested(NamedTuple):
    """A run, with the true and the confirmed label of each of its windows."""

    run: Recording
    truth: Ints
    labels: Ints


class Trial(NamedTuple):
    method: str
    window: int
    confidence: int
    fdr: float | None
    tested: list[Tested]


def cross_validation(recordings: Recordings, folds: int, seed: int) -> list[list[int]]:
    """The runs that each fold tests."""
    runs = recordings.runs
    if len({run.unit for run in runs}) < 2:
        raise InputError("testing needs two runs or more; give each run its own intervals and its own group")
    kinds = ["+".join(sorted({interval.label for interval in run.intervals})) for run in runs]
    dealt = assign_folds([run.unit for run in runs], kinds, list(map(application_of, runs)), folds, seed)
    return [[run for run, own in enumerate(dealt) if own == fold] for fold in sorted(set(dealt))]


def hold_out(recordings: Recordings, text: str, seed: int) -> list[list[int]]:
    """`COLUMN` tests each of its values in turn, and `COLUMN=A,B` those together.

    Runs without a value, as healthy ones have no intensity, are shared out, so that false alarms can be counted.
    """
    name, _, listed = text.partition("=")
    column, values = plain_name(name), dict[str, set[str]]()
    for run in recordings.runs:
        values.setdefault(run.unit, set()).update(run.values_of(column))
    if not (known := set[str]().union(*values.values())):
        columns = {one for run in recordings.runs for interval in run.intervals for one in interval.columns}
        raise InputError(f"the intervals have no column {name!r}. {suggestion(name, columns)}")
    held = [set(map(str.strip, listed.split(",")))] if listed else [{value} for value in sorted(known)]
    if wrong := sorted(held[0] - known):
        raise InputError(f"no run has the {name} {wrong[0]!r}. {suggestion(wrong[0], known)}")
    blank = np.random.default_rng(seed).permutation([unit for unit, own in values.items() if not own]).tolist()
    tests = []
    for fold, wanted in enumerate(held):
        units = {unit for unit, own in values.items() if own & wanted} | set(blank[fold :: max(len(held), 2)])
        tests.append([number for number, run in enumerate(recordings.runs) if run.unit in units])
    return tests


def trials(
    recordings: Recordings, tests: Sequence[Sequence[int]], sweep: Sweep, seed: int, advance: Callable[[], None]
) -> Iterator[Trial]:
    """Selection and fitting see only the runs outside a fold."""
    for window in sweep.windows:
        examples = examples_of(recordings, window)
        for method in sweep.methods:
            for fdr in [None] if method in BASELINES else sweep.fdrs:
                raw = []
                for test in tests:
                    training = examples.of_runs([run for run in range(len(recordings.runs)) if run not in test])
                    check_learnable(training, recordings.labels)
                    predict = _fit(recordings, training, method, fdr, seed)
                    raw += [_test(recordings.runs[run], window, predict) for run in test]
                    advance()
                for confidence in sweep.confidences:
                    tested = [one._replace(labels=confirmed(one.labels, confidence)) for one in raw]
                    yield Trial(method, window, confidence, fdr, tested)


def _fit(recordings: Recordings, examples: Examples, method: str, fdr: float | None, seed: int) -> RunPredictor:
    if fdr is None:
        predict = BASELINES[method](recordings, examples, seed)
        return lambda windows, whole: np.concatenate([predict(windows[some]) for some in _batches(whole)])
    model = fit_model(recordings, examples, select_features(examples, fdr), method, 1, seed)
    channels = np.flatnonzero(np.isin(recordings.spec.channel_names, model.channel_names))
    numbers = np.array([recordings.labels.index(label) for label in model.settings.labels])

    def judge(windows: Floats, whole: Ints) -> Ints:
        run, step, parts = RunJudge(model), recordings.spec.step, []
        for some in _batches(np.arange(len(windows))):
            parts.append(run.judge(windows[some[:, None], channels], some * step, [None] * len(some)).labels)
        labels = np.concatenate(parts)[whole]
        return np.where(labels < 0, labels, numbers[labels.clip(min=0)])

    return judge


def _batches(places: Ints) -> list[Ints]:
    return [places[first : first + _WINDOWS_AT_ONCE] for first in range(0, len(places), _WINDOWS_AT_ONCE)]


def _test(run: Recording, size: int, predict: RunPredictor) -> Tested:
    truth, windows = run.window_labels(size), every_window(run.rows, size)
    labels, whole = np.full(len(truth), INCOMPLETE), np.flatnonzero(truth != INCOMPLETE)
    if len(whole):
        labels[whole] = predict(windows, whole)
    return Tested(run, truth, labels)


def figures(recordings: Recordings, trial: Trial) -> dict[str, Any]:
    """A figure that the data cannot give is None. `confusion` is by true label, then by the label given.

    A sick window that is `unfamiliar` counts as missed.
    """
    names = recordings.labels
    truth = np.concatenate([one.truth for one in trial.tested])
    given = np.concatenate([one.labels for one in trial.tested])
    labelled, classed = truth[truth >= 0], given[truth >= 0]
    is_unfamiliar = classed == NOT_FAMILIAR
    columns = (*names, UNFAMILIAR) if is_unfamiliar.any() else names
    matrix = np.zeros((len(names), len(columns)), int)
    np.add.at(matrix, (labelled, np.where(is_unfamiliar, len(names), classed)), 1)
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
        **{
            f"unfamiliar_{kind}": rounded(ratio(int(is_unfamiliar[its].sum()), int(its.sum())), _DIGITS)
            for kind, its in (("healthy", labelled == 0), ("sick", labelled > 0))
        },
        "f_scores": {name: rounded(scores.get(name), _DIGITS) for name in names},
        "confusion": {name: dict(zip(columns, matrix[at].tolist(), strict=True)) for at, name in enumerate(names)},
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


# The two methods that Tuncer et al. compare with. They are evaluated, and never saved.
BASELINES = {"ica-lan": fit_ica_lan, "fp-bodik": fit_fp_bodik}
