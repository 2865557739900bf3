import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records, progress_bar
from aadhpc.cli.results_folder import ResultsFolder
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, listing, missing_extra, suggestion

if TYPE_CHECKING:
    from aadhpc.usage.profiles.change import Change
    from aadhpc.usage.profiles.series import SiteSeries

_TABLE = ("user", "desirability", "grade", "success_rate", "request_error", "jobs", "changed", "as_of", "note")

log = logging.getLogger(__name__)


@click.command("users")
@options.configured("jobs", "timezone", "cluster", "store")
@options.history_range
@click.option("--user", "users", metavar="A,B", multiple=True, help="Show and plot these users; all are compared.")
@click.option("--changed", is_flag=True, help="Show only users whose latest jobs are unlike their past.")
@click.option("--out", type=options.PATH, metavar="FOLDER", help="Also write the table and plots here.")
@options.output_format
def command(
    config: Config,
    since: str | None,
    until: str | None,
    users: tuple[str, ...],
    changed: bool,
    out: Path | None,
    form: str,
) -> None:
    """Grade the shape of each user's job series, and flag sudden changes in behaviour.

    A grade says how alike a user's series is to those of the most successful users. It does not measure honesty
    or skill. A change is a lead for a person: new work looks the same as a stolen account. Needs the `usage` extra.

    \b
    Example:
      aad users --jobs history.txt --out /root/users
    """
    try:
        from aadhpc.usage.profiles.grading import grade_users
    except ModuleNotFoundError as error:
        raise missing_extra("aad users", "usage", error) from error
    from aadhpc.cli.inputs import load_history
    from aadhpc.usage.profiles.change import ChangeDetector
    from aadhpc.usage.profiles.grading import user_record
    from aadhpc.usage.profiles.series import site_series
    from aadhpc.usage.profiles.stored import with_stored

    folder = ResultsFolder(out, "users") if out else None
    history, ran = with_stored(load_history(config, since, until), config.verdicts)
    site = site_series(history)
    del history
    named = _named(users, site)
    with progress_bar("Profiling", len(site.users)) as bar:
        grading = grade_users(site, bar.advance)
    detector = ChangeDetector(site, ran)
    changes = {user: change for user in named or site.users if (change := detector.check(user))}
    shown = [profile for profile in grading.profiles if not named or profile.user in named]
    if changed:
        shown = [profile for profile in shown if profile.user in changes and changes[profile.user].changed]
    records = [user_record(profile, changes.get(profile.user)) for profile in shown]
    for note in grading.notes:
        log.warning("%s", note)
    _log_changes(list(changes.values()))
    _log_unchecked(named or set(site.users), set(changes), by_name=bool(named))
    if folder:
        from aadhpc.usage.profiles.plots import figures, one_of_each_grade

        plotted = shown if named or changed else one_of_each_grade(grading)
        folder.write({"users": records}, figures(site, grading, plotted), grading.notes)
    print_records(map(_for_table, records) if form == "table" else records, form, _TABLE)


def _named(users: Sequence[str], site: "SiteSeries") -> set[str]:
    named = set(options.split_names(*users))
    if users and not named:
        raise InputError("--user is blank; give a name, or leave it out")
    if unknown := sorted(named - site.users.keys()):
        raise InputError(f"user {unknown[0]!r} has no finished job here. {suggestion(unknown[0], site.users)}")
    return named


def _log_changes(changes: Sequence["Change"]) -> None:
    from aadhpc.usage.profiles.change import RECENT_JOBS

    if not changes:
        return
    counts = sum(change.changed for change in changes), len(changes), RECENT_JOBS
    log.info("for %d of the %d users with enough history, the last %d jobs are unlike their earlier ones", *counts)
    if probed := sum(bool(change.programs) for change in changes):
        log.info("the probe knows the programs of %d of them, so those count too", probed)
    if all(change.is_calibrated for change in changes):
        log.info("about 1 in 100 would be flagged by chance, and many changes of hands are missed")
    else:
        log.warning("the history is too small to set the threshold for a change, so its false alarm rate is unknown")


def _log_unchecked(selected: set[str], checked: set[str], *, by_name: bool) -> None:
    """With --changed they have no row, which would pass for no change."""
    from aadhpc.usage.profiles.series import FEWEST_JOBS

    if unchecked := sorted(selected - checked):
        text = "%d of the %d users could not be checked for a change, having under %d finished jobs%s"
        names = f": {listing(unchecked, len(unchecked))}" if by_name else ""
        log.log(logging.WARNING if by_name else logging.INFO, text, len(unchecked), len(selected), FEWEST_JOBS, names)


def _for_table(record: Record) -> Record:
    changed = {None: None, False: "no", True: "yes"}[record["changed"]]
    moved = f"changed in {', '.join(record['changed_in'])}" if record["changed_in"] else ""
    new = f"first ran {listing(record['new_programs'], 3)}" if record["new_programs"] else ""
    notes = filter(None, [record["note"], "in the reference" * record["in_reference"], moved, new])
    as_of = record["recent_to"] and record["recent_to"].partition("T")[0]
    return {**record, "changed": changed, "as_of": as_of, "note": "; ".join(notes)}
