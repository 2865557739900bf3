"""What each of a job's GPUs did, in the same terms whichever exporter measured it."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.series import Floats
from aadhpc.core.times import DAY
from aadhpc.telemetry.presets import CARD_EXPORTERS, SLURMS_CARDS, Gauge, Role
from aadhpc.telemetry.resample import ChannelBuilder, Grid
from aadhpc.telemetry.source import Source

# jobstats' exporter has the first, the third and the last; dcgm-exporter `gpu`, the last, and either spelling of uuid.
_CARD_TAGS = ("uuid", "UUID", "minor_number", "gpu", "GPU_I_ID")
_USUAL_STEP, _FEWEST_STEPS, _MOST_STEPS = 30, 20, 4096
_LONGEST_FILLED_SECONDS = 900
_FEWEST_SAMPLES = 5
# Beyond these, Slurm's columns hold whatever was in slurmstepd's memory.
_MOST_BUSY, _MOST_BYTES = 10, 1 << 40
# It shows only where accounting tracks that type of GPU.
_MIG_INSTANCE = re.compile(r"gres/gpu:[^=,]*\dg\.\d+gb")


class Card(NamedTuple):
    """One card, or the mean of the `cards` on a node where the source does not tell them apart.

    Step `i` lasts `seconds[i]`. Traffic is in bytes a second, memory in bytes, and all else a share of the time.
    """

    node: str
    cards: float
    seconds: Floats
    series: dict[Role, Floats]

    def __call__(self, role: Role) -> Floats:
        """NaN where it is not known."""
        return self.series.get(role, np.full(len(self.seconds), np.nan))


def read_cards(source: Source, known: Collection[str], job: Job) -> Iterator[Card]:
    """Node by node, from the first exporter that saw the job there. `known` are the source's metrics."""
    exporters = [[gauge for gauge in gauges if gauge.metric.name in known] for gauges in CARD_EXPORTERS]
    for node in job.nodes:
        for gauges in exporters:
            if cards := _cards_on(source, gauges, job, node):
                yield from cards
                break


def _cards_on(source: Source, gauges: Sequence[Gauge], job: Job, node: str) -> list[Card]:
    assert job.span, "a job with telemetry ran"
    start, end = job.span
    step = max(min((end - start) / _FEWEST_STEPS, _USUAL_STEP), (end - start) / _MOST_STEPS)
    edges = np.minimum(start + step * np.arange(math.ceil(round((end - start) / step, 6)) + 1), end)
    # A card's other metrics are not asked for unless it is known how busy it was.
    if not (found := _read(source, [one for one in gauges if one.role == "busy"], job, node, edges)):
        return []
    others, cards = _read(source, [one for one in gauges if one.role != "busy"], job, node, edges), []
    for name, series in found.items():
        card = Card(node, 1 if any(name) else job.gpus / len(job.nodes), np.diff(edges), series | others.get(name, {}))
        for spot in source.blind_spots(job, node):
            card("busy")[(edges[1:] > spot.start) & (edges[:-1] < spot.end)] = np.nan
        cards += _from_slurm(card, job) if gauges[0] in SLURMS_CARDS else [card]
    return cards


def _read(
    source: Source, gauges: Sequence[Gauge], job: Job, node: str, edges: Floats
) -> dict[tuple[str, ...], dict[Role, Floats]]:
    """A day at a time, which bounds memory. Of two gauges in one role, the higher counts."""
    if not gauges:
        return {}
    step, steps = float(edges[1] - edges[0]), len(edges) - 1
    by_name, piece = {gauge.metric.name: gauge for gauge in gauges}, math.ceil(DAY / step)
    cards = defaultdict[tuple[str, ...], dict[Role, Floats]](dict)
    samples = defaultdict[tuple[str, ...], int](int)
    for first in range(0, steps, piece):
        stop, builders = min(first + piece, steps), dict[tuple[tuple[str, ...], str], ChannelBuilder]()
        grid = Grid(float(edges[first]), step, stop - first, None, _LONGEST_FILLED_SECONDS)
        for stream in source.read(job, node, [gauge.metric for gauge in gauges], grid.start, float(edges[stop])):
            key = tuple(stream.tags.get(tag, "") for tag in _CARD_TAGS), stream.metric
            builders.setdefault(key, ChannelBuilder(by_name[stream.metric].metric, grid)).add(stream)
        for (card, name), builder in builders.items():
            values = cards[card].setdefault(by_name[name].role, np.full(steps, np.nan))[first:stop]
            np.fmax(values, builder.values() * by_name[name].scale, out=values)
            samples[card] += len(builder.sample_times)
    return {card: series for card, series in cards.items() if samples[card] >= _FEWEST_SAMPLES}


def _from_slurm(total: Card, job: Job) -> list[Card]:
    """Slurm adds up a node's cards. It records no use where it cannot measure any, as on a MIG instance."""
    card = total._replace(series={role: values / total.cards for role, values in total.series.items()})
    busy, memory = (np.nan_to_num(card(role)) for role in ("busy", "memory"))
    is_plausible = 0 <= busy.min() <= busy.max() <= _MOST_BUSY and 0 < memory.max() <= _MOST_BYTES
    return [card] * bool(is_plausible and not _MIG_INSTANCE.search(job.extra.get("AllocTRES", "")))
