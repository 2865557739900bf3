"""Which columns of a table say what a row is about, and which are measured. Names suggest it, and the rows decide."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Ints
from aadhpc.tables.columns import Batch
from aadhpc.tables.reader import is_row_number
from aadhpc.tables.readings import Readings

# Whole numbers under such a name number things.
_ID = re.compile(
    r"(?i).*[_. ]id|(.*[_. ])?(idx|uuid)|(gpu|cpu|core|task|step|socket|device)[_. ]?(id|index|number|no)"
    r"|index|pid|tid|task|step|series|rank|serial|minor_number"
)
# Under these they may number things, or measure them, as vmstat's `id` does.
_PART = re.compile(
    r"(?i)(tag_)?(id|gpu|cpu|core|socket|numa|device|dev|card|disk|port|sensor|occ|thread|channel|instance)"
)
# These change while a stream goes on, or with each export of it.
_PASSING = re.compile(r"(?i)(.*[_. ])?(p?state|status|format)|.*_reasons\..*|result|table|_start|_stop")
_TIME, _FRACTION = re.compile(r"\d:\d\d:\d\d"), re.compile(r"[-+]?\d*[.,]\d+")
_FEW_WORDS = 20
# A tool that asks one device after another stamps each row with its own time.
_LONGEST_ROUND = 0.25
_COMMON = 0.25

Codes = NDArray[np.int64]


class Sorting(NamedTuple):
    """`clash` is a row that shares its stream and its time with a different one. `guessed` are among the `tags`."""

    tags: list[int]
    guessed: list[int]
    clash: int | None


def is_words(name: str, readings: Readings) -> bool:
    """As opposed to numbers with a bad cell among them. Slurm's steps are 0, 1 and batch."""
    words = readings.is_word.sum()
    return bool(words) and (words > np.isfinite(readings.values).sum() or bool(_ID.fullmatch(name)))


def sort_columns(
    batch: Batch, times: Floats, known: Collection[int], words: Collection[int], measured: Mapping[int, Floats]
) -> Sorting:
    """Choose more tags than the `known`, from the columns of `words` and those that seem to be `measured`."""
    header = batch.table.header
    whole = [place for place, values in measured.items() if len(measured) > 1 and _is_whole(values)]
    # The numbers of rows differ even where an export is repeated.
    compared = {place: values for place, values in measured.items() if not is_row_number(header[place])}
    rows = _Rows(batch, times, compared, list(known))
    for place in (*words, *(place for place in whole if _ID.fullmatch(header[place]))):
        if place in words and _passes(batch, place):
            continue
        # Streams of one row each would show no period and no rate.
        split = rows.with_tag(place)
        if split.length >= min(rows.length, 2) or (place in words and _are_few_names(batch, place)):
            rows = split
    rows = rows.split_by(place for place in (*words, *whole) if place in words or _ID.fullmatch(header[place]))
    # A few rows that contradict each other must not turn a measurement into a tag.
    if len(rows.clashes) >= _COMMON * len(times):
        rows = rows.split_by(place for place in whole if _PART.fullmatch(header[place]))
        if not len((guess := rows.split_by(whole)).clashes):
            return Sorting(guess.tags, guess.tags[len(rows.tags) :], None)
    return Sorting(rows.tags, [], int(rows.clashes[0]) if len(rows.clashes) else None)


def _is_whole(values: Floats) -> bool:
    return not (np.floor(values) < values).any() and not np.isnan(values).all()


def _passes(batch: Batch, place: int) -> bool:
    labels = batch.encoded(place)[0]
    are_times = len(labels) > 1 and all(map(_TIME.search, filter(None, labels)))
    return are_times or bool(_PASSING.fullmatch(batch.table.header[place]))


def _are_few_names(batch: Batch, place: int) -> bool:
    labels = batch.encoded(place)[0]
    are_names = not is_row_number(batch.table.header[place]) and not any(map(_FRACTION.fullmatch, labels))
    return len(labels) <= _FEW_WORDS and are_names


class _Rows:
    """A batch's rows as the streams that some tags make of them."""

    def __init__(self, batch: Batch, times: Floats, measured: Mapping[int, Floats], tags: list[int]) -> None:
        self._batch, self._times, self._measured, self.tags = batch, times, measured, tags
        streams, stream_of_row = batch.groups(tags)
        earlier, later = _simultaneous(stream_of_row, times)
        self._stream_count, self._moments = len(streams), len(times) - len(later)
        differ = np.zeros(len(later), bool)
        for values in measured.values() if len(later) else ():
            differ |= (values[earlier] < values[later]) | (
                values[earlier] > values[later]
            )  # a blank differs from nothing
        self.clashes = later[differ]

    @property
    def length(self) -> float:
        """How many times a stream has, on average."""
        return self._moments / self._stream_count

    def with_tag(self, place: int) -> "_Rows":
        measured = {other: values for other, values in self._measured.items() if other != place}
        return _Rows(self._batch, self._times, measured, [*self.tags, place])

    def split_by(self, candidates: Iterable[int]) -> "_Rows":
        """By each that tells some rows apart, and leaves streams that go on. A measurement would leave shreds."""
        rows = self
        for place in candidates:
            if len(rows.clashes) and place not in rows.tags:
                split = rows.with_tag(place)
                if split._measured and split._moments > rows._moments and split.length > rows.length / 2:
                    rows = split
        return rows


def _simultaneous(stream_of_row: Codes, times: Floats) -> tuple[Ints, Ints]:
    """Pairs of rows of one stream and one time; or of nearly one time, if that is the rule in this table."""
    order = np.lexsort((times, stream_of_row))
    places = np.flatnonzero(np.diff(stream_of_row[order]) == 0)
    gaps = np.diff(times[order])[places]
    near = gaps <= min(float(np.percentile(gaps, 95)) / 4, _LONGEST_ROUND) if len(gaps) else gaps == 0
    places = places[near if near.sum() >= _COMMON * len(times) else gaps == 0]
    return order[places], order[places + 1]
