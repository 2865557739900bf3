"""Putting verdicts in runs' comments, and never in another run's or over another tool's text."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from aadhpc.core.errors import AadError
from aadhpc.core.job import Job
from aadhpc.core.verdict import COMMENT_PREFIX
from aadhpc.slurm.accounting import Accounting

# After these, Slurm may start the same job id again.
REQUEUE_STATES = frozenset({"REQUEUED", "PREEMPTED", "NODE_FAIL", "RESIZING"})

_IDS_A_COMMAND = 100
# With this many more refusals than successes, the fault is not one job's, and the rest would fail too.
_HOPELESS = 9


def is_placeholder(run: Job) -> bool:
    """For a few seconds, a very short job has a row with the wrong owner and without its array id."""
    return run.name == "allocation" and not run.partition


def newest_run(run: Job, runs: Sequence[Job]) -> Job | None:
    """The run, among `runs`, that a comment addressed to `run`'s id would land on."""
    same_id = [other for other in runs if (other.cluster, other.raw_id) == (run.cluster, run.raw_id)]
    return max(same_id, key=lambda other: (other.submit or 0, other.start or float("inf")), default=None)


def reason_to_skip(run: Job, runs: Sequence[Job], field: str) -> str | None:
    """Why `run` can never have its comment, given accounting's present `runs`; None if it can."""
    newest = newest_run(run, runs)
    if newest is None:
        return "the job is not in accounting"
    if newest.key != run.key or newest.state == "REQUEUED":
        return "a later run has taken the row"
    if "[" in newest.job_id or is_placeholder(newest):
        return "the row may stand for several array tasks"
    if not newest.comments.get(field, COMMENT_PREFIX).startswith(COMMENT_PREFIX):
        return f"{field} holds another tool's text"
    return None


def write_comments(
    accounting: Accounting, field: str, by_text: Mapping[str, Sequence[Job]], writers: int
) -> list[AadError]:
    """Returns the failures. A refused call is halved, so that one job cannot keep others from their comments.

    A call to sacctmgr takes about as long for fifty jobs as for one, and mostly waits.
    """
    failures: list[AadError] = []
    successes: list[str] = []

    def write(runs: Sequence[Job], text: str) -> None:
        if not runs or len(failures) - len(successes) >= _HOPELESS:
            return
        try:
            accounting.write_comment(runs, field, text)
            successes.append(text)
        except AadError as error:
            failures.append(error)
            if half := len(runs) // 2:
                write(runs[:half], text)
                write(runs[half:], text)

    with ThreadPoolExecutor(writers) as pool:
        calls = [
            pool.submit(write, runs[first : first + _IDS_A_COMMAND], text)
            for text, runs in by_text.items()
            for first in range(0, len(runs), _IDS_A_COMMAND)
        ]
    for call in calls:
        call.result()
    return failures
