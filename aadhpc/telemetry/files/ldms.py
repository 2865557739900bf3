"""The files of LDMS's store_csv plugin: a wide table for each schema, perhaps rolled over or with its header apart."""

import gzip
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aadhpc.tables.reader import Table, open_table, read_errors

# The column that gives each tag. A tag named `job_id` would make a row one job's alone, but LDMS's rows describe the
# whole node, and often hold 0.
TAGS = {"component_id": "component_id", "app_id": "app_id", "ldms_job_id": "job_id"}

_COLUMNS = {name: (name,) for name in ("Time", "Time_usec", "ProducerName", *TAGS.values())}
_FILE_NAME = re.compile(
    r"(?P<stem>(?P<schema>.*?)(?:\.\d+(?=\.csv))?(?:\.csv)?)(?P<rollover>(?:\.\d+)?)(?:\.gz)?", re.DOTALL
)


def open_ldms(path: Path) -> Table | None:
    """None for any other file."""
    if not (header := header_file(path)):
        return None
    table = open_table(header, _COLUMNS, required=["Time", "ProducerName"])
    return replace(table, path=path, header_line=table.header_line * (header == path), growing=True)


def header_file(path: Path) -> Path | None:
    """The file that has the header of this LDMS data file: itself, or the one that `altheader` wrote."""
    if ".HEADER" in path.name:
        return None
    _, stem, rollover = split_name(path.name)
    for candidate in (path, path.with_name(f"{stem}.HEADER{rollover}"), path.with_name(f"{stem}.HEADER")):
        if candidate.is_file():
            with read_errors(candidate), (gzip.open if candidate.suffix == ".gz" else open)(candidate, "rb") as file:
                head = file.read(100)
            if b"#Time" in head[:10] and b"ProducerName" in head:
                return candidate
    return None


def split_name(name: str) -> tuple[str, str, str]:
    """Of `meminfo.csv.1700.gz`: the schema `meminfo`, the stem `meminfo.csv`, and the rollover's mark `.1700`."""
    found = _FILE_NAME.fullmatch(name)
    assert found, "every part is optional"
    return found["schema"], found["stem"], found["rollover"]


def short_names(names: Sequence[str]) -> dict[str, str]:
    """A column's own name also serves, where only one schema has it."""
    counts = Counter(name.partition(".")[2] for name in names)
    return {short: name for name in names if counts[short := name.partition(".")[2]] == 1}
