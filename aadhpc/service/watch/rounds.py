"""One round of the watch: each running job's latest stretch is judged as a finished job would be, and its nodes."""

import dataclasses
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError, first_line
from aadhpc.core.job import Job
from aadhpc.core.times import iso
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.running import is_running, runs_lately
from aadhpc.scoring.coverage import MIN_SAMPLES
from aadhpc.scoring.exemptions import exemption
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours
from aadhpc.scoring.scorer import judge
from aadhpc.service.watch.feeds import Feed, Fetched, stretch_seconds
from aadhpc.service.watch.nodes import NodeWatch
from aadhpc.service.watch.streaks import count_round
from aadhpc.store.database import Database
from aadhpc.store.journal import Journal
from aadhpc.telemetry.assembly import assemble

Round = list[dict[str, Any]]

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Watch:
    """Without a `model`, it watches only the nodes."""

    config: Config
    feed: Feed
    model: Callable[[], Model] | None
    database: Database
    nodes: NodeWatch | None = None

    def rounds(self) -> Iterator[Round]:
        """A round that fails is noted and counts as no check. Only a mistake that the first one finds is raised."""
        period, is_first = self.config.watch.period, True
        while True:
            began = time.monotonic()
            try:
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
        config, model = self.config, self.model() if self.model else None
        reach = config.watch.lag
        if model:
            coarsest = model.at_step(float("inf"))
            reach += stretch_seconds(coarsest, config.watch) + coarsest.settings.series.step
        runs = runs_lately(config, now - max(reach, self.nodes.reach if self.nodes else 0), now)
        running = list(filter(is_running, runs))
        records = self._check_jobs(runs, model, now) if model else []
        if self.nodes:
            records += self._check_nodes(self.nodes, runs, now)
        Journal(self.database).set_mark("watch", f"{len(running)} running jobs")
        return records

    def _check_nodes(self, nodes: NodeWatch, runs: Sequence[Job], now: float) -> Round:
        """Their telemetry may come from another store, whose failure must not cost the jobs their check."""
        try:
            return nodes.round(runs, now)
        except Exception as error:
            if not self.model:
                raise
            log.error("no node was diagnosed: %s", error)
            Journal(self.database).note_error("watch", str(error))
            return []

    def _check_jobs(self, runs: Sequence[Job], model: Model, now: float) -> Round:
        config = self.config
        exempt = {run: exemption(run, config.exempt) for run in runs if is_running(run)}
        fetched = self.feed.fetch([run for run, verdict in exempt.items() if not verdict], model, now)
        is_own = all(map(fetched.source.is_per_job, model.settings.series.metrics))
        neighbours = NO_NEIGHBOURS if is_own else Neighbours(runs)
        verdicts = [verdict or _check(run, fetched, model, neighbours) for run, verdict in exempt.items()]
        return count_round(self.database, verdicts, config, now)


def _check(job: Job, fetched: Fetched, model: Model, neighbours: Neighbours) -> Verdict:
    if job.key not in fetched.stretches:
        return Verdict(job, "unscored", model.id, reason="no-data", detail=fetched.left_out)
    stretch, model = fetched.stretches[job.key]
    spec, (start, end) = model.settings.series, stretch.span or (0, 0)
    if end - start < (needed := MIN_SAMPLES * spec.step) - spec.step / 2:
        return Verdict(job, "unscored", model.id, reason="too-short", detail=f"a score takes {needed:g} s of telemetry")
    try:
        series = {node: assemble(fetched.source, stretch, node, spec) for node in fetched.source.nodes(stretch)}
        verdict = judge(stretch, series, model, neighbours)
    except Exception as error:
        log.error(
            "job %s was not checked: %s", job.job_id, error, exc_info=None if isinstance(error, AadError) else error
        )
        return Verdict(job, "unscored", model.id, reason="failed", detail=first_line(error))
    since = f" since {iso(round(start))}" * (verdict.reason == "no-data")
    return dataclasses.replace(verdict, job=job, detail=verdict.detail + since)
