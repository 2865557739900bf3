"""Job records with a delimiter. sacct escapes nothing, so a user's text can hold the delimiter and newlines."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator

from aadhpc.core.errors import InputError, listing
from aadhpc.jobs.formats.asides import SACCT_ID, STATE_OR_TIME, Notices, is_no_record, other_header
from aadhpc.jobs.formats.fields import looks_like_a_header
from aadhpc.jobs.formats.placing import FORMS, FREE_TEXT, Placed, Placer
from aadhpc.tables.reader import Table, plain_name
from aadhpc.tables.remarks import is_comment, is_marker, is_remark

# With one of these left blank, a job would be lost, or seem not to have run.
_VITAL = ("job_id", "raw_id", "state", "start", "end", "nodes")
_LINES_IN_A_QUOTE = 1000


class Splitter:
    """Cuts lines into records. A `quoted` file may be CSV; one `from_sacct` may have records that need mending."""

    def __init__(self, table: Table, *, quoted: bool, from_sacct: bool, notices: Notices | None = None) -> None:
        self._table, self._quoted, self._from_sacct = table, quoted, from_sacct
        self._width, self._names = len(table.header), [plain_name(name) for name in table.header]
        self._free = [self._names.index(name) for name in FREE_TEXT if name in self._names and from_sacct]
        self._placer, self._notices = Placer(self._names, table.delimiter), notices or Notices()
        self._first_free = min(self._free, default=self._width)
        self._id_column = position = table.found.get("job_id", self._width)
        # Where every line that starts a record has its id, if there is such a place.
        self.id_position = position if self._free and position < self._first_free else None
        self._is_id = re.compile(rf"\s*{SACCT_ID}\s*").fullmatch

    def rows(self, lines: Iterable[str], first_number: int) -> Iterator[tuple[int, list[str]]]:
        """Each record with the number of its first line. Remarks and repeats of the header are passed over."""
        held: list[tuple[int, list[str]]] = []
        for number, cells in self._pieces(iter(lines), first_number):
            record = held[-1][1] if held else []
            lacks_cells = self._first_free < len(record) < self._width and not self._quoted
            if self._is_header(cells) or (not lacks_cells and self._is_passed_over(cells, record)):
                continue
            if not lacks_cells and looks_like_a_header(cells):
                raise InputError(other_header(self._table, number))
            if record and self._free and self._continues(cells, record, lacks_cells=lacks_cells):
                _continue(record, cells)
                continue
            held.append((number, cells))
            if len(held) > 2:
                yield self._fitted(*held.pop(0))
        # With free text at both ends, a line of it was taken for the next record's, and there is none.
        if len(held) > 1 and len(self._free) > 1 and self.id_position is None and self._is_only_text(held[-1][1]):
            _continue(held[-2][1], held.pop()[1])
        yield from itertools.starmap(self._fitted, held)

    def _is_only_text(self, cells: list[str]) -> bool:
        return len(cells) < self._width and not self._quoted and not any(map(STATE_OR_TIME.match, cells))

    def _is_header(self, cells: list[str]) -> bool:
        header = self._table.header
        return cells[0].strip("\ufeff ") == header[0] and tuple(cell.strip() for cell in cells[1:]) == header[1:]

    def _is_passed_over(self, cells: list[str], above: list[str]) -> bool:
        if not "".join(cells).strip():
            # In sacct's own output, a line of a few delimiters is the end of somebody's text.
            return len(cells) == 1 or self._quoted or not self._free or len(cells) >= self._width
        if is_no_record(self._table.delimiter.join(cells)):
            # It may yet be a job whose name comes first, a line of the script in the record above, or a header.
            return len(cells) == 1 or not (self._is_named_so(cells) or self._is_open(above) or self._heads(cells))
        if is_alone := len(cells) == 1 < self._width and is_marker(cells) and not self._may_go_on(above):
            self._notices.passed_over(self._table.path, cells[0])
        return is_alone

    def _is_named_so(self, cells: list[str]) -> bool:
        text_is_first = self._first_free == 0 or self._table.found.get("name") == 0
        return text_is_first and len(cells) >= self._width and (self._has_id(cells) or self._is_whole(cells))

    def _heads(self, cells: list[str]) -> bool:
        return is_comment(self._table.header[0]) and looks_like_a_header(cells)

    def _may_go_on(self, record: list[str]) -> bool:
        """Whether a line without a delimiter could be of its free text, or of the next record's."""
        at_an_end = self._first_free == 0 or (bool(record) and self._width - 1 in self._free)
        return (at_an_end and not self._quoted) or self._is_open(record)

    def _is_open(self, record: list[str]) -> bool:
        """Delimiters in its text can give it enough cells before it has ended."""
        return bool(self._free and record) and not self._quoted and not self._placer.may_fit(record)

    def _continues(self, cells: list[str], above: list[str], *, lacks_cells: bool) -> bool:
        if not lacks_cells:
            return not self._starts_record(cells, above)
        # Where free text comes first, its last line is always a whole record.
        began = self._first_free > 0 or self._has_id(above)
        return not (began and self._has_id(cells) and self._is_whole(cells))

    def _is_whole(self, cells: list[str]) -> bool:
        if len(cells) <= self._width:
            return len(cells) == self._width and self._placer.have_forms(cells)
        return self._placer.fits(cells)

    def _starts_record(self, cells: list[str], above: list[str]) -> bool:
        if self.id_position is None:
            if self._quoted or len(self._free) < 2 or len(cells) >= self._width:
                return len(cells) > self._first_free or (self._quoted and len(cells) > 3)
            leading = cells[: self._first_free]
            return len(cells) > self._first_free and self._placer.have_forms(leading) and self._placer.has_ended(above)
        if self._has_id(cells):
            # One that stops before the free text was cut short, unless it is only a line of that text.
            others = cells[: self.id_position] + cells[self.id_position + 1 :]
            return len(cells) > self._first_free or any(map(STATE_OR_TIME.match, others))
        return len(cells) >= self._width and (not self._has_id(above) or self._is_record_with_odd_id(cells))

    def _is_record_with_odd_id(self, cells: list[str]) -> bool:
        """Ids may have been replaced, as when a file is made anonymous. A line of a script can be as wide."""
        job_id, is_full = cells[self._id_column], len(cells) == self._width
        if is_full and (self._quoted or is_remark(job_id)):
            return True
        if any(map(STATE_OR_TIME.match, cells[self._id_column + 1 : self._first_free] + cells[: self._id_column])):
            return True
        if not is_full or len(job_id.split()) > 1:
            return any(map(STATE_OR_TIME.match, cells[self._first_free + 1 :])) and is_full
        shaped = (pair for pair in zip(self._names, cells, strict=True) if pair[0] not in FREE_TEXT and pair[1])
        fits = [re.fullmatch(FORMS[name], cell) for name, cell in shaped if name in FORMS and "jobid" not in name]
        return any(map(str.isdigit, job_id)) or any(fits) or (not fits and self._width > 4)

    def _has_id(self, cells: list[str]) -> bool:
        return self._id_column < min(len(cells), self._width) and bool(self._is_id(cells[self._id_column]))

    def _are_records(self, lines: list[str]) -> bool:
        """sacct quotes nothing, so one job's name may open a quote that another's closes."""
        ends = (line.rstrip("\n").split(self._table.delimiter) for line in (lines[0], lines[-1]))
        return self._from_sacct and all(
            (self._has_id(cells) or any(map(STATE_OR_TIME.match, cells))) and self._is_whole(cells) for cells in ends
        )

    def _pieces(self, lines: Iterator[str], number: int) -> Iterator[tuple[int, list[str]]]:
        delimiter, waiting = self._table.delimiter, deque[str]()

        def following(taken: list[str]) -> Iterator[str]:
            yield taken[0]
            while len(taken) < _LINES_IN_A_QUOTE and (line := waiting.popleft() if waiting else next(lines, "")):
                taken.append(line)
                yield line

        while line := waiting.popleft() if waiting else next(lines, ""):
            taken, cells = [line], line.rstrip("\n").split(delimiter)
            if self._quoted and '"' in line:
                try:
                    read = next(csv.reader(following(taken), delimiter=delimiter, skipinitialspace=True, strict=True))
                except csv.Error:
                    read = []
                if read and not (len(taken) > 1 and self._are_records(taken)):
                    cells = read
                else:  # the quote is only part of somebody's text
                    waiting.extendleft(reversed(taken[1:]))
                    del taken[1:]
            yield number, cells
            number += len(taken)

    def _fitted(self, number: int, cells: list[str]) -> tuple[int, list[str]]:
        surplus = len(cells) - self._width
        if surplus > 0 and self._from_sacct:
            cells = self._mended(number, cells)
        elif surplus < 0 and self._quoted:
            cells += [""] * -surplus
        if len(cells) < self._width or any(cell.strip() for cell in cells[self._width :]):
            advice = "the file may have been cut short or edited"
            if self._quoted:
                advice = f"put quotes around a value that holds {self._table.delimiter!r}"
            raise InputError(f"{self._table.where(number)} has {len(cells)} values for {self._width} columns; {advice}")
        if not self._quoted and any("\n" in cell for cell in cells) and self._placer.lacks_value(cells):
            raise InputError(
                f"{self._table.where(number)} begins a record of several lines, and does not show where it ends; "
                "remove its lines, or export with sacct's --delimiter='^|^'"
            )
        return number, [cell.strip() for cell in cells[: self._width]]

    def _mended(self, number: int, cells: list[str]) -> list[str]:
        delimiter = self._table.delimiter
        if self._quoted and not "".join(cells[self._width :]).strip() and self._first_free >= self._width - 1:
            return cells  # a spreadsheet's empty columns
        if delimiter == "|" and '"' in (record := delimiter.join(cells)):
            unquoted = _as_csv(record)
            if len(unquoted) == self._width and self._placer.have_forms(unquoted):
                return unquoted
        placed = self._placer.place(cells)
        return self._checked(number, cells, placed) if placed or self._free else cells

    def _checked(self, number: int, cells: list[str], placed: Placed | None) -> list[str]:
        if placed is None or any(self._table.found.get(column) in placed.doubtful for column in _VITAL):
            raise InputError(
                f"{self._table.where(number)} has {len(cells)} values for {self._width} columns, and does not show "
                f"whose text holds {self._table.delimiter!r}; remove the line, or export with sacct's --delimiter='^|^'"
            )
        if doubtful := placed.doubtful:
            self._notices.left_blank(self._table, number, listing(self._table.header[place] for place in doubtful))
        return placed.cells


def _continue(record: list[str], cells: list[str]) -> None:
    record[-1] += "\n" + cells[0]
    record += cells[1:]


def _as_csv(record: str) -> list[str]:
    """For sacct's output that pandas has saved again, with quotes."""
    try:
        return next(csv.reader([record], delimiter="|", strict=True))
    except csv.Error:
        return []
