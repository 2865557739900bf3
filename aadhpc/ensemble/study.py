"""From a labelled table to a tested ensemble: what `aad ensemble` does."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aadhpc import __version__
from aadhpc.core.errors import InputError, listing
from aadhpc.core.files import atomic_folder
from aadhpc.core.progress import Show, show_nothing
from aadhpc.core.series import Ints
from aadhpc.ensemble.columns import Columns, Words, blank_count, joined, repeat_groups, take
from aadhpc.ensemble.fitting import Examples, Fit, fit_ensemble
from aadhpc.ensemble.history import History, draw_history, history_of
from aadhpc.ensemble.pitfalls import as_seen, find_leaks, hidden_repeats, known_names
from aadhpc.ensemble.plan import Plan
from aadhpc.ensemble.scoring import FORMAT, MANIFEST, PLOT, Schema, absent_labels, figures, note_strange_cells, truth_of
from aadhpc.ensemble.table import matched_categories, merged_labels, read_to_learn, read_to_score
from aadhpc.ensemble.tasks import Workers
from aadhpc.learning.plots import can_plot, write_figure
from aadhpc.learning.splits import hold_out

MIN_ROWS, MAX_LABELS = 10, 100

_TEST_SHARE = 0.2
# With fewer distinct rows, holding one out would hide a whole case from training.
_FEWEST_DISTINCT = 20

log = logging.getLogger(__name__)


class Sides(NamedTuple):
    label: str
    labels: tuple[str, ...]
    learning: Examples
    test: Examples
    test_table: Path | None = None


class Study(NamedTuple):
    """`results` has a record for each method, and last the ensemble's."""

    fit: Fit
    schema: Schema
    content: bytes
    results: list[dict[str, Any]]
    history: History

    def save(self, folder: Path, plan: Plan) -> None:
        problem = self.fit.problem
        training = {
            "aadhpc": __version__,
            "plan": asdict(plan),
            "rows": {side: len(getattr(problem, side)) for side in ("training", "feedback", "validation")},
            "failures": self.fit.failures,
            "history": self.history,
            "test": self.results,
        }
        with atomic_folder(folder, MANIFEST) as draft:
            FORMAT.write(draft, self.schema, self.content, training)
            if can_plot():
                self.plot(draft / PLOT)

    def plot(self, path: Path) -> None:
        write_figure(draw_history(self.history), path)


def read_sides(path: Path, label: str, drop: Sequence[str], test: Path | None, seed: int) -> Sides:
    """Without a `test` table, a fifth of the distinct rows is held out, each with its repeats."""
    columns, words = read_to_learn(path, label, drop)
    words = merged_labels(words, path)
    labels = _check_labels(words, label, path)
    repeats = _find_repeats(columns)
    whole = Examples(columns, words.places_in(labels), repeats, np.ones(len(words)))
    distinct = int(repeats.max()) + 1
    if distinct < min(_FEWEST_DISTINCT, len(words)):
        log.warning("%s has only %d distinct rows, so their repeats are on both sides of each split", path, distinct)
        whole = whole._replace(groups=np.arange(len(words)))
    for name, accuracy in find_leaks(columns, whole.labels, whole.groups).items():
        log.warning(
            "column %r alone gives the label away, in %.1f%% of rows; unless it will be known, and mean the same, "
            "when the model is used, leave it out with --drop",
            name,
            100 * accuracy,
        )
    if test:
        return Sides(label, labels, whole, _read_test(test, label, labels, columns), test)
    held = hold_out(whole.groups, whole.labels, _TEST_SHARE, np.random.default_rng([seed, 0]))
    if not held.any():
        raise InputError(f"{path} has too few rows of each label to hold any out; give more, or a --test table")
    if absent := absent_labels(whole.labels[held], labels):
        log.warning(
            "no test row has the label %s, so the figures say nothing of finding it; "
            "give more distinct rows of it, or a --test table",
            absent,
        )
    # Even where repeats are split, they count as one case in the interval.
    tested = part_of(whole._replace(groups=repeats), np.flatnonzero(held))
    return Sides(label, labels, part_of(whole, np.flatnonzero(~held)), tested)


