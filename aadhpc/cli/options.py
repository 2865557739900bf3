"""Flags that several commands share, and how they override the configuration."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from click.shell_completion import CompletionItem
from msgspec.structs import replace

from aadhpc.cli.output import FORMATS
from aadhpc.core.config import CommentField, Config, SourceConfig, load_config
from aadhpc.core.errors import InputError
from aadhpc.core.times import DAY

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path, readable=False)
SEED = click.IntRange(0, 2**32 - 1)
# How far back the analyses of history ask accounting, unless they are told otherwise.
HISTORY_DAYS = 90


def split_names(*texts: str) -> tuple[str, ...]:
    """The names in lists such as `a, b`."""
    return tuple(name.strip() for text in texts for name in text.split(",") if name.strip())


def _names(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    return None if text is None else split_names(text)


def _file_names(context: click.Context, parameter: click.Parameter, begun: str) -> list[CompletionItem]:
    return [CompletionItem(begun, type="file")]


# For each flag, the configuration key that it overrides and the rest of its declaration.
_OVERRIDES: dict[str, tuple[str, dict[str, Any]]] = {
    "source": (
        "source.location",
        {"metavar": "SOURCE", "help": "A folder, a CSV or Parquet file, or an address."},
    ),
    "probe": (
        "probe.source.location",
        {"metavar": "SOURCE", "help": "Where the probe's counts are. They are asked before --source."},
    ),
    "jobs": (
        "jobs.location",
        {"metavar": "FILE", "help": "Job records: a file, an archive, an address, or sacct (default)."},
    ),
    "columns": (
        "jobs.header",
        {"metavar": "A,B", "callback": _names, "help": "The columns of a --jobs file that has no header."},
    ),
    "out": ("backup.archive", {"metavar": "FOLDER", "help": "The archive."}),
    "prune_profiles": (
        "backup.prune_profiles_after",
        {
            "metavar": "DAYS",
            "type": click.FloatRange(0),
            "help": "Remove archived, verified profile files older than this.",
        },
    ),
    "model": ("model", {"metavar": "FOLDER", "help": "A model folder. Default: a starter model."}),
    "second_model": ("second_model", {"metavar": "FOLDER", "help": "A model to ask for a second opinion."}),
    "diagnosis_model": ("diagnosis.model", {"metavar": "FOLDER", "help": "A model of sick nodes, or `starter`."}),
    "timezone": (
        "timezone",
        {"metavar": "ZONE", "help": "For times without a zone. Default: the machine's."},
    ),
    "cluster": ("slurm.cluster", {"metavar": "NAME", "help": "The cluster to ask sacct about."}),
    "preset": ("series.preset", {"metavar": "NAME", "help": "A named choice of metrics, such as davide."}),
    "metrics": (
        "series.metrics",
        {"metavar": "A,B", "callback": _names, "help": "Write a counter as NAME:counter."},
    ),
    "step": (
        "series.step",
        {
            "metavar": "SECONDS",
            "type": click.FloatRange(0.001, DAY),
            "help": "Default: the data's period.",
        },
    ),
    "field": (
        "verdicts.comment_field",
        {
            "type": click.Choice(get_args(CommentField)),
            "help": "The comment to write. Default: AdminComment.",
        },
    ),
    "store": ("verdicts.store", {"metavar": "FILE", "help": "The verdict store."}),
    "log": ("verdicts.log", {"metavar": "FILE", "help": "The JSON Lines log of verdicts."}),
    "spool": ("worker.spool", {"metavar": "FOLDER", "help": "Where the hook notes jobs."}),
    "wait": (
        "worker.telemetry_wait",
        {
            "metavar": "SECONDS",
            "type": click.FloatRange(0),
            "help": "How long after a job's end its telemetry may come.",
        },
    ),
}
SERIES_FLAGS = ("preset", "metrics", "step")
MODEL_FLAGS = ("probe", "model", "second_model", "diagnosis_model")
VERDICT_FLAGS = ("field", "store", "log")

output_format: Decorator = click.option(
    "--format", "form", type=click.Choice(FORMATS), default="table", help="json is one object a line."
)


def time_range(command: Command) -> Command:
    since = click.option(
        "--since", metavar="TIME", help="Only jobs that ran after this, such as 24h. With sacct, default: midnight."
    )
    return since(click.option("--until", metavar="TIME", help="Only jobs that ran before this.")(command))


def history_range(command: Command) -> Command:
    text = f"Only jobs that ran after this. With sacct: {HISTORY_DAYS} days ago."
    since = click.option("--since", metavar="TIME", help=text)
    return since(click.option("--until", metavar="TIME", help="Only jobs that ran before this.")(command))


def configured(*flags: str) -> Decorator:
    """Add --config and these flags to a command, which gets them merged as `config`. --columns comes with --jobs."""
    flags = tuple(one for flag in flags for one in (("jobs", "columns") if flag == "jobs" else (flag,)))

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_config(config_file: str | None, **arguments: Any) -> Any:
            config = load_config(config_file)
            given = {flag: value for flag in flags if (value := arguments.pop(flag)) is not None}
            return command(config=_with_flags(config, given), **arguments)

        decorated: Command = click.option(
            "--config",
            "config_file",
            metavar="FILE",
            shell_complete=_file_names,
            help="Default: $AADHPC_CONFIG, or /etc/aadhpc/aadhpc.yaml.",
        )(with_config)
        for flag in reversed(flags):
            declared = _OVERRIDES[flag][1]
            if declared.get("metavar") in ("FILE", "FOLDER", "SOURCE"):
                declared = declared | {"shell_complete": _file_names}
            decorated = click.option(f"--{flag.replace('_', '-')}", **declared)(decorated)
        return decorated

    return decorate


def was_given(flag: str) -> bool:
    return click.get_current_context().params.get(flag) is not None


def _with_flags(config: Config, given: dict[str, Any]) -> Config:
    configured_source = config.source.location
    if config.probe.source.location == given.get("source", configured_source) != configured_source:
        # The probe's own source keeps its credentials and its model, and is then the only one.
        config, given = replace(config, source=SourceConfig(), model=None), {**given, "source": None}
    for name in ("source", "jobs"):
        section = getattr(config, name)
        if section.location and given.get(name, section.location) != section.location:
            # One store's credentials and tags must not be sent to another.
            config = replace(config, **{name: type(section)()})
    if config.probe.source.location not in (None, given.get("probe")) and (
        "probe" in given or given.get("source") not in (None, configured_source)
    ):
        # Whoever names another source wants jobs to be read from there.
        config = replace(config, probe=replace(config.probe, source=SourceConfig()))
    if "columns" in given and not (given.get("jobs") or config.jobs.location):
        raise InputError("--columns describes a file of job records; give that with --jobs")
    if "preset" in given:
        config = replace(config, series=replace(config.series, metrics=()))
    if "metrics" in given:
        described = {metric.name: metric for metric in config.series.metrics if not isinstance(metric, str)}
        given["metrics"] = tuple(described.get(name, name) for name in given["metrics"])
    for flag, value in given.items():
        config = _with_key(config, _OVERRIDES[flag][0], value)
    return config


def _with_key(section: Any, key: str, value: object) -> Any:
    name, _, rest = key.partition(".")
    return replace(section, **{name: _with_key(getattr(section, name), rest, value) if rest else value})
