"""Which unlabelled jobs look like the known abuse, and so must not be taught as normal.

A job does if some neighbourhood of it holds a far larger share of the abuse than of the other jobs. That needs no
model, so it does not depend on what the live one can see, and it runs without the `train` extra.
"""

import logging
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from aadhpc.core.errors import listing
from aadhpc.core.series import Floats, Mask
from aadhpc.learning.mix import Layout
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.fitting import MIN_JOBS_A_LABEL
from aadhpc.training.mix_sampler import parts_of
from aadhpc.training.subsets import write_subset

_TIMES_AS_DENSE = 2
# Added to the share of other jobs, so that one chance neighbour is not enough.
_LEAST_SHARE = 0.01
# A level counts for less than how it moves, because the same program runs at many sizes.
_LEVEL_WEIGHT = 0.5
# The decoys' levels say nothing of a job that is this many times as large, so its shape alone decides.
_LARGER = 2
# Ranks hide how wide a gap is. So a job is unlike all the decoys if half of its channels jitter this much more.
_TIMES_AS_RESTLESS, _SLIGHT_JITTER = 3, 0.01
_MOST_ABUSE, _MOST_OTHERS = 300, 1500

log = logging.getLogger(__name__)


def without_lookalikes(dataset: Dataset, unlabelled: Collection[str]) -> Dataset:
    """Take them out of the dataset's folder, and say so."""
    if not (found := {example.job.key: example.job_id for example in lookalikes(dataset, unlabelled)}):
        return dataset
    log.warning(
        "%d unlabelled jobs look like the decoys, and are left out: %s; a model is likely to call such jobs suspect, "
        "so settle some with `aad label`",
        len(found),
        listing(found.values()),
    )
    (folder,) = dataset.folders
    return write_subset(folder, dataset, (example for example in dataset.examples if example.job.key not in found))


def lookalikes(dataset: Dataset, unlabelled: Collection[str]) -> list[Example]:
    """`unlabelled` has the keys of the runs that are only taken to be normal."""
    described = [(example, found) for example in dataset.examples if (found := _describe(dataset, example)) is not None]
    examples = [example for example, _ in described]
    is_abuse = np.array([example.label == "abuse" for example in examples])
    if is_abuse.sum() < MIN_JOBS_A_LABEL or is_abuse.all():
        return []
    traits, weights = np.array([found for _, found in described]), _weights(examples)
    asked = np.array([example.job.key in unlabelled for example in examples])
    if dataset.spec.is_probes:
        alike = _is_among_abuse(traits, asked, is_abuse, weights)
    else:
        levels, shapes = traits[:, 0], _ranks(traits[:, 1:].reshape(len(traits), -1))
        jitters = traits[:, 2]
        asked &= (jitters > _TIMES_AS_RESTLESS * jitters[is_abuse].max(axis=0) + _SLIGHT_JITTER).mean(axis=1) < 0.5
        alike = _is_among_abuse(np.hstack([_LEVEL_WEIGHT * _ranks(levels), shapes]), asked, is_abuse, weights)
        largest = levels[is_abuse].max(axis=0)
        is_larger = ((levels > _LARGER * largest) & (largest > 0)).any(axis=1)
        alike |= _is_among_abuse(shapes, asked & is_larger, is_abuse, weights)
    return [example for example, is_alike in zip(examples, alike, strict=True) if is_alike]


def _describe(dataset: Dataset, example: Example) -> Floats | None:
    """The probe's shares; or each channel's level, spread and jitter, which a job's start and end do not move."""
    if dataset.spec.is_probes:
        parts = list(parts_of(dataset, example, Layout(dataset.spec)))
        return np.sqrt(max(parts, key=lambda part: part[1])[0].mean(axis=0)) if parts else None
    pieces = (piece for one in example.series if one.is_usable for piece in dataset.labelled_pieces(example, one))
    if (values := next((rows for piece in pieces if len(rows := piece.values[piece.complete]) > 1), None)) is None:
        return None
    size = np.abs(values).mean(axis=0, dtype=float) + 1e-30
    low, level, high = np.percentile(values, [15, 50, 85], axis=0)
    return np.array([level, (high - low) / size, np.percentile(np.abs(np.diff(values, axis=0)), 75, axis=0) / size])


def _ranks(columns: Floats) -> Floats:
    """From 0 to 1, so that every metric counts alike whatever its unit. Equal values get the same."""
    ranks = [
        ordered.searchsorted(column) + ordered.searchsorted(column, "right")
        for column, ordered in zip(columns.T, np.sort(columns, axis=0).T, strict=True)
    ]
    return np.asarray(np.column_stack(ranks) / (2 * len(columns)))


def _weights(examples: Sequence[Example]) -> Floats:
    """One user's n jobs weigh as much as √n others, so that a flood of miners cannot vouch for itself."""
    sizes = Counter((example.label, example.user) for example in examples)
    return np.array([sizes[example.label, example.user] ** -0.5 for example in examples])


def _is_among_abuse(points: Floats, asked: Mask, is_abuse: Mask, weights: Floats) -> Mask:
    random = np.random.default_rng(0)
    abuse = random.permutation(np.flatnonzero(is_abuse))[:_MOST_ABUSE]
    others = random.permutation(np.flatnonzero(~is_abuse))[:_MOST_OTHERS]
    shares_of_abuse, of_abuse, of_others = np.arange(1, len(abuse) + 1) / len(abuse), points[abuse], points[others]
    found = np.zeros(len(points), bool)
    for job in np.flatnonzero(asked):
        radii, distances = np.sort(np.abs(of_abuse - points[job]).sum(axis=1)), np.abs(of_others - points[job]).sum(1)
        within = np.bincount(radii.searchsorted(distances), weights[others] * (others != job), len(radii) + 1)
        shares_of_others = within[:-1].cumsum() / max(within.sum(), 1e-9)
        found[job] = (shares_of_abuse >= _TIMES_AS_DENSE * (shares_of_others + _LEAST_SHARE)).any()
    return found
