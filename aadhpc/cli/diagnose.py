import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, require_extra
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.times import DAY, iso, zone_named

if TYPE_CHECKING:
    from aadhpc.diagnosis.recordings import Recordings
    from aadhpc.diagnosis.runs import Run
    from aadhpc.site import Site
    from aadhpc.telemetry.source import Source

_TREE_METHODS = ("stumps", "forest", "tree", "adaboost")
_LEARNERS = ("sklearn", "scipy", "lightgbm")
_SWEPT = {
    "window": (click.IntRange(2, 3600), 45, "Steps in a window (W)."),
    "confidence": (click.IntRange(1, 3600), 5, "Windows in a row that confirm an anomaly (C)."),
    "fdr": (click.FloatRange(0, 1, min_open=True), 0.01, "False discovery rate of feature selection; 1 keeps all."),
}
_SETTINGS = ("method", "window", "confidence", "fdr")
_UNFAMILIAR = ("unfamiliar_healthy", "unfamiliar_sick")
_SUMMARY = (
    *_SETTINGS,
    "windows",
    "false_alarms",
    "misses",
    *_UNFAMILIAR,
    "macro_f_score",
    "overall_f_score",
    "delay_s",
    "undetected",
)

log = logging.getLogger(__name__)


def _learning_flags(methods: Sequence[str], *, sweep: bool) -> options.Decorator:
    """With `sweep`, the method and the paper's three settings each take a list."""

    def flag(name: str, kind: Any, default: object, text: str) -> options.Decorator:
        def listed(context: click.Context, parameter: click.Parameter, given: str) -> list[Any]:
            return [kind.convert(one.strip(), parameter, context) for one in given.split(",")]

        how: dict[str, Any] = {"type": str, "metavar": "A,B", "callback": listed} if sweep else {"type": kind}
        return click.option(f"--{name}", default=str(default), show_default=True, help=text, **how)

    def decorate(command: options.Command) -> options.Command:
        flags = [
            click.option("--intervals", type=options.PATH, required=True, help="node,start,end,label[,group]"),
            flag("method", click.Choice(methods), methods[0], f"{', '.join(methods)}."),
            *(flag(name, *declaration) for name, declaration in _SWEPT.items()),
            click.option("--trim", type=click.FloatRange(0, DAY), default=30, help="Seconds off a run's ends: 30."),
            click.option("--seed", type=options.SEED, default=0),
            options.configured("source", "jobs", "timezone", "cluster", *options.SERIES_FLAGS),
        ]
        for one in reversed(flags):
            command = one(command)
        return command

    return decorate


@click.group("diagnose")
def command() -> None:
    """Tell which nodes are sick, and with what.

    \b
    Example:
      aad diagnose train --source ldms/ --intervals intervals.csv --out nodes.model
      aad diagnose run --source ldms/ --model nodes.model
    """


@command.command()
@click.option("--out", type=options.PATH, required=True, help="The model folder to write.")
@_learning_flags(_TREE_METHODS, sweep=False)
def train(
    config: Config,
    intervals: Path,
    out: Path,
    method: str,
    window: int,
    confidence: int,
    fdr: float,
    trim: float,
    seed: int,
) -> None:
    """Learn the signatures of the anomalies in an intervals file.

    \b
    Example:
      aad diagnose train --source metrics.parquet --intervals intervals.csv --out nodes.model
    """
    require_extra("training a diagnosis model", "diagnosis", *_LEARNERS)
    from aadhpc.core.files import check_replaceable
    from aadhpc.diagnosis.model import MANIFEST
    from aadhpc.diagnosis.training import check_learnable, examples_of, fit_model, select_features

    check_replaceable(out, MANIFEST)
    recordings = _recordings(config, intervals, trim)
    examples = examples_of(recordings, window)
    check_learnable(examples, recordings.labels)
    selected = select_features(examples, fdr)
    model = fit_model(recordings, examples, selected, method, confidence, seed)
    windows = Counter(recordings.labels[label] for label in examples.labels)
    model.save(out, {"method": method, "fdr": fdr, "seed": seed, "runs": len(recordings.runs), "windows": windows})
    counts = len(selected), examples.features.shape[1], len(model.settings.features), len(model.settings.series.metrics)
    log.info("selected %d of %d features; the model uses %d, of %d metrics", *counts)
    log.info("model %s is in %s, from %d windows of %d runs", model.id, out, windows.total(), len(recordings.runs))


