"""The rows of a file of job records in batches of Arrow columns."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from aadhpc.core.series import Mask
from aadhpc.core.times import Zone
from aadhpc.jobs.formats import swf
from aadhpc.jobs.formats.asides import NO_RECORD, SACCT_ID
from aadhpc.jobs.formats.layout import Layout, table_of
from aadhpc.jobs.history.column import ArrowColumn, mask
from aadhpc.jobs.rows import Rows, in_batches
from aadhpc.tables.reader import check_row_count, lines_left, open_body, read_errors, read_line
from aadhpc.tables.unpacking import open_parquet

_BLOCK_CHARACTERS = 2 << 20  # a larger one does not stay in the processor's cache, and is slower
_BATCH_ROWS = 1 << 16
_STRETCHES_WORTH_SLICING = 8
# Stands in for a delimiter of several bytes, which Arrow does not take.
_ONE_BYTE = b"\x1f"
_UNUSED = ("ExitCode", "AdminComment", "SystemComment", "Comment", "Constraints", "WorkDir")


def read_batches(layout: Layout, zone: Zone) -> Iterator[Rows]:
    table, count = layout.table, 0
    if layout.kind in ("fixed", "json", "jobcomp"):
        yield from in_batches(layout, zone, layout.rows(), ArrowColumn)
        return
    with read_errors(table.path):
        if layout.is_archived:
            with open_parquet(table.path) as file:
                yield flattened(file.read(use_threads=False), table.path)
            return
        for batch in _batches(layout):
            check_row_count(table, count := count + batch.num_rows)
            yield Rows(layout, zone, {int(place): ArrowColumn(batch[place]) for place in batch.column_names})


def flattened(archived: pa.Table, path: Path) -> Rows:
    """An archive's job records, with what they keep in `extra` as columns again."""
    columns = {name: archived[name] for name in archived.column_names if name not in ("steps", "comments", "extra")}
    extra = archived["extra"].combine_chunks()
    for name in extra.keys.unique().to_pylist():
        columns.setdefault(name, pc.map_lookup(extra, name, "first"))
    layout = Layout("parquet", table_of(path, list(columns)), from_sacct=True)
    return Rows(layout, UTC, dict(enumerate(map(ArrowColumn, columns.values()))))


def _used(layout: Layout) -> list[int]:
    """The places of the columns that are worth reading, which in Arrow's tables here are also their names."""
    found = layout.table.found
    return sorted({place for column, place in found.items() if column not in _UNUSED} or set(found.values()))


def _batches(layout: Layout) -> Iterator[pa.Table]:
    table = layout.table
    if layout.kind == "delimited":
        yield from _gathered(_Blocks(layout))
    elif layout.kind == "swf":
        yield pa.table({str(place): column for place, column in enumerate(swf.columns(table))})
    else:
        names = {str(place): table.header[place] for place in _used(layout)}
        with open_parquet(table.path) as file:
            check_row_count(table, file.metadata.num_rows)
            for rows in file.iter_batches(_BATCH_ROWS, columns=list(names.values()), use_threads=False):
                yield pa.table({place: rows[name] for place, name in names.items()})


