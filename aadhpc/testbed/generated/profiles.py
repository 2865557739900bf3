"""Generated profile files, laid out as Slurm's are."""

from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from aadhpc.testbed.samples import T0, Recording

COLUMNS = np.dtype(
    [("EpochTime", "u8"), ("CPUTime", "f8"), ("RSS", "u8"), ("Pages", "u8"), ("ReadMB", "f8"), ("WriteMB", "f8")]
)
_OF_GPUS = [("GPUMemMB", "u8"), ("GPUUtilization", "f8")]


def task_rows(seconds: ArrayLike, **columns: ArrayLike) -> np.ndarray:
    rows = np.zeros(np.size(seconds), COLUMNS.descr + [one for one in _OF_GPUS if one[0] in columns])
    rows["EpochTime"] = T0 + np.asarray(seconds)
    for name, values in columns.items():
        rows[name] = values
    return rows


def write_profile(folder: Path, raw_id: str | int, step: str | int, node: str, tasks: Mapping[str, np.ndarray]) -> Path:
    """`tasks` maps each task's name to its rows."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{raw_id}_{step}_{node}.h5"
    with h5py.File(path, "w") as profile:
        for task, rows in tasks.items():
            profile[f"{node}/Tasks/{task}"] = rows
    return path


def write_recording(folder: Path, raw_id: str | int, recording: Recording) -> None:
    """(node, Stream) pairs that are tagged with a step and a task, and share their times within each task."""
    files: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    for node, one in recording:
        tasks = files.setdefault((one.tags["step"], node), {})
        tasks.setdefault(one.tags["task"], task_rows(one.times - T0))[one.metric] = one.values
    for (step, node), tasks in files.items():
        write_profile(folder, raw_id, step, node, tasks)
