"""Where labels come from: a file of `job_id,label[,group]`, people's judgements, or the job records."""

import contextlib
import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.times import iso
from aadhpc.jobs.selection import JobIndex
from aadhpc.scoring.model import DETECTOR_LABELS
from aadhpc.tables.reader import open_table, read_rows
from aadhpc.tables.spellings import usual_spellings

_JOBS_A_CLASS = 10
_STRETCH_COLUMNS = ("hidden_start", "hidden_end")

log = logging.getLogger(__name__)


class Label(NamedTuple):
    """`stretch` is the seconds into the job between which the label holds, if not throughout."""

    name: str
    group: str = ""
    stretch: tuple[float, float] | None = None


Labelled = list[tuple[Job, Label]]
Record = Mapping[str, Any]
Run = tuple[str, str | None]


def read_labels(path: Path, group_column: str | None = None) -> dict[str, Label]:
    """By job id. A `group_column` must be there; otherwise one named `group` is used if it is."""
    group = group_column or "group"
    aliases = {
        "job_id": ("job_id", "job", "id"),
        "label": ("label",),
        **{column: (column,) for column in (group, *_STRETCH_COLUMNS)},
    }
    table = open_table(path, aliases, required=["job_id", "label", *([group_column] if group_column else [])])
    rows = {
        table.where(number): {column: cells[position] for column, position in table.found.items()}
        for number, cells in read_rows(table, key="job_id")
    }
    names = usual_spellings((row["label"] for row in rows.values()), fixed=DETECTOR_LABELS)
    groups = usual_spellings(row.get(group, "") for row in rows.values())
    labels: dict[str, Label] = {}
    for where, row in rows.items():
        job_id = row["job_id"].removesuffix(".0")  # as spreadsheets and pandas write job 12
        if not job_id or not row["label"]:
            raise InputError(f"{where} needs both a job id and a label")
        label = Label(names[row["label"]], groups[row.get(group, "")], _stretch(row, where))
        if labels.setdefault(job_id, label) != label:
            raise InputError(f"{where} conflicts with an earlier row for job {job_id}; keep one")
    _warn_of_stray_labels(path, {label.name for label in labels.values()})
    if not labels:
        raise InputError(f"{path} labels no job")
    return labels


def _warn_of_stray_labels(path: Path, names: set[str]) -> None:
    """One mistyped label is enough to turn a detector into a classifier."""
    if names > set(DETECTOR_LABELS):
        others = listing(map(repr, sorted(names - set(DETECTOR_LABELS))))
        log.warning("%s has %s besides normal and abuse, so it makes a classifier and not a detector", path, others)


def _stretch(row: Mapping[str, str], where: str) -> tuple[float, float] | None:
    cells = [row.get(column, "").replace(",", ".") for column in _STRETCH_COLUMNS]
    if not any(cells):
        return None
    with contextlib.suppress(ValueError):
        first, last = map(float, cells)
        if 0 <= first < last < math.inf:
            return first, last
    raise InputError(f"{where}: {' and '.join(_STRETCH_COLUMNS)} must be seconds into the job, in that order")


def label_runs(labels: dict[str, Label], jobs: Sequence[Job]) -> Labelled:
    """The finished runs that have a label. A task's own label overrides its array's."""
    index = JobIndex(job for job in jobs if job.finished)
    labelled: dict[Job, Label] = {}
    for job_id in sorted(labels, key=lambda job_id: -len(index.find(job_id))):
        labelled |= dict.fromkeys(index.find(job_id), labels[job_id])
    if unknown := [job_id for job_id in labels if not index.find(job_id)]:
        problem = f"{len(unknown)} of {len(labels)} labelled jobs are unknown or have not ended: {listing(unknown)}"
        if not labelled:
            raise InputError(f"{problem}; check that the labels and the job records are of the same cluster")
        log.warning("%s", problem)
    return [(job, labelled[job]) for job in jobs if job in labelled]


def with_judgements(runs: Labelled, jobs: Sequence[Job], judgements: Sequence[Record]) -> Labelled:
    """A person's judgement overrides a file's label. The jobs of one case, or of one array, stay together."""
    judged, labelled = {run_of_record(record): record for record in judgements}, dict(runs)
    for job in jobs:
        if record := judged.get(run_of_job(job)):
            group = f"case {record['case']}" if record.get("case") else _array_of(job)
            labelled[job] = Label(record["label"], labelled[job].group if job in labelled else group)
    if cleared := [job.job_id for job, label in runs if label.name == "abuse" and labelled[job].name == "normal"]:
        log.warning(
            "job %s is labelled abuse, but a person judged it normal, which counts; if it is a decoy, use `aad label`",
            listing(cleared),
        )
    return list(labelled.items())


def unlabelled(history: Sequence[Job], runs: Labelled) -> list[Job]:
    """The rest of `history` that ran."""
    labelled = {job.key for job, _ in runs}
    return [job for job in history if job.finished and job.span and job.key not in labelled]


def as_normal(jobs: Iterable[Job]) -> Labelled:
    """As the thesis takes all of a site's history."""
    return [(job, Label("normal", _array_of(job))) for job in jobs]


def label_by_field(jobs: Sequence[Job], field: str) -> Labelled:
    """Values that too few jobs have are left out, as in section 8.1 of the thesis."""
    ran = [job for job in jobs if job.finished and job.span and getattr(job, field)]
    counts = Counter(getattr(job, field) for job in ran)
    if len(common := {value for value, count in counts.items() if count >= _JOBS_A_CLASS}) < 2:
        raise InputError(
            f"fewer than two values of {field} have {_JOBS_A_CLASS} finished jobs; "
            "check that the job records have that column, or reach further back with --since"
        )
    if rare := sorted(counts.keys() - common):
        log.warning("with under %d jobs, the %s %s is left out", _JOBS_A_CLASS, field, listing(rare))
    return [(job, Label(getattr(job, field), _array_of(job))) for job in ran if getattr(job, field) in common]


def _array_of(job: Job) -> str:
    """As a group: an array's tasks are near-copies, which must not lie on both sides of a split."""
    return f"job {job.parent_id}" if job.parent_id != job.job_id else ""


def run_of_job(job: Job) -> Run:
    """Without the cluster, which a file of job records may not name."""
    return job.raw_id, iso(job.start)


def run_of_record(record: Record) -> Run:
    return record["raw_id"], record["start"]
