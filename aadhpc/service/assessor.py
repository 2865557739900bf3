"""Giving finished runs their stored verdicts, for the worker and the sweep alike."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from aadhpc.backup.archives import store_copy
from aadhpc.core.config import Config
from aadhpc.core.errors import UnavailableError, first_line
from aadhpc.core.job import Job
from aadhpc.core.verdict import Verdict
from aadhpc.scoring.neighbours import Neighbours, find_neighbours
from aadhpc.scoring.scorer import NotArrivedError, Scorer
from aadhpc.service.alerts.sender import sending_alerts
from aadhpc.service.publisher import Publisher
from aadhpc.site import Site
from aadhpc.slurm.accounting import Accounting
from aadhpc.store.attempts import Attempts
from aadhpc.store.rebuilding import open_store
from aadhpc.store.verdicts import VerdictStore

Outcome = Literal["stored", "waiting"] | Exception

_SHORT_RUN, _LENGTH_RATIO = 900, 4


@dataclass
class Assessor:
    config: Config
    accounting: Accounting
    scorer: Scorer
    store: VerdictStore

    def __post_init__(self) -> None:
        self._attempts = Attempts(self.store)

    @property
    def model_id(self) -> str:
        """Of the model that is asked first."""
        return self.scorer.pairs[0].model.id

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
            neighbours = find_neighbours(group, self.accounting)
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

    def _verdict(self, run: Job, neighbours: Neighbours, outage: Exception | None) -> Verdict | None:
        """None while its telemetry is on its way, or another process has it in hand."""
        if verdict := self.scorer.exemption(run):
            return verdict
        if self.scorer.needs_telemetry(run) and outage:
            raise outage  # rather than wait out the same time limit for every job
        last = self._attempts.of(run.key)
        if last and last.was_cut_short and time.time() < last.due:
            return None
        if last and last.strikes >= self.config.worker.strikes:
            return Verdict(run, "unscored", self.model_id, reason="failed", detail=last.error)
        self._attempts.begin(run.key, run.job_id)
        may_wait = time.time() < (run.end or 0) + self.config.worker.telemetry_wait
        try:
            return self.scorer.score(run, neighbours, patient=may_wait)
        except NotArrivedError:
            self._attempts.withdraw(run.key)
            return None
        except Exception as error:
            self._attempts.fail(run.key, first_line(error))
            raise


@contextlib.contextmanager
def scoring_service(config: Config) -> Iterator[tuple[Assessor, Publisher]]:
    """A model that cannot be loaded stops it at once. Alerts are sent for as long as it is open."""
    site = Site(config, follow_models=True)
    scorer = site.scorer()
    with contextlib.suppress(UnavailableError):  # choosing a starter model can wait until the source is back
        scorer.check_detectors()
    with open_store(config, store_copy(config)) as store, sending_alerts(config):
        yield Assessor(config, site.accounting, scorer, store), Publisher(store, site.accounting, config)
