"""Spending one accepted rate of under-estimates over many jobs, where it buys the most accuracy.

Each job gets the time that maximises its expected accuracy less a price times its chance of being killed. The price is
steered by how the advice so far has turned out.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from aadhpc.core.times import DAY
from aadhpc.usage.advice import grid
from aadhpc.usage.advice.grid import CELLS, Singles
from aadhpc.usage.advice.runtime_model import Forecast
from aadhpc.usage.advice.timeline import Past, Rows, Timeline, key_of, place_in_run, previous

PRICES = np.geomspace(0.08, 400, 63, dtype=np.float32)
# How many earlier jobs' outcomes set the price, and how many jobs the model's own word counts for beside them.
WINDOW, _TRUST_IN_MODEL = 3000, 100

_JOBS_AT_ONE_PRICE = 16
# The price doubles for a user whose open jobs could use up this share of the kills allowed so far.
_CROWD = 0.1
# A surplus or lack of kills is made good over this share of the jobs so far.
_HORIZON, _LEAST_HORIZON = 0.06, 200
# Kills held in reserve: a share of those allowed, and standard deviations of those within the horizon; up to a share.
_MARGIN, _DEVIATIONS, _LARGEST_RESERVE = 0.01, 2.0, 0.2
_LEAST_JOBS = 1000


class Offers(NamedTuple):
    """Jobs × prices, the last of which is infinite and buys the whole request."""

    seconds: Singles
    risk: Singles  # if the job ends within its request


def surcharges(jobs: Timeline, first: int, rate: float) -> Singles:
    """A factor on each job's price. A user's open jobs tend to be killed together, and could spend the whole rate."""
    key = key_of(jobs.user, jobs.limit)
    still_open = place_in_run(key, previous(key) < 0) - Past(jobs, key, jobs.end).count()
    allowed = rate * (np.maximum(np.arange(len(jobs)) - first, 0) + _LEAST_JOBS)
    return np.asarray(1 + still_open / (_CROWD * allowed), dtype=np.float32)


def offers(forecast: Forecast, rate: float, surcharge: Singles) -> Offers:
    """No job bears a risk over the square root of the rate, however much its sacrifice would flatter the mean."""
    tops = grid.top_of(np.arange(CELLS), forecast.width[:, None]).astype(np.float32)
    risk = np.maximum(1 - np.cumsum(forecast.chances, axis=1), 0)
    risk[:, -1] = 0
    # A killed job leaves the mean of accuracy, and is no zero in it.
    worth = np.cumsum(forecast.chances * tops, axis=1) / tops + risk
    worth[risk > rate**0.5] = -np.inf
    cost = surcharge[:, None] * risk
    best = [(worth - price * cost).argmax(axis=1) for price in PRICES]
    chosen = np.column_stack([*best, np.full(len(tops), CELLS - 1)])
    return Offers(np.ceil(np.take_along_axis(tops, chosen, axis=1)), np.take_along_axis(risk, chosen, axis=1))


def choose_prices(jobs: Timeline, offered: Offers, overrun: Singles, first: int, rate: float) -> Rows:
    """The offer to take for each job from `first` on. Offers begin earlier, so that the first price is informed too."""
    lead = len(jobs) - len(overrun)
    submit, end, runtime, correct = jobs.submit[lead:], jobs.end[lead:], jobs.runtime[lead:], jobs.correct[lead:]
    batches = key_of(jobs.user, jobs.submit // DAY)[lead:]
    by_end = np.flatnonzero(correct)[np.argsort(end[correct], kind="stable")]
    ends = end[by_end]
    kills = np.zeros((len(by_end) + 1, len(PRICES) + 1), dtype=np.int32)
    np.cumsum(runtime[by_end, None] > offered.seconds[by_end], axis=0, out=kills[1:])

    taken, unsettled, ledger = np.zeros(len(submit), dtype=np.intp), np.arange(0), _Ledger(rate)
    for row in range(first - lead, len(submit), _JOBS_AT_ONE_PRICE):
        over = end[unsettled] < submit[row]
        ended, unsettled = unsettled[over & correct[unsettled]], unsettled[~over]
        ledger.settle(len(ended), batches[ended[runtime[ended] > offered.seconds[ended, taken[ended]]]])
        # Long jobs end late, and they are the ones that get killed. So open jobs count too, at their own risk.
        will_count = 1 - overrun[unsettled]
        aim = ledger.aim(float(will_count.sum()), float(offered.risk[unsettled, taken[unsettled]] @ will_count))

        known = int(np.searchsorted(ends, submit[row]))
        oldest = max(known - WINDOW, 0)
        expected = offered.risk[max(row - _TRUST_IN_MODEL, 0) : row + 1].mean(axis=0)
        rates = (kills[known] - kills[oldest] + _TRUST_IN_MODEL * expected) / (known - oldest + _TRUST_IN_MODEL)
        priced = np.arange(row, min(row + _JOBS_AT_ONE_PRICE, len(submit)))
        taken[priced] = np.argmax(np.append(rates[:-1] <= aim, True))
        unsettled = np.append(unsettled, priced)
    return taken[first - lead :]


class _Ledger:
    """The advised jobs that have ended. A batch is what one user submitted on one day."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._jobs = self._killed = self._squares = 0
        self._killed_in: Counter[int] = Counter()

    def settle(self, jobs: int, batches_of_killed: Rows) -> None:
        self._jobs += jobs
        self._killed += len(batches_of_killed)
        for batch in batches_of_killed.tolist():
            self._squares += 2 * self._killed_in[batch] + 1
            self._killed_in[batch] += 1

    def aim(self, open_jobs: float, open_kills: float) -> float:
        """The rate for the next jobs that brings the whole to just under the accepted one."""
        rate, jobs = self._rate, self._jobs + open_jobs
        horizon = max(_LEAST_HORIZON, _HORIZON * jobs)
        # Kills that come in batches vary that much more. Until some are seen, four are taken to come together.
        together = (self._squares + 20) / (self._killed + 5)
        reserve = _MARGIN * rate * jobs + _DEVIATIONS * (together * rate * (1 - rate) * horizon) ** 0.5
        reserve = min(reserve, _LARGEST_RESERVE * rate * max(jobs, _LEAST_JOBS))
        surplus = self._killed + open_kills + reserve - rate * jobs
        return float(np.clip(rate - surplus / horizon, rate / 5, rate * 1.4))
