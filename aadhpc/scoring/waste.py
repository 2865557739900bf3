"""An examiner of what a job held and did not use. It reads nothing itself, and its findings accuse nobody."""

from collections.abc import Iterator

from aadhpc.core.job import Job
from aadhpc.core.times import HOUR
from aadhpc.core.use import IDLE_SHARE, CardUse, HostUse
from aadhpc.core.verdict import Finding, Verdict
from aadhpc.jobs.cells import seconds_if_any
from aadhpc.jobs.memory import memory_asked_by
from aadhpc.jobs.outside import is_outside
from aadhpc.scoring.coverage import MIN_COVERAGE
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.pair import Pair

GIB = 1 << 30

_SHORTEST_RUN = 300
# Memory is unused if the peak is under this share of the request, and leaves this much on each node.
_MOST_USED_SHARE, _LEAST_UNUSED = 0.25, 4 * GIB
# No node has more. Such a request is in bytes, in a file that did not say so.
_MOST_MEMORY = 1 << 46


class Waste:
    """It comes after the examiner of GPUs, whose account of the cards it uses."""

    failure = "what it wasted is not known"

    def check(self) -> None:
        """It has no settings."""

    def examine(self, verdict: Verdict, pair: Pair, neighbours: Neighbours) -> Verdict:
        job, host, cards = verdict.job, verdict.host_use, verdict.card_use
        if not job.span or (run := job.span[1] - job.span[0]) < _SHORTEST_RUN or is_outside(job.job_id):
            return verdict
        if _was_suspended(job, run):
            return verdict
        findings = []
        if host and verdict.verdict != "unscored" and (verdict.coverage or 0) >= MIN_COVERAGE:
            # A host that waits for its cards is not idle, and one whose cards went unseen may have been waiting.
            may_be_idle = not job.gpus or (cards and round(cards.idle_cards, 6) >= job.gpus)
            findings = [*(_idle(job, host, run) if may_be_idle else ()), *_unused_memory(job, host, run)]
        if findings and any(pair.heeded(neighbours).of(job, node).runs for node in job.nodes):
            findings = []
        return verdict.with_findings(*findings, *(_idle_cards(job, cards, run) if cards else ()))


def _was_suspended(job: Job, run: float) -> bool:
    """Slurm leaves that time out of Elapsed. The job's owner did not choose to spend it idle."""
    return (seconds_if_any(job.extra.get("Elapsed", "")) or run) < MIN_COVERAGE * run


def _idle(job: Job, use: HostUse, run: float) -> Iterator[Finding]:
    if (share := (use.idle_seconds or 0) / run / len(job.nodes)) < IDLE_SHARE:
        return
    hours = share * run / HOUR * (job.cpus or len(job.nodes))
    of_what = "its run" if len(job.nodes) == 1 else f"its time on {len(job.nodes):,} nodes"
    text = f"it did next to nothing for {share:.0%} of {of_what}, which held {_rounded(hours)} core-hours"
    yield Finding("idle", text, round(hours, 3))


def _unused_memory(job: Job, use: HostUse, run: float) -> Iterator[Finding]:
    """Slurm gives every node the same request, so each needs what the fullest one used."""
    if not use.peak_memory or use.nodes < len(job.nodes) or job.state == "OUT_OF_MEMORY":
        return
    asked = (memory_asked_by(job) or 0) / len(job.nodes)
    if use.peak_memory < _MOST_USED_SHARE * asked and use.peak_memory + _LEAST_UNUSED <= asked <= _MOST_MEMORY:
        hours = (asked - use.peak_memory) / GIB * len(job.nodes) * run / HOUR
        text = (
            f"it asked for {_rounded(asked / GIB)} GiB{' on each node' * (len(job.nodes) > 1)} and was seen to use "
            f"{_rounded(use.peak_memory / GIB)} GiB at most, which left {_rounded(hours)} GiB-hours unused"
        )
        yield Finding("memory-unused", text, round(hours, 3))


def _idle_cards(job: Job, use: CardUse, run: float) -> Iterator[Finding]:
    if use.idle_cards:
        hours, share = use.idle_seconds / HOUR, use.idle_seconds / use.idle_cards / run
        which = f"{use.idle_cards:.0f} of its {job.gpus} GPUs" if job.gpus > 1 else "its GPU"
        text = f"{which} did next to nothing for {share:.0%} of the run, which held {_rounded(hours)} GPU-hours"
        yield Finding("idle-gpu", text, round(hours, 3))


def _rounded(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"
