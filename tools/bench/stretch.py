"""How well the stretch of `aad explain` matches the truth: their intersection over their union.

The jobs are stitched from the recordings of an ordinary program and of a decoy. The programs are dealt into two
halves. Half 0 served to choose the method, and half 1, the default, is for reporting: stretch.py [HALF]
"""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aadhpc import open_source, read_jobs
from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Series
from aadhpc.core.verdict import Verdict
from aadhpc.review.explainer import Explainer
from aadhpc.scoring.judging import judge
from aadhpc.scoring.model import Model, load_model
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.observer import NO_OBSERVER, Observer
from aadhpc.scoring.pair import Pair, probe_starter
from aadhpc.scoring.scorer import Scorer
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.source import Source
from aadhpc.testbed.checkout import OWN_MODEL, PROBE_RECORDINGS, RECORDINGS
from aadhpc.testbed.samples import T0, MemorySource, make_job
from aadhpc.training.labels import read_labels

# Seconds of ordinary work, of abuse, and of ordinary work again.
SCENES = ((7, 15, 8), (15, 15, 0), (47, 30, 43), (250, 100, 250), (0, 30, 0), (0, 300, 0))
JOBS_A_SCENE = 300
# Of a recording, the seconds in which its program starts and stops.
_ENDS = 2


class Recordings(NamedTuple):
    model: Model
    source: Source
    by_label: dict[str, list[Job]]


class Stitched(Pair):
    values: Floats

    def score(self, job: Job, neighbours: Neighbours, observer: Observer = NO_OBSERVER) -> Verdict:
        step, channels = self.model.settings.series.step, self.values.shape[1]
        series = Series("n1", T0, step, self.values, np.full(channels, len(self.values)), np.full(channels, step))
        return judge(job, {"n1": [series]}, self.model, neighbours, observer)


def recordings(model: Model, source: Path, jobs: Path, labels: Path, program: str, half: int) -> Recordings:
    with labels.open() as file:
        rows = {row["job_id"]: row for row in csv.DictReader(file)}
    programs = sorted({(row["label"], row[program]) for row in rows.values()})[half::2]
    by_label: dict[str, list[Job]] = {"normal": [], "abuse": []}
    for job in read_jobs(jobs, "UTC"):
        if (row := rows.get(job.job_id)) and (row["label"], row[program]) in programs:
            by_label[row["label"]].append(job)
    return Recordings(model, open_source(source), by_label)


def work_of(recorded: Recordings, label: str) -> list[Floats]:
    spec = recorded.model.settings.series
    ends = round(_ENDS / spec.step)
    wholes = (assemble(recorded.source, job, job.nodes[0], spec) for job in recorded.by_label[label])
    middles = (np.concatenate([piece.values for piece in pieces])[ends:-ends] for pieces in wholes)
    return [values for values in middles if len(values) > 2 * ends and (spec.is_probes or not np.isnan(values).any())]


def overlap(explainer: Explainer, job: Job, truth: tuple[float, float]) -> tuple[float, bool]:
    """And whether the job is suspect."""
    explanation = explainer.explain(job)
    if not (stretch := explanation.stretch) or job.start is None:
        return 0, False
    starts, ends = zip(truth, (stretch.start - job.start, stretch.end - job.start), strict=True)
    return max(min(ends) - max(starts), 0) / (max(ends) - min(starts)), explanation.verdict.verdict == "suspect"


def tell(what: str, found: list[tuple[float, bool]]) -> None:
    groups = {"jobs": [share for share, _ in found], "suspect": [share for share, suspect in found if suspect]}
    figures = (
        f"{len(shares)} {name}, mean {np.mean(shares):.2f}, {sum(share > 0.999 for share in shares)} exact"
        for name, shares in groups.items()
        if shares
    )
    print(f"  {what}: {'; '.join(figures)}")


def measure(recorded: Recordings) -> None:
    random, pair = np.random.default_rng(0), Stitched(MemorySource([]), recorded.model)
    step, explainer = recorded.model.settings.series.step, Explainer(Scorer([pair]))
    ordinary, decoys = work_of(recorded, "normal"), work_of(recorded, "abuse")
    for before, hidden, after in SCENES:
        found, seconds = [], before + hidden + after
        for _ in range(JOBS_A_SCENE):
            steps, first, stop = (round(time / step) for time in (seconds, before, before + hidden))
            drawn = (pool[random.integers(len(pool))] for pool in (ordinary, decoys))
            pair.values, decoy = (np.pad(values, ((0, steps), (0, 0)), "reflect")[:steps] for values in drawn)
            pair.values[first:stop] = decoy[: stop - first]
            found.append(overlap(explainer, make_job(seconds), (before, before + hidden)))
        tell(f"abuse from {before} to {before + hidden} s of {seconds}", found)
    explainer, jobs = Explainer(Scorer([Pair(recorded.source, recorded.model)])), recorded.by_label["abuse"]
    tell("decoys as recorded", [overlap(explainer, job, (0, job.span[1] - job.span[0])) for job in jobs if job.span])


def measure_really_hidden(folder: Path = RECORDINGS / "long") -> None:
    explainer, labels = Explainer(Scorer([Pair(open_source(folder / "profile"))])), read_labels(folder / "labels.csv")
    for job in read_jobs(folder / "sacct.txt", "UTC"):
        if (label := labels.get(job.job_id)) and label.name == "abuse" and label.stretch:
            print(f"  job {job.job_id}, which really hid a decoy: {overlap(explainer, job, label.stretch)[0]:.2f}")


def both(half: int) -> dict[str, Recordings]:
    profiles = RECORDINGS / "profile", RECORDINGS / "sacct.txt", RECORDINGS / "labels.csv"
    probed = PROBE_RECORDINGS, PROBE_RECORDINGS / "jobs.csv", PROBE_RECORDINGS / "jobs.csv"
    return {
        "The probe": recordings(load_model(probe_starter()), *probed, "family", half),
        "Profiles": recordings(load_model(OWN_MODEL), *profiles, "program", half),
    }


if __name__ == "__main__":
    for title, recorded in both(int(sys.argv[1]) if sys.argv[1:] else 1).items():
        print(title)
        measure(recorded)
    measure_really_hidden()
