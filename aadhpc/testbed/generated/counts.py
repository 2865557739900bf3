"""Generated readings of the probe, for two kinds of work: a hash search, and a float loop."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aadhpc.probe import counters
from aadhpc.probe.counters import JOB_COLUMNS, NODE_COLUMNS, Reading
from aadhpc.probe.folder import FolderSink
from aadhpc.telemetry.source import Stream

# For each look: the share of each kind of sample, and the number of each kind of instruction.
Mix = Mapping[tuple[str, str], float]


def _mix(samples: Mapping[str, float], instructions: Mapping[str, float]) -> Mix:
    of_samples = {(counters.SAMPLES, kind): share for kind, share in {"decoded": 1, **samples}.items()}
    return of_samples | {(counters.INSTRUCTIONS, kind): count for kind, count in instructions.items()}


SEARCH = _mix(
    dict.fromkeys(("searching", "cryptographic", "digest", "mixing", "straight"), 0.9) | {"branchy": 0.1},
    {"rotate": 2.2, "xor": 2.8, "logic": 3, "add": 7, "branch": 0.6, "compare": 0.2},
)
FLOAT_LOOP = _mix({"float": 0.95, "loop": 0.9, "branchy": 0.05}, {"float": 12, "add": 1.5, "branch": 1, "compare": 1})
UNREADABLE: Mix = {(counters.SAMPLES, "refused"): 1}

_LINGER_SECONDS = 4


class Work(NamedTuple):
    """What a job, or `uid-N`, ran on one core. Several of one job that follow each other are one run."""

    job: str
    start: float
    end: float
    mix: Mix
    looks: float = 49
    cores: float = 1


def readings(node: str, start: float, end: float, works: Sequence[Work] = (), period: float = 30) -> list[Reading]:
    """Of a probe that ran from `start` to `end`."""
    times, since = np.arange(start + period, end + 0.001, period), (counters.SINCE_TAG, f"{start:.3f}")
    found = [Reading(node, (since,), round(1000 * at), NODE_COLUMNS, (round(1000 * (at - start)),)) for at in times]
    runs: list[list[Work]] = []
    for work in sorted(works, key=lambda one: (one.job, one.start)):
        if runs and (runs[-1][-1].job, runs[-1][-1].end) == (work.job, work.start):
            runs[-1].append(work)
        else:
            runs.append([work])
    for run in runs:
        job, began, last = run[0].job, max(run[0].start, start), run[-1].end + _LINGER_SECONDS
        outside = [(counters.OUTSIDE_TAG, "yes")] * (counters.outside_uid(job) is not None)
        tags = ((counters.JOB_TAG, job), (counters.SINCE_TAG, f"{began:.3f}"), *outside)
        rates = np.array([_rates(work) for work in run])
        for at in [*times[(times > began) & (times < last)], *[last] * (last <= end)]:
            totals = np.array([max(min(work.end, at) - max(work.start, began), 0) for work in run]) @ rates
            totals[0] = 1000 * (at - began)
            found.append(Reading(node, tags, round(1000 * at), JOB_COLUMNS, tuple(map(round, totals.tolist()))))
    return sorted(found, key=lambda reading: reading.milliseconds)


def _rates(work: Work) -> list[float]:
    of_top = {(counters.CPU, ""): 1000 * work.cores} | {kind: work.looks * each for kind, each in work.mix.items()}
    columns = ((metric, dict(tags)) for metric, tags in JOB_COLUMNS)
    return [of_top.get((metric, tags.get("kind", "")), 0) * (tags.get("part") == "top") for metric, tags in columns]


def write_folder(folder: Path, *of_nodes: Sequence[Reading]) -> Path:
    folder.mkdir(0o755, exist_ok=True)
    for of_node in of_nodes:
        FolderSink(folder).write(of_node)
    return folder


def as_recording(*of_nodes: Sequence[Reading]) -> list[tuple[str, Stream]]:
    """For loading into a server."""
    runs: dict[tuple[object, ...], list[Reading]] = {}
    for reading in (reading for of_node in of_nodes for reading in of_node):
        runs.setdefault((reading.node, reading.tags), []).append(reading)
    recording = []
    for run in runs.values():
        first, times = run[0], np.array([reading.milliseconds / 1000 for reading in run])
        for column, totals in zip(first.columns, np.array([one.totals for one in run], float).T, strict=True):
            tags = {"node": first.node, **dict(first.tags + column.tags)}
            recording.append((first.node, Stream(column.metric, tags, times, totals)))
    return recording
