"""Holding a run's profiles, which its owner can alter, against Slurm's accounting, which the owner cannot."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from aadhpc.core.job import Job, Step
from aadhpc.telemetry.profiles.rows import Rows

# Between the clocks of a node and of the controller.
SKEW_SECONDS = 2

_SLURMS_DEFAULT_PERIOD = 30
# A child's CPU time since the last sample is lost when it exits, which can add up to as much as was seen.
_LOST_WITH_CHILDREN = 1.0
# For a step whose rows do not cover its time, where loss is no longer the likely reason.
_LOST_OTHERWISE = 0.1
# What starting and ending a step may take, in which nothing is sampled.
_OVERHEAD_SECONDS = 5
_STARTING_CPU_SECONDS = 0.05
_ROUNDING_SECONDS = 2
_MAX_UNRECORDED_END = 0.1  # of the run
_PERIODS_A_GAP = 4.5


class Tally(Struct, frozen=True, array_like=True):
    """One file in a few figures. All but `first` and `last` are of the rows within the run.

    `period` is 0 if there are too few rows to tell. `recorded` is the time between rows, without long gaps, and
    `reading` the part of it in which some task read something.
    """

    first: float
    last: float
    period: float
    recorded: float
    reading: float
    cpu_seconds: float


# By step and node. A file that cannot be used has none.
Tallies = Mapping[str, Mapping[str, Tally]]


def tally_of(parts: Iterable[Rows], span: tuple[float, float]) -> Tally | None:
    first, last, cpu_seconds = np.inf, -np.inf, 0.0
    times, read_at = np.empty(0), np.empty(0)
    for rows in parts:
        first, last = min(first, rows.times[0]), max(last, rows.times[-1])
        own = slice(*rows.times.searchsorted([span[0] - SKEW_SECONDS, span[1] + SKEW_SECONDS + 1]))
        times = np.union1d(times, rows.times[own])
        if "CPUTime" in rows.columns:
            cpu_seconds += float(np.fmax(rows.column("CPUTime")[own], 0).sum())
        if "ReadMB" in rows.columns:
            read_at = np.union1d(read_at, rows.times[own][rows.column("ReadMB")[own] > 0])
    if first > last:
        return None
    gaps = np.diff(times)
    period = float(np.sort(gaps)[len(gaps) // 2]) if len(gaps) > 2 else 0.0
    gaps[gaps > _PERIODS_A_GAP * (period or _SLURMS_DEFAULT_PERIOD)] = 0
    reading = gaps[times[1:].searchsorted(read_at[read_at > times[0]])].sum() if len(gaps) else 0
    return Tally(float(first), float(last), period, float(gaps.sum()), float(reading), cpu_seconds)


def is_owed_a_profile(step: Step) -> bool:
    return step.name != "extern" and not step.left_no_trace


def is_too_short_to_sample(step: Step, period: float) -> bool:
    """Slurm 22.05 writes a step's first row one period after its tasks start, and no table for one that is over."""
    if step.start is None or step.end is None:
        return False
    did_nothing = step.cpu_seconds is not None and step.cpu_seconds < _STARTING_CPU_SECONDS
    return step.end - step.start <= period + (_OVERHEAD_SECONDS if did_nothing else _ROUNDING_SECONDS)


def hide_little(job: Job, steps: Sequence[Step]) -> bool:
    """Whether accounting shows that next to none of the job's work was done in these steps."""
    if job.cpu_seconds is None or any(step.cpu_seconds is None for step in steps):
        return False
    work = sum(max((step.cpu_seconds or 0) - _STARTING_CPU_SECONDS, 0) for step in steps)
    return work <= _LOST_OTHERWISE * job.cpu_seconds


def disagreement(job: Job, tallies: Tallies) -> str | None:
    """More CPU time in the profiles than in accounting is none: accounting misses processes that were killed."""
    if job.span is None:
        return None
    files = [tally for of_step in tallies.values() for tally in of_step.values()]
    period = max((tally.period for tally in files), default=0) or _SLURMS_DEFAULT_PERIOD
    run, possible = job.span[1] - job.span[0], 0.0
    # Steps with neither a start nor a profile may have been too short to sample.
    are_negligible = hide_little(job, [step for step in job.steps if step.start is None and not tallies.get(step.name)])
    for step in job.steps:
        of_nodes = tallies.get(step.name, {})
        own = [of_nodes[node] for node in step.nodes if node in of_nodes]
        if step.start is None and not of_nodes and are_negligible:
            possible += step.cpu_seconds or 0
            continue
        start = step.start or max(min((tally.first - period for tally in own), default=0), job.span[0])
        seconds = (step.end or job.span[1]) - start
        if is_owed_a_profile(step) and (problem := _unrecorded(step, of_nodes, seconds, period, run)):
            return problem
        most = _most_cpu_seconds(own, seconds, period, job.cpus, step.cpu_seconds or job.cpu_seconds)
        if (step.cpu_seconds or 0) > most:
            return _too_little_cpu(f"step {step.name}", step.cpu_seconds, own)
        possible += most
    if not job.steps:
        for of_nodes in tallies.values():
            own = list(of_nodes.values())
            seconds = max((min(tally.last - tally.first + 2 * period, run) for tally in own), default=0)
            possible += _most_cpu_seconds(own, seconds, period, job.cpus, job.cpu_seconds)
    return _too_little_cpu("the job", job.cpu_seconds, files) if (job.cpu_seconds or 0) > possible else None


def _unrecorded(step: Step, of_nodes: Mapping[str, Tally], seconds: float, period: float, run: float) -> str | None:
    if absent := [node for node in step.nodes if node not in of_nodes]:
        how_long = "" if step.start is None else f" for {seconds:g} s"
        problem = f"step {step.name} ran{how_long}, and has no profile on {absent[0]}"
        return None if is_too_short_to_sample(step, period) else problem
    # A node's tasks can finish long before the step does, but not every node's.
    if step.end and of_nodes:
        early = step.end - max(tally.last for tally in of_nodes.values())
        if early > max(period + _OVERHEAD_SECONDS, _MAX_UNRECORDED_END * run):
            return f"the profile of step {step.name} stops {early:g} s before the step ended"
    return None


def _most_cpu_seconds(
    files: Sequence[Tally], seconds: float, period: float, cpus: int | None, accounted: float | None
) -> float:
    """The most that accounting can honestly have for a step with these files.

    Slurm's samples miss a step's first period and its last. Under jobacct_gather/linux they also miss processes that
    come and go between two samples, as a compiler's do; but starting a program reads files, and that is recorded.
    """
    seen = sum(tally.cpu_seconds for tally in files)
    whole = max((tally.recorded for tally in files), default=0) >= seconds - 2 * period - _OVERHEAD_SECONDS
    unseen_seconds = min(2 * period + max((tally.reading for tally in files), default=0), seconds) + 1
    # Where Slurm does not confine a job, it can use more cores than it was given.
    cores = max(cpus or 1, (accounted or 0) / max(seconds, 1))
    return seen * (1 + (_LOST_WITH_CHILDREN if whole else _LOST_OTHERWISE)) + cores * unseen_seconds


def _too_little_cpu(what: str, accounted: float | None, files: Sequence[Tally]) -> str:
    seen = sum(tally.cpu_seconds for tally in files)
    return f"accounting has {accounted or 0:.0f} s of CPU time for {what}, and its profiles show {seen:.0f} s"
