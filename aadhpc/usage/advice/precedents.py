"""The earlier jobs that a job's runtime may repeat, and what was known of each at its submission.

They are all its user's own, so a user who may see nobody else's jobs gets the same forecast.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Mask
from aadhpc.core.times import DAY, HOUR
from aadhpc.usage.advice import grid
from aadhpc.usage.advice.grid import AT_LIMIT, BROAD, CELLS, NARROW, SHARP, WIDE, Singles
from aadhpc.usage.advice.timeline import SHORTEST, Past, Rows, Timeline, key_of, place_in_run, previous

PRECEDENTS, SUGGESTIONS = 32, 9

_BURST_GAP = 120
_MANY = 300  # jobs: to count further would only measure how far back the history goes
# This many finished jobs of a job's own size put aside the timeouts of other sizes.
_ENOUGH_OF_A_SIZE = 3
_WELL_WITHIN = 0.9
# Shapes that need no precedent: bumps all along the grid, a few just under the request, and the request itself.
_BACKGROUND = np.array(
    [*(BROAD + np.arange(15, CELLS, 32)), *(NARROW + CELLS - np.array([1, 6, 12])), SHARP + CELLS - 1, AT_LIMIT]
)


class Evidence(NamedTuple):
    """For a batch of jobs. Each precedent suggests a few shapes; those come first, and the background's last."""

    precedents: Rows  # jobs × PRECEDENTS, -1 for none
    of_job: Singles  # jobs × features
    of_pairs: Singles  # jobs × PRECEDENTS × features
    likeness: Singles  # jobs × PRECEDENTS: a rule of thumb, summing to 1
    shapes: Rows  # jobs × shapes
    priors: Singles  # jobs × shapes: log weights before anything is learnt


