"""Words that people type again and again in a column, such as labels, and not always alike."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence


def usual_spellings(texts: Iterable[str], fixed: Sequence[str] = ()) -> dict[str, str]:
    """For each text, the commonest of those that differ from it only in case, Unicode form or a final period.

    One of `fixed` wins over its other spellings, however common.
    """
    commonest_first = [*fixed, *(text for text, _ in Counter(texts).most_common())]
    usual: dict[str, str] = {}
    return {text: usual.setdefault(_folded(text), text) for text in commonest_first}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".\0")
