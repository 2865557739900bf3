"""Which cells belong to which column, in a record of sacct's whose free text holds the delimiter.

The columns that Slurm fills have known forms, and so show where the text between them ends. Every placement that
fits those forms is found, and a value is given only if they all agree on it.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from aadhpc.jobs.cells import STATES

# Where it cannot be told whose a delimiter is, it is the first's of these.
FREE_TEXT = (
    *("constraints", "submitline", "jobname", "comment", "admincomment", "systemcomment", "workdir", "extra"),
    *("stdout", "stderr", "stdin", "wckey", "container", "licenses"),
)

_TIME = r"\d[\d:T/.+-]*(?: [\d:]+)?Z?|[\w ,/.-]*\d:\d\d[\w :+-]*|Unknown|None|"
_DURATION = r"\d[\d:.-]*|UNLIMITED|Partition_Limit|INVALID|"
_AMOUNT = r"\d[\d.]*[KMGTP]?[nc?]?|"
_TRES = r"(?:billing=\d+,)?[\w/:.-]+=[\w:.-]*(?:,(?!billing=|cpu=)[\w/:.-]+=[\w:.-]*)*|"
_HOST = r"(?>(?:[\w.-]++|\[[\d,-]++\])+)"


def _alike(form: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), form)


# Free text can hardly pass for one of these.
_FIGURES = {
    **_alike(r"\d+(?:[_+](?:\d+|\[[\d,%:.-]+\]?))?(?:\.[\w+]+)?", "jobid jobidraw"),
    **_alike(_TIME, "submit eligible start end"),
    **_alike(_DURATION, "elapsed elapsedraw timelimit timelimitraw totalcpu usercpu systemcpu cputime cputimeraw"),
    **_alike(_DURATION, "avecpu mincpu suspended reserved resvcpu resvcpuraw planned plannedcpu plannedcpuraw"),
    **_alike(_AMOUNT, "nnodes ncpus alloccpus allocnodes reqcpus reqnodes ntasks priority uid gid associd dbindex"),
    **_alike(_AMOUNT, "reqmem maxrss averss maxvmsize avevmsize maxpages avepages consumedenergy consumedenergyraw"),
    **_alike(_AMOUNT, "maxdiskread maxdiskwrite avediskread avediskwrite wckeyid qosraw reservationid restarts"),
    **_alike(_TRES, "reqtres alloctres tresusageintot tresusageinmax"),
    **_alike(r"\d+:\d+|", "exitcode derivedexitcode"),
    "state": rf"(?:[A-Z_]+|(?i:{'|'.join(STATES)}))(?: by \d+)?",
    "": "",
}
FORMS = _FIGURES | {
    **_alike(r"[^\s|,;]*", "user group cluster qos"),
    **_alike(r"[^\s|]*", "account partition"),
    "nodelist": rf"None assigned|{_HOST}(?:,{_HOST})*|",
}
# These usually have a form too, though they need not.
_TEXT_FORMS = {
    "constraints": r"[\w&*:.()\[\]-]++(?:[|,][\w&*:.()\[\]-]++)*|",
    "submitline": r"(?:[\w./-]*/)?s(?:batch|run|alloc)\b.*|",
    "workdir": r"/.*|",
}
# What Slurm itself separates by commas.
_LISTS = ("nodelist", "reqtres", "alloctres", "tresusageintot", "tresusageinmax")
_NEVER_BLANK = ("submit", "eligible", "start", "end", "elapsed", "elapsedraw", "nodelist", "nnodes", "ncpus")
_MOST_TRIES = 500_000

# For each part of a record, the slices of its cells that the part may have.
_Choices = list[list[tuple[int, int]]]


class Placed(NamedTuple):
    """A cell for each column. Those at the `doubtful` places could be read in two ways, and are blank."""

    cells: list[str]
    doubtful: list[int]


class _Part(NamedTuple):
    """One column that `may_hold` the delimiter, or some neighbours that may not."""

    places: range
    may_hold: bool
    fits: Callable[[str], object]


class Placer:
    """`names` are the columns' plain names."""

    def __init__(self, names: Sequence[str], delimiter: str) -> None:
        self._names, self._delimiter = names, delimiter
        self._holders = (*FREE_TEXT, *(_LISTS if delimiter in ",:" else ()))

    def have_forms(self, cells: Sequence[str]) -> bool:
        """Of the first cells of a record, or all of them, one to a column."""
        named = zip(self._names, cells, strict=False)
        return all(re.fullmatch(FORMS[name], cell) for name, cell in named if name in FORMS)

    def lacks_value(self, cells: Sequence[str]) -> bool:
        """Whether a column that sacct always fills is blank."""
        return any(name in _NEVER_BLANK and not cell for name, cell in zip(self._names, cells, strict=False))

    def has_ended(self, cells: Sequence[str]) -> bool:
        """A line of text that ends in the delimiter can pass for a record whose last column is blank."""
        return bool(cells[-1] or self._names[-1] not in _NEVER_BLANK) and self.fits(cells)

    def fits(self, cells: Sequence[str]) -> bool:
        return any(self._choices(parts, cells) for parts in self._readings[:-1])

    def may_fit(self, cells: Sequence[str]) -> bool:
        return bool(self._choices(self._readings[-1], cells))

    def place(self, cells: Sequence[str]) -> Placed | None:
        """None if no placement fits."""
        parts, possible = next(
            ((one, found) for one in self._readings if (found := self._choices(one, cells))), ([], [])
        )
        if not possible:
            return None
        # Text can pass for a name, such as a user's. But it seldom begins or ends with the delimiter.
        tidy = [
            [(first, after) for first, after in spans if not part.may_hold or _is_tidy(cells, first, after)]
            for part, spans in zip(parts, possible, strict=True)
        ]
        likely = _connected(tidy, len(cells)) or possible
        doubtful = [
            place
            for part, every, likeliest in zip(parts, possible, likely, strict=True)
            for place in self._doubtful(part, every, likeliest, cells)
        ]
        chosen = zip(parts, self._one_of(parts, likely, len(cells)), strict=True)
        values = [value for part, (span,) in chosen for value in self._values(part, cells, span)]
        return Placed(["" if place in doubtful else value for place, value in enumerate(values)], doubtful)

    def _doubtful(
        self, part: _Part, possible: list[tuple[int, int]], likely: list[tuple[int, int]], cells: Sequence[str]
    ) -> Iterator[int]:
        if len(possible) == 1 or self._names[part.places[0]] in FREE_TEXT:
            return
        for index, place in enumerate(part.places):
            spans = possible if self._names[place] in _FIGURES else likely
            if len({self._values(part, cells, span)[index] for span in spans}) > 1:
                yield place

    def _values(self, part: _Part, cells: Sequence[str], span: tuple[int, int]) -> Sequence[str]:
        own = cells[slice(*span)]
        return [self._delimiter.join(own)] if part.may_hold else own

    def _one_of(self, parts: Sequence[_Part], choices: _Choices, length: int) -> _Choices:
        names = [self._names[part.places[0]] for part in parts]
        for index in (index for holder in self._holders for index, name in enumerate(names) if name == holder):
            if len(choices[index]) > 1:
                longest = max(choices[index], key=lambda span: span[1] - span[0])
                choices = _connected([*choices[:index], [longest], *choices[index + 1 :]], length)
        return choices

    def _choices(self, parts: Sequence[_Part], cells: Sequence[str]) -> _Choices:
        """Empty if nothing fits, or if there are too many ways to try."""
        choices, firsts, tries = [], {0}, 0
        surplus, last_holder = len(cells) - len(self._names), max(part.places[0] * part.may_hold for part in parts)
        for part in parts:
            latest = part.places.stop + surplus
            if not part.may_hold:
                spans = [(first, first + len(part.places)) for first in sorted(firsts)]
            elif part.places[0] == last_holder:
                spans = [(first, latest) for first in sorted(firsts)]
            elif (tries := tries + len(firsts) * surplus**2 // 100) > _MOST_TRIES:
                return []
            else:
                spans = [(first, after) for first in sorted(firsts) for after in range(first + 1, latest + 1)]
            choices.append([span for span in spans if part.fits(self._delimiter.join(cells[slice(*span)]))])
            firsts = {after for _, after in choices[-1]}
        return _connected(choices, len(cells))

    @functools.cached_property
    def _readings(self) -> list[list[_Part]]:
        """The strictest first. Some columns are never blank, unless the file was edited.

        The last reading does not look at the columns before any free text, which cannot have moved.
        """
        filled = {name: form.removesuffix("|") if name in _NEVER_BLANK else form for name, form in FORMS.items()}
        leading = set(itertools.takewhile(lambda name: name not in self._holders, self._names))
        later = {name: form for name, form in FORMS.items() if name not in leading}
        return list(map(self._parts, (filled | _TEXT_FORMS, filled, FORMS | _TEXT_FORMS, FORMS, later)))

    def _parts(self, forms: dict[str, str]) -> list[_Part]:
        parts = []
        # Each column that may hold the delimiter is a group of its own.
        for _, group in itertools.groupby(
            enumerate(self._names), lambda column: column[1] in self._holders and column[0] + 1
        ):
            places, names = zip(*group, strict=True)
            may_hold, delimiter = names[0] in self._holders, re.escape(self._delimiter)
            anything = ".*" if may_hold else f"(?:(?!{delimiter}).)*"
            pattern = delimiter.join(f"(?:{forms.get(name, anything)})" for name in names)
            parts.append(_Part(range(places[0], places[-1] + 1), may_hold, re.compile(pattern, re.DOTALL).fullmatch))
        return parts


def _is_tidy(cells: Sequence[str], first: int, after: int) -> bool:
    return after - first == 1 or bool(cells[first] and cells[after - 1])


def _connected(choices: _Choices, length: int) -> _Choices:
    """Only the slices that, with one of every other part, make up the whole record. Empty if there are none."""
    kept, edges = [], {0}
    for spans in choices:
        kept.append([span for span in spans if span[0] in edges])
        edges = {after for _, after in kept[-1]}
    edges = {length}
    for spans in reversed(kept):
        spans[:] = [span for span in spans if span[1] in edges]
        edges = {first for first, _ in spans}
    return kept if edges else []
