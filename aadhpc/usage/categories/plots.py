"""The paper's figures 2 to 4: the comparison, a field's bar and box plots, and the dendrogram."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from aadhpc.core.text import printable
from aadhpc.usage.categories.analysis import Clustering, Usage
from aadhpc.usage.categories.display import GREY, axis_of, colours_of
from aadhpc.usage.categories.fields import Field
from aadhpc.usage.categories.hierarchical import Dendrogram
from aadhpc.usage.categories.settings import METHODS

_MEASURES = {
    "connectivity": "connectivity (lower is better)",
    "dunn": "Dunn index (higher is better)",
    "silhouette": "silhouette width (higher is better)",
}
_SOFTWARE_SHOWN = 5


def figures(usage: Usage, fields: Iterable[Field]) -> Iterator[tuple[str, Figure]]:
    """Each with a name for its file."""
    if tree := usage.dendrogram:
        yield "comparison", comparison_plot(usage.clustering)
        yield "dendrogram", dendrogram_plot(usage, tree)
    yield "all-jobs", field_plot(usage, usage.overall)
    for number, field in enumerate(fields, 1):
        name = re.sub(r"[^A-Za-z0-9_]+", "-", field.name)[:40]
        yield f"field-{number:03}-{name}".replace("--", "-").rstrip("-"), field_plot(usage, field)


def comparison_plot(clustering: Clustering) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    for axes, (measure, title) in zip(figure.subplots(1, 3), _MEASURES.items(), strict=True):
        for method, marker in zip(METHODS, "os^Dvx", strict=True):
            own = [trial for trial in clustering.trials if trial.method == method]
            axes.plot([trial.k for trial in own], [getattr(trial, measure) for trial in own], marker=marker, ms=4)
        if chosen := clustering.chosen:
            axes.plot(chosen.k, getattr(chosen, measure), "o", color="black", markersize=13, fillstyle="none")
        axes.set(title=title, xlabel="clusters")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(figure.axes[0].lines, [*METHODS, "chosen"], loc="outside right center", frameon=False)
    return figure


def dendrogram_plot(usage: Usage, tree: Dendrogram) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    axes, leaves = figure.subplots(2, sharex=True, height_ratios=[8, 1])
    colours = colours_of(usage.categories)
    for joint in tree.joints:
        places = [joint.left, joint.left, joint.right, joint.right]
        axes.plot(places, [joint.left_height, joint.height, joint.height, joint.right_height], color=GREY)
    for place, leaf in enumerate(tree.leaves):
        for part in leaf.parts:
            leaves.bar(place, part.share, bottom=part.before, color=colours[part.category])
    axes.set(title="UPGMA's tree of the sample", ylim=(0, None), ylabel="mean distance, in powers of ten")
    axes.tick_params(bottom=False)
    leaves.set_xticks(range(len(tree.leaves)), [str(leaf.jobs) for leaf in tree.leaves], fontsize=7, rotation=90)
    leaves.set(ylim=(0, 1), yticks=[], xlabel="sampled jobs in each branch, and each category's share of them")
    key = [Patch(color=colours[category], label=usage.categories[category]) for category in tree.categories]
    figure.legend(handles=key, loc="outside right center", frameon=False)
    return figure


def field_plot(usage: Usage, field: Field) -> Figure:
    """Every field's plot has all the categories in the same places, so that two can be compared."""
    count, features, colours = len(usage.categories), usage.features.used, colours_of(usage.categories)
    height = 1.7 + 0.3 * count
    figure = Figure(figsize=(3.2 + 2.6 * len(features), height))
    # Fixed margins, because a layout engine would draw each of many plots twice.
    margins = {"left": 0.9 / figure.get_figwidth(), "right": 0.98, "top": 1 - 0.95 / height, "bottom": 0.65 / height}
    bars, *boxes = figure.subplots(1, 1 + len(features), sharey=True, gridspec_kw={**margins, "wspace": 0.12})
    shares = field.counts / field.jobs
    bars.bar_label(
        bars.barh(range(count), shares, color=colours), [f"{jobs:,}" for jobs in field.counts], padding=3, fontsize=8
    )
    bars.set(xlim=(0, 1.3 * shares.max()), xlabel="share of jobs")
    bars.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    bars.xaxis.set_major_formatter(PercentFormatter(1, 0))
    for column, axes in enumerate(boxes):
        _draw_boxes(axes, field, column, colours)
        axis = axis_of(features[column], np.append(field.boxes[:, column], usage.overall.boxes[:, column]))
        axes.set_xticks(list(axis.marks), list(axis.marks.values()), fontsize=8)
        axes.set(xlim=(axis.low, axis.high), xlabel=features[column].title)
    bars.set_yticks(range(count), usage.categories)
    bars.set_ylim(count - 0.4, -0.6)
    software = ", ".join(f"{_short(name, 20)} ({jobs:,})" for name, jobs in field.software[:_SOFTWARE_SHOWN])
    title = field.name if field is usage.overall else f"{usage.field} {_short(field.name, 60)}"
    lines = f"{title}: {field.jobs:,} jobs", software and f"commonest job names: {software}"
    for line, drop, size in zip(lines, (0.35, 0.65), (13, 9), strict=True):
        figure.text(margins["left"], 1 - drop / height, line, fontsize=size, parse_math=False)
    return figure


def _draw_boxes(axes: Axes, field: Field, column: int, colours: list[str]) -> None:
    for place, (low, first, median, third, high) in enumerate(field.boxes[:, column].tolist()):
        if not math.isnan(median):
            axes.plot([low, high], [place, place], color=colours[place], linewidth=1)
            axes.barh(place, third - first, 0.55, first, color=colours[place], alpha=0.45)
            axes.plot([median, median], [place - 0.3, place + 0.3], color=colours[place], linewidth=2)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)


def _short(name: str, most: int) -> str:
    shown = printable(name)
    return shown if len(shown) <= most else shown[: most - 1] + "…"
