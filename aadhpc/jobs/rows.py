"""Some rows of job records, read a column at a time. Scoring reads them too, so this needs no Arrow."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats, Mask
from aadhpc.core.times import Zone, parse_time
from aadhpc.jobs import cells
from aadhpc.jobs.formats.layout import Layout

Positions = NDArray[np.int64]
Parser = Callable[[str], float | None]

_ROWS_A_BATCH = 1 << 14


class Form(NamedTuple):
    """What a parser reads, for a column that knows a quicker way to the same numbers."""

    kind: Literal["count", "duration", "size", "time"]
    unit: float = 1
    zone: Zone = None
    fold: int = 0


class Column:
    """Texts, handled one by one. `ArrowColumn` gives the same answers for millions of rows."""

    def __init__(self, texts: Any) -> None:
        self.cells = texts

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        return cls(list(texts))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls.of(text for part in parts for text in part.cells)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Mask | Positions) -> Self:
        return self.of(map(self.cells.__getitem__, (np.flatnonzero(rows) if rows.dtype == bool else rows).tolist()))

    def tolist(self) -> list[str]:
        return list(self.cells)

    def as_text(self) -> Self:
        """A file may store a column as something else, and all that follows needs text."""
        return self

    def stored_numbers(self, form: Form) -> Floats | None:
        """Those that a file stores as numbers or times, and not as text."""
        return None

    def distinct(self) -> tuple[Self, Positions]:
        """Each text once, and which of them each row has."""
        codes = {text: code for code, text in enumerate(dict.fromkeys(self.cells))}
        return self.of(codes), np.fromiter(map(codes.__getitem__, self.cells), np.int64)

    def changed(self, change: Callable[[str], str]) -> Self:
        texts, codes = self.distinct()
        return self.of(map(change, texts.tolist()))[codes]

    def numbers(self, parse: Parser, form: Form | None = None) -> Floats:
        texts, codes = self.distinct()
        return np.array(list(map(parse, texts.tolist())), float)[codes]

    def matches(self, pattern: str) -> Mask:
        return np.fromiter(map(bool, map(re.compile(pattern, re.ASCII).search, self.cells)), bool)

    def captured(self, pattern: str) -> Self:
        """What the pattern's one named group matches, or nothing."""
        return self.of(found[1] if found else "" for found in map(re.compile(pattern, re.ASCII).search, self.cells))

    def is_one_of(self, *texts: str) -> Mask:
        return np.fromiter((text in texts for text in self.cells), bool)

    def equals(self, other: Self) -> Mask:
        return np.fromiter(map(str.__eq__, self.cells, other.cells), bool)

    def all_begin_with_a_digit(self) -> bool:
        return all(text[:1].isdigit() for text in self.cells)

    def without_suffix(self, suffix: str) -> Self:
        return self.of(text.removesuffix(suffix) for text in self.cells)

    def around_dot(self) -> tuple[Self, Self]:
        """Of texts that have one dot."""
        before, after = (self.of(text.split(".")[side] for text in self.cells) for side in (0, 1))
        return before, after

    def replaced(self, rows: Mask, others: Self) -> Self:
        """`others` has a text for each of the `rows`."""
        if not rows.any():
            return self
        return self.joined([self, others])[np.where(rows, len(self) + np.cumsum(rows) - 1, np.arange(len(self)))]

    def repeated(self) -> Positions:
        """The rows whose text, if it is not blank, another has too."""
        counts = Counter(filter(None, self.cells))
        return np.flatnonzero([counts[text] > 1 for text in self.cells])


