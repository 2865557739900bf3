"""Judging a run's windows in order, against what has been normal for that run. No true label is ever used."""

from collections import deque

import numpy as np

from aadhpc.core.series import Floats, Ints, Mask
from aadhpc.diagnosis.culprits import Account
from aadhpc.diagnosis.model import NO_PREDICTION, NOT_FAMILIAR, DiagnosisModel, Judged, Normal
from aadhpc.diagnosis.surroundings import Surroundings

# Windows that share no row are turns. One joins the normal when it and two more have passed with no anomaly, so the
# normal follows a job's phases, and stands still for as long as an anomaly lasts.
_TURNS_ON_TRIAL, _TURNS_REMEMBERED = 3, 20


class RunJudge:
    """Follows one node through one run. How its windows are divided among calls makes no difference."""

    def __init__(self, model: DiagnosisModel, node: str = "") -> None:
        self._model, self._node, self._step = model, node, model.settings.series.step
        self._is_rate = np.array([one.kind != "gauge" for one in model.settings.series.metrics for _ in one.channels()])
        self._settled = -np.inf
        self._forget()

    def _forget(self) -> None:
        # Each turn is kept with the time of its end.
        self._normal: deque[tuple[float, Floats]] = deque(maxlen=_TURNS_REMEMBERED)
        self._on_trial: list[tuple[float, Floats]] = []
        self._opened, self._into_turn, self._is_turn_sick = -np.inf, 0, False
        self._sick_turns = self._strange_turns = 0

    def judge(
        self, windows: Floats, ends: Floats, accounts: list[Account | None], around: Surroundings | None = None
    ) -> Judged:
        """Each window is one step after the one before."""
        is_whole = np.asarray(~(np.isnan(windows).any(axis=2) & self._model.used_channels).any(axis=1))
        judged = Judged(np.full(len(windows), NO_PREDICTION), [()] * len(windows), np.zeros(len(windows), bool))
        if not self._model.compares:
            self._fill(judged, np.flatnonzero(is_whole), windows, ends, accounts, None)
            return judged
        steps, first = windows.shape[2], 0
        shifts = np.array(around.comings_and_goings(self._node) if around and len(windows) else (), float)
        while first < len(windows):
            # Another job has come or gone, so the node has a new normal once that has settled.
            if (passed := shifts[shifts < ends[first]].max(initial=-np.inf)) > self._opened - steps * self._step:
                self._forget()
                self._settled = passed + self._model.settings.trim + steps * self._step
            if not self._normal and is_whole[first] and ends[first] >= self._settled:
                self._open(windows[first], ends[first], around)
            stop = first + (steps - self._into_turn if self._normal else 1)
            stop = min(stop, int(ends.searchsorted(shifts[shifts >= ends[first]].min(initial=np.inf), "right")))
            self._fill(judged, first + np.flatnonzero(is_whole[first:stop]), windows, ends, accounts, around)
            if self._normal:
                self._is_turn_sick |= bool((judged.labels[first:stop] > 0).any())
                self._into_turn = (self._into_turn + stop - first) % steps
                if not self._into_turn:
                    self._end_turn(windows[stop - 1], ends[stop - 1], judged.labels[stop - 1])
            first = stop
        return judged

    def _open(self, window: Floats, end: float, around: Surroundings | None) -> None:
        """A node that begins busier than the job's other nodes may have been sick before the job came.

        The first node often does more than its share, and memory differs with what ran before.
        """
        opening = self._model.opening(window).copy()
        if around and not around.is_first(self._node) and len(peers := self._peers(around, end, window.shape[1])) > 1:
            most = np.max([self._model.opening(peer).mean(axis=1) for peer in peers], axis=0)
            opening -= np.nan_to_num((opening.mean(axis=1) - most).clip(min=0) * self._is_rate)[:, None]
        self._normal.append((end, opening))
        self._opened = end

    def _end_turn(self, window: Floats, end: float, label: int) -> None:
        self._sick_turns = self._sick_turns + 1 if self._is_turn_sick else 0
        self._strange_turns = self._strange_turns + 1 if label == NOT_FAMILIAR else 0
        self._on_trial = [] if self._is_turn_sick or label == NO_PREDICTION else [*self._on_trial, (end, window.copy())]
        if len(self._on_trial) == _TURNS_ON_TRIAL:
            if self._strange_turns >= _TURNS_ON_TRIAL:
                # A new phase. Its first turn is partly of the old one, and would make the rest look like an anomaly.
                self._normal.extend(self._on_trial[1:])
                self._on_trial, self._strange_turns = [], 0
            else:
                self._normal.append(self._on_trial.pop(0))
        self._is_turn_sick = False

    def _fill(
        self,
        into: Judged,
        places: Ints,
        windows: Floats,
        ends: Floats,
        accounts: list[Account | None],
        around: Surroundings | None,
    ) -> None:
        if not len(places):
            return
        normal = None
        if self._normal:
            ages = (ends[places] - self._normal[-1][0]) / self._step
            normal = Normal(np.array([window for _, window in self._normal]), ages)
        judged = self._model.judge(windows[places], normal, [accounts[place] for place in places])
        into.labels[places], into.by_change[places] = judged.labels, judged.by_change
        for place, metrics in zip(places.tolist(), judged.metrics, strict=True):
            into.metrics[place] = metrics
        # An anomaly that has stood for a while needs no more questions to the other nodes.
        if around and normal and self._sick_turns < _TURNS_ON_TRIAL:
            for at in np.flatnonzero(judged.by_change & (judged.labels > 0)):
                place, its_normal = places[at], Normal(normal.windows, normal.ages[at : at + 1])
                label = self._less_peers(around, windows[place], ends[place], its_normal)
                if label is not None and label != judged.labels[at]:
                    into.labels[place], into.metrics[place] = NOT_FAMILIAR if label else 0, ()

    def _less_peers(self, around: Surroundings, window: Floats, end: float, normal: Normal) -> int | None:
        """The label of what is left of a change, without what the job's other nodes have done too."""
        steps = window.shape[1]
        now, before = self._peers(around, end, steps), self._peers(around, self._normal[-1][0], steps)
        if not len(now) or not len(before):
            return None
        shared = np.median(now, axis=0) - np.median(before.mean(axis=2), axis=0)[:, None]
        return int(self._model.judge((window - np.nan_to_num(shared))[None], normal, [None]).labels[0])

    def _peers(self, around: Surroundings, end: float, steps: int) -> Floats:
        peers = around.peers(self._node, float(end), steps)
        is_whole: Mask = np.array([not np.isnan(peer[self._model.used_channels]).any() for peer in peers], bool)
        return peers[is_whole]
