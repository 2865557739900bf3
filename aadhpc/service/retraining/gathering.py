"""The jobs that a retrain learns from: decoys, closed cases, and a sample of the site's recent work."""

import dataclasses
import logging
import os
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from aadhpc.core.config import Config, SeriesConfig
from aadhpc.core.errors import AadError, InputError, listing
from aadhpc.core.files import beside, is_unmade
from aadhpc.core.job import Job
from aadhpc.core.metrics import SeriesSpec
from aadhpc.jobs.outside import is_outside
from aadhpc.scoring.coverage import MIN_SAMPLES
from aadhpc.scoring.judging import has_gpu_metrics
from aadhpc.scoring.model import DETECTOR_LABELS, load_model
from aadhpc.scoring.scorer import Scorer
from aadhpc.service.retraining.places import Place
from aadhpc.service.retraining.recent import Period, draw_sample, ended_in, kind_of, with_steps
from aadhpc.site import Site
from aadhpc.telemetry.choice import choose_spec
from aadhpc.training.dataset import Dataset, Example, write_dataset
from aadhpc.training.fitting import is_usable
from aadhpc.training.labels import Label, Labelled, as_normal, read_labels, run_of_job, run_of_record
from aadhpc.training.reviewed import Reviewed
from aadhpc.training.starters import with_starters_metrics
from aadhpc.training.subsets import write_subset

_MOST_JUDGED, _MOST_A_CASE = 1000, 20
# Of a recent job, only the beginning is read: about this many values for each node, within these numbers of steps.
_VALUES_A_NODE, _STEPS = 40_000, (512, 4096)
# The probe's counts are many, so they get the coarser step unless the decoys are short.
_PROBE_STEPS, _LONG_DECOY_SECONDS = (1, 4), 120

log = logging.getLogger(__name__)


class Gathered(NamedTuple):
    """`folders` make one dataset. `kinds` has the kind of each recent job in it. Jobs go by their keys.

    The recent jobs are a sample of `of_jobs`, which are of `of_kinds` kinds and ended within `days`. Another
    `doubted` are in an open case, or beside one, or under an allow rule.
    """

    folders: list[Path]
    live: Path | None
    kinds: dict[str, str]
    unlabelled: set[str]
    judged: set[str]
    of_jobs: int
    of_kinds: int
    days: float
    doubted: int


def gather(config: Config, place: Place, period: Period, scratch: Path) -> Gathered:
    site, of_files = Site(config), _read_labels(config)
    first, last = period.bounds(site)
    reviewed = _read_store(config, first)
    live, kept = place.live_folder(site), _kept_decoys(place)
    newest = reviewed.latest(_MOST_JUDGED, _MOST_A_CASE)
    labelled = _labelled(site, newest, of_files, kept)
    if not any(label.name == "abuse" for label in (*of_files.values(), *(label for _, label in labelled))):
        raise InputError(
            "there is no abuse to learn from; run `aad campaign`, and name its labels in retrain.labels or --labels"
        )
    spec = _choose_spec(site, place, live, [job for job, _ in labelled], kept)
    labelled = [(job, label) for job, label in labelled if _can_be_read(job, spec)]
    known = {*map(run_of_record, reviewed.judgements), *(run_of_job(job) for job, _ in labelled)}
    doubts, exemption = Counter[str](), Scorer((), exempt=config.exempt).exemption

    def unlabelled() -> Iterator[Job]:
        for job in ended_in(site, first, last):
            if _can_be_read(job, spec) and run_of_job(job) not in known and not exemption(job):
                if doubt := reviewed.doubt(job):
                    doubts[doubt] += 1
                else:
                    yield job

    sample = draw_sample(unlabelled(), config.retrain.most_jobs)
    recent = [_beginning(job, spec) for job in sorted(with_steps(site, sample.jobs), key=lambda job: job.start or 0)]
    if not recent:
        log.warning("no unlabelled job ended in that time and ran long enough, so the labelled ones stand for the site")
        sample = draw_sample((job for job, label in labelled if label.name == "normal"), config.retrain.most_jobs)
    fresh = write_dataset(scratch / "fresh", place.source(site), spec, [*labelled, *as_normal(recent)])
    folders = _with_decoys(fresh, kept, of_files, reviewed, place, scratch)
    judged = set(map(run_of_record, newest.judgements))
    return Gathered(
        folders,
        live,
        {job.key: kind_of(job) for job in sample.jobs},
        {job.key for job in recent},
        {job.key for job, _ in labelled if run_of_job(job) in judged},
        *sample[1:],
        doubts.total(),
    )


def _read_labels(config: Config) -> dict[str, Label]:
    labels: dict[str, Label] = {}
    for path in config.retrain.label_files:
        labels |= read_labels(Path(path))
    if others := {label.name for label in labels.values()} - set(DETECTOR_LABELS):
        raise InputError(f"a live model takes only the labels normal and abuse, and not {listing(sorted(others))}")
    return labels


