"""Testing on runs that were not trained on."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.series import Ints
from aadhpc.diagnosis.baselines import BASELINES, Predictor
from aadhpc.diagnosis.monitor import confirmed
from aadhpc.diagnosis.recordings import INCOMPLETE, Recording, Recordings
from aadhpc.diagnosis.training import Examples, application_of, check_learnable, examples_of, fit_model, select_features
from aadhpc.learning.splits import assign_folds
from aadhpc.learning.windows import every_window
from aadhpc.tables.reader import plain_name

_WINDOWS_AT_ONCE = 1024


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


def _fit(recordings: Recordings, examples: Examples, method: str, fdr: float | None, seed: int) -> Predictor:
    if fdr is None:
        return BASELINES[method](recordings, examples, seed)
    model = fit_model(recordings, examples, select_features(examples, fdr), method, 1, seed)
    channels = np.flatnonzero(np.isin(recordings.spec.channel_names, model.channel_names))
    numbers = np.array([recordings.labels.index(label) for label in model.settings.labels])
    return lambda windows: numbers[model.predict(model.features(windows[:, channels]))]


def _test(run: Recording, size: int, predict: Predictor) -> Tested:
    truth, windows = run.window_labels(size), every_window(run.rows, size)
    labels, whole = np.full(len(truth), INCOMPLETE), np.flatnonzero(truth != INCOMPLETE)
    for first in range(0, len(whole), _WINDOWS_AT_ONCE):
        places = whole[first : first + _WINDOWS_AT_ONCE]
        labels[places] = predict(windows[places])
    return Tested(run, truth, labels)
