import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from aadhpc.cli import options
from aadhpc.cli.case_export import export
from aadhpc.cli.label import checked_grounds, judged_by, reviewer_named
from aadhpc.cli.output import Record, print_records
from aadhpc.cli.verdicts import any_of, ended_between, period
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.text import printable
from aadhpc.core.times import DAY, iso

if TYPE_CHECKING:
    from aadhpc.service.closing import Desk
    from aadhpc.store.cases import Case, Cases

_TABLE = ("case", "state", "user", "jobs", "core_hours", "gpu_hours", "score", "evidence", "last_end", "program")
_RULE_TABLE = ("rule", "state", "user", "account", "case", "expires", "reviewer", "why", "known_by", "program")
_LABEL_TABLE = ("job_id", "user", "end", "label", "case", "judged_at", "reviewer", "why")
_STATES = ("open", "allowed", "confirmed")
_RULE_DAYS, _MOST_RULE_DAYS = 180, 3660
_WEAK_RULES = {
    "batch-script": "the rule goes by the batch script, so it covers whatever that script starts",
    "job-name": "the rule goes by the job's name, so it covers any program that is run under that name",
}

log = logging.getLogger(__name__)

case_number = click.argument("number", metavar="CASE", type=click.IntRange(1, 2**63 - 1))
_writing = options.configured("timezone", "cluster", *options.VERDICT_FLAGS)


@click.group("cases", invoke_without_command=True)
@click.option("--state", type=click.Choice([*_STATES, "all"]), default="open", show_default=True)
@any_of("user", "Only these users' cases.")
@ended_between
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N.")
@options.configured("store", "timezone")
@options.output_format
def command(
    config: Config,
    state: str,
    users: tuple[str, ...],
    since: str | None,
    until: str | None,
    limit: int | None,
    form: str,
) -> None:
    """List the open cases, the most urgent first. A case is one person's suspect jobs of one program.

    \b
    Example:
      aad cases --since yesterday
    """
    if (context := click.get_current_context()).invoked_subcommand:
        if any(context.get_parameter_source(name) == ParameterSource.COMMANDLINE for name in context.params):
            raise InputError(f"give the flags after `{context.invoked_subcommand}`")
        return
    from aadhpc.review.cases import ranked
    from aadhpc.store.cases import Cases
    from aadhpc.store.verdicts import VerdictStore

    first, last = period(config, since, until)
    with VerdictStore.of(config.verdicts, "read") as store:
        found = Cases(store).find(_STATES if state == "all" else [state], users, first, last)
    if not found:
        log.info("no %scase in %s matches", f"{state} " * (state != "all"), store.path)
    _print_cases(ranked(found)[:limit], form)


@command.command()
@case_number
@options.configured("store")
@options.output_format
def show(config: Config, number: int, form: str) -> None:
    """Show what a case's jobs ran, and why they were flagged.

    \b
    Example:
      aad cases show 12
    """
    from aadhpc.report.case_text import case_lines
    from aadhpc.review.cases import file_of
    from aadhpc.store.cases import Cases
    from aadhpc.store.verdicts import VerdictStore

    with VerdictStore.of(config.verdicts, "read") as store:
        file = file_of(store, case_numbered(Cases(store), number))
    if form == "table":
        click.echo("\n".join(map(printable, case_lines(file))))
    else:
        print_records([file.as_record()], form)


@command.command()
@case_number
@judged_by
@click.option("--days", type=float, metavar="N", help=f"How long the rule lasts. Default: {_RULE_DAYS}.")
@click.option("--expires", metavar="TIME", help="When it ends instead, such as 2027-06-30.")
@click.option("--account", "for_account", is_flag=True, help="Allow it for everybody in the jobs' accounts.")
@_writing
@options.output_format
def allow(
    config: Config,
    number: int,
    why: str,
    reviewer: str | None,
    days: float | None,
    expires: str | None,
    for_account: bool,
    form: str,
) -> None:
    """Close a case as benign, and keep its reruns quiet.

    Its jobs are labelled normal, and aad-dataset trains on them. A rule keeps that user's runs of that program from
    alarming for a time. For a case that is allowed already, this renews the rule.

    \b
    Example:
      aad cases allow 12 --why "a lattice code; its owner showed the input" --days 90
    """
    end = _expiry(config, days, expires)
    with _desk(config, reviewer) as (desk, cases):
        case = case_numbered(cases, number)
        rules = desk.allow(case, checked_grounds(why), end, for_account=for_account)
        for rule in rules:
            whose = f"the account {rule.account}" if rule.account else rule.user
            log.info("rule %d allows %s for %s until %s", rule.id, rule.name, whose, iso(int(end)))
        if not rules:
            log.warning("no rule was made, because nothing tells this program from others; its next run opens a case")
        elif weakness := _WEAK_RULES.get(case.subject.known_by):
            log.warning("%s", weakness)
        _print_cases([case_numbered(cases, number)], form, {"rules": [rule.id for rule in rules]})


