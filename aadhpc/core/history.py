"""Many job records at once, as columns: what the analyses of accounting history read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from aadhpc.core.errors import InputError
from aadhpc.core.job import export_advice

# Each column, with the sacct field that gives it.
TEXTS: Mapping[str, str] = {
    "job_id": "JobID",
    "cluster": "Cluster",
    "user": "User",
    "group": "Group",
    "account": "Account",
    "partition": "Partition",
    "qos": "QOS",
    "state": "State",  # one word in capitals: COMPLETED, FAILED, TIMEOUT
    "name": "JobName",  # SWF's executable number
}
NUMBERS: Mapping[str, str] = {
    "submit": "Submit",  # Unix seconds, as are the next three
    "eligible": "Eligible",
    "start": "Start",
    "end": "End",
    "runtime": "Elapsed",  # seconds, as are the next two
    "time_limit": "Timelimit",
    "cpu_seconds": "TotalCPU",  # of all CPUs together
    "node_count": "NNodes",
    "requested_nodes": "ReqNodes",
    "cpus": "NCPUS",
    "requested_cpus": "ReqCPUS",
    "gpus": "AllocTRES",
    "memory": "MaxRSS",  # bytes used by the whole job, as nearly as the records tell
    "task_memory": "MaxRSS",  # bytes used by its largest task, if the records have its steps
    "requested_memory": "ReqMem",  # bytes for the whole job
    "priority": "Priority",
    "interactive": "SubmitLine",  # 1 for salloc, srun --pty and the like, otherwise 0
}


class Coded(NamedTuple):
    """A text column: row i holds `names[codes[i]]`. A missing text is the empty one."""

    codes: NDArray[np.int32]
    names: list[str]


@dataclass(frozen=True)
class History:
    """A row for each run, in the order of the records, with steps folded into their jobs.

    `table` has those of TEXTS (as strings) and NUMBERS (as float64) for which some row has a value or from which
    one follows, such as `end` from `start` and `runtime`. `origin` names the file, or accounting, in messages.
    """

    table: pa.Table
    origin: str

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def has(self, *columns: str) -> bool:
        return all(column in self.table.column_names for column in columns)

    def require(self, purpose: str, *columns: str) -> None:
        """Name what is missing, and the sacct command that would give it as well as what is there."""
        if not self.table.num_columns:
            raise InputError(f"{purpose} needs jobs, and {self.origin} has none")
        fields = {**TEXTS, **NUMBERS}
        if missing := dict.fromkeys(fields[column] for column in columns if not self.has(column)):
            wanted = list({field: 1 for column, field in fields.items() if column in columns or self.has(column)})
            wanted += ["NTasks"] * ("MaxRSS" in wanted)  # MaxRSS is that of one task
            raise InputError(
                f"{purpose} needs {', '.join(missing)}, which {self.origin} lacks; {export_advice(wanted)}"
            )

    def numbers(self, column: str) -> NDArray[np.float64]:
        """NaN where a row, or the whole history, lacks the value. The array may be read-only."""
        if not self.has(column):
            return np.full(len(self), np.nan)
        return np.asarray(self.table[column].to_numpy(), dtype=np.float64)

    def coded(self, column: str) -> Coded:
        if not self.has(column):
            return Coded(np.zeros(len(self), dtype=np.int32), [""])
        encoded = self.table[column].fill_null("").combine_chunks().dictionary_encode()
        return Coded(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())

    def is_one_of(self, column: str, texts: Iterable[str]) -> NDArray[np.bool_]:
        codes, names = self.coded(column)
        wanted = set(texts)
        return np.array([name in wanted for name in names], bool)[codes]

    def take(self, rows: NDArray[Any]) -> "History":
        """The rows at these positions, or where this mask is true."""
        return History(self.table.filter(rows) if rows.dtype == bool else self.table.take(rows), self.origin)
