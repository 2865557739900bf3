import itertools
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.times import iso
from aadhpc.core.verdict import FindingKind, Outcome, Reason

if TYPE_CHECKING:
    from aadhpc.store.verdicts import Order, Stored

_TABLE = ("job_id", "user", "account", "end", "verdict", "score", "reason", "findings", "detail")
_HISTORY_TABLE = (*_TABLE[:-2], "model", "scored_at", "status", "findings", "detail")
_ORDERS = ("oldest", "newest", "score")
_SCORE = click.FloatRange(0, 1)

log = logging.getLogger(__name__)


def _split(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> tuple[str, ...]:
    names = options.split_names(*given)
    if given and not names:
        # An unset shell variable must not turn one person's verdicts into everybody's.
        raise InputError(f"{parameter.get_error_hint(context)} is blank; give a value, or leave it out")
    return names


def any_of(flag: str, text: str) -> options.Decorator:
    return click.option(f"--{flag}", f"{flag}s", metavar="A,B", multiple=True, callback=_split, help=text)


def ended_between(command: options.Command) -> options.Command:
    since = click.option("--since", metavar="TIME", help="Only jobs that ended at or after this.")
    return since(click.option("--until", metavar="TIME", help="Only jobs that ended before this.")(command))


def period(config: Config, since: str | None, until: str | None) -> tuple[float | None, float | None]:
    from aadhpc.cli.inputs import time_flag

    first, last = time_flag("--since", since, config), time_flag("--until", until, config)
    if first is not None and last is not None and first >= last:
        raise InputError(f"--since {since} is not before --until {until}")
    return first, last


@click.command("verdicts")
@click.argument("job_ids", metavar="[JOB]...", nargs=-1, callback=_split)
@ended_between
@any_of("user", "Only these users' jobs.")
@any_of("account", "Only these accounts' jobs.")
@any_of("cluster", "Only these clusters' jobs.")
@any_of("verdict", "Of normal, suspect, unsure and unscored, only these.")
@any_of("reason", "Only with these reasons, such as no-data.")
@any_of("finding", "Only with one of these findings, such as idle.")
@click.option("--min-score", type=_SCORE, metavar="SCORE", help="Only scores of at least this.")
@click.option("--max-score", type=_SCORE, metavar="SCORE", help="Only scores of at most this.")
@click.option("--superseded", is_flag=True, help="Also the verdicts that later ones have replaced.")
@click.option("--waste", is_flag=True, help="In place of the verdicts, the hours that their jobs wasted, by user.")
@click.option("--sort", type=click.Choice(_ORDERS), default="oldest", show_default=True, help="What comes first.")
@click.option("--limit", type=click.IntRange(1, 10**12), metavar="N", help="Only the first N.")
@options.configured("store", "timezone")
@options.output_format
def command(
    config: Config,
    job_ids: tuple[str, ...],
    since: str | None,
    until: str | None,
    users: tuple[str, ...],
    accounts: tuple[str, ...],
    clusters: tuple[str, ...],
    verdicts: tuple[str, ...],
    reasons: tuple[str, ...],
    findings: tuple[str, ...],
    min_score: float | None,
    max_score: float | None,
    superseded: bool,
    waste: bool,
    sort: "Order",
    limit: int | None,
    form: str,
) -> None:
    """List past verdicts from the store. An array's id brings all its tasks.

    \b
    Example:
      aad verdicts --verdict suspect --since 2026-01-01 --sort score
      aad verdicts --waste --since 7d
    """
    from aadhpc.store.search import Search
    from aadhpc.store.verdicts import VerdictStore
    from aadhpc.store.waste import waste_by_user

    _check_known("--verdict", verdicts, get_args(Outcome))
    _check_known("--reason", reasons, get_args(Reason))
    _check_known("--finding", findings, get_args(FindingKind))
    if waste and (superseded or sort != "oldest"):
        raise InputError("--waste counts each run once, and puts the most first; leave out --superseded and --sort")
    if not (min_score or 0) <= (1 if max_score is None else max_score):
        raise InputError("no score lies between --min-score and --max-score; give numbers from 0 to 1, the lower first")
    first, last = period(config, since, until)
    search = Search(
        first, last, job_ids, users, accounts, clusters, verdicts, reasons, min_score, max_score, superseded, findings
    )
    with VerdictStore.of(config.verdicts, "read") as store:
        if waste:
            if not (totals := waste_by_user(store, search)[:limit]):
                log.info("no verdict in %s that matches has a finding of waste", store.path)
            print_records((total._asdict() for total in totals), form)
            return
        rows = store.find(search, sort, limit)
        if not (head := list(itertools.islice(rows, 1))):
            log.info("no verdict in %s matches", store.path)
        records = map(_table_row if form == "table" else _record, itertools.chain(head, rows))
        print_records(records, form, _HISTORY_TABLE if superseded else _TABLE)


def _table_row(stored: "Stored") -> Record:
    """It has no room for the findings' texts."""
    return {**_record(stored), "findings": ",".join(dict.fromkeys(one["kind"] for one in stored.record["findings"]))}


def _check_known(flag: str, given: Sequence[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{flag} cannot be {name!r}. {suggestion(name, known, most=len(known))}")


def _record(stored: "Stored") -> Record:
    return stored.record | {
        "scored_at": iso(int(stored.scored_at)),
        "status": "current" if stored.current else "superseded",
        "comment": stored.comment,
        "comment_state": stored.comment_state,
        "comment_note": stored.comment_note,
    }
