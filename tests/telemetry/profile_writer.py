"""Generated profile files, laid out as Slurm's are."""

import h5py
import numpy as np

from tests.support import T0

COLUMNS = np.dtype(
    [("EpochTime", "u8"), ("CPUTime", "f8"), ("RSS", "u8"), ("Pages", "u8"), ("ReadMB", "f8"), ("WriteMB", "f8")]
)


def task_rows(seconds, **columns):
    rows = np.zeros(len(seconds), COLUMNS)
    rows["EpochTime"] = T0 + np.asarray(seconds)
    for name, values in columns.items():
        rows[name] = values
    return rows


def write_profile(folder, raw_id, step, node, tasks):
    """`tasks` maps each task's name to its rows."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{raw_id}_{step}_{node}.h5"
    with h5py.File(path, "w") as profile:
        for task, rows in tasks.items():
            profile[f"{node}/Tasks/{task}"] = rows
    return path


def write_recording(folder, raw_id, recording):
    """(node, Stream) pairs that are tagged with a step and a task, and share their times within each task."""
    files = {}
    for node, one in recording:
        tasks = files.setdefault((one.tags["step"], node), {})
        tasks.setdefault(one.tags["task"], task_rows(one.times - T0))[one.metric] = one.values
    for (step, node), tasks in files.items():
        write_profile(folder, raw_id, step, node, tasks)
