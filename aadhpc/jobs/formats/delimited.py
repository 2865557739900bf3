"""Job records with a delimiter. sacct escapes nothing, so a user's text can hold the delimiter and newlines."""

import csv
import functools
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator

from aadhpc.core.errors import InputError
from aadhpc.jobs.formats.fields import looks_like_a_header
from aadhpc.tables.reader import Table, plain_name
from aadhpc.tables.remarks import is_comment, is_marker, is_remark

SACCT_ID = r"\d+([_+][\d\[][^.]*?)?(\.[\w+]+)?"

# Where it cannot be told whose a delimiter is, it is the first's of these.
_FREE_TEXT = (
    *("jobname", "submitline", "comment", "admincomment", "systemcomment", "constraints"),
    *("workdir", "extra", "stdout", "stderr", "stdin", "wckey", "container"),
)
_TIME = r"\d[\d:T/.+-]*(?: [\d:]+)?|Unknown|None|"
_DURATION = r"\d[\d:.-]*|UNLIMITED|Partition_Limit|INVALID|"
_AMOUNT = r"\d[\d.]*[KMGTP]?[nc?]?|"
_TRES = r"(?:billing=\d+,)?[\w/:.-]+=[\w:.-]*(?:,(?!billing=|cpu=)[\w/:.-]+=[\w:.-]*)*|"
_HOST = r"(?:[\w.-]|\[[\d,-]++\])++"
# What sacct prints in the other columns, which shows where the free text around them ends.
_SHAPES = {
    **dict.fromkeys(("jobid", "jobidraw"), r"\d+(?:[_+](?:\d+|\[[\d,%:.-]+\]?))?(?:\.[\w+]+)?"),
    **dict.fromkeys(("submit", "eligible", "start", "end"), _TIME),
    **dict.fromkeys(("elapsed", "elapsedraw", "timelimit", "timelimitraw", "totalcpu", "cputime"), _DURATION),
    **dict.fromkeys(("nnodes", "ncpus", "alloccpus", "reqcpus", "reqnodes", "ntasks", "priority"), _AMOUNT),
    **dict.fromkeys(("reqmem", "maxrss", "uid", "gid"), _AMOUNT),
    **dict.fromkeys(("reqtres", "alloctres", "tresusageintot", "tresusageinmax"), _TRES),
    "state": r"[A-Z_]+(?: by \d+)?",
    "exitcode": r"\d+:\d+|",
    "nodelist": rf"None assigned|{_HOST}(?:,{_HOST})*|",
    "constraints": r"[\w&*:.()\[\]-]++(?:[|,][\w&*:.()\[\]-]++)*|",
    "submitline": r"(?:[\w./-]*/)?s(?:batch|run|alloc)\b.*|",
    "": "",
}
# The fence of a pasted code block, and sacct's own warnings.
_NO_RECORD = re.compile(r"```\w*$|sacct: ")
_STATE_OR_TIME = re.compile(r"[A-Z_]{6,}$|\d{4}-\d\d-\d\dT|\d{10}$|(\d+-)?\d\d:\d\d:\d\d$")
_NEVER_BLANK = ("submit", "eligible", "start", "end", "elapsed", "elapsedraw", "nodelist", "nnodes", "ncpus")
_MOST_TRIES = 1e6
_LINES_IN_A_QUOTE = 1000


