import logging
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config
from aadhpc.core.processes import describe_exit, on_stop
from aadhpc.core.times import iso

_TABLE = ("verdict", "score", "reason", "detail")

log = logging.getLogger(__name__)


@click.command("try", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--seconds", type=click.FloatRange(1, 86_400), default=12, metavar="N", help="Stop it after this long. Default: 12."
)
@click.option("--show-output", is_flag=True, help="Pass the command's output on to stderr.")
@click.option("--explain", "explained", is_flag=True, help="Show when and why, as `aad explain` does.")
@click.option(
    "--model", type=options.PATH, metavar="FOLDER", help="A model of the probe's counts. Default: the site's."
)
@options.configured()
@options.output_format
def command(
    config: Config,
    words: tuple[str, ...],
    seconds: float,
    show_output: bool,
    explained: bool,
    model: Path | None,
    form: str,
) -> None:
    """Run a command under the probe, and give its verdict.

    It needs no Slurm, and stores nothing. When the time is up, the command and all that it started are stopped.

    \b
    Example:
      aad try -- xz -9 -c /dev/urandom
    """
    from aadhpc.experiments.trying import tried

    trying = tried(words, seconds, model or config.probe.model, config.evidence, shows_output=show_output)
    with on_stop(click.get_current_context().abort), trying as (trial, job, scorer):
        if trial.status:
            log.warning("the command %s%s", describe_exit(trial.status), "; see --show-output" * (not show_output))
        times = {"started": iso(trial.started), "ended": iso(trial.ended)}
        if explained:
            from aadhpc.cli.explain import print_explanations
            from aadhpc.review.explainer import Explainer

            print_explanations([Explainer(scorer).explain(job)], form, lambda _: times)
        else:
            verdict = scorer.score(job)
            print_records([verdict.as_record() | times], form, _TABLE)
            for finding in verdict.findings if form == "table" else ():
                log.info("%s: %s", *finding)
