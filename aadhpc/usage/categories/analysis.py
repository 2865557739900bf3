"""From a history to its categories: filter, describe, cluster, and put every job in one."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aadhpc.core.errors import InputError, listing, suggestion
from aadhpc.core.history import Coded, History
from aadhpc.core.series import Floats, Mask
from aadhpc.usage.categories.choice import Trial, choose, trials_of
from aadhpc.usage.categories.features import CPUS, MEMORY, Features, Massive, cpus_of, job_features, massive_jobs
from aadhpc.usage.categories.fields import UNNAMED, Field, Fields, default_field, software_of
from aadhpc.usage.categories.hierarchical import Dendrogram, dendrogram_of
from aadhpc.usage.categories.prototypes import refine_kmeans
from aadhpc.usage.categories.sample import Labels, Sample, draw_sample, label_all
from aadhpc.usage.categories.settings import METHODS, Settings
from aadhpc.usage.filters import removed_jobs
from aadhpc.usage.memory import page_cache_caveat

MASSIVE = "massive"
ALL_JOBS = "all jobs"

_MOST_TRIED = 10
_JOBS_A_CLUSTER = 5
_WEAK_SILHOUETTE = 0.5


@dataclass(frozen=True)
class Clustering:
    """`labels` numbers the categories of all but the massive jobs, largest first. Nothing is `chosen` from too few."""

    labels: Labels
    sample: Sample | None
    trials: list[Trial]
    chosen: Trial | None


@dataclass(frozen=True)
class Usage:
    """`features`, `massive` and `labels` have a row for each job that is `kept`."""

    history: History
    kept: Mask
    removed: Mapping[str, int]
    features: Features
    massive: Massive
    clustering: Clustering
    field: str | None

    @cached_property
    def categories(self) -> list[str]:
        clusters = int(self.clustering.labels.max(initial=-1)) + 1
        return [f"c{number + 1}" for number in range(clusters)] + [MASSIVE] * bool(self.massive.jobs.any())

    @cached_property
    def labels(self) -> Labels:
        labels = np.full(len(self.massive.jobs), len(self.categories) - 1)
        labels[~self.massive.jobs] = self.clustering.labels
        return labels

    @cached_property
    def fields(self) -> Fields:
        codes, names = self.history.coded(self.field or "")
        return Fields(Coded(codes[self.kept], names), self.labels, self.features.points, self._software)

    @cached_property
    def overall(self) -> Field:
        everyone = Coded(np.zeros(len(self.labels), dtype=np.int32), [ALL_JOBS])
        return next(iter(Fields(everyone, self.labels, self.features.points, self._software)))

    @cached_property
    def dendrogram(self) -> Dendrogram | None:
        sample = self.clustering.sample
        return dendrogram_of(sample, self.clustering.labels[sample.rows]) if sample and self.clustering.chosen else None

    @property
    def cpu_time(self) -> Floats:
        """Of every job of the history: its CPUs times its runtime, or 0 if that is not known."""
        return np.nan_to_num(cpus_of(self.history) * self.history.numbers("runtime"))

    def check_fields(self, names: Collection[str]) -> None:
        if not self.field:
            self.history.require("showing fields", "account")
        for name in names:
            if name not in self.fields.names:
                known = suggestion(name, self.fields.names)
                raise InputError(f"no job of the {self.field} {name!r} passes the filters. {known}")

    def fields_named(self, names: Collection[str]) -> Iterator[Field]:
        """With no names, all of them. Where nothing stands for a field, all jobs are one."""
        for field in self.fields if self.field else [self.overall]:
            if not names or field.name in names:
                yield field

    def in_fields(self, names: Collection[str]) -> Mask:
        """Which of the kept jobs are in these fields. With no names, all are."""
        if not names:
            return np.ones(len(self.labels), dtype=bool)
        return self.history.is_one_of(self.field or "", [*names, *[""] * (UNNAMED in names)])[self.kept]

    @cached_property
    def _software(self) -> Coded:
        return software_of(self.history, self.kept)


def analyse(history: History, settings: Settings, advance: Callable[[], None] = lambda: None) -> Usage:
    """`advance` is called after each trial of a method and a k."""
    if not len(history):
        raise InputError(f"{history.origin} has no jobs in that time")
    history.require("finding usage categories", "runtime", *filter(None, [settings.field]))
    if settings.massive_cpus or settings.cores_per_node:
        history.require("sizing jobs by their CPUs", "requested_cpus" if history.has("requested_cpus") else "cpus")
    masks = removed_jobs(history, settings.exclusions)
    removed, kept = {reason: int(mask.sum()) for reason, mask in masks.items()}, ~np.any(list(masks.values()), axis=0)
    if not kept.any():
        counts = "; ".join(f"{reason}: {count:,}" for reason, count in removed.items() if count)
        hint = ". `aad usage --admins ''` keeps root's jobs" if removed["administrators'"] else ""
        raise InputError(f"the filters leave none of the jobs in {history.origin} ({counts}){hint}")
    features = job_features(history, kept, settings.cores_per_node)
    massive = massive_jobs(history, kept, settings.massive_cpus)
    clustering = _cluster(features.points[~massive.jobs], settings, advance)
    return Usage(history, kept, removed, features, massive, clustering, settings.field or default_field(history))


def notices(usage: Usage, has_page_cache: bool | None = None) -> Iterator[str]:
    """What the history lacks, and what stood in for it. `has_page_cache` is of its memory, if that is known."""
    history, features, chosen = usage.history, usage.features, usage.clustering.chosen
    for feature, known in zip(features.every, np.mean(~np.isnan(features.logs), axis=0).tolist(), strict=True):
        if feature not in features.used:
            lack = f"only {known:.1%} of the jobs record it" if known else "the history does not record it"
            yield f"the feature {feature.title} is left out: {lack} (sacct's {feature.needs})"
        elif known < 0.99:
            yield f"{1 - known:.0%} of the jobs lack the feature {feature.title}, and are placed by their others"
    if MEMORY in features.used and (caveat := page_cache_caveat(has_page_cache)):
        yield caveat
    if CPUS in features.used:
        yield "the history has no node counts, so CPUs stand in for nodes"
    if not history.has("time_limit") and not history.has("state"):
        yield "the history has neither time limits nor states, so jobs that ran out of time are not filtered out"
    if not history.has("account") and usage.field == default_field(history):
        yield f"the history has no accounts, so {f'each {usage.field} is a field' if usage.field else 'no fields'}"
    if len(clusters := list(filter(None, history.coded("cluster").names))) > 1:
        yield f"the jobs of several clusters are taken together: {listing(clusters)}"
    if not chosen and len(usage.clustering.labels):
        yield "the jobs are too few, or too alike, to be clustered"
    elif chosen and chosen.silhouette <= _WEAK_SILHOUETTE:
        yield f"the silhouette is {chosen.silhouette:.2f}: the categories are regions of a continuum, not apart"


def summary(usage: Usage) -> list[str]:
    """Sentences on which jobs were used and how they were clustered."""
    sentences = [f"{len(usage.labels):,} of {len(usage.history):,} jobs pass the filters"]
    if massive := int(usage.massive.jobs.sum()):
        sentences.append(f"{massive:,} of them are massive, with at least {usage.massive.cpus:,} CPUs")
    if not usage.kept.all() and (cpu_time := usage.cpu_time).any():
        share = cpu_time[usage.kept].sum() / cpu_time.sum()
        sentences.append(f"those that pass have {share:.1%} of all CPU time, and shares leave out the rest")
    if chosen := usage.clustering.chosen:
        sentences.append(f"the categories are by {chosen.method} with k = {chosen.k}, on {len(chosen.labels):,} jobs")
    return sentences


def _cluster(points: Floats, settings: Settings, advance: Callable[[], None]) -> Clustering:
    sample = draw_sample(points, settings.sample, settings.seed) if len(points) else None
    distinct = sample.distinct if sample else 0
    if settings.k and settings.k > distinct:
        raise InputError(f"cannot make {settings.k} categories of {distinct:,} different jobs; give a smaller --k")
    counts = list(range(2, min(_MOST_TRIED, distinct, len(sample or ()) // _JOBS_A_CLUSTER) + 1))
    if settings.k:
        counts = sorted({*counts, settings.k}) if settings.compare else [settings.k]
    if not (sample and counts):
        return Clustering(np.zeros(len(points), dtype=np.intp), sample, [], None)

    trials = []
    for trial in trials_of(sample, [settings.method] if settings.method and not settings.compare else METHODS, counts):
        trials.append(trial)
        advance()
    allowed = [trial for trial in trials if settings.method in (None, trial.method) and settings.k in (None, trial.k)]
    if not allowed:
        raise InputError(f"{settings.method} leaves some of its clusters empty; give a smaller --k or another --method")
    chosen = choose(allowed)
    labels = label_all(points, sample, chosen.labels)
    if chosen.method == "kmeans":
        labels = refine_kmeans(points, labels)
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return Clustering(np.argsort(by_size)[labels], sample, trials, chosen)
