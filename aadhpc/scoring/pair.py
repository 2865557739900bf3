"""A source of telemetry, together with the model that reads it."""

from functools import cached_property
from pathlib import Path

from aadhpc.core.job import Job
from aadhpc.core.verdict import Verdict
from aadhpc.scoring.judging import score_job
from aadhpc.scoring.live_model import LiveModel
from aadhpc.scoring.model import Model, load_model, model_folder
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours
from aadhpc.scoring.observer import NO_OBSERVER, Observer
from aadhpc.telemetry import tallies
from aadhpc.telemetry.source import Source


class Pair:
    """`chosen` is a model, its folder, or None for the starter that suits the source. It is loaded on first use.

    A pair that is to `follow` its folder takes up each good model that is put live there. The source of one that
    `may_be_empty` need not have the model's metrics yet.
    """

    def __init__(
        self,
        source: Source,
        chosen: Model | str | Path | None = None,
        *,
        follow: bool = False,
        may_be_empty: bool = False,
    ) -> None:
        self.source, self.chosen, self._follow, self._may_be_empty = source, chosen, follow, may_be_empty
        self._checked: str | None = None

    @cached_property
    def folder(self) -> Path | None:
        if isinstance(self.chosen, Model):
            return None
        return model_folder(starter_for(self.source) if self.chosen is None else self.chosen)

    @property
    def model(self) -> Model:
        return self._live.current() if self._follow else self._fixed

    @property
    def is_per_job(self) -> bool:
        series = self.model.settings.series
        return series.is_probes or all(map(self.source.is_per_job, series.metrics))

    def has_arrived(self, job: Job) -> bool:
        series = self.model.settings.series
        return tallies.has_arrived(self.source, job) if series.is_probes else self.source.has_arrived(job, series)

    def check(self) -> None:
        """Refuse a source that lacks one of the model's metrics altogether: every job would be unscored."""
        if (model := self.model).id != self._checked:
            self._check(model)

    def heeded(self, neighbours: Neighbours) -> Neighbours:
        """Other jobs do not show in metrics that are the job's own."""
        return NO_NEIGHBOURS if self.is_per_job else neighbours

    def score(self, job: Job, neighbours: Neighbours, observer: Observer = NO_OBSERVER) -> Verdict:
        self.check()
        return score_job(job, self.source, self.model, self.heeded(neighbours), observer)

    def _check(self, model: Model) -> None:
        advice = f" Model {model.id} reads that metric; for other metrics, train your own with aad-train."
        if not (self._may_be_empty and model.settings.series.is_probes):
            self.source.check_metrics(model.settings.series.metrics, advice)
        self._checked = model.id

    @cached_property
    def _fixed(self) -> Model:
        return self.chosen if isinstance(self.chosen, Model) else load_model(self.folder)

    @cached_property
    def _live(self) -> LiveModel:
        return LiveModel(self.folder, self._check)


def probe_starter() -> Path:
    return model_folder(None) / "probe"


def starters() -> list[Path]:
    """The probe's comes last: it has a pair of its own."""
    return [model_folder(None), model_folder(None) / "jobstats", probe_starter()]


def starter_for(source: Source) -> Path | None:
    """The first starter model whose metrics the source has."""
    known = set(source.metric_names())
    for folder in starters():
        if known.issuperset(metric.name for metric in load_model(folder).settings.series.metrics):
            return folder
    return None
