"""Which columns of a table say what a row is about, and which are measured. Names suggest it, and the rows decide."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Ints
from aadhpc.tables.columns import Batch, Readings
from aadhpc.tables.reader import is_row_number

# Whole numbers under such a name number things.
_ID = re.compile(
    r"(?i)(.*[_. ])?(id|idx|uuid)|(gpu|cpu|core|task|step|socket|device)[_. ]?(id|index|number|no)"
    r"|index|pid|tid|task|step|series|rank|serial|minor_number|intr"
)
# Under these they may number things, or measure them.
_PART = re.compile(
    r"(?i)(tag_)?(gpu|cpu|core|socket|numa|device|dev|card|disk|port|sensor|occ|thread|channel|instance)"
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
    whole = [place for place, values in measured.items() if _may_be_tag(header[place], place, measured)]
    tags = [*known, *(place for place in words if _lasts(batch, place))]
    tags += [place for place in whole if _ID.fullmatch(header[place]) and _recurs(batch, place, few=2)]
    rows = _Rows(batch, times, {place: values for place, values in measured.items() if place not in tags}, tags)
    if not len(rows.clashes):
        return Sorting(tags, [], None)
    others = [place for place in (*words, *whole) if place not in tags]
    likely = [place for place in others if place in words or _ID.match(header[place]) or _PART.fullmatch(header[place])]
    rows = rows.split_by(likely)
    guess = rows.split_by(place for place in others if place not in likely)
    if len(rows.clashes) >= _COMMON * len(times) and not len(guess.clashes):
        return Sorting(guess.tags, guess.tags[len(rows.tags) :], None)
    return Sorting(rows.tags, [], int(rows.clashes[0]) if len(rows.clashes) else None)


def _may_be_tag(name: str, place: int, measured: Mapping[int, Floats]) -> bool:
    values = measured[place]
    is_all_there_is = len(measured) == 1 and not is_row_number(name)
    return not is_all_there_is and not (np.abs(values - np.rint(values)) > 0).any() and not np.isnan(values).all()


def _lasts(batch: Batch, place: int) -> bool:
    """Whether its words stay with a stream. Any others would cut the stream into shreds."""
    name, labels = batch.table.header[place], batch.encoded(place)[0]
    if _PASSING.fullmatch(name) or (len(labels) > 1 and all(map(_TIME.search, filter(None, labels)))):
        return False
    return _recurs(batch, place, few=1 if all(map(_FRACTION.fullmatch, labels)) else _FEW_WORDS)


def _recurs(batch: Batch, place: int, few: int) -> bool:
    """Under a name that pandas gives the numbers of rows, even a few must."""
    few = 1 if is_row_number(batch.table.header[place]) else few
    return len(batch.encoded(place)[0]) <= max(len(batch) / 2, few)


class _Rows:
    """A batch's rows as the streams that some tags make of them."""

    def __init__(self, batch: Batch, times: Floats, measured: Mapping[int, Floats], tags: list[int]) -> None:
        self._batch, self._times, self._measured, self.tags = batch, times, measured, tags
        streams, stream_of_row = batch.groups(tags)
        earlier, later = _simultaneous(stream_of_row, times)
        self._stream_count, self._moments = len(streams), len(times) - len(later)
        differ = np.zeros(len(later), bool)
        for values in measured.values() if len(later) else ():
            differ |= np.abs(values[earlier] - values[later]) > 0  # a blank differs from nothing
        self.clashes = later[differ]

    def split_by(self, candidates: Iterable[int]) -> "_Rows":
        """By each that tells some rows apart, and leaves streams that go on. A measurement would leave shreds."""
        rows = self
        for place in candidates:
            if not len(rows.clashes):
                break
            measured = {other: values for other, values in rows._measured.items() if other != place}
            split = _Rows(self._batch, self._times, measured, [*rows.tags, place])
            if measured and split._moments > rows._moments and split._length > rows._length / 2:
                rows = split
        return rows

    @property
    def _length(self) -> float:
        return self._moments / self._stream_count


def _simultaneous(stream_of_row: Codes, times: Floats) -> tuple[Ints, Ints]:
    """Pairs of rows of one stream and one time; or of nearly one time, if that is the rule in this table."""
    order = np.lexsort((times, stream_of_row))
    places = np.flatnonzero(np.diff(stream_of_row[order]) == 0)
    gaps = np.diff(times[order])[places]
    near = gaps <= min(np.percentile(gaps, 95) / 4, _LONGEST_ROUND) if len(gaps) else gaps == 0
    places = places[near if near.sum() >= _COMMON * len(times) else gaps == 0]
    return order[places], order[places + 1]