def _gathered(blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    some: list[pa.Table] = []
    for block in blocks:
        some.append(block)
        if sum(map(len, some)) >= _BATCH_ROWS:
            yield pa.concat_tables(some)
            some = []
    if some:
        yield pa.concat_tables(some)


def _in_batches(layout: Layout, rows: Iterator[tuple[int, list[str]]]) -> Iterator[pa.Table]:
    while some := [cells for _, cells in itertools.islice(rows, _BATCH_ROWS // 4)]:
        yield _from_rows(layout, some)


def _from_rows(layout: Layout, rows: Sequence[list[str]]) -> pa.Table:
    return pa.table({str(place): pa.array([cells[place] for cells in rows], pa.string()) for place in _used(layout)})


class _Blocks:
    """Arrow reads the lines that are plainly whole records. The few others go through the Splitter."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._splitter, self._own = layout, layout.splitter, layout.table.delimiter.encode()
        self._delimiter = self._own if len(self._own) == 1 else _ONE_BYTE
        self._names = [str(place) for place in range(len(layout.table.header))]

    def __iter__(self) -> Iterator[pa.Table]:
        table, carried = self._layout.table, b""
        number = table.header_line + 1
        with open_body(table) as body:
            while block := carried + (more := (body.read(_BLOCK_CHARACTERS) + read_line(table, body)).encode()):
                block = block if self._own == self._delimiter else block.replace(self._own, self._delimiter)
                block += b"\n" * (not block.endswith(b"\n"))
                bounds = np.append(0, np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1)
                lines = pa.Array.from_buffers(
                    pa.large_string(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(block)]
                )
                delimiters, quotes = _in_each_line(block, self._delimiter, bounds), self._quotes(block, bounds)
                whole = (delimiters >= len(self._names) - 1) & (quotes % 2 == 0) & self._may_be_records(lines)
                # Between two whole lines is surely between two records.
                cuts = np.flatnonzero(whole[1:] & whole[:-1]) + 1
                if not len(cuts):
                    rest = lines_left(table, body, lines.to_pylist())
                    yield from _in_batches(self._layout, self._split(rest, number))
                    return
                count = int(cuts[-1]) if more else len(lines)
                plain = (whole & (delimiters < len(self._names)) & (quotes == 0))[:count]
                yield self._read(lines[:count], plain, quotes[:count], number)
                carried, number = block[bounds[count] :], number + count

    def _quotes(self, block: bytes, bounds: NDArray[np.int64]) -> NDArray[np.int64]:
        matter = self._layout.quoted and b'"' in block
        return _in_each_line(block, b'"', bounds) if matter else np.zeros(len(bounds) - 1, np.int64)

    def _may_be_records(self, lines: Any) -> Mask:
        if (position := self._splitter.id_position) is None:
            return ~mask(pc.match_substring_regex(lines, NO_RECORD))
        delimiter = rf"\x{self._delimiter.hex()}"
        starts_record = rf'^([^{delimiter}]*{delimiter}){{{position}}}[ "]*{SACCT_ID}[ "]*{delimiter}'
        has_id = mask(pc.match_substring_regex(lines, starts_record))
        return has_id & ~mask(pc.match_substring_regex(lines, NO_RECORD)) if position else has_id

    def _read(self, lines: Any, plain: Mask, quotes: NDArray[np.int64], number: int) -> pa.Table:
        if plain.all():
            return self._parsed(lines)
        if np.mean(quotes > 0) > 0.02 and not (quotes % 2).any() and not self._has_padded_quote(lines):
            with contextlib.suppress(pa.ArrowInvalid):
                parsed = self._parsed(lines, quote='"')
                # With fewer rows than lines that are not blank, a quote has joined some.
                if len(parsed) == len(lines) or len(parsed) == mask(pc.not_equal(lines, "\n")).sum():
                    return parsed
        odd = np.convolve(~plain, np.ones(3, bool))[1:-1]  # the lines around it may be of the same record
        edges = np.flatnonzero(np.diff(odd, prepend=False, append=False)).reshape(-1, 2).tolist()
        rows = [row for first, after in edges for row in self._split(lines[first:after].to_pylist(), number + first)]
        mended = _from_rows(self._layout, [cells for _, cells in rows])
        if odd.all():
            return mended
        plain_above = np.cumsum(~odd, dtype=np.int64)[[began - number for began, _ in rows]]
        return _interleaved(self._parsed(lines.filter(~odd), every=True), mended, plain_above)

    def _has_padded_quote(self, lines: Any) -> bool:
        """Arrow sees a quote only at the very start of a cell."""
        return bool(mask(pc.match_substring_regex(lines, rf'(^|\x{self._delimiter.hex()}) +"')).any())

    def _split(self, lines: Iterable[str], number: int) -> Iterator[tuple[int, list[str]]]:
        stand_in, own = self._delimiter.decode(), self._own.decode()
        return self._splitter.rows((line.replace(stand_in, own) for line in lines), number)

    def _parsed(self, lines: Any, quote: str | bool = False, every: bool = False) -> pa.Table:
        _, offsets, content = lines.buffers()
        size = int(np.frombuffer(offsets, np.int64)[len(lines)])
        return pyarrow.csv.read_csv(
            pa.BufferReader(content[:size]),
            pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=size + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter.decode(), quote_char=quote, ignore_empty_lines=not every
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(self._names, pa.string()),
                include_columns=list(map(str, _used(self._layout))),
            ),
        )


def _interleaved(plain: pa.Table, mended: pa.Table, plain_above: NDArray[np.int64]) -> pa.Table:
    """In the file's order. While the mended rows are in few stretches, nothing need be copied."""
    places, firsts = np.unique(plain_above, return_index=True)
    if len(places) > _STRETCHES_WORTH_SLICING:
        order = np.argsort(np.append(plain_above, np.arange(len(plain))), kind="stable")
        return pa.concat_tables([mended, plain]).take(order)
    in_plain, in_mended = [0, *places.tolist(), len(plain)], [*firsts.tolist(), len(mended), len(mended)]
    stretches = zip(itertools.pairwise(in_plain), itertools.pairwise(in_mended), strict=True)
    return pa.concat_tables(part for one, other in stretches for part in (plain[slice(*one)], mended[slice(*other)]))


def _in_each_line(block: bytes, byte: bytes, bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """Counting in single bytes is ten times as fast, and the total shows whether they overflowed."""
    found = np.frombuffer(block, np.uint8) == ord(byte)
    counts = np.add.reduceat(found.view(np.uint8), bounds[:-1], dtype=np.uint8).astype(np.int64)
    return counts if counts.sum() == np.count_nonzero(found) else np.add.reduceat(found, bounds[:-1], dtype=np.int64)
