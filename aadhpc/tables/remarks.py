"""Lines among a table's rows that are no records: comments, totals, and what a script echoed between two exports."""

import re
from collections.abc import Sequence

# How a comment begins. #N/A is a spreadsheet's word for a missing value.
COMMENT = r"#(?:$|[^Nn]|[Nn](?:$|[^/]))"
# Where a row's id or time belongs: a spreadsheet's total, a comment, or the fence of a pasted code block.
REMARK = rf"(?i:(?:grand |sub)?totals?:?|sum:?|{COMMENT}.*|```\w*)"
SADF_EVENTS = ("LINUX-RESTART", "COM ")

_IS_COMMENT = re.compile(rf"\s*{COMMENT}").match
_IS_REMARK = re.compile(REMARK).fullmatch
_IS_ID = re.compile(r"\d+([_+.]\S*)?").fullmatch


def is_comment(line: str) -> bool:
    return bool(_IS_COMMENT(line))


def is_remark(cell: str) -> bool:
    return bool(_IS_REMARK(cell))


def is_marker(cells: Sequence[str]) -> bool:
    """Whether a row has only some words, in its first cell. A job's id alone is rather a record that was cut short."""
    first = cells[0].strip()
    return bool(first) and not _IS_ID(first) and not "".join(cells[1:]).strip()


def is_sadf_event(cells: Sequence[str]) -> bool:
    """sysstat notes a reboot, or an administrator's comment, in a row whose interval is -1."""
    return len(cells) > 3 and cells[1] == "-1" and cells[3].startswith(SADF_EVENTS)