class Splitter:
    """Cuts lines into records. A `quoted` file may be CSV; one `from_sacct` may have records that need mending."""

    def __init__(self, table: Table, *, quoted: bool, from_sacct: bool) -> None:
        self._table, self._quoted, self._from_sacct = table, quoted, from_sacct
        self._width, self._names = len(table.header), [plain_name(name) for name in table.header]
        self._free = [self._names.index(name) for name in _FREE_TEXT if name in self._names and from_sacct]
        self._first_free = min(self._free, default=self._width)
        self._id_column = position = table.found.get("job_id", self._width)
        # Where every line that starts a record has its id, if there is such a place.
        self.id_position = position if self._free and position < self._first_free else None
        self._is_id = re.compile(rf"\s*{SACCT_ID}\s*").fullmatch

    def rows(self, lines: Iterable[str], first_number: int) -> Iterator[tuple[int, list[str]]]:
        """Each record with the number of its first line. Blank ones and repeats of the header are passed over."""
        held: list[tuple[int, list[str]]] = []
        for number, cells in self._pieces(iter(lines), first_number):
            record = held[-1][1] if held else []
            lacks_cells = self._first_free < len(record) < self._width and not self._quoted
            if self._is_header(cells) or (not lacks_cells and (self._is_blank(cells) or self._is_aside(cells))):
                continue
            if not lacks_cells and looks_like_a_header(cells):
                raise InputError(
                    f"{self._table.where(number)} is a header with other columns than the first; "
                    "export every part with the same columns, or read the parts one by one"
                )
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
        return len(cells) < self._width and not self._quoted and not any(map(_STATE_OR_TIME.match, cells))

    def _is_header(self, cells: list[str]) -> bool:
        header = self._table.header
        return cells[0].strip("\ufeff ") == header[0] and tuple(cell.strip() for cell in cells[1:]) == header[1:]

    def _is_blank(self, cells: list[str]) -> bool:
        """In sacct's own output, a line of a few delimiters is the end of somebody's text."""
        if len(cells) == 1:
            return not cells[0].strip() or bool(_NO_RECORD.match(cells[0]))
        return not "".join(cells).strip() and (self._quoted or not self._free or len(cells) >= self._width)

    def _is_aside(self, cells: list[str]) -> bool:
        """A comment or a marker, unless it may be a line of the text that begins or ends a record."""
        if self._first_free == 0:
            return is_comment(cells[0]) and self._quoted and len(cells) < self._width
        if self._width - 1 in self._free and not self._quoted:
            return is_comment(cells[0]) and self._names[-1] == "jobname"  # a submit line often holds a script
        is_alone = self._width > 1 and (len(cells) == 1 or self._id_column == 0)
        return is_comment(cells[0]) or (is_alone and is_marker(cells) and self._id_column < self._width)

    def _continues(self, cells: list[str], above: list[str], *, lacks_cells: bool) -> bool:
        if not lacks_cells:
            return not self._starts_record(cells, above)
        # Where free text comes first, its last line is always a whole record.
        began = self._first_free > 0 or self._has_id(above)
        return not (began and self._has_id(cells) and self._is_whole(cells))

    def _is_whole(self, cells: list[str]) -> bool:
        if len(cells) <= self._width:
            return len(cells) == self._width and self._have_shapes(cells)
        return bool(self._matched(cells))

    def _starts_record(self, cells: list[str], above: list[str]) -> bool:
        if self.id_position is None:
            if self._quoted or len(self._free) < 2 or len(cells) >= self._width:
                return len(cells) > self._first_free or (self._quoted and len(cells) > 3)
            leading = cells[: self._first_free]
            return len(cells) > self._first_free and self._have_shapes(leading) and bool(self._matched(above))
        if self._has_id(cells):
            # One that stops before the free text was cut short, unless it is only a line of that text.
            others = cells[: self.id_position] + cells[self.id_position + 1 :]
            return len(cells) > self._first_free or any(map(_STATE_OR_TIME.match, others))
        return len(cells) >= self._width and (not self._has_id(above) or self._is_record_with_odd_id(cells))

    def _is_record_with_odd_id(self, cells: list[str]) -> bool:
        """Ids may have been replaced, as when a file is made anonymous. A line of a script can be as wide."""
        job_id, is_full = cells[self._id_column], len(cells) == self._width
        if is_full and (self._quoted or is_remark(job_id)):
            return True
        if any(map(_STATE_OR_TIME.match, cells[self._id_column + 1 : self._first_free] + cells[: self._id_column])):
            return True
        if not is_full or len(job_id.split()) > 1:
            return any(map(_STATE_OR_TIME.match, cells[self._first_free + 1 :])) and is_full
        shaped = (pair for pair in zip(self._names, cells, strict=True) if pair[0] not in _FREE_TEXT and pair[1])
        fits = [re.fullmatch(_SHAPES[name], cell) for name, cell in shaped if name in _SHAPES and "jobid" not in name]
        return any(map(str.isdigit, job_id)) or any(fits) or (not fits and self._width > 4)

    def _has_id(self, cells: list[str]) -> bool:
        return self._id_column < min(len(cells), self._width) and bool(self._is_id(cells[self._id_column]))

    def _are_records(self, lines: list[str]) -> bool:
        """sacct quotes nothing, so one job's name may open a quote that another's closes."""
        ends = (line.rstrip("\n").split(self._table.delimiter) for line in (lines[0], lines[-1]))
        return self._from_sacct and all(
            (self._has_id(cells) or any(map(_STATE_OR_TIME.match, cells))) and self._is_whole(cells) for cells in ends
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
            cells = self._mended(cells, surplus)
        elif surplus < 0 and self._quoted:
            cells += [""] * -surplus
        if len(cells) < self._width or any(cell.strip() for cell in cells[self._width :]):
            advice = "the file may have been cut short or edited"
            if self._quoted:
                advice = f"put quotes around a value that holds {self._table.delimiter!r}"
            raise InputError(f"{self._table.where(number)} has {len(cells)} values for {self._width} columns; {advice}")
        return number, [cell.strip() for cell in cells[: self._width]]

    def _mended(self, cells: list[str], surplus: int) -> list[str]:
        delimiter = self._table.delimiter
        if self._quoted and not "".join(cells[self._width :]).strip() and self._first_free >= self._width - 1:
            return cells  # a spreadsheet's empty columns
        if delimiter == "|" and '"' in (record := delimiter.join(cells)):
            unquoted = _as_csv(record)
            if len(unquoted) == self._width and self._have_shapes(unquoted):
                return unquoted
        if matched := self._matched(cells):
            return matched
        if self._free:
            pieces = slice(self._free[0], self._free[0] + surplus + 1)
            cells[pieces] = [delimiter.join(cells[pieces])]
        return cells

    def _have_shapes(self, cells: list[str]) -> bool:
        named = ((name, cell) for name, cell in zip(self._names, cells, strict=False) if name not in _FREE_TEXT)
        return all(re.fullmatch(_SHAPES[name], cell) for name, cell in named if name in _SHAPES)

    def _matched(self, cells: list[str]) -> list[str] | None:
        """The record cut again, so that each value has the shape of its column."""
        if (len(cells) - self._width) ** max(len(self._free) - 1, 1) * len(cells) > _MOST_TRIES:
            return None
        record = self._table.delimiter.join(cells)
        return next((list(found.groups()) for one in self._patterns if (found := one.fullmatch(record))), None)

    @functools.cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        """The strictest first."""
        return [self._pattern(shaped=shaped, filled=filled) for filled in (True, False) for shaped in (True, False)]

    def _pattern(self, *, shaped: bool, filled: bool) -> re.Pattern[str]:
        """A whole record. Constraints and a submit line usually have a shape too, though they need not.

        Some columns are always `filled`, unless the file was edited.
        """
        delimiter = re.escape(self._table.delimiter)
        parts = [_SHAPES.get(name, f"(?:(?!{delimiter}).)*") for name in self._names]
        for place, name in enumerate(self._names):
            if filled and name in _NEVER_BLANK:
                parts[place] = parts[place].removesuffix("|")
        open_ended = [place for place in self._free if not (shaped and self._names[place] in _SHAPES)]
        for place in open_ended:
            parts[place] = ".*?"
        if open_ended and self._names[open_ended[0] + 1 :][:1] != ["constraints"]:
            parts[open_ended[0]] = ".*"
        return re.compile(delimiter.join(f"({part})" for part in parts), re.DOTALL)


def _continue(record: list[str], cells: list[str]) -> None:
    record[-1] += "\n" + cells[0]
    record += cells[1:]


def _as_csv(record: str) -> list[str]:
    """For sacct's output that pandas has saved again, with quotes."""
    try:
        return next(csv.reader([record], delimiter="|", strict=True))
    except csv.Error:
        return []
