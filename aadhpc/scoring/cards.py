"""An examiner of what a job's GPUs did. Its limits come from reasoning, and not from a real card."""

import math
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Mask, true_runs
from aadhpc.core.use import IDLE_SHARE, CardUse
from aadhpc.core.verdict import Finding, Verdict
from aadhpc.jobs.cells import shares_a_gpu
from aadhpc.scoring.coverage import MIN_COVERAGE
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.telemetry.cards import Card, read_cards
from aadhpc.telemetry.presets import INTEGER_PIPES
from aadhpc.telemetry.source import Source

# A card works from this share of the time. One sample of its load covers a second or less, so a short lull is no rest.
_LEAST_BUSY, _SHORTEST_REST = 0.02, 300
# A card that worked for no more than this share of the run, and these seconds, has no say in the verdict.
_BRIEF_SHARE, _BRIEF_SECONDS = 0.05, 900

# Floating point is real from this share of the busy time, and it must be so in this share of the working steps.
_LEAST_FLOAT, _MOSTLY = 0.05, 0.75
# A card may count integer multiplications as FP32, so that pipe alone proves less than the others do.
_FP32_WEIGHT, _ASSUMED_INTEGER = 0.5, 0.2

_LEAST_INTEGER, _MOST_FP32_FOR_INTEGER, _MOST_OTHER_FLOAT = 0.2, 0.25, 0.02
# A search lasts this long, pauses for no longer than this, and is this share of the card's work.
_SHORTEST_SEARCH, _LONGEST_PAUSE, _LEAST_SEARCH_SHARE = 900, 60, 1 / 8
_STEADY_WITHIN, _STEADY_SHARE = 0.2, 0.8
_MOST_BYTES_A_SECOND = 50e6

_NAMES_KEPT_SECONDS = 600


class Search(NamedTuple):
    """A stretch of steady, integer-only work, with its mean use of that pipe and its mean traffic."""

    seconds: float
    integer: float
    traffic: float


class _Account(NamedTuple):
    """How one card spent the run, in seconds."""

    node: str
    cards: float
    seen: float
    resting: float
    working: float
    floating: float
    searches: list[Search]
    has_pipes: bool

    @property
    def searching(self) -> float:
        return sum(search.seconds for search in self.searches)


class GpuWork:
    """`source` gives the site's own monitoring. Without GPU metrics there, it changes nothing."""

    failure = "its GPUs were not examined"

    def __init__(self, source: Callable[[], Source]) -> None:
        self._source = source
        self._names: Collection[str] = ()
        self._names_at = -math.inf

    def check(self) -> None:
        """It has no settings."""

    def examine(self, verdict: Verdict, pair: Pair, neighbours: Neighbours) -> Verdict:
        job = verdict.job
        if not job.gpus or not job.span:
            return verdict
        if verdict.verdict == "unscored" and job.span[1] - job.span[0] < _SHORTEST_REST:
            return verdict  # nothing could be found, so the source is spared
        if not (use := use_of_cards(job, read_cards(self._source(), self._metric_names(), job))):
            return verdict
        verdict = replace(verdict, card_use=use)
        # A site's model that has seen the same pipe, and cleared the job, knows that site's work better.
        is_cleared = verdict.verdict == "normal" and INTEGER_PIPES & set(pair.model.settings.series.channel_names)
        if use.work != "integer" or is_cleared:
            return verdict
        return verdict.with_findings(Finding("gpu-integer", use.text))

    def _metric_names(self) -> Collection[str]:
        if time.monotonic() - self._names_at > _NAMES_KEPT_SECONDS:
            self._names, self._names_at = frozenset(self._source().metric_names()), time.monotonic()
        return self._names


def use_of_cards(job: Job, cards: Iterable[Card]) -> CardUse | None:
    """A search counts even if other cards, or other stretches, went unseen. None if no card was seen."""
    assert job.span, "a job with telemetry ran"
    if not (accounts := list(map(_account, cards))):
        return None
    if shares_a_gpu(job.extra.get("AllocTRES", "")):
        return CardUse("unseen", "it shared a GPU, whose metrics do not say whose work they show")
    run = job.span[1] - job.span[0]
    whole = [one for one in accounts if one.seen >= MIN_COVERAGE * run]
    idle = [one for one in whole if one.resting >= IDLE_SHARE * run]
    rested = sum(one.cards for one in idle), sum(one.cards * one.resting for one in idle)
    if searchers := [one for one in accounts if one.searching > _LEAST_SEARCH_SHARE * one.working]:
        return CardUse("integer", _describe_search(searchers, job), *rested)
    if round(seen := sum(one.cards for one in whole), 6) < job.gpus:
        of_which = f"{job.gpus - seen:.0f} of its {job.gpus} GPUs" if job.gpus > 1 else "its GPU"
        return CardUse("unseen", f"the telemetry of {of_which} is missing or has gaps", *rested)
    its = "its GPUs" if job.gpus > 1 else "its GPU"
    if not (used := [one for one in accounts if one.working > min(_BRIEF_SHARE * run, _BRIEF_SECONDS)]):
        return CardUse("idle", f"{its} did next to nothing", *rested)
    if doubtful := next((one for one in used if one.searches or one.floating < _MOSTLY * one.working), None):
        return CardUse("indistinct", _describe_doubt(doubtful), *rested)
    return CardUse("float", f"{its} did tensor or floating-point work", *rested)


