"""Results on stdout; messages and progress on stderr. Whatever users wrote stays plain text in all of them."""

import csv
import itertools
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import click

from aadhpc.core.errors import InputError
from aadhpc.core.text import printable

Record = Mapping[str, Any]

FORMATS = ("table", "csv", "json")

_ROWS_MEASURED = 500
_FORMULA_STARTS = ("=", "+", "-", "@")


def print_records(records: Iterable[Record], form: str, table_columns: Sequence[str] | None = None) -> None:
    """Rows are printed as they come. A table may show only some columns; CSV and JSON have them all."""
    if form == "json":
        for record in records:
            sys.stdout.write(json.dumps(record) + "\n")
    elif form == "csv":
        _print_csv(records)
    else:
        _print_table(iter(records), table_columns)
    sys.stdout.flush()


def _print_csv(records: Iterable[Record]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for number, record in enumerate(records):
        if not number:
            writer.writerow(map(_csv_cell, record))
        writer.writerow(map(_csv_cell, record.values()))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        value = ",".join(value)
    elif isinstance(value, list | dict):
        value = json.dumps(value)
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(_FORMULA_STARTS) + printable(value)


def _print_table(records: Iterator[Record], columns: Sequence[str] | None) -> None:
    head = list(itertools.islice(records, _ROWS_MEASURED))
    if not head:
        return
    columns = columns or list(head[0])
    widths = [max(len(column), *(len(_table_cell(record[column])) for record in head)) for column in columns]
    numeric = [any(isinstance(record[column], int | float) for record in head) for column in columns]
    header = {column: column for column in columns}
    for record in itertools.chain([header], head, records):
        cells = (
            (str.rjust if right else str.ljust)(_table_cell(record[column]), width)
            for column, width, right in zip(columns, widths, numeric, strict=True)
        )
        sys.stdout.write("  ".join(cells).rstrip() + "\n")


def _table_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3f}"
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return "-" if value is None or value == "" else printable(str(value))


def exit_for(errors: Iterable[Exception]) -> None:
    """They have been logged already."""
    if errors := list(errors):
        click.get_current_context().exit(2 if all(isinstance(error, InputError) for error in errors) else 1)


def exit_at_once(*_: object) -> None:
    """A service's handler of SIGTERM. Its other threads must not keep it waiting for a locked store."""
    from aadhpc.store.waiting import stop_waiting

    stop_waiting()
    sys.exit(0)


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        click.echo(f"aad: {level}{printable(record.getMessage())}", err=True)
        if record.exc_info:
            click.echo(logging.Formatter().formatException(record.exc_info), err=True)


class Bar(NamedTuple):
    """`advance` counts one step; `show` takes a description, the steps done and their total."""

    advance: Callable[[], None]
    show: Callable[[str, int, int], None]


@contextmanager
def progress_bar(what: str, total: int | None) -> Iterator[Bar]:
    """Nothing is shown unless stderr is a terminal."""
    if not sys.stderr.isatty():
        yield Bar(lambda: None, lambda *_: None)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(what, total=total)
        yield Bar(
            lambda: progress.advance(task),
            lambda text, done, of: progress.update(task, description=printable(text), completed=done, total=of),
        )