@command.command()
@click.option("--model", "folder", type=options.PATH, help="Default: diagnosis.model, or else `starter`.")
@click.option("--since", metavar="TIME", help="Default: all of a file, or a server's last hour.")
@click.option("--until", metavar="TIME", help="Default: the end of the data.")
@click.option("--nodes", metavar="HOSTLIST", default="", help="Such as n[01-04]. Default: all.")
@options.configured("source", "probe", "jobs", "timezone", "cluster")
@options.output_format
def run(config: Config, folder: Path | None, since: str | None, until: str | None, nodes: str, form: str) -> None:
    """Label each window of each node: healthy, an anomaly, unfamiliar, or unknown where a metric is missing.

    \b
    Example:
      aad diagnose run --source prometheus://mon:9090 --model nodes.model --nodes 'n[01-04]'
    """
    from aadhpc.cli.inputs import time_flags
    from aadhpc.diagnosis.culprits import culprit_record, describe_culprit
    from aadhpc.diagnosis.intervals import UNKNOWN
    from aadhpc.diagnosis.model import STARTER, load_diagnosis_model
    from aadhpc.diagnosis.monitor import diagnose
    from aadhpc.diagnosis.surroundings import Surroundings
    from aadhpc.probe.identities import identities_folder
    from aadhpc.scoring.neighbours import Neighbours
    from aadhpc.site import Site

    site, period = Site(config), time_flags(config, since, until)
    model = load_diagnosis_model(folder or config.diagnosis.model or STARTER)
    is_configured = folder in (None, Path(STARTER)) and not options.was_given("source")
    source = site.node_source if is_configured else site.source
    model.check_source(source)
    runs = _runs(site, source, model.settings.series, period, nodes)
    labels, diagnosed = Counter[str](), set[int]()
    known = source.by_time, Neighbours({one.job for one in runs}), identities_folder(config)
    around = lru_cache(1)(lambda job: Surroundings(job, model.settings.series, *known))

    def records() -> Iterator[Record]:
        for number, one in enumerate(runs):
            for found in diagnose(source, model, one.job, one.node, around(one.job)):
                labels[found.label] += 1
                diagnosed.add(number)
                culprit = culprit_record(found.culprit)
                shown = {"time": iso(found.time), "metrics": list(found.metrics)}
                yield found._asdict() | shown | {"culprit": describe_culprit(culprit) if form == "table" else culprit}

    print_records(records(), form)
    if short := len(runs) - len(diagnosed):
        log.warning("%d of %d runs are too short for a window, and have no label", short, len(runs))
    if labels[UNKNOWN]:
        log.warning(
            "%d of %d windows are unknown, because a metric is missing or too coarse", labels[UNKNOWN], labels.total()
        )


