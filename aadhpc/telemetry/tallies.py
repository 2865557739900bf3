"""The probe's counters as series. They begin at zero, and a job's last reading comes a little after its end."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.core.series import Floats, Series
from aadhpc.probe import counters
from aadhpc.probe.counters import INSTRUCTION_KINDS, JOB_TAG, PARTS, SAMPLE_KINDS, SINCE_TAG
from aadhpc.telemetry.resample import Grid
from aadhpc.telemetry.source import Source, Stream

# No two readings are further apart than this, also after a scrape has passed one over.
REACH = 300


def _of_job(name: str, unit: str, **split: tuple[str, ...]) -> Metric:
    return Metric(name, "tally", unit, split=dict(split), reduce="sum", job_tag=JOB_TAG)


PROBE_METRICS = (
    Metric(counters.UP, "tally", "ms/s", tags={JOB_TAG: ""}, reduce="sum"),
    _of_job(counters.WATCHED, "ms/s"),
    _of_job(counters.READ, "B/s"),
    _of_job(counters.CPU, "ms/s", part=PARTS),
    _of_job(counters.SAMPLES, "1/s", part=PARTS, kind=SAMPLE_KINDS),
    _of_job(counters.INSTRUCTIONS, "1/s", part=PARTS, kind=INSTRUCTION_KINDS),
)
PROBE_NAMES = frozenset(metric.name for metric in PROBE_METRICS)
# The node's own, and a job's.
CLOCKS = PROBE_METRICS[:2]


class TallyBuilder:
    """As `ChannelBuilder`, for streams that were read from `REACH` before the grid to `REACH` after it.

    Nothing is missing from such a channel: where no probe was counting it is zero, and so are the clocks.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid, self._totals = grid, np.zeros(grid.size + 1)
        self.sample_times: Floats = np.empty(0)
        self.period = np.nan

    def add(self, stream: Stream) -> None:
        times, totals, grid = stream.times - self._grid.start, stream.values, self._grid
        if not np.isfinite(totals).all():
            times, totals = times[np.isfinite(totals)], totals[np.isfinite(totals)]
        with suppress(KeyError, ValueError, IndexError):
            if -REACH <= (since := float(stream.tags[SINCE_TAG]) - grid.start) < times[0]:
                times, totals = np.append(since, times), np.append(0, totals)
        if len(times) and times[0] < grid.edges[-1] and times[-1] > 0:
            self._totals += np.interp(grid.edges, times, np.maximum.accumulate(totals))
            # A reading that comes after the grid's end still tells of it.
            within = np.minimum(times[times > 0], grid.edges[-1] - grid.step / 2)
            self.sample_times = np.union1d(self.sample_times, grid.start + within)
            self.period = float(np.fmax(self.period, stream.period))

    def values(self) -> Floats:
        return np.maximum(np.diff(self._totals), 0) / self._grid.step


def with_gaps(piece: Series, spec: SeriesSpec) -> Series:
    """For a person to read: blank where the clocks show that no probe was counting, if they are among the channels."""
    if not {clock.name for clock in CLOCKS}.issubset(names := spec.channel_names):
        return piece
    was_counted = piece.values[:, [names.index(clock.name) for clock in CLOCKS]].any(axis=1, keepdims=True)
    return replace(piece, values=np.where(was_counted, piece.values, np.nan))


def counted_until(source: Source, job: Job, node: str, moment: float) -> float | None:
    """How far a node's probe has written all that it knows of a job. None if it wrote nothing near that moment."""
    clocks = source.read(job, node, CLOCKS, moment - REACH, moment + REACH)
    return max((float(stream.times[-1]) for stream in clocks), default=None)


def has_arrived(source: Source, job: Job) -> bool:
    """A node on which no probe is running is not waited for."""
    end = job.end or 0
    return all((counted_until(source, job, node, end) or end) >= end for node in job.nodes)
