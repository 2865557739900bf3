"""Scoring a recent job as the worker would, which shows a break that no check of a single link foresaw."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from aadhpc.admin.doctor.facts import Facts, Result
from aadhpc.admin.doctor.glimpses import RECENT_SECONDS, stored_metrics
from aadhpc.admin.status import span
from aadhpc.core.errors import AadError, listing
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.sample import recent_runs
from aadhpc.scoring.coverage import MIN_SAMPLES
from aadhpc.scoring.neighbours import find_neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import NotArrivedError, Scorer
from aadhpc.store.verdicts import VerdictStore

_MOST_TRIALS = 5
_MOST_NODE_SECONDS = 100 * DAY
# Fewer may just be odd jobs.
_TELLING = 3
_GRAVITY = ("ok", "warn", "fail")


def scoring(facts: Facts) -> Result:
    """Each source is tried alone, since one that works would hide that the one behind it does not."""
    facts.probe()
    if not facts.has_only_probe():
        facts.model()
    scorer = facts.site.scorer()
    results = [_trial(facts, replace(scorer, pairs=[pair]), pair) for pair in scorer.pairs]
    gravest = max(results, key=lambda result: _GRAVITY.index(result.status))
    return gravest._replace(detail="; ".join(one.detail for one in results if one.status == gravest.status))


def _trial(facts: Facts, scorer: Scorer, pair: Pair) -> Result:
    verdicts = []
    for verdict in _verdicts(facts, scorer, _suitable_runs(facts, scorer, pair)[:_MOST_TRIALS]):
        if verdict.score is not None and verdict.reason != "unfamiliar":
            return _of_scored(facts, scorer, pair, verdict)
        verdicts.append(verdict)
    where, reasons = pair.source.location, {verdict.reason for verdict in verdicts}
    if reasons <= {"too-short"}:
        detail = f"not checked, because no recent job is long enough, and old enough, to be scored from {where}"
        return Result("warn", detail, "run this again a few minutes after a longer job has ended")
    first, ids = verdicts[0], listing(verdict.job.job_id for verdict in verdicts)
    if reasons == {"no-data"}:
        detail = f"{where} has no data for job {ids}: {_other_ids(pair, first.job) or first.detail}"
        return Result("fail", detail, f"compare `aad series {first.job.job_id}` with what the source holds")
    unfamiliar = [verdict for verdict in verdicts if verdict.reason == "unfamiliar"]
    if 0 < len(unfamiliar) < _TELLING:
        return _of_scored(facts, scorer, pair, unfamiliar[0])
    detail = f"{where} leaves job {ids} undecided; {first.job.job_id} is {first.reason}: {first.detail}"
    return Result("warn", detail, f"see `aad explain {first.job.job_id}`")


def _suitable_runs(facts: Facts, scorer: Scorer, pair: Pair) -> list[Job]:
    """Those that the source should have enough samples of: the fresh ones last, and else the cheapest to read first."""
    runs, settings = facts.runs(), pair.model.settings
    if settings.series.is_probes:
        probed = {one.job_id for one in facts.sightings() if one.was_probed}
        runs = [run for run in runs if run.job_id in probed]
    else:
        periods = [period for one in facts.glimpses() for period in one.periods.values() if not math.isnan(period)]
        shortest = MIN_SAMPLES * max(periods, default=settings.coarsest_step or settings.series.step)
        if all(_is_fresh(facts, run) for run in runs if _seconds(run) >= shortest):  # as on a busy site
            runs = [*runs, *recent_runs(facts.config.slurm, math.ceil(facts.config.worker.telemetry_wait))]
        runs = [run for run in dict.fromkeys(runs) if _seconds(run) >= shortest]
    runs = [run for run in runs if scorer.needs_telemetry(run) and _node_seconds(run) <= _MOST_NODE_SECONDS]
    return sorted(runs, key=lambda run: (_is_fresh(facts, run), _node_seconds(run)))


def _is_fresh(facts: Facts, run: Job) -> bool:
    """The worker would still wait for its telemetry."""
    return time.time() - (run.end or 0) < facts.config.worker.telemetry_wait


def _verdicts(facts: Facts, scorer: Scorer, runs: Sequence[Job]) -> Iterator[Verdict]:
    for run in runs:
        with contextlib.suppress(NotArrivedError):
            yield scorer.score(run, find_neighbours([run], facts.site.accounting), patient=_is_fresh(facts, run))


def _of_scored(facts: Facts, scorer: Scorer, pair: Pair, verdict: Verdict) -> Result:
    """It does not say what the verdict is, since the doctor's output gets passed around."""
    job = verdict.job
    detail = f"job {job.job_id} gets a score from {pair.source.location} and model {verdict.model}"
    if failures := [one.failure for one in scorer.examiners if one.failure in verdict.detail]:
        return Result("warn", f"{detail}, but {listing(failures)}", f"see `aad score {job.job_id}`")
    if _was_found_blank(facts, job):
        wait = span(facts.config.worker.telemetry_wait)
        fix = f"restart the services; if samples come over {wait} late, raise worker.telemetry_wait"
        fix += "; then score the missed jobs with `aad sweep --rescore --since DATE`"
        return Result("warn", f"{detail}, but the services found no data for it", fix)
    return Result("ok", detail)


def _was_found_blank(facts: Facts, job: Job) -> bool:
    with contextlib.suppress(AadError), VerdictStore.of(facts.config.verdicts, "read") as store:
        return (stored := store.current(job.key)) is not None and stored.record["reason"] == "no-data"
    return False  # the check of the store says why it cannot be read


def _other_ids(pair: Pair, job: Job) -> str | None:
    """What the source calls the jobs that were on the job's first node, if it has a series for each job."""
    metric = next((one for one in stored_metrics(pair.model.settings.series) if one.job_tag), None)
    if not (metric and metric.job_tag and job.span and pair.source.by_time) or pair.model.settings.series.is_probes:
        return None
    of_any_job, (start, end) = msgspec.structs.replace(metric, job_tag=None), job.span
    streams = pair.source.read(job, job.nodes[0], [of_any_job], max(start, end - RECENT_SECONDS), end)
    if not (others := sorted({stream.tags.get(metric.job_tag, "") for stream in streams} - {"", *job.tag_ids})):
        return None
    own = " or ".join(job.tag_ids)
    return f"Slurm calls it {own}, and `{metric.job_tag}` on {job.nodes[0]} was {listing(others, 3)}"


def _seconds(run: Job) -> float:
    return run.span[1] - run.span[0] if run.span else 0


def _node_seconds(run: Job) -> float:
    return len(run.nodes) * _seconds(run)
