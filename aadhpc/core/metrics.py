"""Which metrics make a series, and on what time grid."""

import itertools
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from aadhpc.core.job import Job
from aadhpc.core.times import DAY

Kind = Literal["gauge", "counter", "delta", "tally"]
Reduce = Literal["mean", "sum", "max", "min"]
Seconds = Annotated[float, Meta(ge=0.001, le=DAY)]
TagValue = str | int
TagValues = TagValue | Annotated[tuple[TagValue, ...], Meta(min_length=1)]

SIZES = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
_BYTES_IN = {unit: 1024**power for power, unit in enumerate(SIZES)}
_BYTES_IN |= {"bytes": 1, "kB": 10**3, "KB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}


class Channel(NamedTuple):
    """One column of a series: a metric, narrowed to one value of each tag that it is split by."""

    name: str
    tags: dict[str, str]


class Metric(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A metric, and how its streams on one node become channels.

    A `counter` is a running total, a `tally` is one of the probe's, and a `delta` is the amount since the previous
    sample; all become rates per second. `tags` keeps only some streams, `split` makes a channel for each listed tag
    value, and the streams left in a channel are combined by `reduce`. In `tags`, an empty value stands for a tag that
    is absent.

    `job_tag` names the tag that holds the raw job id or the SLUID, in a store with a stream for each job. `query` is a
    PromQL template that is evaluated every `query_step` seconds, in place of reading the stored metric `name`.
    """

    name: Annotated[str, Meta(min_length=1)]
    kind: Kind = "gauge"
    unit: str = ""
    tags: dict[str, TagValues] = {}
    split: dict[str, TagValues] = {}
    reduce: Reduce = "mean"
    job_tag: str | None = None
    query: str | None = None
    query_step: Seconds = 30

    def filters(self, job: Job | None = None) -> dict[str, tuple[str, ...]]:
        """The values that a stream's tags must have for any channel to want it; for any job, if none is given."""
        return tag_filters(self.tags | self.split | ({self.job_tag: job.tag_ids} if job and self.job_tag else {}))

    def channels(self) -> list[Channel]:
        channels = []
        for values in itertools.product(*map(_as_text, self.split.values())):
            tags = dict(zip(self.split, values, strict=True))
            suffix = ",".join(f"{tag}={value}" for tag, value in tags.items())
            channels.append(Channel(f"{self.name}{{{suffix}}}" if tags else self.name, tags))
        return channels


def bytes_in(unit: str) -> int | None:
    """How many bytes one of this unit of size, or of size a second, stands for."""
    return _BYTES_IN.get(unit.removesuffix("/s"))


def tag_filters(tags: dict[str, TagValues]) -> dict[str, tuple[str, ...]]:
    return {tag: _as_text(values) for tag, values in tags.items()}


def _as_text(values: TagValues) -> tuple[str, ...]:
    return tuple(map(str, values)) if isinstance(values, tuple) else (str(values),)


class SeriesSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """Everything that series assembly needs. Datasets and models store one.

    `max_gap` is the longest time between two samples that is filled in; by default, four sampling periods.
    """

    metrics: Annotated[tuple[Metric, ...], Meta(min_length=1)]
    step: Seconds
    max_gap: Seconds | None = None

    @property
    def is_probes(self) -> bool:
        return any(metric.kind == "tally" for metric in self.metrics)

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for metric in self.metrics for channel in metric.channels())
