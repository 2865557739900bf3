"""Labels and categories that differ only in how they were typed, as `Attack` and `attack` do."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from aadhpc.core.errors import listing
from aadhpc.ensemble.columns import Columns, Words
from aadhpc.tables.spellings import usual_spellings

log = logging.getLogger(__name__)


def merged_labels(labels: Words, path: Path) -> Words:
    """Each in its commonest spelling. Single letters stay apart, since their case may be what is to be learnt."""
    counts = labels.counts()
    usual = usual_spellings(sorted(counts, key=counts.__getitem__, reverse=True))
    others = {word: common for word, common in usual.items() if word != common}
    if letters := [f"{common!r} and {word!r}" for word, common in others.items() if len(word) == len(common) == 1]:
        log.warning("%s: these labels are kept apart, so respell them if they are one: %s", path, listing(letters))
    merged = {word: common for word, common in others.items() if len(word + common) > 2}
    return _respelled(labels, merged, f"{path}: among the labels")


def matched_labels(labels: Words, known: Collection[str], path: Path) -> Words:
    return _respelled(labels, _matches(labels, known), f"{path}: among the labels")


def matched_categories(columns: Columns, known: Mapping[str, Collection[str]], path: Path) -> Columns:
    return {
        name: _respelled(column, _matches(column, known[name]), f"{path}: in column {name!r}")
        if name in known and isinstance(column, Words)
        else column
        for name, column in columns.items()
    }


def _matches(words: Words, known: Collection[str]) -> dict[str, str]:
    """The new words that are another spelling of just one known word."""
    filled = list(filter(None, known))
    new = sorted(words.counts().keys() - {"", *filled})
    usual = usual_spellings([*filled, *new])
    alike = Counter(usual[word] for word in filled)
    return {word: usual[word] for word in new if alike[usual[word]] == 1}


def _respelled(words: Words, spellings: Mapping[str, str], where: str) -> Words:
    if not spellings:
        return words
    pairs = (f"{word[:30]!r} as {usual[:30]!r}" for word, usual in spellings.items())
    log.info("%s, reading %s", where, listing(pairs, 3))
    return Words.of([spellings.get(word, word) for word in words.values], words.codes)
