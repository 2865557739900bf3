"""What the configuration names: sources, models and job records. Each is opened when it is first used."""

import logging
import math
import re
import time
from collections import UserList
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from aadhpc.core.config import Config, SourceConfig
from aadhpc.core.errors import InputError, UnavailableError, listing
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.jobs.accounting import open_accounting
from aadhpc.jobs.outside import is_outside
from aadhpc.jobs.scripts import BatchScripts
from aadhpc.jobs.selection import JobIndex, within
from aadhpc.jobs.sources import is_live, open_jobs, what_it_has, where_jobs_are
from aadhpc.probe.counters import UP
from aadhpc.probe.identities import identities_folder, read_executables
from aadhpc.scoring.cards import GpuWork
from aadhpc.scoring.model import load_model
from aadhpc.scoring.pair import Pair, probe_starter, starter_for
from aadhpc.scoring.scorer import Examiner, Scorer
from aadhpc.scoring.second_opinion import SecondOpinion
from aadhpc.scoring.waste import Waste
from aadhpc.scoring.what_ran import AsProbed, AsSubmitted
from aadhpc.slurm.accounting import Accounting
from aadhpc.store.outside import WithOutsideWork
from aadhpc.store.programs import StoredKnowledge
from aadhpc.telemetry.presets import CARD_METRICS
from aadhpc.telemetry.source import Source
from aadhpc.telemetry.sources import open_probe_source, open_source
from aadhpc.telemetry.tallies import PROBE_NAMES

if TYPE_CHECKING:
    from aadhpc.core.history import History
    from aadhpc.diagnosis.model import DiagnosisModel

# What a job's telemetry cannot be found without.
PLACEMENT = ("nodes", "start", "end")

log = logging.getLogger(__name__)


class _WhenAsked(UserList[Pair]):
    """A site's pairs. A store has a say in them, and a service must start although that is down."""

    def __init__(self, site: "Site") -> None:
        self._site = site

    @property
    def data(self) -> list[Pair]:  # type: ignore[override]
        return self._site.pairs


