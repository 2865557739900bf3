"""A saved model for tables: its folder, scoring a new table with it, and how well that matches the table's labels."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from aadhpc.core.errors import InputError, listing
from aadhpc.core.series import Floats, Ints
from aadhpc.ensemble.columns import Columns, Words, blank_count, repeat_groups
from aadhpc.ensemble.encoding import Feature, categories_of
from aadhpc.ensemble.pitfalls import as_seen
from aadhpc.ensemble.table import matched_categories, matched_labels, read_to_score
from aadhpc.ensemble.vote import FILE_NAME, Vote
from aadhpc.learning.folder import Manifest, ModelFormat
from aadhpc.learning.quality import Tally, auc, grouped_wilson, mean_over_labels, rounded

MANIFEST = "ensemble.json"
PLOT = "iterations.png"

log = logging.getLogger(__name__)


class Schema(msgspec.Struct, frozen=True, omit_defaults=True):
    """`label` is the column that was learnt. `numeric` has the columns that are read, and which of them are numbers.

    `with_blanks` are those that had a blank in training.
    """

    label: str
    labels: tuple[str, ...]
    numeric: dict[str, bool]
    with_blanks: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        return FILE_NAME


class _Manifest(Manifest, frozen=True):
    settings: msgspec.Raw = msgspec.field(name="schema")


FORMAT = ModelFormat(
    MANIFEST,
    Schema,
    "model for tables",
    "give --model a folder that `aad ensemble --out` wrote, or copy it again",
    _Manifest,
)


class TableModel(NamedTuple):
    id: str
    schema: Schema
    vote: Vote


def load_table_model(folder: Path) -> TableModel:
    folder = folder.parent if folder.name in (MANIFEST, FILE_NAME) and folder.is_file() else folder
    with FORMAT.reading(folder) as stored:
        return TableModel(stored.id, stored.settings, Vote(stored.predictor))


def score_table(model: TableModel, path: Path, label: str | None) -> Iterator[dict[str, Any]]:
    """With labels to compare with, one record of figures. Without, a record for each row."""
    schema, categories = model.schema, categories_of(model.vote.features)
    columns, labels, places = read_to_score(path, schema.numeric, label)
    if label and labels is None:
        if label != schema.label:
            raise InputError(f"{path} has no column {label!r}; leave out --label to have its rows labelled")
        log.warning("%s has no column %r, so there are no figures; these are the model's labels", path, label)
    columns = matched_categories(columns, categories, path)
    note_strange_cells(schema, model.vote.features, columns, path)
    truth = None if labels is None else truth_of(labels, schema.labels, path)
    probabilities = model.vote.probabilities(columns)
    if truth is not None:
        groups = repeat_groups(as_seen(columns, categories))
        yield {"model": model.id} | figures(probabilities, truth, groups, schema.labels)
        return
    for row, shares in zip(places.tolist(), probabilities.round(6), strict=True):
        confidences = dict(zip(schema.labels, shares.tolist(), strict=True))
        given = schema.labels[shares.argmax()]
        yield {"row": row, "label": given, "score": confidences[given], "confidences": confidences}


def truth_of(labels: Words, known: tuple[str, ...], path: Path) -> Ints:
    """-1 for a label that the model cannot give."""
    labels = matched_labels(labels, known, path)
    truth = labels.places_in(known)
    if strange := labels[truth < 0].counts():
        problem = f"{path} has labels that the model has not learnt: {listing(map(repr, strange))}"
        if truth.max() < 0:
            raise InputError(f"{problem}; it knows only {listing(map(repr, known))}")
        log.warning("%s; their %d rows count as errors", problem, sum(strange.values()))
    if absent := absent_labels(truth, known):
        log.warning("no row of %s has the label %s, so the figures say nothing of finding it", path, absent)
    return truth


def note_strange_cells(schema: Schema, features: Sequence[Feature], columns: Columns, path: Path) -> None:
    """Blanks and words that the model has not learnt from."""
    categories = categories_of(features)
    for name in schema.numeric:
        column = columns[name]
        if name not in schema.with_blanks and (blanks := blank_count(column)):
            log.warning(
                "%s: column %r is blank in %d of %d rows, and never was in training; their labels are less sure",
                path,
                name,
                blanks,
                len(column),
            )
        if isinstance(column, Words):
            known = {"", *categories[name]}
            strange = {word: count for word, count in column.counts().items() if word not in known}
            if strange:
                log.info(
                    "%s: column %r has categories that were rare or absent in training, in %d of its rows: %s",
                    path,
                    name,
                    sum(strange.values()),
                    listing((repr(word[:30]) for word in sorted(strange, key=strange.__getitem__, reverse=True)), 3),
                )


def figures(probabilities: Floats, truth: Ints, groups: Ints, labels: Sequence[str]) -> dict[str, Any]:
    """All but accuracy are averages over the labels that occur, or None if only one does.

    A truth of -1, an unknown label, is always missed.
    """
    given = probabilities.argmax(axis=1)
    right = given == truth
    tallies = {label: Tally.of(truth == label, given == label) for label in np.unique(truth).tolist()}
    known = [label for label in tallies if label >= 0]
    low, high = grouped_wilson(right, groups)
    by_label: dict[str, list[float | None]] = {
        "precision": [tally.precision or 0 for tally in tallies.values()],
        "recall": [tally.recall for tally in tallies.values()],
        "f1": [tally.f1 for tally in tallies.values()],
        "auc": [auc((truth == label).tolist(), probabilities[:, label].tolist()) for label in known],
    }
    return {
        "n": len(truth),
        "accuracy": rounded(float(right.mean())),
        "accuracy_low": low,
        "accuracy_high": high,
        **{name: rounded(mean_over_labels(each)) if len(tallies) > 1 else None for name, each in by_label.items()},
        "recalls": {labels[label]: rounded(tallies[label].recall) for label in known},
    }


def absent_labels(truth: Ints, labels: Sequence[str]) -> str:
    """Every label that no row has, as a list for a message."""
    return ", ".join(repr(labels[label]) for label in np.setdiff1d(np.arange(len(labels)), truth))
