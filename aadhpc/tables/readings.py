"""A column of measurements as tools print them: plain numbers, numbers with their unit, and words where one failed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Mask
from aadhpc.tables.numbers import OTHER_MARK, as_numbers, decimal_marks, unclear

_SPACE = r"[ \x{a0}\x{202f}]"
_SPACED_THOUSANDS = rf"^[-+]?[1-9]\d?\d?({_SPACE}\d\d\d)+([.,]\d+)?$"
_NUMBER = r"[-+\x{2212}]?[\d.,]*\d(?:[eE][-+]?\d+)?"
# Without a space before it only a usual unit is taken for one, so that the model 2080Ti stays a word.
_UNIT = _SPACE + r"+[\pL%°][\pL%°/]{0,9}|%|°[CF]|[mkKMGT]?(?:i?B(?:/s)?|Wh?|Hz|[JV])|[mµun]?s"
# As nvidia-smi writes [N/A] and [Not Supported], and as Grafana writes a gap.
_NOT_MEASURED = r"(?i)^(\[[a-z /]+\]|undefined|no data)$"
_MARK_NAMES = {",": "comma", ".": "point"}


class Readings(NamedTuple):
    """`values` are NaN for a blank or a word. Row `i` has the unit and the fault at `kinds[i]`, or the only ones."""

    values: Floats
    kinds: NDArray[np.int64] | None = None
    units: Sequence[str] = ("",)
    faults: Sequence[str] = ("",)

    @property
    def first_fault(self) -> str:
        return next(filter(None, self.faults), "")

    @property
    def is_word(self) -> Mask:
        faulty = np.array(list(map(bool, self.faults)))[0 if self.kinds is None else self.kinds]
        return np.asarray(faulty & np.isnan(self.values))

    def notes(self, names: Sequence[str], name_of_row: NDArray[np.int64]) -> Iterator[tuple[str, str, str]]:
        """Each name with each unit or fault that its rows have. Zero is the same in any unit."""
        telling = np.abs(self.values) > 0
        if self.kinds is None:
            yield from ((name, "", "") for name in set(names) if telling.any())
            return
        pairs = (name_of_row * len(self.units) + self.kinds)[telling | self.is_word]
        for pair in pairs[np.sort(np.unique(pairs, return_index=True)[1])].tolist():
            name, kind = divmod(pair, len(self.units))
            yield names[name], self.units[kind], self.faults[kind]


def parse_readings(texts: Any, text_of_row: NDArray[Any], other_marks: Callable[[set[str]], set[str]]) -> Readings:
    """Of a column's distinct `texts`. `other_marks` gives the decimal marks that hold beside the column's own."""
    texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), _NOT_MEASURED, "")
    unspaced = pc.replace_substring_regex(texts, _SPACE, "")
    texts = pc.if_else(pc.match_substring_regex(texts, _SPACED_THOUSANDS), unspaced, texts)
    with_unit = f"^({_NUMBER})({_UNIT})$"
    bare, has_unit = pc.replace_substring_regex(texts, with_unit, r"\1"), pc.match_substring_regex(texts, with_unit)
    units = pc.if_else(has_unit, pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, with_unit, r"\2")), "")
    # Python reads 12_3 as a number, which in telemetry is a job's id.
    numbers = pc.if_else(pc.match_substring(bare, "_"), pa.scalar(None, pa.float64()), as_numbers(bare))
    values = np.array(numbers.fill_null(np.nan).to_pylist(), float)
    if not (doubts := _doubts(bare, other_marks)) and not numbers.null_count and not pc.any(has_unit).as_py():
        return Readings(values[text_of_row])
    kinds: dict[tuple[str, str], int] = {}
    kind_of_text = [
        kinds.setdefault((unit, _not_a_number(text) if number is None else doubts.get(text, "")), len(kinds))
        for text, unit, number in zip(bare.to_pylist(), units.to_pylist(), numbers.to_pylist(), strict=True)
    ]
    return Readings(values[text_of_row], np.array(kind_of_text)[text_of_row], *zip(*kinds, strict=True))


def _not_a_number(text: str) -> str:
    return f"{text[:80]!r} is not a number; write it as 1234.5, or leave it blank"


def _doubts(texts: Any, other_marks: Callable[[set[str]], set[str]]) -> dict[str, str]:
    """Beside 12,5 the number 6.100 is no fraction, and neither is 6,100 beside 12.5."""
    for mark, name in _MARK_NAMES.items():
        doubtful = unclear(texts, mark).to_pylist()
        if doubtful and mark not in (own := decimal_marks([texts])) and OTHER_MARK[mark] in other_marks(own):
            problem = f"the {name} in {doubtful[0]!r} may mark thousands or decimals"
            return dict.fromkeys(doubtful, f"{problem}; save the numbers without thousands separators")
    return {}
