"""One run of a job, as accounting describes it. Times are Unix seconds."""

import pwd
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from aadhpc.core.times import DAY

MAX_RUN_DAYS = 1000
TEXT_FIELDS = ("job_id", "raw_id", "cluster", "user", "account", "partition", "qos", "state", "name")
TIME_FIELDS = ("submit", "start", "end")
UNFINISHED_STATES = frozenset({"PENDING", "RUNNING", "SUSPENDED", "CONFIGURING", "COMPLETING"})
# sacct's columns, the better first. The second changes when a job is resized, but its cgroup keeps its name.
SLUID_COLUMNS = ("OriginalSLUID", "SLUID")
_NO_SLUID = "s0000000000000"


@dataclass(frozen=True, slots=True)
class Step:
    """A job step. `name` is what follows the dot in sacct: `batch`, `extern`, `0`.

    One that was queued by `srun --async` has no start, even if it ran. If it never did, it has all its job's nodes.
    """

    name: str
    nodes: tuple[str, ...]
    start: float | None
    end: float | None
    cpu_seconds: float | None = field(default=None, compare=False)  # not every way to read accounting gives it

    @property
    def left_no_trace(self) -> bool:
        """Accounting has no sign that it ever left the queue."""
        return self.start is None and self.cpu_seconds == 0


@dataclass(frozen=True, slots=True)
class Job:
    """One run of a job. A requeued job has one for each time it started.

    `job_id` is as sacct shows it (`12`, `12_3`, `12+0`); `raw_id` is Slurm's own number for that task or
    component. Text that the record lacks is empty, and so is `steps` where it lists none. `extra` has the
    record's other columns as text, so that a backup keeps them.
    """

    job_id: str
    raw_id: str
    nodes: tuple[str, ...] = ()
    start: float | None = None
    end: float | None = None
    submit: float | None = None
    state: str = ""
    cluster: str = ""
    user: str = ""
    account: str = ""
    partition: str = ""
    qos: str = ""
    name: str = ""
    cpus: int | None = None
    gpus: int = 0
    cpu_seconds: float | None = None
    steps: tuple[Step, ...] = ()
    comments: Mapping[str, str] = field(default_factory=dict, hash=False)
    extra: Mapping[str, str] = field(default_factory=dict, compare=False)
    # Only from live accounting, and not in a backup.
    submit_line: str = field(default="", compare=False)
    work_dir: str = field(default="", compare=False)
    # The start that Slurm up to 22.05 records for a job that never ran. Its stored verdict is filed under that.
    nominal_start: float | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        """What tells this run from every other, even after a requeue or when job ids wrap."""
        start = self.nominal_start if self.start is None else self.start
        began = f"{start:.0f}" if start is not None else f"unstarted-{self.submit or 0:.0f}"
        return f"{self.cluster}/{self.raw_id}/{began}"

    @property
    def tag_ids(self) -> tuple[str, ...]:
        """What an exporter may call this run: its raw id, or from Slurm 26.05 the SLUID that names its cgroup."""
        sluids = (sluid for column in SLUID_COLUMNS if (sluid := self.extra.get(column)) and sluid != _NO_SLUID)
        return (self.raw_id, sluid) if (sluid := next(sluids, None)) else (self.raw_id,)

    @property
    def finished(self) -> bool:
        return self.end is not None and self.state not in UNFINISHED_STATES

    @property
    def span(self) -> tuple[float, float] | None:
        """[start, end) of a finished run; None if it has not ended or never got a node."""
        if self.start is None or self.end is None or not self.nodes:
            return None
        return self.start, self.end

    @property
    def cpus_a_node(self) -> float:
        """On average, as accounting does not say how they were spread. It is 0 if the record gives none."""
        return (self.cpus or 0) / max(len(self.nodes), 1)

    @property
    def is_too_long(self) -> bool:
        """Such a record has a wrong time, as when a lost start is stored as 1970."""
        return self.span is not None and self.span[1] - self.span[0] > MAX_RUN_DAYS * DAY

    @property
    def parent_id(self) -> str:
        """The id of the whole array or heterogeneous job; a plain job's own id."""
        for mark in "_+":
            parent, found, _ = self.job_id.partition(mark)
            if found and parent.isdigit():
                return parent
        return self.job_id


def user_named(uid: int) -> str:
    """The number itself, if this machine has no name for it."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def export_advice(sacct_fields: Iterable[str]) -> str:
    """The id is first and users' text last, where a pipe in it can be mistaken for nothing else."""
    fields = sorted(dict.fromkeys(["JobID", *sacct_fields]), key=lambda name: name in ("JobName", "SubmitLine"))
    return f"export the jobs with `sacct -a -D -P -S now-52weeks -o {','.join(fields)}`"
