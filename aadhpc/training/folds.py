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

# Jobs are spared for validation only if this many of each label are left to train on.
_JOBS_LEFT = 3


class Split(NamedTuple):
    train: list[Example]
    validation: list[Example]
    test: list[Example]


def split_jobs(examples: Sequence[Example], split_by: SplitBy, seed: int, validation_folds: int | None) -> Split:
    """A fifth is for testing. One in `validation_folds` of the rest is for validation, if it can be spared."""
    rest, test = _apart(examples, deal_folds(examples, split_by, seed))
    labels = {example.label for example in examples}
    if validation_folds and min(_units_by_label(rest, split_by)[label] for label in labels) > 1:
        training, validation = _apart(rest, deal_folds(rest, split_by, seed, validation_folds))
        left = Counter(example.label for example in training)
        if min(left[label] for label in labels) >= _JOBS_LEFT:
            return Split(training, validation, test)
    return Split(rest, [], test)


def deal_folds(examples: Sequence[Example], split_by: SplitBy, seed: int, folds: int = FOLDS) -> list[int]:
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


def _unit(example: Example, split_by: SplitBy) -> str:
    return {"group": example.group, "user": example.user}.get(split_by) or f"job {example.job_id}"


def _units_by_label(examples: Sequence[Example], split_by: SplitBy) -> Counter[str]:
    return Counter(label for _, label in sorted({(_unit(example, split_by), example.label) for example in examples}))


def _apart(examples: Sequence[Example], folds: Sequence[int]) -> tuple[list[Example], list[Example]]:
    """The others, and fold 0."""
    dealt = list(zip(examples, folds, strict=True))
    return [example for example, fold in dealt if fold], [example for example, fold in dealt if not fold]
