"""From a source and a sample of it to principal components and a few metrics that stand for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np
from msgspec.structs import replace

from aadhpc.core.config import SeriesConfig
from aadhpc.core.errors import InputError, listing
from aadhpc.core.metrics import Kind, Metric, SeriesSpec
from aadhpc.core.progress import Show, show_nothing
from aadhpc.core.series import Floats
from aadhpc.telemetry.absence import why_no_samples, why_nothing_between
from aadhpc.telemetry.choice import choose_spec
from aadhpc.telemetry.presets import preset_named
from aadhpc.telemetry.source import Source
from aadhpc.training.metrics.pca import Components, Moments, principal_columns, principal_components
from aadhpc.training.metrics.stretches import Stretch
from aadhpc.training.metrics.survey import CONSTANT, MOSTLY_MISSING, Feature, family_names, merge_siblings, survey

_FEWEST_ROWS = 30
_LEAST_PRESENCE = 0.5
# Memory grows with the square of this: 32 MB for each matrix.
_MOST_FEATURES = 2000


class Suggestion(NamedTuple):
    """`share` is the variance that it adds. Of siblings, `metric` is the one most like their mean, by `likeness`."""

    feature: Feature
    metric: Metric
    likeness: float
    component: int
    share: float


@dataclass(frozen=True, slots=True)
class Ranking:
    """`features` are the columns of the components' loadings."""

    spec: SeriesSpec
    features: list[Feature]
    components: Components
    suggestions: list[Suggestion]
    left_out: dict[str, list[str]]
    stretches: int
    rows: int


def candidates(source: Source, choice: SeriesConfig, *, narrowed: bool) -> tuple[Metric, ...]:
    """The chosen metrics if `narrowed`; otherwise all the source's, with the details that the choice gives."""
    if not narrowed:
        given = {_name_of(entry): entry for entry in choice.metrics}
        choice = replace(choice, metrics=tuple(given.get(name, name) for name in source.metric_names()))
        if not choice.metrics:
            raise InputError(f"{source.location} has no metrics")
    # Any step will do here, and giving one spares the search for it.
    return choose_spec(source, replace(choice, step=1), []).metrics


def rank_metrics(
    source: Source,
    metrics: Sequence[Metric],
    choice: SeriesConfig,
    stretches: Sequence[Stretch],
    count: int,
    progress: Show = show_nothing,
) -> Ranking:
    """Reads each stretch twice: to learn how to treat each metric, and then to sum up the covariance."""

    def shown(what: str, every: Sequence[Stretch]) -> Iterator[Stretch]:
        for done, stretch in enumerate(every):
            progress(what, done, len(every))
            yield stretch

    families = family_names(metric.name for metric in metrics)
    usable, with_data, left_out = survey(
        source, metrics, shown("Surveying", stretches), families, _described(metrics, choice)
    )
    if not with_data:
        jobs = [stretch.job for stretch in stretches]
        raise InputError(why_no_samples(source, metrics, jobs) if jobs else why_nothing_between(source, metrics))
    features = merge_siblings(usable, families)
    # A lone metric may yet prove constant, as the rate of an uptime does, and the message should say so.
    _check_number_of(features, left_out, fewest=1)
    spec = choose_spec(source, replace(choice, metrics=tuple(usable)), [stretch.job for stretch in with_data])

    moments, kin = Moments(len(features)), {feature.name: _Kin(feature) for feature in features}
    for stretch in shown("Correlating", with_data):
        for piece in stretch.series(source, spec):
            merged = np.column_stack([feature.values(piece.values) for feature in features])
            moments.add(merged)
            for feature, mean in zip(features, merged.T, strict=True):
                kin[feature.name].add(piece.values, mean)
    if moments.rows < _FEWEST_ROWS:
        raise InputError(
            f"too little data: {moments.rows} steps of {spec.step:g} s, and at least {_FEWEST_ROWS} are needed; "
            "give more jobs, a longer range or a shorter --step"
        )

    columns = []
    for column, (feature, presence, varies) in enumerate(zip(features, moments.presence, moments.varying, strict=True)):
        if presence >= _LEAST_PRESENCE and varies:
            columns.append(column)
        else:
            left_out[MOSTLY_MISSING if presence < _LEAST_PRESENCE else CONSTANT].append(feature.name)
    features = [features[column] for column in columns]
    _check_number_of(features, left_out, fewest=2)

    correlation = moments.correlation(columns)
    components = principal_components(correlation)
    stand_ins = [kin[feature.name].stand_in() for feature in features]
    # A configuration names one sensor and not the mean of many, so a family is worth what its stand-in tells of it.
    chosen = principal_columns(correlation, count, np.array([likeness**2 for _, likeness in stand_ins]))
    suggestions = [
        Suggestion(features[column], *stand_ins[column], components.home_of(column), share) for column, share in chosen
    ]
    return Ranking(spec, features, components, suggestions, dict(left_out), len(with_data), moments.rows)


class _Kin:
    """Finds the member of a family that follows the family's mean most closely."""

    def __init__(self, feature: Feature) -> None:
        self._feature = feature
        self._alone = len({metric.name for metric in feature.members}) == 1
        self._pairs = [] if self._alone else [Moments(2) for _ in feature.members]

    def add(self, series: Floats, mean: Floats) -> None:
        for pair, channel in zip(self._pairs, self._feature.channels, strict=False):
            pair.add(np.column_stack([series[:, channel], mean]))

    def stand_in(self) -> tuple[Metric, float]:
        if self._alone:
            return self._feature.members[0], 1.0
        likeness = [float(pair.correlation([0, 1])[0, 1]) if all(pair.varying) else 0.0 for pair in self._pairs]
        return self._feature.members[int(np.argmax(likeness))], max(likeness)


def _described(metrics: Sequence[Metric], choice: SeriesConfig) -> set[str]:
    """The metrics whose kind the user, a preset or the source has stated."""
    of_preset = preset_named(choice.preset).metrics if choice.preset else ()
    stated = {_name_of(entry) for entry in (*choice.metrics, *of_preset) if entry != _name_of(entry)}
    return stated | {metric.name for metric in metrics if metric != Metric(metric.name)}


def _name_of(entry: str | Metric) -> str:
    if isinstance(entry, Metric):
        return entry.name
    name, _, kind = entry.rpartition(":")
    return name if name and kind in get_args(Kind) else entry


def _check_number_of(features: Sequence[Feature], left_out: dict[str, list[str]], fewest: int) -> None:
    if len(features) > _MOST_FEATURES:
        raise InputError(
            f"{len(features)} metrics vary, and at most {_MOST_FEATURES} can be compared; narrow them with --metrics"
        )
    if len(features) < fewest:
        found = f"only {features[0].name} does" if features else "none does"
        reasons = "".join(f"; {reason}: {listing(names, 3)}" for reason, names in left_out.items())
        raise InputError(f"a ranking needs two or more metrics that vary, and {found}{reasons}")