def _read_store(config: Config, since: float) -> Reviewed:
    """One that is there but cannot be read is an error, or open cases would be taught as normal."""
    if is_unmade(Path(config.verdicts.store)):
        log.warning("there is no verdict store %s, so no case is learnt from or left out", config.verdicts.store)
        return Reviewed()
    return Reviewed.read(config.verdicts, since)


def _labelled(site: Site, reviewed: Reviewed, of_files: dict[str, Label], kept: Dataset | None) -> Labelled:
    """The job records may have forgotten a decoy that was kept."""
    names = {name for example in (kept.examples if kept else ()) for name in _names(example)}
    if old := sorted(names & of_files.keys()):
        remembered = {name for job in site.job_records().runs_of(old) for name in _names(job)}
        of_files = {name: label for name, label in of_files.items() if name in remembered or name not in names}
    return reviewed.labelled(of_files, site.job_records())


def _names(run: Job | Example) -> tuple[str, ...]:
    """What a labels file may call it, the most exact first."""
    job = run if isinstance(run, Job) else run.job
    return job.job_id, job.raw_id, job.parent_id


def _choose_spec(site: Site, place: Place, live: Path | None, jobs: Sequence[Job], kept: Dataset | None) -> SeriesSpec:
    """The metrics that are configured, or else the live model's. The step stays that of the kept decoys."""
    source, choice = place.source(site), site.config.series
    usual: float | None = None
    if place.is_probes:
        lengths = [job.span[1] - job.span[0] for job in jobs if job.span]
        usual = _PROBE_STEPS[statistics.median(lengths or [0]) >= _LONG_DECOY_SECONDS]
        choice = choice if choice.preset == "probe" else SeriesConfig("probe")
    else:
        choice = SeriesConfig() if choice.preset == "probe" else choice
        if live == place.path and not (choice.preset or choice.metrics):
            settings = load_model(live).settings
            choice = replace(choice, metrics=settings.series.metrics, max_gap=choice.max_gap or settings.series.max_gap)
            usual = None if settings.coarsest_step else settings.series.step
        choice = with_starters_metrics(choice, source)
    if kept and not choice.step:
        as_kept = choose_spec(source, replace(choice, step=kept.spec.step), jobs)
        if as_kept == kept.spec:
            return as_kept
    return choose_spec(source, replace(choice, step=choice.step or usual), jobs)


def _can_be_read(job: Job, spec: SeriesSpec) -> bool:
    """A GPU job's host shows nothing of its work, whether that is abuse or not."""
    if job.gpus and not has_gpu_metrics(spec):
        return False
    if spec.is_probes or not job.span:
        return bool(job.span)
    return job.span[1] - job.span[0] > (MIN_SAMPLES - 1) * spec.step and not is_outside(job.job_id)


def _beginning(job: Job, spec: SeriesSpec) -> Job:
    assert job.span
    steps = min(max(_VALUES_A_NODE // len(spec.channel_names), _STEPS[0]), _STEPS[1])
    return dataclasses.replace(job, end=min(job.span[1], job.span[0] + steps * spec.step))


def _kept_decoys(place: Place) -> Dataset | None:
    if not os.path.lexists(folder := beside(place.path, "decoys")):
        return None
    try:
        return Dataset(folder)
    except AadError as error:
        log.warning("the decoys are read anew: %s", error)
        return None


def _with_decoys(
    fresh: Dataset, kept: Dataset | None, of_files: dict[str, Label], reviewed: Reviewed, place: Place, scratch: Path
) -> list[Path]:
    """A source forgets in weeks, so a copy of the labelled jobs is kept for as long as a labels file names them."""
    judged = {run_of_record(record): record["label"] for record in reviewed.judgements}
    usable = [example for example in fresh.examples if is_usable(fresh, example)]
    if lacking := len(fresh.examples) - len(usable):
        log.info("%d of the %d jobs have too little telemetry to learn from", lacking, len(fresh.examples))
    folders, there, revived = [scratch / "usable"], {example.job.key for example in usable}, []
    write_subset(folders[0], fresh, usable)
    for example in kept.examples if kept and kept.spec == fresh.spec else ():
        label = next((of_files[name] for name in _names(example) if name in of_files), None)
        if label and example.job.key not in there:
            revived.append(replace(example, label=judged.get(run_of_job(example.job), label.name), group=label.group))
    if kept and revived:
        log.info("%d labelled jobs are no longer in the source, and come from %s", len(revived), kept.name)
        folders += write_subset(scratch / "revived", kept, revived).folders
    whole = Dataset(*folders)
    decoys = [example for example in whole.examples if of_files.keys() & _names(example)]
    # A trial with no labels, or with metrics that the older decoys lack by now, must not cost the copy.
    if decoys and (not kept or kept.spec == whole.spec or len(decoys) >= len(kept.examples)):
        write_subset(beside(place.path, "decoys"), whole, decoys)
    return folders