class Site:
    """A service, which runs for long, has it `follow_models`: a model that is put live is then taken up."""

    def __init__(self, config: Config, *, follow_models: bool = False) -> None:
        self.config, self._follow_models = config, follow_models
        self._openers: dict[Source, Callable[[], Source]] = {}
        self._job_records: dict[tuple[str, ...], WithOutsideWork] = {}

    # Telemetry

    @cached_property
    def source(self) -> Source:
        """The site's own monitoring, unless it has only the probe."""
        if self.probe_source and not self.config.source.location:
            return self.probe_source
        if not self.config.source.location:
            raise InputError("no telemetry source; set source.location in the configuration, or give --source")
        return self._open(self.config.source)

    @cached_property
    def probe_source(self) -> Source | None:
        access = self.config.probe.source
        return self._open(access, open_probe_source) if access.location else None

    @cached_property
    def series_source(self) -> Source:
        """The one that has the metrics which the section `series` chooses."""
        choice = self.config.series
        names = {one if isinstance(one, str) else one.name for one in choice.metrics}
        return (self.probe_source if choice.preset == "probe" or names & PROBE_NAMES else None) or self.source

    @cached_property
    def node_source(self) -> Source:
        """The one that nodes are diagnosed from."""
        return self._open(own) if (own := self.config.diagnosis.source).location else self.source

    def reopen(self, source: Source) -> Source:
        """One of this site's sources, with its files as they are now."""
        return self._openers[source]()

    def _open(self, access: SourceConfig, opener: Callable[..., Source] = open_source) -> Source:
        opened = partial(opener, access.location or "", self.config.timezone, access)
        self._openers[source := opened()] = opened
        return source

    # Models

    @cached_property
    def pair(self) -> Pair:
        """`source` with `model`."""
        if self.probe_source and (self._model_is_probes or self.source_is_for_gpus):
            return self._probe_pair(self.probe_source, self.config.model)
        if self.source is self.probe_source:
            if self.config.model:
                raise InputError(
                    f"the model {self.config.model} does not read the probe's counts, and there is no other source; "
                    "leave the model out, or set source.location"
                )
            return self._probe_pair(self.source)
        if self.config.probe.model and not self.config.model and starter_for(self.source) == probe_starter():
            return self._probe_pair(self.source)
        return Pair(self.source, self.config.model, follow=self._follow_models)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every source that jobs are scored from, with its model, the best-informed first."""
        if self.probe_source:
            if self.pair.source is self.probe_source:
                return [self.pair]
            return [self._probe_pair(self.probe_source), self.pair]
        # The probe may write to the store that the site's own monitoring does.
        if not self.config.model and UP in self.source.metric_names() and starter_for(self.source) != probe_starter():
            return [self._probe_pair(self.source), self.pair]
        return [self.pair]

    def _probe_pair(self, source: Source, model: str | None = None) -> Pair:
        chosen = model or self.config.probe.model or probe_starter()
        return Pair(source, chosen, follow=self._follow_models, may_be_empty=True)

    @cached_property
    def source_is_for_gpus(self) -> bool:
        """Beside the probe, a source that no model reads can still tell what the cards did."""
        if self.config.model or self.source is self.probe_source:
            return False
        try:
            return not CARD_METRICS.isdisjoint(self.source.metric_names()) and not starter_for(self.source)
        except UnavailableError:  # the probe's jobs need not wait for it
            return False

    @cached_property
    def _model_is_probes(self) -> bool:
        return bool(self.config.model) and load_model(self.config.model).settings.series.is_probes

    @cached_property
    def second_opinion(self) -> SecondOpinion:
        return SecondOpinion(self.pair, Pair(self.pair.source, self.config.second_model, follow=True))

    @cached_property
    def diagnosis_model(self) -> "DiagnosisModel":
        from aadhpc.diagnosis.model import load_diagnosis_model

        return load_diagnosis_model(self.config.diagnosis.model or "")

    def scorer(self, *, diagnose: bool = True) -> Scorer:
        config, examiners = self.config, list[Examiner]()
        if config.second_model:
            examiners.append(self.second_opinion)
        if config.diagnosis.model and diagnose:
            from aadhpc.diagnosis.job_health import SickNodes

            seconds, identities = config.diagnosis.seconds, identities_folder(config)
            examiners.append(SickNodes(lambda: self.diagnosis_model, lambda: self.node_source, seconds, identities))
        examiners += [GpuWork(lambda: self.source), Waste(), *self.what_ran]
        return Scorer(_WhenAsked(self), examiners, config.exempt, self.knowledge.rule_for)

    @cached_property
    def knowledge(self) -> StoredKnowledge:
        return StoredKnowledge(self.config.verdicts)

    @cached_property
    def what_ran(self) -> list[Examiner]:
        config = self.config
        examiners: list[Examiner] = [AsSubmitted(config.evidence, BatchScripts(config.slurm).of)]
        if folder := identities_folder(config):
            examiners.append(AsProbed(config.evidence, partial(read_executables, folder), self.knowledge.sightings))
        return examiners

    # Job records

    @cached_property
    def accounting(self) -> Accounting:
        return open_accounting(self.config.slurm)

    @cached_property
    def jobs_location(self) -> str | None:
        return where_jobs_are(self.config)

    def job_records(self, columns: Sequence[str] = PLACEMENT) -> WithOutsideWork:
        """A file must have `columns`. It is read once, because it may be large, or a pipe."""
        if (key := tuple(columns)) not in self._job_records:
            self._job_records[key] = WithOutsideWork(open_jobs(self._with_jobs_location, columns), self.config.verdicts)
        return self._job_records[key]

    def find_jobs(
        self, job_ids: Sequence[str], first: float | None, last: float | None, columns: Sequence[str] = PLACEMENT
    ) -> list[Job]:
        """The runs of `job_ids`, or of all jobs, that ran between `first` and `last`."""
        records = self.job_records(columns)
        jobs = records.runs_of(job_ids) if job_ids else records.runs_between(first, last)
        where = re.sub("://.*@", "://", self.jobs_location or "accounting")
        if job_ids:
            index = JobIndex(jobs)
            if unknown := [job_id for job_id in job_ids if not index.find(job_id)]:
                if is_outside(unknown[0]):
                    raise InputError(f"no work of {unknown[0]} is stored; outside any job, only what is suspect is")
                where += f", which has {has}" if (has := what_it_has(records.records)) else ""
                raise InputError(f"job {listing(unknown)} is not in {where}; check the id with `aad jobs`")
            jobs = list(dict.fromkeys(job for job_id in job_ids for job in index.find(job_id)))
        if not (jobs := within(jobs, first, last)) and (has := what_it_has(records.records)):
            log.info("no job is found%s; %s has %s", " in that time" * bool(first or last), where, has)
        return jobs

    def finished_jobs(self, job_ids: Sequence[str], first: float | None, last: float | None) -> list[Job]:
        """Leaves out runs that have not ended, and says so if they were asked for by id."""
        jobs = self.find_jobs(job_ids, first, last)
        finished = [job for job in jobs if job.finished]
        if job_ids and (unfinished := [job.job_id for job in jobs if not job.finished]):
            if not finished:
                raise InputError(f"job {listing(unfinished)} has not ended; try again when it has")
            log.warning("job %s has not ended, and is left out", listing(unfinished))
        return finished

    def history(self, first: float | None, last: float | None, *, default_days: int) -> "History":
        """Without `first`, all of a file, or else the last `default_days` of accounting."""
        from aadhpc.jobs.history import accounting_history  # imports Arrow

        if first is None:
            saved = (location := self.jobs_location) and not is_live(location) and "://" not in location
            first = -math.inf if saved else (time.time() if last is None else last) - default_days * DAY
        return accounting_history(self._with_jobs_location, first, last)

    @property
    def _with_jobs_location(self) -> Config:
        return replace(self.config, jobs=replace(self.config.jobs, location=self.jobs_location))
