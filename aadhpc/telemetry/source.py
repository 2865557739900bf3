"""What every telemetry source provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.core.series import Floats

if TYPE_CHECKING:
    from aadhpc.telemetry.profiles.run_notes import RunNotes

# Of the samples that a job should have ended with, this many may be absent without being waited for.
_PERIODS_OF_SLACK = 1.5

Filters = Mapping[str, Sequence[str]]


@dataclass(frozen=True, slots=True)
class Stream:
    """The raw samples of one metric with one set of tags, in time order. Times are Unix seconds."""

    metric: str
    tags: Mapping[str, str]
    times: Floats
    values: Floats

    @property
    def period(self) -> float:
        """The median time between samples; NaN if there are too few."""
        gaps = self.times[1:] - self.times[:-1]
        if len(gaps) and gaps.min() == gaps.max() > 0:
            return float(gaps[0])  # the usual case, and far quicker than a median
        gaps = gaps[gaps > 0]
        return float(np.median(gaps)) if len(gaps) else np.nan


@dataclass(frozen=True, slots=True)
class Points:
    """Some points of one stream exactly as they are stored, for a backup. Times are Unix microseconds.

    `node` is empty for a stream without one. `tags` has every other tag. `values` are doubles, 64-bit integers
    or text.
    """

    node: str
    tags: Mapping[str, str]
    times: NDArray[np.int64]
    values: NDArray[np.float64] | NDArray[np.int64] | list[str]


def tags_match(tags: Mapping[str, str], filters: Filters) -> bool:
    return all(tags.get(tag, "") in values for tag, values in filters.items())


class BlindSpot(NamedTuple):
    """A stretch in which a job did work that the source knows it has no record of."""

    start: float
    end: float
    why: str


class RunFiles(Protocol):
    """Files that each belong to one run, and are archived with it."""

    def copy_run(self, job: Job, is_wanted: Callable[[str], bool], keep: Callable[[str, Stream], bool]) -> "RunNotes":
        """Give `keep` the node and the raw samples of each wanted metric. It says whether it has kept them."""


class Source(ABC):
    """A source says what it can do, so that nothing need ask for its class.

    `location` names it in messages, and never holds a password.
    """

    location: str
    evaluates_queries = False
    # Slurm writes a step's samples only as it ends, with a last one for that moment. Until then there is sstat.
    written_at_step_end = False

    @property
    def is_server(self) -> bool:
        """A server knows the present. Files hold what they held when they were opened."""
        return "://" in self.location

    @property
    def by_time(self) -> "Store | None":
        """The source, if it can be read for all nodes at once, and without job records."""
        return None

    @property
    def by_run(self) -> RunFiles | None:
        """The source, if it is archived run by run."""
        return None

    def check_copyable(self) -> None:
        if not (self.by_time or self.by_run):
            raise InputError(f"{self.location} cannot be backed up")

    @abstractmethod
    def metric_names(self) -> Sequence[str]: ...

    @abstractmethod
    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        """The job's streams on one node in [start, end) that pass each metric's tag filters; none is empty.

        The source may have the node under a name with a domain or a port.
        """

    def default_metrics(self) -> tuple[Metric, ...]:
        """What makes a series when the user has not chosen."""
        raise InputError(f"say which metrics of {self.location} to use, with --preset or --metrics")

    def describe(self, name: str) -> Metric:
        """How to treat a metric that the user has only named."""
        return Metric(name)

    def nodes(self, job: Job) -> Sequence[str]:
        """The job's nodes that should have telemetry."""
        return job.nodes

    def blind_spots(self, job: Job, node: str) -> Sequence[BlindSpot]:
        return ()

    def instead_of(self, job: Job) -> str:
        """What a source that is not read by time has, to tell a user whose job is not in it."""
        return next((spot.why for node in job.nodes[:1] for spot in self.blind_spots(job, node)), "")

    def is_per_job(self, metric: Metric) -> bool:
        """Whether the metric shows one job's own work, rather than all that ran on the node."""
        return metric.job_tag is not None

    def disagreement(self, job: Job) -> str | None:
        """How telemetry that the job's owner could have altered differs from Slurm's accounting, if it does."""
        return None

    def check_metrics(self, metrics: Sequence[Metric], advice: str = "") -> None:
        """Stores answer for a misspelt name as they do for a quiet hour, so names are checked first."""
        known = set(self.metric_names())
        for metric in metrics:
            if metric.name not in known and not (metric.query and self.evaluates_queries):
                raise InputError(
                    f"{self.location} has no metric {metric.name!r}. {suggestion(metric.name, known)}{advice}"
                )

    def has_arrived(self, job: Job, spec: SeriesSpec) -> bool:
        """Whether every metric of every node has reached the end of the job."""
        if job.span is None:
            return True
        start, end = job.span
        since = max(start, end - max(300, 10 * spec.step))
        for node in self.nodes(job):
            waiting = {metric.name for metric in spec.metrics}
            for stream in self.read(job, node, spec.metrics, since, end):
                if end - stream.times[-1] <= _PERIODS_OF_SLACK * np.fmax(stream.period, spec.step):
                    waiting.discard(stream.metric)
            if waiting:
                return False
        return True


class Store(Source):
    """A source that is ordered by time rather than by job, so that a whole day of it can be copied."""

    @property
    def by_time(self) -> Self:
        return self

    def time_span(self) -> tuple[float, float] | None:
        """When its samples begin and end, roughly, if that can be told without reading them."""
        return None

    @abstractmethod
    def nodes_with(self, metric: Metric, start: float, end: float) -> Sequence[str]:
        """Every node that has points of the metric in [start, end), and perhaps some that have none.

        The empty name stands for streams without a node.
        """

    @abstractmethod
    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        """Every stored point in [start, end) that passes the metric's tag filters, once, of one node or of all.

        `node` is spelt as in `nodes_with`. A stream may come in many parts, each in time order. Memory does
        not grow with the length of the range.
        """