@command.command()
@case_number
@judged_by
@_writing
@options.output_format
def confirm(config: Config, number: int, why: str, reviewer: str | None, form: str) -> None:
    """Close a case as abuse. No job is cancelled, and nobody is told.

    Its jobs are labelled abuse, and aad-dataset trains on them. Another run of that program opens a new case.

    \b
    Example:
      aad cases confirm 12 --why "John the Ripper, on a stolen shadow file"
    """
    with _desk(config, reviewer) as (desk, cases):
        desk.confirm(case_numbered(cases, number), checked_grounds(why))
        _print_cases([case_numbered(cases, number)], form)


@command.command()
@case_number
@_writing
@options.output_format
def reopen(config: Config, number: int, form: str) -> None:
    """Withdraw a case's labels and rules, so that it is open again.

    If a newer case of the same person and program is open, its jobs join that one.

    \b
    Example:
      aad cases reopen 12
    """
    with _desk(config, None) as (desk, cases):
        run = cases.leads(case_numbered(cases, number).id)[0].run
        desk.reopen(case_numbered(cases, number))
        _print_cases([case_numbered(cases, cases.of_runs([run])[run])], form)


@command.command()
@click.option("--all", "every", is_flag=True, help="Also those that have expired or were withdrawn.")
@options.configured("store")
@options.output_format
def rules(config: Config, every: bool, form: str) -> None:
    """List the rules that allow programs.

    \b
    Example:
      aad cases rules
    """
    from aadhpc.review.cases import rule_record
    from aadhpc.store import programs
    from aadhpc.store.verdicts import VerdictStore

    with VerdictStore.of(config.verdicts, "read") as store:
        if not (found := [rule for rule in programs.rules(store) if every or rule.state == "active"]):
            log.info("there is no %srule", "active " * (not every))
    print_records(map(rule_record, found), form, _RULE_TABLE)


@command.command()
@options.configured("store")
@options.output_format
def labels(config: Config, form: str) -> None:
    """List the jobs that people have judged.

    \b
    Example:
      aad cases labels
    """
    from aadhpc.review.cases import label_records
    from aadhpc.store.verdicts import VerdictStore

    with VerdictStore.of(config.verdicts, "read") as store:
        if not (found := label_records(store)):
            log.info("no job has been judged")
    print_records(found, form, _LABEL_TABLE)


@command.command()
@click.option("--rule", "rule_id", type=int, metavar="N", help="Runs of its program alarm again.")
@click.option("--label", "job_id", metavar="JOB", help="The job gets back the model's verdict.")
@_writing
@options.output_format
def withdraw(config: Config, rule_id: int | None, job_id: str | None, form: str) -> None:
    """Withdraw a rule, or the label of a job or an array.

    \b
    Example:
      aad cases withdraw --rule 3
    """
    from aadhpc.review.cases import rule_record

    if (rule_id is None) == (not job_id):
        raise InputError("give either --rule or --label")
    with _desk(config, None) as (desk, _):
        if job_id:
            print_records(desk.withdraw_label(job_id), form, ("job_id", "user", "verdict", "score", "reason"))
        elif rule_id is not None:
            print_records([rule_record(desk.withdraw_rule(rule_id))], form, _RULE_TABLE)


command.add_command(export)


def case_numbered(cases: "Cases", number: int) -> "Case":
    if not (case := cases.get(number)):
        raise InputError(f"there is no case {number}; `aad cases --state all` lists them")
    return case


@contextmanager
def _desk(config: Config, reviewer: str | None) -> Iterator[tuple["Desk", "Cases"]]:
    from aadhpc.service.closing import Desk
    from aadhpc.site import Site
    from aadhpc.store.cases import Cases
    from aadhpc.store.verdicts import VerdictStore

    with VerdictStore.of(config.verdicts, "write") as store:
        yield Desk(Site(config), store, reviewer_named(reviewer)), Cases(store)


def _expiry(config: Config, days: float | None, expires: str | None) -> float:
    from aadhpc.cli.inputs import time_flag

    if days is not None and expires is not None:
        raise InputError("give either --days or --expires")
    now = time.time()
    if expires is None:
        end = now + DAY * (_RULE_DAYS if days is None else days)
    else:
        end = time_flag("--expires", expires, config, ahead=True) or 0
    if not now < end <= now + _MOST_RULE_DAYS * DAY:
        raise InputError(f"a rule must end in the future, and within {_MOST_RULE_DAYS} days")
    return end


def _print_cases(cases: list["Case"], form: str, more: Record | None = None) -> None:
    from aadhpc.review.cases import as_record

    records = (as_record(case) | dict(more or {}) for case in cases)
    if form == "table":
        records = (
            one | {"program": one["program"]["name"], "evidence": one["evidence"] or None, **_tenths(one)}
            for one in records
        )
    print_records(records, form, _TABLE)


def _tenths(record: Record) -> Record:
    return {name: f"{record[name]:,.1f}".rjust(len(name)) for name in ("core_hours", "gpu_hours")}
