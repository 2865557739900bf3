"""The results as rows, for printing, files and pages."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from aadhpc.usage.categories.analysis import Usage
from aadhpc.usage.categories.choice import mean_ranks
from aadhpc.usage.categories.display import text_of, value_of
from aadhpc.usage.categories.features import PERCENTILES, group_means
from aadhpc.usage.categories.fields import Field

Row = dict[str, Any]

_NOTABLE = 0.5  # of a logarithm: about three times, or a third of, the typical job's
_MEDIAN = PERCENTILES.index(50)


def table_rows(usage: Usage, name: str, only: Collection[str], *, readable: bool = False) -> Iterator[Row]:
    return {
        "categories": category_rows(usage, only, readable=readable),
        "fields": field_rows(usage, usage.fields_named(only), readable=readable),
        "software": software_rows(usage.fields_named(only), readable=readable),
        "comparison": comparison_rows(usage),
        "filters": filter_rows(usage, readable=readable),
        "jobs": job_rows(usage, only),
    }[name]


def category_rows(usage: Usage, only: Collection[str] = (), *, readable: bool = False) -> Iterator[Row]:
    """The paper's table 3 is the means of the logarithms. Ten to that power is a geometric mean.

    Shares are of the kept jobs in the fields `only`, but traits are always against the whole site's.
    """
    shown, overall = usage.in_fields(only), np.nanmean(usage.features.points, axis=0)
    labels, work = usage.labels[shown], usage.cpu_time[usage.kept][shown]
    means, jobs = group_means(usage.features.points[shown], labels, len(usage.categories)), np.bincount(labels)
    work_by_category, all_work = np.bincount(labels, work), work.sum()
    for number in np.flatnonzero(jobs).tolist():
        logs = dict(zip(usage.features.used, means[number].tolist(), strict=True))
        row: Row = {"category": usage.categories[number], "jobs": int(jobs[number])}
        row["share"] = _share(jobs[number], len(labels), readable)
        row["cpu_time_share"] = _share(work_by_category[number], all_work, readable)
        if readable:
            row |= {feature.title: text_of(feature, log) for feature, log in logs.items()}
        else:
            row |= {feature.key: value_of(feature, log) for feature, log in logs.items()}
            row |= {f"mean_log_{feature.title.lower()}": _rounded(log) for feature, log in logs.items()}
        row["traits"] = ", ".join(
            feature.high if log > usual else feature.low
            for (feature, log), usual in zip(logs.items(), overall, strict=True)
            if abs(log - usual) >= _NOTABLE
        )
        yield row


def field_rows(usage: Usage, fields: Iterable[Field], *, readable: bool = False) -> Iterator[Row]:
    """What the bar and box plots show. A readable row has only the medians."""
    for field in fields:
        for number in np.flatnonzero(field.counts).tolist():
            row: Row = {"field": field.name, "category": usage.categories[number], "jobs": int(field.counts[number])}
            row["share"] = _share(field.counts[number], field.jobs, readable)
            for feature, box in zip(usage.features.used, field.boxes[number].tolist(), strict=True):
                if readable:
                    row[feature.title] = text_of(feature, box[_MEDIAN])
                else:
                    row |= {
                        f"{feature.key}_p{at}": value_of(feature, log) for at, log in zip(PERCENTILES, box, strict=True)
                    }
            yield row


def software_rows(fields: Iterable[Field], *, readable: bool = False) -> Iterator[Row]:
    for field in fields:
        for rank, (name, jobs) in enumerate(field.software, 1):
            share = _share(jobs, field.jobs, readable)
            yield {"field": field.name, "rank": rank, "software": name, "jobs": jobs, "share": share}


def comparison_rows(usage: Usage) -> Iterator[Row]:
    """An infinite Dunn index, of clusters that are single points, is given as none."""
    ranks = mean_ranks(usage.clustering.trials)
    for trial in usage.clustering.trials:
        yield {
            "method": trial.method,
            "k": trial.k,
            **{measure: _rounded(getattr(trial, measure)) for measure in ("connectivity", "dunn", "silhouette")},
            "largest_share": _rounded(trial.largest),
            "method_rank": _rounded(ranks[trial.method]),
            "chosen": trial is usage.clustering.chosen,
        }


def filter_rows(usage: Usage, *, readable: bool = False) -> Iterator[Row]:
    for outcome, jobs in {**usage.removed, "kept": len(usage.labels)}.items():
        yield {"filter": outcome, "jobs": jobs, "share": _share(jobs, len(usage.history), readable)}


def job_rows(usage: Usage, only: Collection[str] = ()) -> Iterator[Row]:
    """Only the jobs that pass the filters have a category."""
    usage.history.require("listing each job's category", "job_id")
    shown = usage.in_fields(only)
    batches = usage.history.table.select(["job_id"]).filter(usage.kept).filter(shown).to_batches(65_536)
    job_ids = (job_id for batch in batches for job_id in batch[0].to_pylist())
    for job_id, label in zip(job_ids, usage.labels[shown].tolist(), strict=True):
        yield {"job_id": job_id, "category": usage.categories[label]}


def _share(part: float, whole: float, readable: bool) -> str | float | None:
    if not whole:
        return None
    if readable:
        return "<0.1%" if 0 < part < 0.001 * whole else f"{part / whole:.1%}"
    return _rounded(part / whole)


def _rounded(value: float) -> float | None:
    return round(float(value), 6) if math.isfinite(value) else None
