"""Which model to use where none is configured."""

from pathlib import Path

from aadhpc.scoring.model import MANIFEST, Model, load_model, model_folder
from aadhpc.telemetry.source import Source


def folder_for_source(chosen: str | Path | None, source: Source) -> Path:
    """By default, the first starter model whose metrics the source has; failing that, the one for Slurm's profiles."""
    if chosen is not None:
        return model_folder(chosen)
    first, known = model_folder(None), set(source.metric_names())
    starters = [first, *sorted(path.parent for path in first.glob(f"*/{MANIFEST}"))]
    return next((folder for folder in starters if _metric_names(folder) <= known), first)


def model_for_source(chosen: str | Path | None, source: Source) -> Model:
    return load_model(folder_for_source(chosen, source))


def _metric_names(folder: Path) -> set[str]:
    return {metric.name for metric in load_model(folder).settings.series.metrics}