def _account(card: Card) -> _Account:
    busy, integer, fp32 = card("busy"), card("integer"), np.nan_to_num(card("fp32"))
    other_floats = np.nansum([card("tensor"), card("fp16"), card("fp64")], axis=0)
    seen, floats = ~np.isnan(busy), other_floats + fp32
    load = np.fmax(busy, np.fmax(integer, floats))
    working = seen & (load >= _LEAST_BUSY)
    # Where the integer pipe is not exported, FP32 must outweigh what a search could bring with it.
    rival = np.where(np.isnan(integer), _ASSUMED_INTEGER * load * (other_floats < _LEAST_FLOAT * load), integer / 2)
    floating = working & (floats >= _LEAST_FLOAT * load) & (other_floats + _FP32_WEIGHT * fp32 >= rival)
    rests = [card.seconds[first:stop].sum() for first, stop in true_runs(seen & ~working)]
    seen_seconds, working_seconds, floating_seconds = (float(card.seconds @ one) for one in (seen, working, floating))
    resting = float(sum(rest for rest in rests if rest >= min(_SHORTEST_REST, IDLE_SHARE * card.seconds.sum())))
    traffic = card("sent") + card("received")
    has_pipes = ~np.isnan(integer + card("tensor") + card("fp32") + card("fp64") + traffic)
    only_integer = (
        (integer >= _LEAST_INTEGER) & (fp32 <= _MOST_FP32_FOR_INTEGER * integer) & (other_floats <= _MOST_OTHER_FLOAT)
    )
    searches = _searches(card, has_pipes & only_integer, traffic)
    spent = seen_seconds, resting, working_seconds, floating_seconds
    return _Account(card.node, card.cards, *spent, searches, bool(has_pipes.any()))


def _searches(card: Card, only_integer: Mask, traffic: Floats) -> list[Search]:
    """What crosses the bus in a pause counts too, since a sort takes in its next batch there."""
    stretches: list[tuple[int, int]] = []
    for first, stop in true_runs(only_integer):
        resumes = stretches and card.seconds[stretches[-1][1] : first].sum() <= _LONGEST_PAUSE
        stretches.append((stretches.pop()[0] if resumes else first, stop))
    searches = []
    for first, stop in stretches:
        if (seconds := float(card.seconds[first:stop].sum())) < _SHORTEST_SEARCH:
            continue
        integer, moved = card("integer")[first:stop], float(np.nanmean(traffic[first:stop]))
        level = float(np.nanmedian(integer))
        if np.mean(abs(integer - level) <= _STEADY_WITHIN * level) >= _STEADY_SHARE and moved <= _MOST_BYTES_A_SECOND:
            searches.append(Search(seconds, level, moved))
    return searches


def _describe_search(searchers: list[_Account], job: Job) -> str:
    worst = max(searchers, key=lambda one: one.searching)
    longest, count = max(worst.searches), round(sum(one.cards for one in searchers))
    which = f"{count} of its {job.gpus} GPUs" if job.gpus > 1 else "its GPU"
    return (
        f"{which} did steady, integer-only work with next to no transfers: for {longest.seconds / 60:,.0f} min on "
        f"{worst.node}, the integer pipe was {longest.integer:.0%} busy and "
        f"{longest.traffic / 1e6:.1f} MB/s crossed PCIe"
    )


def _describe_doubt(card: _Account) -> str:
    if not card.has_pipes:
        return f"a GPU on {card.node} was busy, and without metrics of all its pipes that could be any work"
    if card.searches:
        return (
            f"{card.searching / card.working:.0%} of a GPU's work on {card.node} looks like a search, which is little"
        )
    return f"a GPU on {card.node} did little floating-point work, but no long and steady search either"