@dataclass(frozen=True)
class Rows:
    """Columns go by the names of FIELDS. A blank cell, or a column that the records lack, is NaN or an empty text.

    `columns` are by their place in the header, and have the `chosen` rows. `lines` number those, if that is known.
    """

    layout: Layout
    zone: Zone
    columns: Mapping[int, Column]
    chosen: Positions | None = None  # taken from a column when it is needed, which for steps most never are
    lines: Positions | None = None
    _texts: dict[str, Column] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self._any_column if self.chosen is None else self.chosen)

    def __getitem__(self, rows: Mask) -> "Rows":
        if rows.all():
            return self
        return replace(self, chosen=np.flatnonzero(rows) if self.chosen is None else self.chosen[rows])

    def has(self, *columns: str) -> bool:
        return all(self.layout.table.found.get(column) in self.columns for column in columns)

    def column_of(self, texts: Iterable[str]) -> Column:
        """Of the same kind as the others."""
        return self._any_column.of(texts)

    def at(self, place: int) -> Column:
        return self.columns[place] if self.chosen is None else self.columns[place][self.chosen]

    def text(self, column: str) -> Column:
        if not self.has(column):
            return self.column_of([""])[np.zeros(len(self), np.int64)]
        if column not in self._texts:
            self._texts[column] = self.at(self.layout.table.found[column]).as_text()
        return self._texts[column]

    def counts(self, column: str) -> Floats:
        return self.numbers(column, cells.count, Form("count"))

    def seconds(self, column: str, *, lenient: bool = False) -> Floats:
        unit = self.layout.unit(column)
        parse = functools.partial(cells.seconds_if_any if lenient else cells.seconds, unit=unit)
        return self.numbers(column, parse, Form("duration", unit))

    def sizes(self, column: str) -> Floats:
        unit = self.layout.unit(column)
        return self.numbers(column, functools.partial(cells.size, unit=unit), Form("size", unit))

    def times(self, column: str, fold: int = 0) -> Floats:
        parse = functools.partial(parse_time, zone=self.zone, day_first=self.layout.table.day_first, fold=fold)
        return self.numbers(column, parse, Form("time", zone=self.zone, fold=fold))

    def in_tres(self, column: str, name: str) -> Floats:
        """Memory in bytes. Without a unit, what a job is given counts in megabytes, and what it uses in bytes."""
        if not self.has(column):
            return np.full(len(self), np.nan)
        lists, codes = self.text(column).distinct()
        unit = cells.SIZES["M"] if name == "mem" and column != "TRESUsageInTot" else 1
        amounts = lists.captured(
            rf"(?i)(?:^|,)(?:{name}|{cells.TRES_IDS[name]})=(?P<amount>\d{{1,20}}(?:\.\d*)?[KMGTP]?)"
        )
        return amounts.numbers(functools.partial(cells.size, unit=unit), Form("size", unit))[codes]

    def numbers(self, column: str, parse: Parser, form: Form | None = None) -> Floats:
        if not self.has(column):
            return np.full(len(self), np.nan)
        if form and (stored := self.columns[self.layout.table.found[column]].stored_numbers(form)) is not None:
            return stored if self.chosen is None else stored[self.chosen]

        def read(text: str) -> float | None:
            try:
                return parse(self.layout.with_point(text))
            except ValueError as error:
                raise self.bad_cell(column, text, error) from error

        return self.text(column).numbers(read, form)

    def bad_cell(self, column: str, text: str, error: ValueError) -> InputError:
        return self.error(self.text(column).is_one_of(text), f"{self.layout.name(column)}: {error}")

    def error(self, rows: Mask, problem: str) -> InputError:
        """About the first of these rows."""
        first, table = np.flatnonzero(rows)[:1], self.layout.table
        if self.lines is not None:
            (line,) = self.lines[first if self.chosen is None else self.chosen[first]]
            return InputError(f"{table.where(line)}: {problem}")
        (job_id,) = self.text("job_id")[first].tolist()
        return InputError(f"{self.layout.origin}{f', job {job_id}' if job_id else ''}: {problem}")

    @property
    def _any_column(self) -> Column:
        return next(iter(self.columns.values()))


def in_batches(
    layout: Layout, zone: Zone, numbered: Iterator[tuple[int, list[str]]], kind: type[Column] = Column
) -> Iterator[Rows]:
    """From each row's line number and cells."""
    while some := list(itertools.islice(numbered, _ROWS_A_BATCH)):
        lines, records = zip(*some, strict=True)
        yield Rows(layout, zone, dict(enumerate(map(kind.of, zip(*records, strict=True)))), lines=np.array(lines))
