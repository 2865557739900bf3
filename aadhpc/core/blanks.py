"""The words that programs write for a missing value, in lower case. Each set holds the one before it."""

import re
from collections.abc import Iterable

# These mean nothing else, even in a column of words.
BLANK = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})
# These can be categories, but not where a number or a name belongs.
NO_VALUE = BLANK | {"-", "?", "none"}
# In job records nothing is negative, and Slurm has words of its own.
NOT_RECORDED = NO_VALUE | {"-1", "-1.0", "unknown", "(null)"}


def pattern_of(words: Iterable[str]) -> str:
    """Matches any of them, in any case, in Python and in Arrow."""
    return f"(?i)^({'|'.join(map(re.escape, sorted(words)))})$"
