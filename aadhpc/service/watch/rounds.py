"""One round of the watch: each running job's latest stretch is judged as a finished job would be, and its nodes."""

import dataclasses
import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any

from aadhpc.backup.archives import store_copy
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError, UnavailableError, first_line, if_unexpected
from aadhpc.core.job import Job
from aadhpc.core.times import iso
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.outside import is_outside
from aadhpc.jobs.sources import is_running, runs_lately
from aadhpc.scoring.coverage import MIN_SAMPLES
from aadhpc.scoring.judging import judge, series_of
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours
from aadhpc.scoring.scorer import Decision, Scorer, best_of
from aadhpc.service.watch.feeds import Feed, Fetched, stretch_seconds
from aadhpc.service.watch.nodes import NodeWatch
from aadhpc.service.watch.streaks import count_round
from aadhpc.store.database import Database
from aadhpc.store.journal import Journal
from aadhpc.store.outside import note_suspect
from aadhpc.store.rebuilding import open_store

Round = list[dict[str, Any]]

# Of the period.
_EXAMINING_SHARE = 0.25

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Watch:
    """`feeds` has one for each of the scorer's pairs. Without any, it watches only the nodes."""

    config: Config
    scorer: Scorer
    feeds: Sequence[Feed]
    database: Database
    nodes: NodeWatch | None = None

    def rounds(self) -> Iterator[Round]:
        """A round that fails is noted and counts as no check. Only a mistake that the first one finds is raised."""
        period, is_first = self.config.watch.period, True
        while True:
            began = time.monotonic()
            try:
                if self.database.is_gone():
                    self.database.reopen()
                records = self.round(time.time())
            except (AadError, OSError) as error:
                if is_first and isinstance(error, InputError):
                    raise
                log.error("no job was checked: %s", error)
                Journal(self.database).note_error("watch", str(error))
            else:
                yield records
            is_first, took = False, time.monotonic() - began
            if took > period:
                log.warning("a round took %.1f s, and the period is %g s; raise watch.period", took, period)
            time.sleep(max(period - took, 0))

    def round(self, now: float) -> Round:
        # Jobs that have ended matter as neighbours, which the probe tells apart by itself.
        config, models = self.config, [pair.model for pair in self.scorer.pairs]
        coarsest = [model.at_step(float("inf")) for model in models if not model.settings.series.is_probes]
        stretches = (stretch_seconds(model, config.watch) + model.settings.series.step for model in coarsest)
        reach = config.watch.lag + max(stretches, default=0)
        runs = runs_lately(config, now - max(reach, self.nodes.reach if self.nodes else 0), now)
        running = list(filter(is_running, runs))
        records = self._check_jobs(runs, now) if self.feeds else []
        if self.nodes:
            records += self._check_nodes(self.nodes, runs, now)
        Journal(self.database).set_mark("watch", f"{len(running)} running jobs")
        return records

    def _check_nodes(self, nodes: NodeWatch, runs: Sequence[Job], now: float) -> Round:
        """Their telemetry may come from another store, whose failure must not cost the jobs their check."""
        try:
            return nodes.round(runs, now)
        except Exception as error:
            if not self.feeds:
                raise
            log.error("no node was diagnosed: %s", error)
            Journal(self.database).note_error("watch", str(error))
            return []

    def _check_jobs(self, runs: Sequence[Job], now: float) -> Round:
        """Each feed is asked only about the jobs that those before it have left undecided."""
        exempt = {run: self.scorer.exemption(run) for run in runs if is_running(run)}
        tried: dict[Job, list[Decision]] = {run: [] for run, verdict in exempt.items() if not verdict}
        undecided, neighbours, probed = list(tried), Neighbours(runs), dict[str, Job]()
        for pair, feed in zip(self.scorer.pairs, self.feeds, strict=True):
            model, heeded = pair.model, pair.heeded(neighbours)
            fetched = feed.fetch(undecided, model, now)
            exempt |= {work: self.scorer.exemption(work) for work in fetched.outside}
            for run in (*undecided, *(work for work in fetched.outside if not exempt[work])):
                tried.setdefault(run, []).append(Decision(_check(run, fetched, model, heeded), pair))
            undecided = [run for run in undecided if not (tried[run][-1].is_final or run.key in fetched.early)]
            if model.settings.series.is_probes:
                probed |= {key: stretch.job for key, stretch in fetched.stretches.items()}
        examined = self._examined({run: best_of(its) for run, its in tried.items()})
        verdicts = [verdict or examined[run] for run, verdict in exempt.items()]
        spans = {key: stretch.span for key, stretch in probed.items() if stretch.span}
        records = count_round(self.database, verdicts, spans, self.config, now)
        for verdict, record in zip(verdicts, records, strict=True):
            is_seen_outside = is_outside(verdict.job.job_id) and verdict.job.key in probed
            if is_seen_outside and record["checks"] >= self.config.watch.checks:
                with open_store(self.config, store_copy(self.config)) as store:
                    note_suspect(store, dataclasses.replace(verdict, job=probed[verdict.job.key]))
        return records

    def _examined(self, decisions: dict[Job, Decision]) -> dict[Job, Verdict]:
        """A job's script is slow to get the first time, so those that are not suspect may wait for a later round."""
        deadline = time.monotonic() + _EXAMINING_SHARE * self.config.watch.period
        return {
            run: self.scorer.examine(decision, NO_NEIGHBOURS)
            if decision.verdict.verdict == "suspect" or time.monotonic() < deadline
            else decision.verdict
            for run, decision in decisions.items()
        }


def _check(job: Job, fetched: Fetched, model: Model, neighbours: Neighbours) -> Verdict:
    if job.key in fetched.early:
        return Verdict(job, "unscored", model.id, reason="too-short", detail="too few of its counts have come yet")
    if job.key not in fetched.stretches:
        return Verdict(job, "unscored", model.id, reason="no-data", detail=fetched.left_out)
    stretch, model = fetched.stretches[job.key]
    spec, (start, end) = model.settings.series, stretch.span or (0, 0)
    if end - start < (needed := MIN_SAMPLES * spec.step) - spec.step / 2:
        return Verdict(job, "unscored", model.id, reason="too-short", detail=f"a score takes {needed:g} s of telemetry")
    try:
        verdict = judge(stretch, series_of(stretch, fetched.source, model), model, neighbours)
    except UnavailableError:
        raise  # the round counts as no check
    except Exception as error:
        log.error("job %s was not checked: %s", job.job_id, error, exc_info=if_unexpected(error))
        return Verdict(job, "unscored", model.id, reason="failed", detail=first_line(error))
    since = f" since {iso(round(start))}" * (verdict.reason == "no-data")
    return dataclasses.replace(verdict, job=job, detail=verdict.detail + since)
