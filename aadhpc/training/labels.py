"""The labels file: `job_id,label[,group]`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.tables import open_table, read_rows
from aadhpc.scoring.model import DETECTOR_LABELS
from aadhpc.slurm.records import clean_job_id
from aadhpc.slurm.selection import JobIndex

log = logging.getLogger(__name__)


class Label(NamedTuple):
    name: str
    group: str = ""


def read_labels(path: Path, group_column: str | None = None) -> dict[str, Label]:
    """By job id. A `group_column` must be there; otherwise one named `group` is used if it is."""
    aliases = {
        "job_id": ("job_id", "job", "id"),
        "label": ("label",),
        group_column or "group": (group_column or "group",),
    }
    table = open_table(path, aliases, required=["job_id", "label", *([group_column] if group_column else [])])
    labels: dict[str, Label] = {}
    for number, cells in read_rows(table):
        row = {column: cells[position] for column, position in table.found.items()}
        job_id, name = clean_job_id(row["job_id"]), row["label"]
        if not job_id or not name:
            raise InputError(f"{table.where(number)} needs both a job id and a label")
        label = Label(name.lower() if name.lower() in DETECTOR_LABELS else name, row.get(group_column or "group", ""))
        if labels.setdefault(job_id, label) != label:
            raise InputError(f"{table.where(number)} conflicts with an earlier row for job {job_id}; keep one")
    if not labels:
        raise InputError(f"{path} labels no job")
    return labels


def label_runs(labels: dict[str, Label], jobs: Sequence[Job]) -> list[tuple[Job, Label]]:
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
