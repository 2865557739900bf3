"""Verdicts for the commands that show them, as the worker would give them."""

from collections.abc import Iterator, Sequence

from aadhpc.cli.inputs import PLACEMENT, job_source
from aadhpc.core.config import Config
from aadhpc.core.job import Job
from aadhpc.core.verdict import Verdict
from aadhpc.scoring.exemptions import exemption
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import find_neighbours
from aadhpc.scoring.scorer import score_job, verdict_without_telemetry
from aadhpc.service.annotation import Annotator
from aadhpc.telemetry.source import Source


def verdicts_on(jobs: Sequence[Job], config: Config, source: Source, model: Model) -> Iterator[Verdict]:
    neighbours = find_neighbours(jobs, job_source(config, PLACEMENT), source, model.settings.series)
    annotator = Annotator(config, source)
    annotator.check(model)
    return (
        exemption(job, config.exempt)
        or verdict_without_telemetry(job, model)
        or annotator.annotate(score_job(job, source, model, neighbours), model, neighbours)
        for job in jobs
    )
