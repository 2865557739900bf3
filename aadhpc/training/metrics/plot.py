"""A picture of a ranking: the variance of each component, above the loadings of the metrics that matter."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aadhpc.learning.plots import write_figure
from aadhpc.training.metrics.ranking import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_METRICS_A_COMPONENT = 3
_BLUE = "#2166ac"


def write_plot(ranking: Ranking, components: int, path: Path) -> None:
    from matplotlib.figure import Figure

    components = min(components, len(ranking.components.shares))
    columns = _metrics_shown(ranking, components)
    heights = 2.2, 0.6 + 0.25 * len(columns)
    figure = Figure(figsize=(max(8, 4 + 0.6 * components), sum(heights) + 0.6), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=heights)
    figure.suptitle(f"Principal components of {len(ranking.features)} metrics over {ranking.rows:,} steps")
    _draw_variance(above, ranking, components)
    _draw_loadings(below, ranking, components, columns)
    write_figure(figure, path, dpi=130)


def _metrics_shown(ranking: Ranking, components: int) -> list[int]:
    """Grouped by component, which makes the large loadings run down the diagonal."""
    found = ranking.components
    strongest = [column for number in range(components) for column in found.strongest(number)[:_METRICS_A_COMPONENT]]
    suggested = [ranking.features.index(suggestion.feature) for suggestion in ranking.suggestions]
    return sorted(dict.fromkeys(strongest + suggested), key=found.home_of)


def _draw_variance(axes: "Axes", ranking: Ranking, components: int) -> None:
    percent = 100 * ranking.components.shares[:components]
    axes.bar_label(axes.bar(range(components), percent, color=_BLUE, label="each"), fmt="%.1f", fontsize=8, padding=3)
    axes.plot(percent.cumsum(), color="0.3", marker=".", label="cumulative")
    axes.set(ylabel="variance explained, %", ylim=(0, 110))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2)


def _draw_loadings(axes: "Axes", ranking: Ranking, components: int, columns: list[int]) -> None:
    loadings = ranking.components.loadings[:components, columns].T
    largest = float(np.abs(loadings).max())
    axes.imshow(loadings, cmap="RdBu", vmin=-largest, vmax=largest, aspect="auto")
    for (row, number), loading in np.ndenumerate(loadings):
        if (strength := abs(loading) / largest) > 0.25:
            colour = "white" if strength > 0.6 else "black"
            axes.text(number, row, f"{loading:.2f}", ha="center", va="center", fontsize=7, color=colour)
    names = [ranking.features[column].name for column in columns]
    suggested = {suggestion.feature.name for suggestion in ranking.suggestions}
    axes.set_xticks(range(components), [f"PC{number + 1}" for number in range(components)])
    axes.set_yticks(range(len(names)), names, fontsize=9, parse_math=False)
    axes.set_xlabel("loadings; suggested metrics in bold")
    for label, name in zip(axes.get_yticklabels(), names, strict=True):
        label.set_fontweight("bold" if name in suggested else "normal")
