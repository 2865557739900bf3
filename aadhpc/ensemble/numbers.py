"""Numbers as people save them: a point or a comma marks the decimals, and the other may mark thousands."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})

# These can be categories, but among numbers they stand for a blank.
_NO_NUMBER = BLANKS | {"-", "?", "none"}
_OTHER = {".": ",", ",": "."}
_WRITTEN_WITH = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}]\d{{3}})+)([{mark}]\d+)?([eE][-+]?\d+)?").fullmatch
    for mark, other in _OTHER.items()
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").fullmatch
_UNDER_A_THOUSAND = re.compile(r"[-+]?[1-9]\d{0,2}").fullmatch
_ADDRESS = re.compile(r"\.".join([r"(1?\d?\d|2[0-4]\d|25[0-5])"] * 4)).fullmatch


class Reading(NamedTuple):
    """`numbers` are as `plain_number` gives them. `guess` is the place of a text that could be read another way."""

    numbers: list[float | None]
    guess: int | None = None


def read_numbers(texts: Sequence[str], delimiter: str, marks_in_table: Callable[[], set[str]]) -> Reading:
    """One column's distinct texts. If they leave the decimal mark open, the rest of the table is asked."""
    numbers = _plain_numbers(texts)
    all_plain = None not in numbers
    comma = not all_plain and shows_mark((text for text, one in zip(texts, numbers, strict=True) if one is None), ",")
    mark, guess = "," if comma else ".", None
    if not _has_marks("".join(texts)):
        return Reading(numbers)
    if comma == shows_mark(texts, "."):
        unclear = [text for text in texts if _EITHER_WAY(text)]
        if unclear:
            mark, is_safe = _likelier_mark(texts, unclear, delimiter, marks_in_table())
            guess = None if is_safe else texts.index(unclear[0])
    if mark == "," or not all_plain:
        numbers = [
            _marked_number(text, mark) if _has_marks(text) else number
            for text, number in zip(texts, numbers, strict=True)
        ]
    return Reading(numbers, guess)


def plain_number(text: str) -> float | None:
    """NaN for a blank or an infinity, and None for text."""
    try:
        number = float(text)
    except ValueError:
        return math.nan if text.lower() in _NO_NUMBER else None
    return number if math.isfinite(number) else math.nan


def shows_mark(texts: Iterable[str], mark: str) -> bool:
    """Whether any is a number only with this decimal mark, as 12,5 and 1.200.000 are with the comma."""
    return any(_is_written_with(text, mark) and not _EITHER_WAY(text) for text in filter(_has_marks, texts))


def _plain_numbers(texts: Sequence[str]) -> list[float | None]:
    """Most columns are clean, and those need no call for each cell."""
    with contextlib.suppress(ValueError):
        if math.isfinite(sum(numbers := list(map(float, texts)))):
            return [*numbers]
    return list(map(plain_number, texts))


def _has_marks(text: str) -> bool:
    return "." in text or "," in text


def _likelier_mark(texts: Sequence[str], unclear: list[str], delimiter: str, shown: set[str]) -> tuple[str, bool]:
    """For numbers such as 1.200, and whether the choice is safe."""
    written = unclear[0][-4]
    if written == "." and delimiter == "," and "," not in shown:
        return ".", True
    # A program that pads the decimals of 1.200 would pad those of 987 too.
    if any(text.endswith("0") for text in unclear) and any(map(_UNDER_A_THOUSAND, texts)):
        return _OTHER[written], False
    if len(shown) == 1:
        return min(shown), written in shown
    # Semicolons are what spreadsheets save with where the comma is the decimal mark.
    return ("," if delimiter == ";" else "."), written == "." and delimiter != ";" and not shown


def _is_written_with(text: str, mark: str) -> bool:
    return bool(_WRITTEN_WITH[mark](text)) and not _ADDRESS(text)


def _marked_number(text: str, likelier: str) -> float | None:
    if likelier == "." and (number := plain_number(text)) is not None:
        return number
    for mark in (likelier, _OTHER[likelier]):
        if _is_written_with(text, mark):
            return plain_number(text.replace(_OTHER[mark], "").replace(mark, "."))
    return plain_number(text)
