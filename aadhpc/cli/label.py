import getpass
import os
import re
from typing import Literal

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.verdict import judgement

_TABLE = ("job_id", "user", "label", "verdict", "reviewer", "detail")


def judged_by(command: options.Command) -> options.Command:
    why = click.option("--why", required=True, metavar="TEXT", help="The grounds, for whoever reads the verdict later.")
    by = click.option("--by", "reviewer", metavar="NAME", help="Who judged it. Default: the user who runs this.")
    return why(by(command))


def checked_grounds(why: str) -> str:
    if not re.search(r"\w", why):  # such as the dots of a command that was pasted
        raise InputError("--why is blank; say what the judgement rests on")
    return why


def reviewer_named(given: str | None) -> str:
    return given or os.environ.get("SUDO_USER") or getpass.getuser()


@click.command("label")
@click.argument("job_id", metavar="JOB")
@click.argument("label", type=click.Choice(["normal", "abuse"]))
@judged_by
@options.configured("jobs", "timezone", "cluster", *options.VERDICT_FLAGS)
@options.output_format
def command(
    config: Config, job_id: str, label: Literal["normal", "abuse"], why: str, reviewer: str | None, form: str
) -> None:
    """Record a person's judgement of a job, or of a whole array.

    It replaces the verdict and the comment, no model overrides it, and aad-dataset trains on it. To keep later
    runs quiet too, use `aad cases allow`. For uid-N, it judges that user's work outside any job: each stretch
    that nobody has judged yet, or else the latest.

    \b
    Example:
      aad label 1234 normal --why "a lattice code; its owner showed the input"
    """
    from aadhpc.cli.inputs import finished_jobs
    from aadhpc.service.publisher import record_verdicts
    from aadhpc.site import Site
    from aadhpc.store.outside import awaiting_judgement

    why, reviewer = checked_grounds(why), reviewer_named(reviewer)
    jobs = awaiting_judgement(finished_jobs(Site(config), [job_id]), config.verdicts)
    verdicts = [judgement(job, label, reviewer, why) for job in jobs]
    record_verdicts(config, verdicts)
    print_records((verdict.as_record() for verdict in verdicts), form, _TABLE)
