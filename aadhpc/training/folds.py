"""Which jobs a model is trained, validated and tested on."""

import csv
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from aadhpc.core.errors import InputError
from aadhpc.learning.splits import assign_folds, folds_by_time
from aadhpc.training.dataset import Example

SPLIT = "split.csv"
FOLDS = 5

SplitBy = Literal["job", "group", "user", "time"]
_Unit = SplitBy | Literal["array"]

# Jobs are spared for validation only if this many of each label are left to train on.
_JOBS_LEFT = 3
# A test on fewer groups of a label says more about those groups than about the model.
_GROUPS_TO_TEST = 4
# A detector's threshold takes many normal jobs. A classifier validates only to know when to stop.
DETECTOR_VALIDATION_FOLDS, CLASSIFIER_VALIDATION_FOLDS = 4, 8


class Split(NamedTuple):
    train: list[Example]
    validation: list[Example]
    test: list[Example]


def split_jobs(examples: Sequence[Example], split_by: SplitBy, seed: int, validation_folds: int | None) -> Split:
    """A fifth is for testing. One in `validation_folds` of the rest is for validation, if it can be spared."""
    rest, test = _apart(examples, deal_folds(examples, split_by, seed))
    return _with_validation(rest, test, split_by, seed, validation_folds)


def split_runs(examples: Sequence[Example], seed: int, test: Sequence[Example] | None = None) -> Split:
    """A detector's split, in which each program has runs on every side. A given `test` is not among `examples`.

    An array's tasks are near-copies, so they stay together unless that leaves too few to deal.
    """
    arrays = Counter(label for label, _ in {(example.label, example.job.parent_id) for example in examples})
    unit: _Unit = "array" if min(arrays.values()) >= 2 * FOLDS else "job"
    if test is None:
        examples, test = _apart(examples, deal_folds(examples, unit, seed))
    return _with_validation(examples, test, unit, seed, DETECTOR_VALIDATION_FOLDS)


def group_trials(examples: Sequence[Example], seed: int) -> list[Split]:
    """Each tests on groups that it leaves out. There are as many as it takes to test a few groups of each label."""
    folds, trials, tested = deal_folds(examples, "group", seed), [], list[Example]()
    labels = {example.label for example in examples}
    for fold in sorted(set(folds)):
        rest, test = _apart(examples, [other != fold for other in folds])
        trials.append(split_runs(rest, seed, test))
        tested += test
        if min(_units_by_label(tested, "group")[label] for label in labels) >= _GROUPS_TO_TEST:
            break
    return trials


def _with_validation(
    rest: Sequence[Example], test: Sequence[Example], split_by: _Unit, seed: int, folds: int | None
) -> Split:
    labels = {example.label for example in (*rest, *test)}
    if folds and min(_units_by_label(rest, split_by)[label] for label in labels) > 1:
        training, validation = _apart(rest, deal_folds(rest, split_by, seed, folds))
        left = Counter(example.label for example in training)
        if min(left[label] for label in labels) >= _JOBS_LEFT:
            return Split(training, validation, list(test))
    return Split(list(rest), [], list(test))


def deal_folds(examples: Sequence[Example], split_by: _Unit, seed: int, folds: int = FOLDS) -> list[int]:
    """A job's nodes and requeued runs always share a fold. By time, fold 0 has the latest jobs of each label."""
    if split_by in ("group", "user") and not any(map(attrgetter(split_by), examples)):
        raise InputError(f"no job of this dataset has a {split_by}; give --split-by job")
    label, count = _units_by_label(examples, split_by).most_common()[-1]
    if count < 2:
        unit, other_way = (split_by, ", or give --split-by job") if split_by in ("group", "user") else ("job", "")
        raise InputError(f"only one {unit} is labelled {label}, which leaves none to test on; label more{other_way}")
    units, labels = [_unit(example, split_by) for example in examples], [example.label for example in examples]
    if split_by == "time":
        return folds_by_time(units, labels, [example.start or 0 for example in examples], min(folds, count))
    return assign_folds(units, labels, [example.group for example in examples], min(folds, count), seed)


def write_split(folder: Path, split: Split) -> None:
    with (folder / SPLIT).open("w", newline="", encoding="utf-8") as file:
        sides = [(example.job.key, side) for side, examples in split._asdict().items() for example in examples]
        csv.writer(file, lineterminator="\n").writerows([("run", "side"), *sides])


def trained_runs(folder: Path) -> set[str]:
    """The keys of the runs that had a part in making the model in `folder`, if it still has the list."""
    if not (folder / SPLIT).is_file():
        return set()
    with (folder / SPLIT).open(newline="", encoding="utf-8") as file:
        return {row["run"] for row in csv.DictReader(file) if row["side"] != "test"}


def _unit(example: Example, split_by: _Unit) -> str:
    if split_by == "array":
        return f"job {example.job.parent_id}"
    return {"group": example.group, "user": example.user}.get(split_by) or f"job {example.job_id}"


def _units_by_label(examples: Sequence[Example], split_by: _Unit) -> Counter[str]:
    return Counter(label for _, label in sorted({(_unit(example, split_by), example.label) for example in examples}))


def _apart(examples: Sequence[Example], folds: Sequence[int]) -> tuple[list[Example], list[Example]]:
    """The others, and fold 0."""
    dealt = list(zip(examples, folds, strict=True))
    return [example for example, fold in dealt if fold], [example for example, fold in dealt if not fold]
