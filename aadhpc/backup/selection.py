"""Which metrics a backup copies."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from aadhpc.core.config import BackupConfig
from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric
from aadhpc.telemetry.presets import preset_named
from aadhpc.telemetry.source import Source

EVERYTHING = "*"


@dataclass(frozen=True)
class Selection:
    """The metrics that were named, and whether all others are wanted too."""

    chosen: tuple[Metric, ...]
    everything: bool

    @property
    def digest(self) -> str:
        return digest([self.chosen, self.everything])


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:8]


def select(entries: Sequence[str | Metric], preset: str | None) -> Selection:
    """A preset gives only its names: the tags that it leaves out of a series still belong in a backup."""
    of_preset = [metric if metric.query else metric.name for metric in preset_named(preset).metrics] if preset else []
    entries = [*of_preset, *entries]
    metrics = [Metric(entry) if isinstance(entry, str) else entry for entry in entries if entry != EVERYTHING]
    return Selection(tuple({metric.name: metric for metric in metrics}.values()), EVERYTHING in entries or not entries)


def check_source(source: Source, selection: Selection, config: BackupConfig, *, with_jobs: bool) -> None:
    """Refuse what cannot work, before anything is written."""
    source.check_copyable()
    if not with_jobs and (source.by_run or any(metric.query for metric in selection.chosen)):
        raise InputError("profiles and PromQL templates are copied job by job; leave out --no-jobs")
    if config.prune_profiles_after is not None and not (source.by_run and selection.everything):
        raise InputError("only a backup of all the metrics of a profile folder can remove its files")
    if selection.chosen:
        source.check_metrics(selection.chosen)
