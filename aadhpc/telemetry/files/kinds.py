"""Telling LDMS's files and saved answers by their first lines, without the libraries that read them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from aadhpc.tables.reader import is_json, read_errors
from aadhpc.tables.unpacking import first_characters

_PACKED = ("", ".gz", ".bz2", ".xz", ".zst")
_LDMS_NAME = re.compile(
    r"(?P<stem>(?P<schema>.*?)(?:\.\d+(?=\.csv))?(?:\.csv)?)(?P<rollover>(?:\.\d+|-\d{8,})?)(?:\.(?:gz|bz2|xz|zst))?",
    re.DOTALL | re.IGNORECASE,
)
# As a decomposition writes it; or the usual one, which a spreadsheet may have saved again.
_LDMS_HEADER = re.compile(
    r'\A#(?!!).*?\b(Time|timestamp|ts)(_msec)?"?,"?\1_usec\b|^(?=.*#"*time)(?=.*producer ?name)',
    re.MULTILINE | re.IGNORECASE,
)
_LDMS_ROW = re.compile(r"\d{10}(\.\d{6}|\d{3}),\d+,")
_OF_PROMETHEUS = re.compile(r'"(resultType|errorType)"\s*:|"result"\s*:\s*\[')
_OF_KAIROSDB = re.compile(r'"queries"\s*:\s*\[')
_ANSWER_START = re.compile(r'^\{\s*"(status|queries)"', re.MULTILINE)


def files_under(folder: Path) -> Iterator[Path]:
    """LDMS has a subfolder for each container, and may move closed files further down."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names) if not name.startswith(".")))


def ldms_header_file(path: Path) -> Path | None:
    """The file that has the header of this LDMS data file: itself, or the one that `altheader` wrote."""
    if ".HEADER" in path.name or ".KIND" in path.name:
        return None
    _, stem, rollover = split_ldms_name(path.name)
    beside = (path.with_name(f"{stem}.HEADER{mark}{packed}") for mark in (rollover, "") for packed in _PACKED)
    return next((one for one in (path, *beside) if _LDMS_HEADER.search(_head(one))), None)


def has_ldms_rows(path: Path) -> bool:
    return bool(_LDMS_ROW.match(_head(path)))


def split_ldms_name(name: str) -> tuple[str, str, str]:
    """Of `meminfo.csv.1700.gz`: the schema `meminfo`, the stem `meminfo.csv`, and the rollover's mark `.1700`."""
    found = _LDMS_NAME.fullmatch(name)
    assert found, "every part is optional"
    return found["schema"], found["stem"], found["rollover"]


def json_kind(path: Path) -> Literal["Prometheus", "KairosDB", "other"] | None:
    """Whose answer it is; None if it is no JSON."""
    if not is_json(head := from_first_answer(_head(path))):
        return None
    return "KairosDB" if _OF_KAIROSDB.search(head) else "Prometheus" if _OF_PROMETHEUS.search(head) else "other"


def from_first_answer(text: str) -> str:
    """Without the command, the HTTP headers or the fence that was saved with it."""
    return text[start.start() :] if not is_json(text[:100]) and (start := _ANSWER_START.search(text)) else text


def is_answer(path: Path) -> bool:
    return json_kind(path) not in (None, "other")


def _head(path: Path) -> str:
    with read_errors(path):
        return first_characters(path, 4000)
