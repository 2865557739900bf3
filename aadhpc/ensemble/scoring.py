"""Using a saved model on a new table."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from aadhpc.core.errors import InputError, listing
from aadhpc.ensemble.columns import Columns, Ints, Words, repeat_groups
from aadhpc.ensemble.encoding import Category, Feature
from aadhpc.ensemble.figures import figures
from aadhpc.ensemble.folder import TableModel
from aadhpc.ensemble.table import read_to_score

log = logging.getLogger(__name__)


def score_table(model: TableModel, path: Path, label: str | None) -> Iterator[dict[str, Any]]:
    """With labels to compare with, one record of figures. Without, a record for each row."""
    schema = model.schema
    columns, labels = read_to_score(path, schema.numeric, label)
    if label and labels is None:
        if label != schema.label:
            raise InputError(f"{path} has no column {label!r}; leave out --label to have its rows labelled")
        log.warning("%s has no column %r, so there are no figures; these are the model's labels", path, label)
    note_strange_words(model.vote.features, columns, path)
    truth = None if labels is None else truth_of(labels, schema.labels, path)
    probabilities = model.vote.probabilities(columns)
    if truth is not None:
        yield {"model": model.id} | figures(probabilities, truth, repeat_groups(columns), schema.labels)
        return
    for row, shares in enumerate(probabilities.round(6), 1):
        confidences = dict(zip(schema.labels, shares.tolist(), strict=True))
        given = schema.labels[shares.argmax()]
        yield {"row": row, "label": given, "score": confidences[given], "confidences": confidences}


def truth_of(labels: Words, known: tuple[str, ...], path: Path) -> Ints:
    """-1 for a label that the model cannot give."""
    truth = labels.places_in(known)
    if strange := labels[truth < 0].counts():
        problem = f"{path} has labels that the model has not learnt: {listing(map(repr, strange))}"
        if truth.max() < 0:
            raise InputError(f"{problem}; it knows only {listing(map(repr, known))}")
        log.warning("%s; their %d rows count as errors", problem, sum(strange.values()))
    return truth


def note_strange_words(features: Sequence[Feature], columns: Columns, path: Path) -> None:
    for name, column in columns.items():
        known = {feature.value for feature in features if isinstance(feature, Category) and feature.column == name}
        if known and isinstance(column, Words):
            strange = {word: count for word, count in column.counts().items() if word not in known}
            if strange:
                log.info(
                    "%s: column %r has categories that were rare or absent in training, in %d of its rows: %s",
                    path,
                    name,
                    sum(strange.values()),
                    listing((repr(word[:30]) for word in sorted(strange, key=strange.__getitem__, reverse=True)), 3),
                )
