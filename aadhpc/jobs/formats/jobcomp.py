"""The log of Slurm's jobcomp/filetxt: a line of `Name=value` for each job, always in one order."""

import re
from collections.abc import Iterator

from aadhpc.core.errors import InputError
from aadhpc.jobs.formats.asides import Notices, is_no_record
from aadhpc.tables.reader import Table, read_lines

# Each of sacct's names, and the log's. Older releases stop at WorkDir.
_LATER = {name: name for name in ("Account", "QOS", "Cluster", "ExitCode")}
_LATER |= {"AllocTRES": "Tres", "AllocGRES": "Gres", "Submit": "SubmitTime", "Eligible": "EligibleTime"}
_LATER |= {"array_job_id": "ArrayJobId", "array_task_id": "ArrayTaskId"}
_LATER |= {"het_job_id": "HetJobId", "het_job_offset": "HetJobOffset"}
HEADER = (
    *("JobID", "User", "Group", "JobName", "State", "Partition", "TimelimitRaw", "Start", "End", "NodeList", "NNodes"),
    *("NCPUS", "WorkDir", *_LATER),
)

_BEGINNING = r"JobId=(\d+) UserId=([^\s(]*)\(\d+\) GroupId=([^(]*)\(\d+\) Name="
_RECORD = re.compile(
    rf"{_BEGINNING}(.*?) JobState=(\S+) Partition=(\S*) TimeLimit=(\S+) StartTime=(\S+) EndTime=(\S+) "
    r"NodeList=(\S*) NodeCnt=(\d+) ProcCnt=(\d+)(?: WorkDir=(.*))?",
    re.DOTALL,
)
_LONGEST_RECORD = 1 << 16


def is_record(line: str) -> bool:
    return bool(re.match(_BEGINNING, line))


def rows(table: Table, notices: Notices) -> Iterator[tuple[int, list[str]]]:
    for number, record in _records(table, notices):
        # A name or a folder that imitates the log's own words would make two readings.
        if record.count(" NodeCnt=") > 1 or not (found := _RECORD.fullmatch(record.rstrip())):
            raise InputError(f"{table.where(number)} is not one job of jobcomp/filetxt; it may have been cut short")
        *first, rest = found.groups("")
        folder, _, later = rest.rpartition(" ReservationName=") if " ReservationName=" in rest else (rest, "", "")
        named = dict(re.findall(r" (\w+)=(\S*)", later))
        values = [*first, folder, *(named.get(name, "") for name in _LATER.values())]
        yield number, ["" if value in ("unknown", "(null)") else value.strip() for value in values]


def _records(table: Table, notices: Notices) -> Iterator[tuple[int, str]]:
    """A job's name can have several lines."""
    record, began = "", 0
    for number, line in enumerate(read_lines(table), 1):
        if is_record(line):
            yield from [(began, record)] if record else []
            record, began = line, number
        elif 0 < len(record) < _LONGEST_RECORD and (" NodeCnt=" not in record or " ReservationName=" in line):
            record += line
        elif line.strip() and not is_no_record(line):
            notices.passed_over(table.path, line)
    yield began, record
