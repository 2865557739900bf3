import logging
import math
from collections.abc import Iterator

import click

from aadhpc.cli import options
from aadhpc.cli.inputs import finished_jobs, series_source, series_spec
from aadhpc.cli.output import Record, print_records
from aadhpc.core.config import Config
from aadhpc.core.times import iso

log = logging.getLogger(__name__)


@click.command("series")
@click.argument("job_id", metavar="JOB")
@options.configured("source", "probe", "jobs", *options.SERIES_FLAGS, "model", "timezone", "cluster")
@options.output_format
def command(config: Config, job_id: str, form: str) -> None:
    """Show a job's assembled series: a row for each node and step.

    Long gaps are left blank, and reported. With --model, the series is the one that model would score.

    \b
    Example:
      aad series 1234 --source kairosdb://examon:8083 --preset davide
    """
    from aadhpc.scoring.coverage import Coverage
    from aadhpc.site import Site
    from aadhpc.telemetry.absence import why_no_samples
    from aadhpc.telemetry.assembly import assemble
    from aadhpc.telemetry.tallies import with_gaps

    site = Site(config)
    source, jobs = series_source(site), finished_jobs(site, [job_id])
    spec = series_spec(site, jobs)
    channels = spec.channel_names

    def rows() -> Iterator[Record]:
        has_samples = False
        for job in jobs:
            if not job.span:
                log.warning("job %s never ran", job.job_id)
            for node in source.nodes(job):
                coverage = Coverage(node, spec.channel_names, spec.step)
                for piece in coverage.watch(with_gaps(one, spec) for one in assemble(source, job, node, spec)):
                    for time, values in zip(piece.times.tolist(), piece.values.tolist(), strict=True):
                        # Twelve digits drop the rounding noise of turning counters into rates.
                        cells = (None if math.isnan(value) else float(f"{value:.12g}") for value in values)
                        yield {"node": node, "time": iso(time), **dict(zip(channels, cells, strict=True))}
                for problem in filter(
                    None, [coverage.describe_gaps(), *(spot.why for spot in source.blind_spots(job, node))]
                ):
                    log.warning("job %s: %s", job.job_id, problem)
                has_samples |= any(coverage.samples)
        if not has_samples and any(job.span for job in jobs):
            log.warning("%s", why_no_samples(source, spec.metrics, jobs))

    print_records(rows(), form)