def part_of(examples: Examples, rows: Ints) -> Examples:
    return Examples(take(examples.columns, rows), examples.labels[rows], examples.groups[rows], examples.weights[rows])


def study(sides: Sides, plan: Plan, workers: Workers, show: Show = show_nothing) -> Study:
    learning, test = sides.learning, sides.test
    log.info(
        "learning %d labels from %d rows; %d others are for the test",
        len(sides.labels),
        *map(len, (learning.labels, test.labels)),
    )
    fit = fit_ensemble(learning, plan, workers, test.columns, show)
    numeric = {feature.column: not isinstance(learning.columns[feature.column], Words) for feature in fit.features}
    if unused := [repr(name) for name in learning.columns if name not in numeric]:
        log.info("columns that gave no feature: %s", listing(unused))
    if absent := absent_labels(learning.labels[fit.problem.validation], sides.labels):
        log.warning("no validation row has the label %s, so the vote's weights ignore it, and --target is off", absent)
    with_blanks = tuple(name for name in numeric if blank_count(learning.columns[name]))
    schema, content = Schema(sides.label, sides.labels, numeric, with_blanks), fit.packed()
    if sides.test_table:
        note_strange_cells(schema, fit.features, test.columns, sides.test_table)
    probabilities = fit.on_unseen()
    results = [
        row | figures(probabilities[row["method"]], test.labels, test.groups, sides.labels) | {"model": None}
        for row in fit.summary()
    ]
    results[-1]["model"] = FORMAT.id_of(schema, content)
    return Study(fit, schema, content, results, history_of(fit, test.labels))


def _find_repeats(columns: Columns) -> Ints:
    seen = as_seen(columns, known_names(columns))
    groups = repeat_groups(seen)
    ids, hidden = hidden_repeats(seen, groups)
    if hidden:
        log.warning(
            "%d of %d rows repeat another in all but %s; an id or a time puts repeats on both sides of the split, "
            "which flatters the figures, so leave it out with --drop",
            hidden,
            len(groups),
            listing(map(repr, ids)),
        )
    return groups


def _check_labels(words: Words, label: str, path: Path) -> tuple[str, ...]:
    labels = tuple(words.counts())
    if len(labels) == 1:
        raise InputError(f"every row of {path} has the {label} {labels[0]!r}; learning needs two classes or more")
    if len(words) < MIN_ROWS:
        raise InputError(f"{path} has {len(words)} labelled rows; learning needs {MIN_ROWS} or more")
    if len(labels) > min(MAX_LABELS, len(words) // 2):
        raise InputError(
            f"column {label!r} has {len(labels):,} values in {len(words):,} rows, so it is no label; "
            f"give --label a column of up to {MAX_LABELS} classes, with several rows of each"
        )
    return labels


def _read_test(path: Path, label: str, labels: tuple[str, ...], learnt: Columns) -> Examples:
    categories = {name: one.values for name, one in learnt.items() if isinstance(one, Words)}
    columns, words, _ = read_to_score(path, {name: name not in categories for name in learnt}, label)
    if words is None:
        raise InputError(f"{path} has no column {label!r}, and a test needs its labels")
    columns = matched_categories(columns, categories, path)
    both = {name: joined(columns[name], learnt[name]) for name in learnt}
    groups = repeat_groups(as_seen(both, known_names(learnt)))
    own, learnt_groups = np.split(groups, [len(words)])
    if repeats := int(np.isin(own, learnt_groups).sum()):
        log.warning("%d of the %d rows of %s are also trained on, which flatters the figures", repeats, len(own), path)
    return Examples(columns, truth_of(words, labels, path), own, np.ones(len(words)))
