"""What may be sent to slurmdbd, by either interface: job ids, and a comment for exactly one job."""

import re
from collections.abc import Sequence

from aadhpc.core.errors import InputError
from aadhpc.core.job import Job

COMMENT_FIELDS = ("AdminComment", "SystemComment", "Comment")
IDS_PER_QUERY = 200

_JOB_ID = re.compile(r"\d{1,10}([_+]\d{1,10})?", re.ASCII)
# slurmdbd puts a comment between quotes in SQL without escaping it.
_SAFE_COMMENT = re.compile(r"[a-z0-9:=. -]*")


def id_batches(job_ids: Sequence[str]) -> list[Sequence[str]]:
    for job_id in job_ids:
        if not _JOB_ID.fullmatch(job_id):
            raise InputError(f"{job_id!r} is not a job id such as 123, 123_4 or 123+0")
    return [job_ids[first : first + IDS_PER_QUERY] for first in range(0, len(job_ids), IDS_PER_QUERY)]


def check_comment(field: str, text: str) -> None:
    if field not in COMMENT_FIELDS or not _SAFE_COMMENT.fullmatch(text):
        raise ValueError(f"unsafe comment {field}={text!r}")


def comment_address(run: Job) -> str:
    """The raw id, unless it is also the id of the whole array or heterogeneous job, which would change all."""
    address = run.job_id if run.raw_id == run.parent_id else run.raw_id
    if not _JOB_ID.fullmatch(address):
        raise InputError(f"{address!r} is not one job, so it cannot be given a comment")
    return address
