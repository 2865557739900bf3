"""The starter model: limits on how far a node's CPU time and memory may depart from its run's normal.

It measures in cores and bytes, so a node's size and the program's own levels drop out.
"""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.core.series import Floats, Ints, Mask, Series
from aadhpc.diagnosis.culprits import Account
from aadhpc.diagnosis.intervals import HEALTHY
from aadhpc.diagnosis.model import NOT_FAMILIAR, DiagnosisModel, Judged, Normal, Settings
from aadhpc.probe.outsiders import LARGE, Outsider
from aadhpc.telemetry.source import Source

_CPU, _PRESSURE = "node_cpu_seconds_total", "node_pressure_cpu_waiting_seconds_total"
_MEMORY, _FAULTS, _SWITCHES = "node_memory_AnonPages_bytes", "node_vmstat_pgfault", "node_context_switches_total"
# Time that a hypervisor steals is time that the program wanted, so it counts as busy.
_BUSY_MODES = ("user", "nice", "system", "steal")
SERIES = SeriesSpec(
    (
        Metric(_CPU, "counter", "cores", split={"mode": (*_BUSY_MODES, "iowait")}, reduce="sum"),
        Metric(_MEMORY, unit="B"),
        Metric(_FAULTS, "counter", "1/s"),
        Metric(_SWITCHES, "counter", "1/s"),
        Metric(_PRESSURE, "counter", "share"),
    ),
    step=5,
)
LABELS = (HEALTHY, "dcopy", "dial", "leak", "linkclog", "memeater")
_DCOPY, _DIAL, _LEAK, _LINKCLOG, _MEMEATER = range(1, len(LABELS))
_BEHIND = {
    _DCOPY: (_CPU, _FAULTS),
    _DIAL: (_CPU,),
    _LEAK: (_MEMORY,),
    _LINKCLOG: (_CPU, _SWITCHES),
    _MEMEATER: (_MEMORY,),
}
_SAMPLES_A_WINDOW = 4
_TREND_MARGIN = 1.25
# Shares: of the memory taken, by which it may move and be held; of the usual CPU time, below which a job is serial;
# and of the CPU time lost, above which waiting for a disk explains it.
_HELD_WITHIN, _STILL_WORKING, _ON_DISK = 0.06, 0.15, 0.25


class Limits(msgspec.Struct, frozen=True):
    """Cores, bytes and events a second. The model's card explains each."""

    cores: float
    most_cores: float
    memory: float
    held_memory: float
    most_memory: float
    share_of_level: float
    share_of_busy: float
    faults: float
    stalled_share: float
    switches_a_core: float
    explained_share: float
    orphan_cores: float


class _Load(NamedTuple):
    """Each is windows × steps. `waiting` is the cores that ready processes were waiting for."""

    busy: Floats
    iowait: Floats
    memory: Floats
    faults: Floats
    switches: Floats
    waiting: Floats

    @classmethod
    def of(cls, windows: Floats) -> "_Load":
        *modes, iowait, memory, faults, switches, pressure = windows.astype(float).transpose(1, 0, 2)
        busy = np.sum(modes, axis=0)
        # The kernel averages pressure over the busy cores. Some kernels have none.
        return cls(busy, iowait, memory, faults, switches, np.nan_to_num(pressure) * np.maximum(busy, 1))


class _Departure(NamedTuple):
    """For each window, how far its mean passes the normal. It is `lasting` if it shows at both of the window's ends."""

    amount: Floats
    shows: Mask
    lasting: Mask


def _thirds(values: Floats) -> Floats:
    return np.asarray(values.reshape(len(values), 3, -1).mean(axis=2))


def _rise(values: Floats, normal: Floats, margin: float | Floats) -> _Departure:
    """Above the normal's highest, so that a phase which the run has had before is no news."""
    usual = _thirds(normal)
    amount = values.mean(axis=1) - usual.max()
    at_ends = _thirds(values)[:, [0, -1]].min(axis=1) - np.median(usual[-2:])
    return _Departure(amount, amount > margin, (amount > margin) & (at_ends > margin))


def _swing(memory: Floats) -> Floats:
    """The bytes that are both taken and given back."""
    steps = np.diff(memory, axis=1)
    return np.asarray(np.minimum(steps.clip(min=0).sum(axis=1), -steps.clip(max=0).sum(axis=1)))


