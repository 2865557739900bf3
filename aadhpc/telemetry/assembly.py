"""Series assembly: the one path from a source to what training and scoring see."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.job import MAX_RUN_DAYS, Job
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Series
from aadhpc.core.times import DAY
from aadhpc.telemetry.resample import ChannelBuilder, Grid
from aadhpc.telemetry.source import BlindSpot, Source
from aadhpc.telemetry.tallies import REACH, TallyBuilder

MAX_STEPS = 50_000_000
MAX_GAP_STEPS = 100_000
# A long job is assembled in pieces, which is what bounds memory.
PIECE_STEPS = 16_384
_PIECE_SECONDS = DAY
# Read on both sides of a piece, so that a gap across its edge is filled as it would be in the middle.
_MARGIN_SECONDS = 900


def assemble(source: Source, job: Job, node: str, spec: SeriesSpec) -> Iterator[Series]:
    """The job's series on one node, in consecutive pieces. Only samples in [start, end) are used."""
    if job.span is None:
        return
    start, end = job.span
    total = math.ceil(round((end - start) / spec.step, 6))
    _check_size(job, spec, total)
    piece = min(PIECE_STEPS, math.ceil(_PIECE_SECONDS / spec.step))
    margin = math.ceil((spec.max_gap or 0) / spec.step) + max(
        5, min(math.ceil(_MARGIN_SECONDS / spec.step), PIECE_STEPS)
    )
    blind_spots = source.blind_spots(job, node)
    for first in range(0, total, piece):
        stop = min(first + piece, total)
        read_first, read_stop = max(first - margin, 0), min(stop + margin, total)
        grid = Grid(
            start=start + read_first * spec.step,
            step=spec.step,
            size=read_stop - read_first,
            max_gap=spec.max_gap,
            gap_ceiling=margin * spec.step,
        )
        builders = _read_channels(source, job, node, spec, grid, min(start + read_stop * spec.step, end))
        own = slice(first - read_first, stop - read_first)
        own_times = [start + first * spec.step, start + stop * spec.step]
        firsts, stops = np.array([builder.sample_times.searchsorted(own_times) for builder in builders]).T
        series = Series(
            node=node,
            start=own_times[0],
            step=spec.step,
            values=np.stack([builder.values()[own] for builder in builders], axis=1),
            samples=stops - firsts,
            periods=np.array([builder.period for builder in builders]),
        )
        _blank(series, blind_spots)
        yield series


def _check_size(job: Job, spec: SeriesSpec, steps: int) -> None:
    if job.is_too_long:
        raise InputError(f"job {job.job_id} claims to have run for over {MAX_RUN_DAYS:,} days; check its start and end")
    if steps > MAX_STEPS:
        raise InputError(
            f"job {job.job_id} has {steps:,} steps of {spec.step:g} s, and the limit is {MAX_STEPS:,}; "
            "choose a longer --step"
        )
    if min((spec.max_gap or 0) / spec.step, steps) > MAX_GAP_STEPS:
        raise InputError(f"series.max_gap is over {MAX_GAP_STEPS:,} steps; shorten it, or choose a longer --step")


def _read_channels(
    source: Source, job: Job, node: str, spec: SeriesSpec, grid: Grid, end: float
) -> list[ChannelBuilder | TallyBuilder]:
    channels = {
        metric.name: [
            (channel.tags, TallyBuilder(grid) if metric.kind == "tally" else ChannelBuilder(metric, grid))
            for channel in metric.channels()
        ]
        for metric in spec.metrics
    }
    reach = REACH * spec.is_probes
    for stream in source.read(job, node, spec.metrics, grid.start - reach, end + reach):
        for tags, builder in channels[stream.metric]:
            if tags.items() <= stream.tags.items():
                builder.add(stream)
    return [builder for of_metric in channels.values() for _, builder in of_metric]


def _blank(series: Series, blind_spots: Sequence[BlindSpot]) -> None:
    """What the other steps of a job did says nothing about one that went unrecorded."""
    for spot in blind_spots:
        first, stop = np.searchsorted(series.times, [spot.start, spot.end])
        series.values[first:stop] = np.nan
