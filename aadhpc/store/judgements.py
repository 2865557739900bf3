"""People's judgements of runs that already have a stored verdict, and taking one back."""

from datetime import datetime

from aadhpc.core.job import Job
from aadhpc.jobs.outside import is_outside
from aadhpc.store.outside import work_of
from aadhpc.store.search import Search
from aadhpc.store.verdicts import Stored, VerdictStore


def run_of(stored: Stored) -> Job:
    """Enough of it to give it a verdict and to publish that, even when accounting has forgotten it."""
    if is_outside(stored.record["job_id"]):
        return work_of(stored)
    record, began = stored.record, stored.run.rpartition("/")[2]
    is_unstarted = began.startswith("unstarted-")
    return Job(
        record["job_id"],
        record["raw_id"],
        start=None if record["start"] is None else float(began),
        nominal_start=None if is_unstarted else float(began),
        submit=float(began.removeprefix("unstarted-")) if is_unstarted else 0,
        end=record["end"] and datetime.fromisoformat(record["end"]).timestamp(),
        **{name: record[name] for name in ("cluster", "user", "account")},
    )


def before_judgement(store: VerdictStore, judged: Stored) -> Stored | None:
    """The last verdict that the run had from a model."""
    its = store.find(Search(job_ids=(judged.record["job_id"],), with_superseded=True))
    earlier = [one for one in its if one.run == judged.run and not one.record["reviewer"]]
    return earlier[-1] if earlier else None
