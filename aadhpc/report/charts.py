"""The geometry of the pages' plots. The templates draw it as SVG in a box that is stretched to fit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats, true_runs
from aadhpc.core.times import DAY, HOUR
from aadhpc.report.wording import moment
from aadhpc.review.explanation import Explanation
from aadhpc.review.sketch import Sketch
from aadhpc.store.snapshot import Timeline

WIDTH, HEIGHT = 1200, 100

_MOST_CHANNELS = 16
_TICKS = 5
# A minute in a fortnight must still show.
_NARROWEST_MARK = 4


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    kind: str = ""
    title: str = ""


class Curve(NamedTuple):
    """`line` and `band` are SVG paths: the mean, and from the least to the greatest. `rule` is a level to mark."""

    name: str
    unit: str
    bottom: float
    top: float
    line: str
    band: str = ""
    rule: float | None = None


class SeriesPlot(NamedTuple):
    curves: list[Curve]
    mark: Box | None
    ticks: list[str]


class BarChart(NamedTuple):
    boxes: list[Box]
    top: int
    ticks: list[str]


def series_plot(explanation: Explanation, sketch: Sketch) -> SeriesPlot:
    curves, mark = [], None
    if stretch := explanation.stretch:
        line = _path(sketch.scores, None, 0, 1)
        curves.append(Curve("score", "of each window", 0, 1, line, rule=float(_heights(explanation.threshold, 0, 1))))
        left, right = np.interp([stretch.start, stretch.end], [sketch.start, sketch.end], [0, WIDTH]).tolist()
        mark = Box(min(left, WIDTH - _NARROWEST_MARK), 0, max(right - left, _NARROWEST_MARK), HEIGHT)
    for channel in explanation.shown[:_MOST_CHANNELS]:
        finding, low, high = explanation.metrics[channel], sketch.low[:, channel], sketch.high[:, channel]
        bottom, top = float(np.nanmin(low, initial=0)), float(np.nanmax(high, initial=0))
        line = _path(sketch.mean[:, channel], None, bottom, top)
        band = _path(high, low, bottom, top) if (high > low).any() else ""
        curves.append(Curve(finding.name, finding.unit, bottom, top, line, band))
    return SeriesPlot(curves, mark, _ticks(sketch.start, sketch.end))


def step_curve(name: str, unit: str, values: Floats) -> Curve:
    top = float(values.max())
    return Curve(name, unit, 0, top, _path(values, None, 0, top))


def bar_chart(timeline: Timeline, verdicts: Sequence[str]) -> BarChart:
    """These verdicts stacked, the first at the bottom."""
    top = max(sum(bar[verdict] for verdict in verdicts) for bar in timeline.bars)
    width, boxes = WIDTH / len(timeline.bars), []
    for number, bar in enumerate(timeline.bars):
        y = float(HEIGHT)
        for verdict in (verdict for verdict in verdicts if bar[verdict]):
            height = HEIGHT * bar[verdict] / top
            y -= height
            title = f"{bar[verdict]:,} {verdict}, from {moment(timeline.start + number * timeline.seconds)}"
            boxes.append(Box((number + 0.08) * width, y, 0.84 * width, height, verdict, title))
    return BarChart(boxes, top, _ticks(timeline.start, timeline.start + len(timeline.bars) * timeline.seconds))


def _heights(values: Floats | float, bottom: float, top: float) -> Floats:
    """With a margin, so that a line at either limit is not half cut off."""
    return np.asarray(HEIGHT * (0.97 - 0.94 * np.subtract(values, bottom) / (top - bottom or 1)))


def _path(values: Floats, back: Floats | None, bottom: float, top: float) -> str:
    """Steps that break where data is missing. With `back` to return along, they enclose an area."""
    edges, parts = np.linspace(0, WIDTH, len(values) + 1), []
    for first, stop in true_runs(~np.isnan(values)):
        heights = _heights(values[first:stop], bottom, top)
        parts += [f"M{edges[first]:.0f} {heights[0]:.1f}", *_steps(heights, edges[first + 1 : stop + 1])]
        if back is not None:
            parts += [*_steps(_heights(back[first:stop], bottom, top)[::-1], edges[first:stop][::-1]), "Z"]
    return "".join(parts)


def _steps(heights: Floats, ends: Floats) -> Iterator[str]:
    return (f"V{height:.1f}H{end:.0f}" for height, end in zip(heights.tolist(), ends.tolist(), strict=True))


def _ticks(start: float, end: float) -> list[str]:
    """The date comes once where the span is short, and the seconds only where they matter."""
    moments = [moment(time) for time in np.linspace(start, end, _TICKS).tolist()]
    if end - start > HOUR:
        moments = [text[: -len(":00")] for text in moments]
    return moments if end - start > DAY else [moments[0], *(text.split()[1] for text in moments[1:])]
