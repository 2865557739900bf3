"""Lines among job records that are none: comments, and what a shell, sacct or a database's client printed too."""

import logging
import re

from aadhpc.tables.reader import Table
from aadhpc.tables.remarks import COMMENT

SACCT_ID = r"\d+([_+][\d\[][^.]*?)?(\.[\w+]+)?"
# A cell that only a record would have.
STATE_OR_TIME = re.compile(r"[A-Z_]{6,}$|\d{4}-\d\d-\d\dT|\d{10}$|(\d+-)?\d\d:\d\d:\d\d$")

_PROMPT = r"(\([\w.-]+\) )?(\[[\w.-]+@[^\]|]*\]|[\w.-]+@[\w.-]+(:[^\s|]*| \S+ )|(ba)?sh-[\d.]+)?[$#%>](\s|$)"
_SQL = r"(mysql|sqlite|MariaDB \[[\w()]*\])> |\w+=[#>] |\(\d+ rows?\)|\d+ rows? in set"
_RULE = r"[+|]? ?:?(-{3}|={3})[-=+|:\s]*$"
_DATE = r"(Mon|Tue|Wed|Thu|Fri|Sat|Sun) \w+ +\w+ (\d{4} )?\d\d:\d\d:\d\d( [AP]M)? [\w+-]+( \d{4})?\s*$"
# In the syntax that Python and Arrow share.
NO_RECORD = rf"^ *({COMMENT}|// |-- |```|==> |sacct: |{_PROMPT}|{_SQL}|{_RULE}|{_DATE})"

_IS_NO_RECORD = re.compile(NO_RECORD).match
_MOST_OF_A_KIND = 10

log = logging.getLogger(__name__)


def is_no_record(line: str) -> bool:
    return bool(_IS_NO_RECORD(line))


class Notices:
    """What is said about single lines of a file: each thing once, though lines are read again, and not for ever."""

    def __init__(self) -> None:
        self._told: dict[int, set[str]] = {logging.INFO: set(), logging.WARNING: set()}

    def passed_over(self, origin: object, text: str) -> None:
        self._tell(logging.INFO, f"{origin}: the line {text.strip()[:60]!r} is no job, and is passed over")

    def left_blank(self, table: Table, number: int, columns: str) -> None:
        problem = f"its text holds {table.delimiter!r} and can be divided in two ways, so {columns} is left blank"
        self._tell(logging.WARNING, f"{table.where(number)}: {problem}")

    def _tell(self, level: int, notice: str) -> None:
        told = self._told[level]
        if notice not in told and len(told) < _MOST_OF_A_KIND:
            told.add(notice)
            log.log(level, "%s%s", notice, "; more like it are not named" * (len(told) == _MOST_OF_A_KIND))


def other_header(table: Table, number: int) -> str:
    return (
        f"{table.where(number)} is a header with other columns than the first; "
        "export every part with the same columns, or read the parts one by one"
    )
