"""A column of numbers as people save them: a point or a comma marks the decimals, and the other may mark thousands.

Only a number such as 1.200 can be read in two ways. Whether to guess or to refuse is the caller's to say.
"""

import contextlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.blanks import NO_VALUE, pattern_of

OTHER_MARK = {".": ",", ",": "."}
NO_NUMBER = pattern_of(NO_VALUE)

_EITHER_WAY = r"^([-+]?[1-9]\d{{0,2}})[{}](\d{{3}})$"
_ADDRESS = "^" + r"\.".join([r"(1?\d?\d|2[0-4]\d|25[0-5])"] * 4) + "$"


def as_numbers(texts: Any, thousands: str | None = None) -> Any:
    """Doubles: NaN for a blank, and null for a word. In such as 1.200 the mark is decimal, unless it is `thousands`."""
    texts = pc.replace_substring(pc.replace_substring_regex(texts, NO_NUMBER, "nan"), "\N{MINUS SIGN}", "-")
    if thousands:
        texts = pc.replace_substring_regex(texts, _EITHER_WAY.format(thousands), r"\1\2")
    with contextlib.suppress(pa.ArrowInvalid):
        return pc.replace_substring(texts, ",", ".").cast(pa.float64())
    encoded = texts.dictionary_encode()
    texts = encoded.dictionary
    with_comma = pc.and_(_is_written_with(texts, ","), pc.invert(_matches(texts, _EITHER_WAY.format("."))))
    with_point = pc.if_else(_is_written_with(texts, "."), pc.replace_substring(texts, ",", ""), texts)
    plain = pc.if_else(with_comma, pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", "."), with_point)
    return pa.array(map(_number, plain.to_pylist()), pa.float64()).take(encoded.indices)


def unclear(texts: Any, marks: str = ".,") -> Any:
    """Those in which one of these marks could be of thousands or of decimals."""
    return texts.filter(_matches(texts, _EITHER_WAY.format(marks)))


def decimal_marks(columns: Iterable[Any]) -> set[str]:
    """The marks without which some text is no number, as 12,5 and 1.200.000 are none without the decimal comma."""
    marks: set[str] = set()
    for texts in columns:
        clear = texts.filter(pc.and_not(_matches(texts, "[.,]"), _matches(texts, _EITHER_WAY.format(".,"))))
        marks |= {mark for mark in OTHER_MARK.keys() - marks if pc.any(_is_written_with(clear, mark)).as_py()}
    return marks


def _is_written_with(texts: Any, mark: str) -> Any:
    number = rf"^[-+]?(\d*|[1-9]\d{{0,2}}([{OTHER_MARK[mark]}]\d{{3}})+)([{mark}]\d+)?([eE][-+]?\d+)?$"
    return pc.and_not(_matches(texts, number), _matches(texts, _ADDRESS))


def _matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, pattern)


def _number(text: str | None) -> float | None:
    try:
        return float(text or "nan")
    except ValueError:
        return None
