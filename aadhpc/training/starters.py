"""The starter model that a site's own takes over from."""

from pathlib import Path

from msgspec.structs import replace

from aadhpc.core.config import SeriesConfig
from aadhpc.core.metrics import SeriesSpec
from aadhpc.scoring.model import load_model
from aadhpc.scoring.pair import starter_for, starters
from aadhpc.telemetry.source import Source


def with_starters_metrics(choice: SeriesConfig, source: Source) -> SeriesConfig:
    """Where none are chosen, the metrics that jobs are scored by without a model of the site's own."""
    if choice.preset or choice.metrics or not (starter := starter_for(source)):
        return choice
    series = load_model(starter).settings.series
    return replace(choice, preset="probe") if series.is_probes else replace(choice, metrics=series.metrics)


def starter_like(series: SeriesSpec) -> Path | None:
    """The first that reads any of these metrics."""
    names = {metric.name for metric in series.metrics}
    for folder in starters():
        if names.intersection(metric.name for metric in load_model(folder).settings.series.metrics):
            return folder
    return None
