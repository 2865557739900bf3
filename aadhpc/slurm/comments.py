"""Putting a verdict in a run's comment, and never in another run's or over another tool's text."""

from collections.abc import Sequence

from aadhpc.core.job import Job
from aadhpc.core.verdict import COMMENT_PREFIX

# After these, Slurm may start the same job id again.
REQUEUE_STATES = frozenset({"REQUEUED", "PREEMPTED", "NODE_FAIL", "RESIZING"})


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
