"""From rows to runs: steps join their jobs, and a run that is repeated counts once. `jobfile` does so for Jobs."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aadhpc.core.history import NUMBERS
from aadhpc.jobs.history.batches import mask
from aadhpc.jobs.history.columns import step_memory
from aadhpc.jobs.history.values import Cells
from aadhpc.jobs.records import seconds_if_any
from aadhpc.jobs.repeats import ROUNDING_SECONDS, Sighting, kept_rows

Positions = NDArray[np.int64]

_NAMED_STEPS = {"batch": -1, "extern": -2, "interactive": -3}
_RUN = ("cluster", "job_id", "raw_id", "submit", "start", "end", "state")
_DETAILS = ("nodes", "user", "name", "runtime")


def step_columns(steps: Cells, names: Any, owners: Positions) -> pa.Table:
    """What a step adds to the job in row `owner`. `names` are what follows the dot in their ids."""
    encoded = names.dictionary_encode()
    plain = (name.lower().partition("+")[0] for name in encoded.dictionary.to_pylist())
    numbers = np.array([_NAMED_STEPS.get(name) or float(name or 0) for name in plain], float)
    return pa.table(
        {
            "owner": owners,
            "number": numbers[np.asarray(encoded.indices)],
            "memory": step_memory(steps),
            "cpu_time": steps.text("cpu_seconds"),  # read only for a run that is repeated
        }
    )


def owners_of_strays(strays: pa.Table, jobs: pa.Table) -> Positions:
    """For steps that do not follow their jobs: the nearest run above, else the last, else -1."""
    runs: dict[tuple[str, str], list[int]] = {}
    for row, key in enumerate(zip(jobs["cluster"].to_pylist(), jobs["job_id"].to_pylist(), strict=True)):
        runs.setdefault(key, []).append(row)
    owners = np.full(len(strays), -1)
    columns = (strays[name].to_pylist() for name in ("cluster", "step_id", "above"))
    for row, (cluster, step_id, above) in enumerate(zip(*columns, strict=True)):
        if its_runs := runs.get((cluster, step_id.partition(".")[0])):
            owners[row] = next((run for run in reversed(its_runs) if run <= above), its_runs[-1])
    return owners


def rows_of_runs(jobs: pa.Table) -> Positions:
    """For each row, the one that stands for its run."""
    shared = shared_ids(jobs["job_id"].combine_chunks())
    kept = np.arange(len(jobs))
    if len(shared):
        some = jobs.select(_RUN + _DETAILS).take(shared)
        columns = (_with_nulls(some[name]) if name in NUMBERS else some[name] for name in _RUN + _DETAILS)
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        kept[shared] = shared[kept_rows([Sighting.of(row[: len(_RUN)], row[len(_RUN) :]) for row in rows])]
    return kept


def shared_ids(ids: Any) -> Positions:
    """The rows whose id another has too. Sorting their last eight bytes finds the few that are worth hashing."""
    ends = pc.binary_slice(pc.ascii_lpad(ids, 8).cast(pa.binary()), -8).cast(pa.binary(8))
    keys = np.frombuffer(ends.buffers()[1] or b"", np.uint64, len(ends))
    in_order = np.sort(keys)
    likely = np.flatnonzero(mask(pc.is_in(keys, pa.array(in_order[1:][in_order[1:] == in_order[:-1]]))))
    codes = np.asarray((some := ids.take(likely)).dictionary_encode().indices)
    return np.asarray(likely[(np.bincount(codes)[codes] > 1) & mask(pc.not_equal(some, ""))])


def with_steps(jobs: pa.Table, steps: pa.Table, kept: Positions) -> pa.Table:
    """A run gets the steps of all its rows: sacct leaves out those outside the time asked for, and their CPU time."""
    owners = kept[steps["owner"].to_numpy()]
    memory, interactive = (jobs[name].to_numpy().copy() for name in ("memory", "interactive"))
    cpu_seconds = jobs["cpu_seconds"].to_numpy()
    np.fmax.at(memory, owners, steps["memory"].to_numpy())
    interactive[owners[steps["number"].to_numpy() == _NAMED_STEPS["interactive"]]] = 1
    repeated = with_columns(steps, {"owner": owners}).filter(np.bincount(kept)[owners] > 1)
    seconds = [seconds_if_any({"cpu_time": text}, "cpu_time") for text in repeated["cpu_time"].to_pylist()]
    repeated = repeated.append_column("cpu_seconds", pa.array(seconds, pa.float64()))
    distinct = repeated.group_by(["owner", "number"], use_threads=False).aggregate([("cpu_seconds", "max")])
    total = np.bincount(distinct["owner"].to_numpy(), np.nan_to_num(distinct["cpu_seconds_max"].to_numpy()), len(jobs))
    cpu_seconds = np.where(total > np.nan_to_num(cpu_seconds) + ROUNDING_SECONDS, total, cpu_seconds)
    return with_columns(jobs, {"memory": memory, "interactive": interactive, "cpu_seconds": cpu_seconds})


def with_columns(table: pa.Table, columns: dict[str, Any]) -> pa.Table:
    return pa.table({name: table[name] for name in table.column_names} | columns)


def _with_nulls(numbers: Any) -> Any:
    return pc.if_else(pc.is_nan(numbers), None, numbers)
