"""The paper's figures: a user's series, a user's Betti curves and the reference's; and the grades of all users."""

import hashlib
import re
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from aadhpc.core.series import Floats
from aadhpc.core.text import printable
from aadhpc.usage.profiles.grading import BOUNDS, GRADES, Grading, Profile
from aadhpc.usage.profiles.series import PARTITION, SiteSeries
from aadhpc.usage.profiles.topology import SCALES, scales_in_use

_BLUE, _GREY, _RED = "#2166ac", "0.45", "#b8321f"
_JOBS_SHOWN = 100
_LONGEST_NAME = 40


def figures(site: SiteSeries, grading: Grading, shown: Sequence[Profile]) -> Iterator[tuple[str, Figure]]:
    """Each with a name for its file. `shown` are the users who get figures of their own."""
    if grading.reference is not None:
        yield "reference", _betti_figure("the reference profile", grading.reference)
        yield "desirability", _grades_figure(grading)
    for profile in shown:
        name, stem = printable(profile.user)[:_LONGEST_NAME], _file_stem(profile.user)
        yield f"{stem}-series", _series_figure(name, site, profile.user)
        if profile.curves is not None:
            title = f"user {name}" + (f": {profile.desirability:.3f}, {profile.grade}" if profile.grade else "")
            yield f"{stem}-betti", _betti_figure(title, profile.curves, grading.reference)


def one_of_each_grade(grading: Grading) -> list[Profile]:
    """The busiest user of each."""
    by_jobs = sorted(grading.profiles, key=lambda profile: profile.jobs)
    return list({profile.grade: profile for profile in by_jobs if profile.grade}.values())


def _series_figure(name: str, site: SiteSeries, user: str) -> Figure:
    series, features = site.users[user], list(dict.fromkeys(site.features))
    values = np.where(series.value_gaps[-_JOBS_SHOWN:], np.nan, series.values[-_JOBS_SHOWN:])
    jobs = np.arange(len(series) - len(values), len(series)) + 1
    figure = Figure(figsize=(8, 1 + 0.9 * len(features)), layout="constrained")
    figure.suptitle(f"The last {len(values)} jobs of user {name}", parse_math=False)
    rows = figure.subplots(len(features), sharex=True, squeeze=False)[:, 0]
    for axes, feature in zip(rows, features, strict=True):
        own = values[:, [column == feature for column in site.features]]
        if feature == PARTITION:
            axes.plot(jobs, np.where(own.any(axis=1), own.argmax(axis=1), own.shape[1]), ".", color=_BLUE)
            axes.set_yticks([])
        else:
            _draw_numbers(axes, jobs, own[:, 0])
        axes.set_ylabel(feature + ", s" * ("time" in feature), rotation=0, ha="right", va="center")
    rows[-1].set_xlabel("job, in the order in which they ended")
    return figure


def _draw_numbers(axes: Axes, jobs: NDArray[np.signedinteger], doublings: Floats) -> None:
    if np.isnan(doublings).all():
        axes.text(0.5, 0.5, "not recorded", ha="center", va="center", transform=axes.transAxes)
        axes.set_yticks([])
        return
    axes.plot(jobs, 2.0**doublings, ".-", color=_BLUE, linewidth=0.6)
    axes.set_yscale("log")
    logs = doublings * np.log10(2)
    axes.set_ylim(10 ** np.floor(np.nanmin(logs) - 0.05), 10 ** np.ceil(np.nanmax(logs) + 0.05))
    axes.minorticks_off()


def _betti_figure(whose: str, curves: Floats, reference: Floats | None = None) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    figure.suptitle(f"Mean Betti curves of {whose}", parse_math=False)
    shown = scales_in_use(np.array([curves] if reference is None else [curves, reference]))
    for dimension, axes in enumerate(figure.subplots(1, 2)):
        axes.step(SCALES[:shown], curves[dimension, :shown], where="post", color=_BLUE, label="user")
        if reference is not None:
            axes.step(SCALES[:shown], reference[dimension, :shown], where="post", color=_GREY, label="reference")
            axes.legend(frameon=False)
        axes.set(xlabel="distance, in doublings", ylabel=("β₀, components", "β₁, loops")[dimension], ylim=(0, None))
    return figure


def _grades_figure(grading: Grading) -> Figure:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    figure.suptitle("Desirability of each user; those of the reference are red")
    left, right = figure.subplots(1, 2, sharey=True)
    _scatter(left, grading.profiles, "success_rate", "share of jobs that completed")
    _scatter(right, grading.profiles, "request_error", "request error: mean |ln(time limit / runtime)|")
    left.set(ylabel="desirability", ylim=(-0.02, 1), yticks=[0, *BOUNDS, 1])
    grades = right.secondary_yaxis("right")
    grades.set_yticks((np.array([0, *BOUNDS]) + np.array([*BOUNDS, 1])) / 2, GRADES)
    grades.tick_params(length=0)
    return figure


def _scatter(axes: Axes, profiles: Sequence[Profile], measure: str, label: str) -> None:
    known = [profile for profile in profiles if profile.grade and getattr(profile, measure) is not None]
    known.sort(key=lambda profile: profile.in_reference)
    colours = [_RED if profile.in_reference else _BLUE for profile in known]
    axes.scatter([getattr(one, measure) for one in known], [one.desirability or 0 for one in known], 14, colours)
    if not known:
        axes.text(0.5, 0.5, "not recorded", ha="center", transform=axes.transAxes)
    axes.set_xlabel(label)
    axes.grid(axis="y", color="0.85")
    axes.set_axisbelow(True)


def _file_stem(user: str) -> str:
    """A name that is not plain gets a digest, so that two users never share a file."""
    if re.fullmatch(rf"[a-z0-9_.-]{{1,{_LONGEST_NAME}}}", user):
        return f"user-{user}"
    return f"user-{re.sub(r'[^0-9A-Za-z_]', '-', user[:24])}+{hashlib.sha256(user.encode()).hexdigest()[:8]}"