class Precedents:
    def __init__(self, jobs: Timeline) -> None:
        self.jobs = jobs
        ran = ~np.isnan(jobs.runtime)
        self._limit = key_of(jobs.limit)
        self._twin = key_of(jobs.user, self._limit, jobs.size, jobs.gpus, jobs.name, jobs.partition, jobs.extras)
        # Each source, with how many of its latest jobs it offers, and how far apart in the line they stand.
        self._sources = [
            (Past(jobs, self._twin, jobs.end, ran), 24, 1.0),
            (Past(jobs, key_of(jobs.user, jobs.gpus > 0), jobs.end, ran), 24, 1.0),
            (Past(jobs, key_of(jobs.user, self._limit), jobs.end, jobs.correct), 16, 1.5),
            (Past(jobs, key_of(jobs.user, jobs.name), jobs.end, jobs.correct), 8, 2.0),
            (Past(jobs, key_of(jobs.user, jobs.size, jobs.stem), jobs.end, jobs.correct), 8, 2.0),
            (Past(jobs, key_of(jobs.user, jobs.size, jobs.gpus), jobs.end, jobs.correct), 8, 2.0),
            (Past(jobs, jobs.user, jobs.end, ran), 8, 4.0),
        ]
        line = np.concatenate([pace * np.arange(count) for _, count, pace in self._sources])
        self._line = np.argsort(line, kind="stable")

        self.ceiling = np.maximum(np.where(np.isnan(jobs.limit), _generous_limit(jobs), jobs.limit), SHORTEST + 1)
        self.width = grid.cell_width(self.ceiling)
        self._log_ceiling, self._log_size = np.log(self.ceiling), np.log(jobs.size)
        before = previous(jobs.user)
        gap = np.where(before < 0, 365 * DAY, jobs.submit - jobs.submit[before])
        self._log_gap = np.log1p(gap)
        self._follows = np.where(before < 0, -1, self._twin[before])
        self._serial = place_in_run(jobs.user, before < 0)
        self.place_in_burst = place_in_run(jobs.user, gap > _BURST_GAP)
        self._of_job = self._job_features()

    def evidence(self, rows: Rows) -> Evidence:
        jobs, job, others = self.jobs, rows[:, None], self._choose(rows)
        real, now = others >= 0, jobs.submit[job]
        # Row -1 is the history's last job, of which nothing may show.
        ran, end = np.where(real, jobs.runtime[others], 1), np.where(real, jobs.end[others], now)
        log_ran = np.log(np.fmax(ran, 1)).astype(np.float32)

        def same(column: NDArray[Any]) -> NDArray[np.bool_]:
            return np.asarray(column[others] == column[job])

        twin, same_limit, other_gpus = same(self._twin), same(self._limit), ~same(jobs.gpus)
        same_size, same_name = same(jobs.size), same(jobs.name)
        hit_limit, crashed = real & jobs.hit_limit[others], ran <= SHORTEST
        longer_limit = real * (self._log_ceiling[job] - self._log_ceiling[others])
        larger = real * (self._log_size[job] - self._log_size[others])
        since = np.log1p(real * (self._serial[job] - self._serial[others]).clip(0))
        thumb = 2 + 1.5 * same_limit + same_size + 1.5 * same_name - 2.0 * other_gpus - 0.7 * since - 3.0 * crashed
        thumb = np.where(real, thumb, -30).astype(np.float32)
        likeness = np.exp(thumb)
        likeness /= likeness.sum(axis=1, keepdims=True)

        of_pairs = [
            *(real, twin, same_limit, same_size, same_name, same(jobs.stem), same(jobs.partition), same(jobs.extras)),
            *(other_gpus, same(self._follows), same(self.place_in_burst)),
            *(hit_limit, crashed, jobs.failed[others], jobs.stopped[others]),
            *(np.tanh(longer_limit), np.abs(longer_limit) / 2, np.tanh(larger), np.abs(larger) / 2),
            (log_ran - 7) / 3,
            (log_ran - self._log_ceiling[job]) / 3,
            np.exp(np.minimum(log_ran - self._log_ceiling[others], 0)),
            log_ran >= self._log_ceiling[job],
            (np.log1p(now - end) - 9) / 3,
            (np.log1p(np.abs(now - jobs.submit[others])) - 10) / 3,
            since / 2 - 1,
            np.abs(self._log_gap[job] - self._log_gap[others]) / 4,
            *(kind / np.maximum(np.cumsum(kind, axis=1), 1) for kind in (twin, real, same_limit)),
            np.sqrt(likeness) * 3,
            *_agreement(log_ran, likeness),
        ]
        features = np.array(of_pairs, dtype=np.float32) * real

        width = self.width[job]
        repeat, in_proportion = grid.cell_of(log_ran, width), grid.cell_of(log_ran + longer_limit, width)
        suggested = [
            *(repeat + bump for bump in (SHARP, NARROW, BROAD, WIDE)),
            *(in_proportion + bump for bump in (NARROW, BROAD)),
            grid.cell_of(log_ran - larger, width) + BROAD,
            grid.cell_of(log_ran + 1, width) + WIDE,
            np.full_like(repeat, AT_LIMIT),
        ]
        priors = np.repeat(thumb[:, :, None], SUGGESTIONS, axis=2)
        priors[:, :, -1] += np.where(hit_limit, 3, -2)
        background = np.broadcast_to(_BACKGROUND, (len(rows), len(_BACKGROUND)))
        return Evidence(
            others,
            self._of_job[rows],
            np.moveaxis(features, 0, 2),
            likeness,
            np.hstack([np.stack(suggested, axis=2).reshape(len(rows), -1), background]),
            np.hstack([priors.reshape(len(rows), -1), np.full(background.shape, 2, dtype=np.float32)]),
        )

    def most_overrun(self, rows: Rows, others: Rows) -> Floats:
        """If n jobs of a job's size have all finished well within its request, it is at worst one of n + 1.

        From a short history, the network may have learnt by heart that a user's jobs time out.
        """
        jobs, job = self.jobs, rows[:, None]
        like = (others >= 0) & jobs.ran_its_course[others] & jobs.are_like_in_size(others, job)
        close = jobs.hit_limit[others] | (jobs.runtime[others] > _WELL_WITHIN * self.ceiling[job])
        count = like.sum(axis=1)
        return np.where((count >= _ENOUGH_OF_A_SIZE) & ~(like & close).any(axis=1), 1 / (count + 1), 1)

    def _choose(self, rows: Rows) -> Rows:
        """The first distinct jobs in the line, the newest submission first."""
        offered = np.hstack([past.latest(rows, count) for past, count, _ in self._sources])[:, self._line]
        length = offered.shape[1]
        job, place = np.divmod(np.sort(offered * length + np.arange(length), axis=1), length)
        spare = (job < 0) | (np.diff(job, axis=1, prepend=-1) == 0)
        spare |= self._beside_the_point(rows[:, None], job, ~spare)
        first = np.argsort(np.where(spare, length, place), axis=1, kind="stable")[:, :PRECEDENTS]
        return np.sort(np.take_along_axis(np.where(spare, -1, job), first, axis=1), axis=1)[:, ::-1]

    def _beside_the_point(self, job: Rows, others: Rows, real: Mask) -> Mask:
        """A rule, since the network sees too few such cases to learn them, and a short history shows it none."""
        jobs = self.jobs
        same_kind = (jobs.gpus[others] > 0) == (jobs.gpus[job] > 0)
        like_size = jobs.are_like_in_size(others, job)
        telling, hit_limit = real & jobs.ran_its_course[others], jobs.hit_limit[others]
        knows_kind = (telling & same_kind).any(axis=1, keepdims=True)
        knows_size = (telling & like_size & ~hit_limit).sum(axis=1, keepdims=True) >= _ENOUGH_OF_A_SIZE
        return np.asarray((knows_kind & ~same_kind) | (knows_size & ~like_size & hit_limit))

    def _job_features(self) -> Singles:
        jobs = self.jobs
        angle = 2 * np.pi * (jobs.submit % DAY) / DAY
        twins, own = self._sources[0][0].count(), self._sources[1][0].count()
        twins_submitted = place_in_run(self._twin, previous(self._twin) < 0)
        columns = [
            np.ones(len(jobs)),
            (self._log_ceiling - 9) / 2,
            np.isnan(jobs.limit),
            jobs.limit % HOUR == 0,
            self._log_size / 2 - 1,
            (self._log_gap - 6) / 3,
            self._follows == self._twin,
            np.log1p(self.place_in_burst) / 2,
            np.log1p(np.minimum(twins, _MANY)) / 2 - 1,
            np.log1p(np.minimum(own, _MANY)) / 2 - 2,
            jobs.gpus > 0,
            np.log1p(np.maximum(twins_submitted - Past(jobs, self._twin, jobs.end).count(), 0)) / 2,
            np.sin(angle) / 2,
            np.cos(angle) / 2,
        ]
        return np.array(columns, dtype=np.float32).T.copy()


def _agreement(log_ran: Singles, likeness: Singles) -> list[NDArray[Any]]:
    """How each precedent's runtime stands among the others'."""
    apart = log_ran[:, :, None] - log_ran[:, None, :]
    distance, weights = np.abs(apart), likeness[:, :, None]
    rest = np.maximum(1 - likeness, 1e-3)
    near = [((distance < reach).astype(np.float32) @ weights)[:, :, 0] - likeness for reach in (0.02, 0.1, 0.4)]
    likeliest = np.take_along_axis(log_ran, likeness.argmax(axis=1)[:, None], axis=1)
    return [
        *(2 * np.sqrt((share / rest).clip(0, 1)) for share in near),
        (np.sign(apart) @ weights)[:, :, 0],
        np.log((distance @ weights)[:, :, 0] + 0.01) / 2,
        np.log(np.abs(log_ran - likeliest) + 0.01) / 3,
    ]


def _generous_limit(jobs: Timeline) -> Floats:
    """Where the grid ends for a job with no limit: at four times its user's longest runtime so far, or a day."""
    return np.asarray(np.maximum(4 * Past(jobs, jobs.user, jobs.end).largest(jobs.runtime), DAY))
