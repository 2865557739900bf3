"""Which jobs a campaign runs, and in what order. The same seed and settings give the same plan."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from aadhpc.experiments.programs import Program

SHORTEST_SHARE = 0.5
"""A program that ends before this share of its time gets no label."""

_THROTTLE_PERIODS = (0.1, 0.5, 2.0, 10.0, 30.0)
_SHORTEST_TO_HIDE_IN = 4
_SPARE_SECONDS = 120


@dataclass(frozen=True)
class Variety:
    """What jobs are drawn from. `exclusive`, `throttled` and `hidden` are shares of the jobs."""

    seconds: tuple[int, int] = (300, 1800)
    nodes: tuple[int, ...] = (1, 2)
    tasks: tuple[int, ...] = (1, 2, 4)
    exclusive: float = 0.25
    throttled: float = 0.25
    hidden: float = 0.25


class Hiding(Struct, frozen=True):
    """The job runs `host`, except from `start` to `end`, in seconds into the job."""

    host: str
    start: int
    end: int


class PlannedJob(Struct, frozen=True):
    """`tasks` are those of one node, and `cpus` those of one task. It works for `duty` of every `period` seconds."""

    number: int
    program: str
    label: str
    seed: int
    seconds: int
    nodes: int
    tasks: int
    cpus: int
    srun: bool
    exclusive: bool
    duty: float
    period: float
    hiding: Hiding | None

    @property
    def limit_minutes(self) -> int:
        return math.ceil((self.seconds * 1.1 + _SPARE_SECONDS) / 60)

    def core_hours(self, node_cores: int | None) -> float:
        """An exclusive job takes its nodes' every core, where their number is known."""
        cores = max(self.tasks * self.cpus, node_cores or 0) if self.exclusive else self.tasks * self.cpus
        return self.nodes * cores * self.seconds / 3600

    def describe(self) -> dict[str, object]:
        return {
            "label": self.label,
            "group": self.program,
            "seconds": self.seconds,
            "nodes": self.nodes,
            "tasks": self.tasks,
            "step": "srun" if self.srun else "batch",
            "sharing": "exclusive" if self.exclusive else "shared",
            "duty": self.duty,
            "host": self.hiding.host if self.hiding else None,
            "hidden_start": self.hiding.start if self.hiding else None,
            "hidden_end": self.hiding.end if self.hiding else None,
        }


def make_plan(
    programs: Sequence[Program], hosts: Sequence[Program], runs: int, variety: Variety, seed: int
) -> list[PlannedJob]:
    """Rounds in which every program runs once: a campaign cut short is still even, and more runs only add jobs.

    Both labels are varied alike, or a model would learn that throttling or a change of phase is abuse.
    """
    rng = random.Random(seed)
    plan: list[PlannedJob] = []
    for _ in range(runs):
        for program in rng.sample(programs, len(programs)):
            plan.append(_draw_job(len(plan) + 1, program, hosts, variety, rng))
    return plan


def _draw_job(
    number: int, program: Program, hosts: Sequence[Program], variety: Variety, rng: random.Random
) -> PlannedJob:
    """A program for a GPU holds no more than one card needs, unless it asks for more."""
    seconds = round(math.exp(rng.uniform(*map(math.log, variety.seconds))))
    nodes = program.nodes or (1 if program.gpu else rng.choice(variety.nodes))
    # Pausing a launcher would not pause its ranks, and a host would not reach their nodes.
    ours = not program.own_launcher
    throttled = ours and rng.random() < variety.throttled
    hidden = ours and rng.random() < variety.hidden
    periods = [period for period in _THROTTLE_PERIODS if period <= seconds / 10]
    return PlannedJob(
        number=number,
        program=program.name,
        label=program.label,
        seed=rng.randrange(1, 10**8),
        seconds=seconds,
        nodes=nodes,
        tasks=program.tasks or (1 if program.gpu else rng.choice(variety.tasks)),
        cpus=program.cpus,
        srun=ours and (nodes > 1 or rng.random() < 0.5),
        exclusive=rng.random() < variety.exclusive and not program.gpu,
        duty=round(rng.uniform(0.3, 0.9), 2) if throttled else 1.0,
        period=rng.choice(periods) if throttled else 1.0,
        hiding=_draw_hiding(program, hosts, seconds, rng) if hidden else None,
    )


def _draw_hiding(program: Program, hosts: Sequence[Program], seconds: int, rng: random.Random) -> Hiding | None:
    names = [host.name for host in hosts if host.can_host and host.gpu == program.gpu and host.name != program.name]
    if not names or seconds < _SHORTEST_TO_HIDE_IN:
        return None
    length = round(seconds * rng.uniform(0.25, 0.6))
    start = round((seconds - length) * rng.uniform(0.3, 0.7))
    return Hiding(rng.choice(names), start, start + length)