@command.command()
@click.option("--folds", type=click.IntRange(2, 1000), default=5, show_default=True)
@click.option("--hold-out", "held", metavar="COLUMN[=A,B]", help="Test on runs with these values, or on each in turn.")
@click.option("--plot", type=options.PATH, help="Draw the first trial's confusion matrix and timeline.")
@_learning_flags((*_TREE_METHODS, "ica-lan", "fp-bodik"), sweep=True)
@options.output_format
def evaluate(
    config: Config,
    intervals: Path,
    folds: int,
    held: str | None,
    plot: Path | None,
    trim: float,
    seed: int,
    form: str,
    **swept: Any,
) -> None:
    """Train on some runs and test on the others, for every combination of the listed settings.

    \b
    Example:
      aad diagnose evaluate --source metrics.parquet --intervals intervals.csv --confidence 1,5 --plot runs.png
    """
    require_extra("evaluating diagnosis", "diagnosis", *_LEARNERS)
    from aadhpc.diagnosis.evaluation import Sweep, cross_validation, figures, hold_out, trials
    from aadhpc.learning.plots import check_plottable, write_figure

    if plot:
        check_plottable(plot)
    recordings = _recordings(config, intervals, trim)
    tests = hold_out(recordings, held, seed) if held else cross_validation(recordings, folds, seed)
    sweep = Sweep(swept["method"], swept["window"], swept["confidence"], swept["fdr"])
    with progress_bar("Fitting", None) as bar:
        done = list(trials(recordings, tests, sweep, seed, bar.advance))
    records = [figures(recordings, trial) for trial in done]
    _print_figures(records, form)
    if plot:
        from aadhpc.diagnosis.plot import draw_trial

        write_figure(draw_trial(done[0], records[0]["confusion"], recordings.spec.step), plot)


def _print_figures(records: Sequence[Record], form: str) -> None:
    """CSV has a column for each F-score. A table of one trial is followed by its confusion matrix."""
    if form == "json":
        print_records(records, form)
        return
    # Columns that a release adds come last.
    rows = [
        {key: value for key, value in record.items() if not isinstance(value, dict) and key not in _UNFAMILIAR}
        | {f"f_{label}": score for label, score in record["f_scores"].items()}
        | {key: record[key] for key in _UNFAMILIAR}
        for record in records
    ]
    if form == "csv":
        print_records(rows, form)
        return
    for row in rows:
        for name, key in (
            ("false_alarms", "false_alarm_rate"),
            ("misses", "miss_rate"),
            *zip(_UNFAMILIAR, _UNFAMILIAR, strict=True),
        ):
            row[name] = None if row[key] is None else f"{row[key]:.3%}"
    print_records(rows, form, [*_SUMMARY, *(key for key in rows[0] if key.startswith("f_"))])
    click.echo()
    print_records(rows, form, ["method", "window", *(key for key in rows[0] if key.startswith("left_out"))])
    if len(records) == 1:
        click.echo()
        print_records(({"true \\ given": true} | given for true, given in records[0]["confusion"].items()), form)


def _recordings(config: Config, path: Path, trim: float) -> "Recordings":
    from aadhpc.diagnosis.intervals import read_intervals
    from aadhpc.diagnosis.recordings import load_recordings, needs_jobs
    from aadhpc.site import Site

    site = Site(config)
    intervals, source, jobs = read_intervals(path, zone_named(config.timezone)), site.source, None
    if options.was_given("jobs") or needs_jobs(source, config.series):
        span = min(one.start for one in intervals), max(one.end for one in intervals)
        jobs = [job for job in site.job_records().runs_between(*span) if job.finished]
    with progress_bar("Reading", None) as bar:
        return load_recordings(source, config.series, intervals, jobs, trim, bar.show)


def _runs(
    site: "Site", source: "Source", spec: SeriesSpec, period: tuple[float | None, float | None], hosts: str
) -> list["Run"]:
    from aadhpc.diagnosis.runs import runs_of_jobs, runs_of_store, store_by_time
    from aadhpc.slurm.hostlist import expand_hosts
    from aadhpc.telemetry.absence import why_nothing_between

    try:
        nodes = expand_hosts(hosts)
    except ValueError as error:
        raise InputError(f"--nodes: {error}") from error
    if not options.was_given("jobs") and (store := store_by_time(source, spec.metrics)):
        runs = runs_of_store(store, spec, nodes, *period)
        why = "" if runs else why_nothing_between(store, spec.metrics, nodes, *period)
    else:
        runs = runs_of_jobs(source, site.finished_jobs((), *period), nodes)
        why = "no finished job ran there and then; check --jobs, --since, --until and --nodes"
    if not runs:
        raise InputError(f"there is nothing to diagnose: {why}")
    return runs
