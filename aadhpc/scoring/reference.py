"""Summaries of the jobs that a model was trained on, kept beside it. Only explanations need them."""

import csv
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from aadhpc.core.errors import InputError
from aadhpc.core.files import write_atomically
from aadhpc.core.job import Job
from aadhpc.core.manifest import read_manifest
from aadhpc.core.metrics import Seconds
from aadhpc.core.series import Floats
from aadhpc.scoring.model import Model, model_folder

VERSION = 1
REFERENCE = "reference.json"
# In the starter's folder: the program of each recording that aadhpc ships, by its run.
RECORDED = "recorded.csv"
VALUE = np.dtype("<f4")

_FIX = "train the model again with aad-train"
_USUAL_PERCENTILES = (5, 50, 95)


class Summary(NamedTuple):
    """For each channel, its mean, and the median size of its change from one step to the next."""

    level: Floats
    change: Floats


def summarise(windows: Iterable[Floats]) -> Summary:
    """The median over windows of steps × channels. A window is taken as a ring, so that one step is enough."""
    each = [
        (window.mean(axis=0, dtype=float), np.median(np.abs(np.diff(window, axis=0, prepend=window[-1:])), axis=0))
        for window in windows
    ]
    return Summary(*np.median(each, axis=0))


class ReferenceJob(Struct, frozen=True, omit_defaults=True):
    """`run` is the job's key. Some jobs of each label have an `excerpt`: one window of raw steps × channels."""

    run: str
    job_id: str
    label: str
    group: str
    level: tuple[float, ...]
    change: tuple[float, ...]
    excerpt: bytes = b""


class Similar(NamedTuple):
    """`distance` is a root mean square over the summary, in standard deviations of the training data.

    Only a recording that aadhpc ships has a `program`, since a model's folder holds no text of a site's users.
    """

    job_id: str
    label: str
    group: str
    distance: float
    origin: Literal["shipped", "site"]
    program: str | None
    cluster: str | None


class Reference(Struct, frozen=True):
    version: int
    model: str
    step: Seconds
    jobs: Annotated[list[ReferenceJob], Meta(min_length=1)]

    def usual(self, label: str) -> Summary | None:
        """The 5th, 50th and 95th percentile over the jobs with this label, for each channel."""
        if not (summaries := [(job.level, job.change) for job in self.jobs if job.label == label]):
            return None
        return Summary(*np.percentile(summaries, _USUAL_PERCENTILES, axis=0).swapaxes(0, 1))

    def excerpts(self, labels: Iterable[str]) -> list[Floats]:
        wanted = set(labels)
        return [
            np.frombuffer(job.excerpt, VALUE).reshape(-1, len(job.level))
            for job in self.jobs
            if job.excerpt and job.label in wanted
        ]

    def nearest(self, job: Job, summary: Summary, model: Model, count: int) -> list[Similar]:
        """On the model's own logarithmic scale. Changes over steps of different lengths are not compared."""
        others = [other for other in self.jobs if other.run != job.key]
        scaling = model.settings.scaling
        rows = np.array([np.concatenate(summary), *(other.level + other.change for other in others)])
        scaled = np.arcsinh(rows / scaling.knee) / scaling.deviation
        if self.step != model.settings.series.step or model.settings.series.is_probes:
            scaled = scaled[:, : len(summary.level)]
        distances = np.sqrt(np.square(scaled[1:] - scaled[0]).mean(axis=1))
        return [_similar(others[index], float(distances[index])) for index in distances.argsort(kind="stable")[:count]]


def _similar(job: ReferenceJob, distance: float) -> Similar:
    known = job.job_id, job.label, job.group, round(distance, 3)
    if program := _recorded_programs().get(job.run):
        return Similar(*known, "shipped", program, None)
    return Similar(*known, "site", None, job.run.partition("/")[0])


@functools.cache
def _recorded_programs() -> dict[str, str]:
    """It is kept apart from any one model, as a site may train on the recordings beside its own jobs."""
    with (model_folder(None) / RECORDED).open() as file:
        return {row["run"]: row["program"] for row in csv.DictReader(file)}


def save_reference(folder: Path, reference: Reference) -> None:
    write_atomically(folder / REFERENCE, msgspec.json.encode(reference) + b"\n")


def load_reference(folder: Path, model: Model) -> Reference:
    path = folder / REFERENCE
    reference = read_manifest(path, Reference, newest=VERSION, what="summary of training jobs", fix=_FIX)
    if reference.model != model.id:
        raise InputError(f"{path} belongs to model {reference.model}, not to {model.id}; {_FIX}")
    channels = len(model.settings.channels)
    for job in reference.jobs:
        whole = len(job.level) == len(job.change) == channels and not len(job.excerpt) % (channels * VALUE.itemsize)
        if not whole or not np.isfinite(np.frombuffer(job.excerpt, VALUE)).all():
            raise InputError(f"{path} is damaged (job {job.job_id} does not fit the model's channels); {_FIX}")
    return reference
