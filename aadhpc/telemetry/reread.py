"""Reading a short job only once, although its samples are first probed for their period and then assembled."""

from collections.abc import Iterator, Sequence

from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.telemetry.source import BlindSpot, Source, Stream


class FirstReadKept(Source):
    """For one job's series. The first answer is kept, in case the same question comes again."""

    def __init__(self, source: Source) -> None:
        self._source, self.location = source, source.location
        self._kept: tuple[object, list[Stream]] | None = None

    def metric_names(self) -> Sequence[str]:
        return self._source.metric_names()

    def nodes(self, job: Job) -> Sequence[str]:
        return self._source.nodes(job)

    def blind_spots(self, job: Job, node: str) -> Sequence[BlindSpot]:
        return self._source.blind_spots(job, node)

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        question = job, node, metrics, start, end
        self._kept = self._kept or (question, list(self._source.read(*question)))
        return iter(self._kept[1]) if self._kept[0] == question else self._source.read(*question)
