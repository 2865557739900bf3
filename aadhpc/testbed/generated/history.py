"""Generated accounting history, as `sacct -P` would print it. It is for timing: no figure of quality comes from it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

USERS, ACCOUNTS = 800, 60
HEADER = (
    "JobID|JobIDRaw|User|Group|Account|Partition|QOS|State|Submit|Eligible|Start|End|Elapsed|Timelimit|NNodes|NCPUS|"
    "ReqCPUS|NTasks|ReqMem|AllocTRES|TotalCPU|MaxRSS|Priority|NodeList|JobName"
)

_BEGAN, _YEAR = 1_767_225_600, 365 * 86_400  # 2026, in UTC
_HABITS = 4
_LIMITS = np.array([10, 30, 60, 120, 240, 480, 720, 1440, 2880, 4320, 10_080]) * 60
_PROGRAMS = ("gromacs", "lammps", "vasp", "python", "namd", "openfoam", "cp2k", "blast", "R", "wrf", "train", "bash")
_ODD_NAMES = ("sweep|a", "two\nlines")
_ROWS_AT_ONCE = 50_000


def write_history(path: Path, jobs: int, seed: int = 0) -> None:
    """A year of `jobs` jobs, each that ran with its batch step. Times are in UTC, without a zone.

    Each user has an account, a failure rate and a few habits: a program with its size, runtime, limit and memory.
    One name in 5,000 holds a pipe or a newline.
    """
    columns = _jobs(jobs, np.random.default_rng(seed))
    with path.open("w") as file:
        file.write(HEADER + "\n")
        for first in range(0, jobs, _ROWS_AT_ONCE):
            file.writelines(_lines({name: cells[first : first + _ROWS_AT_ONCE] for name, cells in columns.items()}))


def _jobs(count: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    activity = random.lognormal(0, 1.4, USERS)
    user = random.choice(USERS, count, p=activity / activity.sum())
    habit = user * _HABITS + np.minimum(random.geometric(0.55, count) - 1, _HABITS - 1)

    def of_habit(values: np.ndarray) -> np.ndarray:
        return values[habit]

    habits = USERS * _HABITS
    usual = random.lognormal(7.5, 1.7, habits).clip(20, 400_000)
    asked = np.searchsorted(_LIMITS, usual * random.lognormal(1.2, 0.6, habits)).clip(0, len(_LIMITS) - 1)
    limit, nodes = of_habit(_LIMITS[asked]), of_habit(2 ** (random.geometric(0.6, habits) - 1).clip(0, 8))
    cpus = nodes * np.where(nodes > 1, 64, of_habit(random.choice([1, 2, 4, 8, 16, 32, 64], habits)))
    asked_memory = cpus * of_habit(random.choice([500, 1000, 2000, 4000], habits))
    runtime = of_habit(usual) * random.lognormal(0, of_habit(random.uniform(0.05, 1, habits)))
    luck, failing = random.random(count), random.beta(1, 9, USERS)[user]
    state = np.select(
        [luck < failing, luck > 0.96, luck > 0.955, runtime >= limit],
        [1, 2, 3, 4],
    )
    runtime = np.where(state % 4, runtime * random.random(count) ** 3, runtime).clip(1, limit).astype(int)
    submit = _BEGAN + np.sort(random.integers(0, _YEAR, count))
    start = submit + (random.lognormal(3, 2, count) * np.sqrt(nodes * limit / 3600)).clip(0, 1e6).astype(int)
    return {
        "number": 100_000 + np.arange(count),
        "user": user,
        "account": random.integers(0, ACCOUNTS, USERS)[user],
        "program": of_habit(random.integers(0, len(_PROGRAMS), habits)),
        "odd": np.where(random.random(count) < 2e-4, random.integers(1, 3, count), 0),
        "state": state,
        "ran": luck < 0.985,
        "submit": submit.astype("datetime64[s]"),
        "start": start.astype("datetime64[s]"),
        "end": (start + runtime).astype("datetime64[s]"),
        "runtime": runtime,
        "limit": limit,
        "nodes": nodes,
        "first_node": random.integers(1, 700, count),
        "cpus": cpus,
        "gpus": nodes * of_habit(random.choice([0, 1, 4], habits, p=[0.85, 0.1, 0.05])),
        "cpu_seconds": runtime * cpus * of_habit(random.beta(5, 2, habits)) * random.uniform(0.9, 1, count),
        "asked_memory": asked_memory,
        "rss": (asked_memory / nodes * 1024 * of_habit(random.beta(2, 4, habits)) * random.uniform(0.8, 1, count)),
        "priority": (random.integers(1000, 90_000, USERS)[user] + random.integers(0, 5000, count)),
    }


def _lines(columns: dict[str, np.ndarray]) -> Iterator[str]:
    lists = [(cells.astype(str) if cells.dtype.kind == "M" else cells).tolist() for cells in columns.values()]
    for row in zip(*lists, strict=True):
        number, user, account, program, odd, state, ran, submit, start, end, runtime, limit, *resources = row
        nodes, first_node, cpus, gpus, cpu_seconds, asked_memory, rss, priority = resources
        state = ("COMPLETED", "FAILED", f"CANCELLED by {user + 1000}", "OUT_OF_MEMORY", "TIMEOUT")[state]
        partition = "gpu" if gpus else "short" if limit <= 7200 else "main"
        name = _ODD_NAMES[odd - 1] if odd else _PROGRAMS[program]
        who = f"{number}|{number}|user{user:03}|group{account:02}|account{account:02}|{partition}|normal|{state}"
        asked = f"{_clock(limit)}|{nodes}|{cpus}|{cpus}||{asked_memory}M"
        if not ran:
            yield f"{who}|{submit}|{submit}|None|{start}|00:00:00|{asked}||00:00:00||{priority}|None assigned|{name}\n"
            continue
        tres = f"cpu={cpus},{f'gres/gpu={gpus},' if gpus else ''}mem={asked_memory}M,node={nodes}"
        hosts = f"n[{first_node:03}-{first_node + nodes - 1:03}]" if nodes > 1 else f"n{first_node:03}"
        used = (
            _clock(int(cpu_seconds)) if cpu_seconds >= 3600 else f"{cpu_seconds // 60:02.0f}:{cpu_seconds % 60:06.3f}"
        )
        ran_for = f"{start}|{end}|{_clock(runtime)}"
        yield (
            f"{who}|{submit}|{submit}|{ran_for}|{asked}|billing={cpus},{tres}|{used}||{priority}|{hosts}|{name}\n"
            f"{number}.batch|{number}.batch|||account{account:02}|||{state.partition(' ')[0]}|{start}|{start}|"
            f"{ran_for}||1|{cpus // nodes}|{cpus // nodes}|1||cpu={cpus // nodes},node=1|{used}|{rss:.0f}K||"
            f"n{first_node:03}|batch\n"
        )


def _clock(seconds: int) -> str:
    days, rest = divmod(seconds, 86_400)
    return f"{f'{days}-' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
