"""Judging a job by the probe's counts, in windows of equal work.

The score is what the model gives the most search-like eighth of the job. So abuse in a fifth of its time, or on a fifth
of its cores, decides it; a wrapper or a brief checksum does not; and it grows with neither length nor width.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Series
from aadhpc.core.verdict import Verdict
from aadhpc.learning.mix import Layout, Part, Steps, Work
from aadhpc.learning.quality import probability
from aadhpc.learning.windows import Windows
from aadhpc.scoring.coverage import Coverage
from aadhpc.scoring.mix_words import what_ran
from aadhpc.scoring.model import EVEN_ODDS, Model
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.observer import Observer
from aadhpc.scoring.stretch import find_stretch, sharpen, with_margins

DECIDING_SHARE = 1 / 8
# Less than that accuses nobody. But if it is this many seconds, and this share, the job is not called normal either.
_DOUBTFUL_SECONDS, _DOUBTFUL_SHARE = 120, 0.02
# Of a node's looks, at most this share may have been refused; and of its time, this share may be too thinly seen.
_MOST_REFUSED, _MOST_UNSEEN = 0.15, 0.5
# Most of a node's time may go to mixing bits in no way that the probe knows, with less than this share of floats.
_FEW_FLOATS = 0.05
_START_UP_SECONDS = 3


class _Scored(NamedTuple):
    part: Part
    steps: Steps
    windows: Windows
    seconds: Floats
    logits: Floats

    @property
    def log_odds(self) -> Floats:
        return self.logits[:, 1] - self.logits[:, 0]


@dataclass(frozen=True)
class _Node:
    """`windows` has the log odds of each, and the seconds that it stands for. `level` is the node's own score.

    `seconds` is all the time that counts, which is none for a node that the job left idle.
    """

    coverage: Coverage
    was_seen: bool
    windows: Floats
    seconds: float
    level: float
    stretch: tuple[float, float] | tuple[None, None] = None, None
    words: str = ""
    indistinct: str = ""
    undecoded: bool = False
    brief: str = ""


def judge_by_work(
    job: Job, series: Mapping[str, Iterable[Series]], model: Model, _: Neighbours, observer: Observer
) -> Verdict:
    """Abuse that was seen counts even if the probe missed other stretches, or other nodes."""
    assert job.span, "a job with telemetry ran"
    layout, threshold = Layout(model.settings.series), model.settings.threshold
    nodes = [_judge_node(node, layout.work(one, job.span[1]), layout, model, observer) for node, one in series.items()]
    least, worst = min(nodes, key=lambda node: node.coverage.share), max(nodes, key=lambda node: node.level)
    verdict = Verdict(job, "unscored", model.id, coverage=round(least.coverage.share, 4), probed=True)
    if not any(node.was_seen for node in nodes):
        detail = f"no probe reported from {least.coverage.node}" if not least.coverage.share else "no probe saw the job"
        return replace(verdict, reason="no-data", detail=detail, coverage=0)
    wanted = DECIDING_SHARE * sum(node.seconds for node in nodes)
    level = _level_of_top(np.concatenate([node.windows for node in nodes], axis=1), wanted)
    score = round(float(probability(level)), 6)
    start, end = worst.stretch
    scored = replace(verdict, score=score, node=worst.coverage.node, window_start=start, window_end=end)
    if score >= threshold:
        return replace(scored, verdict="suspect", detail=worst.words)
    if shortfall := least.coverage.incomplete():
        return replace(verdict, reason=shortfall.reason, detail=shortfall.detail)
    if undecoded := next((node.coverage.node for node in nodes if node.undecoded), None):
        return replace(verdict, reason="partial-data", detail=f"the probe on {undecoded} read no instructions")
    return _short_of_suspect(scored, nodes, worst, threshold)


def _short_of_suspect(verdict: Verdict, nodes: Sequence[_Node], worst: _Node, threshold: float) -> Verdict:
    unsure = replace(verdict, verdict="unsure")
    if indistinct := next((node.indistinct for node in nodes if node.indistinct), None):
        return replace(unsure, reason="indistinct", detail=indistinct)
    if (verdict.score or 0) >= EVEN_ODDS:
        detail = f"{worst.words}, but its score is below the model's threshold of {threshold:.3g}"
        return replace(unsure, reason="inconclusive", detail=detail)
    if brief := next((node.brief for node in nodes if node.brief), None):
        return replace(unsure, reason="inconclusive", detail=brief)
    idle = "it did next to nothing for most of its run" if worst.level == -np.inf else ""
    gaps = min((node.coverage for node in nodes), key=lambda coverage: coverage.share).describe_gaps()
    return replace(verdict, verdict="normal", detail=gaps or idle)


def _judge_node(node: str, work: Work, layout: Layout, model: Model, observer: Observer) -> _Node:
    cuts = ((part, steps := part.steps(), steps.windows()) for part in work.parts)
    parts = [_Scored(part, steps, *cut, model.logits(cut[0].values)) for part, steps, cut in cuts if cut]
    windows = np.concatenate([np.empty((2, 0)), *([one.log_odds, one.seconds] for one in parts)], axis=1)
    (log_odds, seconds), level = windows, _level_of_top(windows, DECIDING_SHARE * work.seconds)
    lead = max(parts, key=lambda one: one.seconds[one.log_odds >= level].sum(), default=None)

    coverage = Coverage(node, layout.names, work.step)
    for _ in observer.series(coverage.watch([work.shown(node, lead.part if lead else work.parts[0])])):
        pass
    counted = work.seconds * (level > -np.inf)
    indistinct = _unread(node, work, seconds.sum()) or _mixes_bits(node, work, [one.steps for one in parts], layout)
    judged = _Node(coverage, work.was_seen, windows, counted, level, indistinct=indistinct, undecoded=work.undecoded)
    if lead:
        observer.windows(lead.windows, lead.logits, np.ones(len(lead.logits), bool))
        first, stop = _stretch(lead, model)
        stretch = float(lead.steps.edges[first]), float(lead.steps.edges[stop])
        shares = dict(zip(layout.kinds, lead.steps.shares[first:stop].mean(axis=0).tolist(), strict=True))
        words, run = what_ran(shares, lead.part.share_of_cpu(*stretch)), (work.start, float(lead.part.edges[-1]))
        judged = replace(judged, stretch=with_margins(stretch, run, _START_UP_SECONDS), words=words)
    observer.end_node(coverage, counts=bool(lead), rank=level)
    searching = seconds[probability(log_odds) >= model.settings.threshold].sum()
    if searching >= max(_DOUBTFUL_SECONDS, _DOUBTFUL_SHARE * work.seconds):
        brief = f"{searching / work.seconds:.0%} of its time on {node} looks like a search, which is little of the job"
        judged = replace(judged, brief=brief)
    return judged


def _stretch(lead: _Scored, model: Model) -> tuple[int, int]:
    """The [first, stop) steps that stand out."""
    high = find_stretch(lead.windows.starts, lead.windows.ends, lead.log_odds)
    first, stop = lead.steps.edges.searchsorted([lead.windows.starts[high[0]], lead.windows.ends[high[-1]]]).tolist()
    return sharpen(model, lead.steps.shares, first, stop) if lead.log_odds.max() >= 0 else (first, stop)


def _level_of_top(windows: Floats, wanted: float) -> float:
    """The highest log odds that windows worth `wanted` seconds reach; minus infinity if all of them are worth less."""
    log_odds, seconds = windows
    order = np.argsort(-log_odds)
    enough = np.flatnonzero(np.cumsum(seconds[order]) >= wanted)
    return float(log_odds[order[enough[0]]]) if len(enough) and wanted else -np.inf


def _unread(node: str, work: Work, judged_seconds: float) -> str:
    """Why too little of the work was seen to call it normal, if so."""
    if work.outcomes["refused"] > max(_MOST_REFUSED * sum(work.outcomes.values()), 1):
        return f"much of its code on {node} could not be read: the reads were refused, or blocked"
    if sum(part.seconds.sum() for part in work.parts) - judged_seconds > _MOST_UNSEEN * work.seconds:
        cause = "its processes ended too soon to be read" if work.outcomes["gone"] > work.outcomes["decoded"] else ""
        return f"too little of its code on {node} was seen{': ' * bool(cause)}{cause}"
    return ""


def _mixes_bits(node: str, work: Work, parts: Sequence[Steps], layout: Layout) -> str:
    """Among the recorded programs, such code is a search about as often as it is not."""
    places, seconds = [layout.place(kind) for kind in ("mixing", "cryptographic", "well-fed", "float")], 0.0
    for steps in parts:
        mixing, known, fed, floats = steps.shares[:, places].T
        seconds += steps.seconds[(mixing - known > 0.5) & (fed < 0.5) & (floats < _FEW_FLOATS)].sum()
    if seconds <= work.seconds / 2:
        return ""
    return f"on {node} it mostly mixes bits and reads little, as random number generators and some searches both do"
