"""Giving finished runs their stored verdicts, for the worker and the sweep alike."""

import functools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from aadhpc.core.config import Config
from aadhpc.core.errors import UnavailableError, first_line
from aadhpc.core.job import Job
from aadhpc.core.verdict import Verdict
from aadhpc.scoring.exemptions import exemption
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import Neighbours, find_neighbours
from aadhpc.scoring.scorer import check_source, score_job, verdict_without_telemetry
from aadhpc.service.annotation import Annotator
from aadhpc.slurm.accounting import Accounting
from aadhpc.store.attempts import Attempts
from aadhpc.store.verdicts import VerdictStore
from aadhpc.telemetry.source import Source

Outcome = Literal["stored", "waiting"] | Exception

_SHORT_RUN, _LENGTH_RATIO = 900, 4


@dataclass
class Assessor:
    config: Config
    accounting: Accounting
    source: Source
    model: Callable[[], Model]
    store: VerdictStore

    def __post_init__(self) -> None:
        self._attempts = Attempts(self.store)
        self._annotator = Annotator(self.config, self.source)
        self._metrics_checked = False

    def assess(
        self, runs: Sequence[Job], *, rescore: bool = False, seconds: float = math.inf
    ) -> Iterator[tuple[Job, Outcome]]:
        """Runs that have failed go last, so that one which always does is not mistaken for an outage.

        Those that are not reached within `seconds` of the first are left out.
        """
        groups = defaultdict(list)
        for run in runs:
            if rescore or not self.store.current(run.key):
                groups[self._group(run)].append(run)
            else:
                yield run, "stored"
        outage: UnavailableError | None = None
        deadline = math.inf
        for _, group in sorted(groups.items()):
            neighbours = functools.cache(functools.partial(self._neighbours, group))
            for run in group:
                if time.monotonic() > deadline:
                    return
                outcome: Outcome
                try:
                    verdict = self._verdict(run, neighbours, outage)
                    if verdict:
                        (self.store.supersede if rescore else self.store.add)(verdict)
                    outcome = "stored" if verdict else "waiting"
                except Exception as error:  # noqa: BLE001 - one job must not hold up the others
                    outage = error if isinstance(error, UnavailableError) else outage
                    outcome = error
                deadline = min(deadline, time.monotonic() + seconds)
                yield run, outcome

    def _group(self, run: Job) -> tuple[int, int, str]:
        """A group shares one question about its neighbours, whose cost grows with the longest of its runs."""
        tries, length = self._attempts.tries(run), (run.end or 0) - (run.start or run.end or 0)
        return tries, int(math.log(max(length / _SHORT_RUN, 1), _LENGTH_RATIO)), run.key if tries else ""

    def _verdict(self, run: Job, neighbours: Callable[[], Neighbours], outage: Exception | None) -> Verdict | None:
        """None while its telemetry is on its way, or another process has it in hand."""
        if verdict := exemption(run, self.config.exempt):
            return verdict
        model = self.model()
        if verdict := verdict_without_telemetry(run, model):
            return verdict
        if outage:
            raise outage  # rather than wait out the same time limit for every job
        last = self._attempts.of(run.key)
        if last and last.was_cut_short and time.time() < last.due:
            return None
        if last and last.strikes >= self.config.worker.strikes:
            return Verdict(run, "unscored", model.id, reason="failed", detail=last.error)
        self._attempts.begin(run.key, run.job_id)
        try:
            verdict = self._score(run, model, neighbours)
        except Exception as error:
            self._attempts.fail(run.key, first_line(error))
            raise
        if not verdict:
            self._attempts.withdraw(run.key)
        return verdict

    def _score(self, run: Job, model: Model, neighbours: Callable[[], Neighbours]) -> Verdict | None:
        may_wait = time.time() < (run.end or 0) + self.config.worker.telemetry_wait
        if may_wait and not self.source.has_arrived(run, model.settings.series):
            return None
        if not self._metrics_checked:
            check_source(self.source, model)
            self._metrics_checked = True
        return self._annotator.annotate(score_job(run, self.source, model, neighbours()), model, neighbours())

    def _neighbours(self, runs: Sequence[Job]) -> Neighbours:
        return find_neighbours(runs, self.accounting, self.source, self.model().settings.series)