def _dip(memory: Floats) -> Floats:
    """The bytes that are given back and then taken again. A single bump has none."""
    before, after = np.maximum.accumulate(memory, axis=1), np.maximum.accumulate(memory[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((np.minimum(before, after) - memory).max(axis=1))


class LimitsModel(DiagnosisModel):
    compares, misnames_onsets = True, False

    def __init__(self, settings: Settings, predictor: bytes, stored_id: str | None = None) -> None:
        super().__init__(settings, predictor, stored_id)
        self._limits = msgspec.json.decode(predictor, type=Limits)
        self.used_channels = np.array([name != _PRESSURE for name in self.channel_names])

    def check_source(self, source: Source) -> None:
        needed = [metric for metric in self.settings.series.metrics if metric.name != _PRESSURE]
        source.check_metrics(needed, " The starter model of nodes reads node_exporter; set diagnosis.source.")

    def blind_spot(self, source: Source) -> str | None:
        if _PRESSURE in source.metric_names():
            return None
        return f"{source.location} has no {_PRESSURE}, so only the probe can find a hog on a full node"

    def opening(self, window: Floats) -> Floats:
        return window

    def window_steps(self, series: Series) -> int:
        """It grows with the time between scrapes, and has three equal parts."""
        periods = series.periods[self.used_channels & ~self.too_coarse(series)]
        samples = round(np.nan_to_num(periods).max(initial=0) * _SAMPLES_A_WINDOW / series.step)
        return max(self.settings.window, 3 * math.ceil(samples / 3))

    def culprit(self, label: str, account: Account) -> Outsider | None:
        if (number := LABELS.index(label)) == _LINKCLOG:
            return None
        return account.busiest if number in (_DCOPY, _DIAL) else account.hungriest

    def judge(self, windows: Floats, normal: Normal | None, accounts: list[Account | None]) -> Judged:
        if normal is not None:
            labels, amounts = self._departures(_Load.of(windows), _Load.of(normal.windows), normal.ages)
        else:
            labels = np.array([(account and self._orphan(account)) or NOT_FAMILIAR for account in accounts], np.intp)
            return Judged(labels, [_BEHIND.get(label, ()) for label in labels.tolist()], labels < 0)
        weighed = [self._weigh(*each) for each in zip(labels.tolist(), amounts.tolist(), accounts, strict=True)]
        labels = np.array([label for label, _ in weighed], np.intp)
        metrics = [_BEHIND.get(label, ()) for label, _ in weighed]
        return Judged(labels, metrics, np.array([not is_certain for _, is_certain in weighed], bool))

    def _departures(self, now: _Load, usual: _Load, ages: Floats) -> tuple[Ints, Floats]:
        """The anomaly that each window looks like, and the cores or bytes that it takes."""
        limits = self._limits
        cores = limits.cores + limits.share_of_level * usual.busy.mean()
        # A wide job's own CPU time wavers by more than a core.
        busier = _rise(now.busy, usual.busy, cores + limits.share_of_busy * usual.busy.mean())
        hog = _Departure(*map(np.maximum, busier, _rise(now.waiting, usual.waiting, cores)))
        stall = _rise(-now.busy, -usual.busy, max(cores, limits.stalled_share * usual.busy.mean()))

        # Memory that was growing may go on growing.
        third = now.memory.shape[1] / 3
        trend = max(np.diff(_thirds(usual.memory[-2:])).min() / third, 0)
        noise = np.ptp(usual.memory[-1] - trend * np.arange(now.memory.shape[1]))
        least = limits.memory + limits.share_of_level * usual.memory.mean() + noise
        growth = _rise(now.memory, usual.memory, least + _TREND_MARGIN * trend * ages)
        own_swing = _swing(usual.memory).max()
        swings = _swing(now.memory) > limits.memory + 2 * own_swing
        latest = now.memory[:, now.memory.shape[1] // 2 :]
        own_movement = own_swing + _TREND_MARGIN * trend * latest.shape[1]
        holds = np.ptp(latest, axis=1) < _HELD_WITHIN * growth.amount + own_movement

        churns = swings | _rise(now.faults, usual.faults, limits.faults).shows
        more_switches = now.switches.mean(axis=1) - np.median(usual.switches)
        sleeps = more_switches > limits.switches_a_core * stall.amount
        on_disk = now.iowait.mean(axis=1) - usual.iowait.mean() > _ON_DISK * stall.amount
        goes_on = _thirds(now.busy)[:, -1] > _STILL_WORKING * usual.busy.mean()
        only_memory = growth.shows & ~hog.shows & ~stall.shows
        looks = [
            (hog.lasting & churns, _DCOPY),
            (hog.lasting, _DIAL),
            (stall.lasting & sleeps & goes_on & ~on_disk, _LINKCLOG),
            (only_memory & swings & (_dip(now.memory) > limits.memory / 2), _LEAK),
            (only_memory & growth.lasting & holds & (growth.amount - trend * ages > limits.held_memory), _MEMEATER),
            (hog.shows | stall.shows | growth.shows, NOT_FAMILIAR),
        ]
        labels = np.select([looks_so for looks_so, _ in looks], [label for _, label in looks], 0)
        return labels, np.where(hog.lasting, hog.amount, growth.amount)

    def _weigh(self, label: int, amount: float, account: Account | None) -> tuple[int, bool]:
        """The label, once the probe has said whose doing the change is; and whether the probe bears it out."""
        limits, takes_cpu = self._limits, label in (_DCOPY, _DIAL)
        if takes_cpu or label in (_LEAK, _MEMEATER):
            if not account:
                # So large a change is far more often the job's own.
                is_large = amount > (limits.most_cores if takes_cpu else limits.most_memory)
                return NOT_FAMILIAR if is_large else label, False
            if account.taken(lambda one: one.cores if takes_cpu else one.grown) >= limits.explained_share * amount:
                return label, True
            label = 0
        # A change that is still unfolding may yet get a better name.
        if account and label == 0 and (orphan := self._orphan(account)):
            return orphan, True
        return label, False

    def _orphan(self, account: Account) -> int:
        """One that the normal cannot show, because it was there from the start or grew slowly."""
        if account.throughout(lambda one: not one.is_daemon and one.cores >= self._limits.orphan_cores):
            return _DIAL
        if account.throughout(lambda one: one.grown >= LARGE):
            return _LEAK
        return _MEMEATER if account.throughout(lambda one: not one.is_daemon and one.memory >= LARGE) else 0
