"""The names that the columns of job records go by, in sacct and elsewhere."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from aadhpc.core.times import HOUR
from aadhpc.jobs.cells import STATES
from aadhpc.slurm.accounting import COMMENT_FIELDS
from aadhpc.tables.reader import plain_name

# Asked of sacct only so that a backup has them.
_KEPT = ("ExitCode", "Eligible", "Timelimit", "ReqMem", "ReqTRES", "NNodes")

# The columns that are asked of accounting, by their names in sacct (first) and elsewhere.
COLUMNS: Mapping[str, tuple[str, ...]] = {
    "job_id": ("JobID", "job", "id", "JobIDRaw"),
    "raw_id": ("JobIDRaw", "raw_id"),
    "cluster": ("Cluster",),
    "user": ("User", "user_name", "user_id", "UID"),
    "account": ("Account", "account_name"),
    "partition": ("Partition", "part", "queue"),
    "qos": ("QOS",),
    "state": ("State", "job_state"),
    "submit": ("Submit", "submit_time"),
    "start": ("Start", "start_time"),
    "end": ("End", "end_time"),
    "elapsed": ("Elapsed", "ElapsedRaw", "elapsed_time"),
    "nodes": ("NodeList", "nodes", "node", "hosts", "host"),
    "cpus": ("NCPUS", "AllocCPUS", "cpus", "cpu_cnt", "num_cpus"),
    "tres": ("AllocTRES",),
    "cpu_seconds": ("TotalCPU", "cpu_seconds"),
    "name": ("JobName", "name"),
    **{field: (field,) for field in COMMENT_FIELDS + _KEPT},
}
# After those in COLUMNS, best first. Letter case, spaces and punctuation do not count.
_OTHER_NAMES: Mapping[str, str] = {
    "job_id": "job_number id_job jid slurm_job_id job_no local_job_id cobalt_jobid",
    "array_id": "array_job_id id_array_job",
    "task": "array_task_id id_array_task array_index job_array_index task_number task_id",
    "het_id": "het_job_id",
    "het_offset": "het_job_offset",
    "cluster": "cluster_name machine_name",
    "user": "owner id_user usr login system_username user_hash username_genid",
    "Group": "Group group_name group_id GID id_group",
    "account": "project project_name project_id account_id acct account_hash project_name_genid",
    "partition": "partition_name queue_name qname queue_number vc",
    "qos": "qos_name",
    "state": "status job_status exit_state",
    "submit": "time_submit submitted submitted_at submitted_time submission_time submission submit_date qtime "
    "queued_at queued_timestamp submit_time_ts submit_time_timestamp adt",
    "Eligible": "eligible_time time_eligible eligible_time_ts",
    "start": "time_start started started_at start_date begin begin_time start_timestamp start_time_ts "
    "start_time_timestamp sdt",
    "end": "time_end ended ended_at end_date finish finish_time finished finished_at completion_time end_timestamp "
    "end_time_ts end_time_timestamp edt",
    "wait": "wait wait_time queue_wait wait_duration",
    "elapsed": "runtime duration wallclock_used walltime_used used_walltime wallclock execution_time wall_duration",
    "Timelimit": "TimelimitRaw req_time requested_time time_req walltime_req req_walltime requested_walltime "
    "wallclock_req walltime_limit walltime_requested elpl walltime",
    "nodes": "hostlist hostname hostnames node_names",
    "NNodes": "AllocNodes node_count num_nodes node_num node_cnt nodes_alloc num_nodes_alloc nodes_used "
    "number_of_nodes nnuma",
    "ReqNodes": "ReqNodes requested_nodes nodes_req num_nodes_req nodes_requested nnumr",
    "cpus": "cpu_count cpu_num num_cpu cores num_cores core_count ncores processors procs nprocs num_procs cpus_alloc "
    "num_cores_alloc cores_used processors_used processor_count allocated_processors cnumat",
    "ReqCPUS": "ReqCPUS requested_cpus cpus_req num_cores_req cores_requested processors_req requested_processors "
    "req_procs cnumr",
    "NTasks": "NTasks",
    "gpus": "gpus num_gpus num_gpu gpu_num ngpus gpu_count num_gpus_alloc gpus_alloc gpus_used gpus_req "
    "gpus_requested num_gpus_req",
    "gres": "AllocGRES gres_alloc gres_used",
    "tres": "tres_alloc_str tres_alloc",
    "ReqTRES": "tres_req_str tres_req",
    "cpu_seconds": "cpu_used",
    "UserCPU": "UserCPU",
    "SystemCPU": "SystemCPU",
    "CPUTime": "CPUTimeRAW CPUTime",
    "ReqMem": "requested_memory mem_req memory_req req_memory requested_mem mem_requested memory_requested mem",
    "MaxRSS": "MaxRSS used_memory memory_used mem_used used_mem max_mem max_memory peak_memory memory mmszu",
    "TRESUsageInTot": "TRESUsageInTot",
    "Priority": "Priority",
    "name": "executable application app name_hash jnam",
    "SubmitLine": "SubmitLine",
    "interactive": "interactive",
    "Constraints": "Constraints",
    "WorkDir": "WorkDir",
}
# These can as well be a row's number, or a job's name.
_LAST_RESORTS = ("job", "id")
# Each is needed only to work out the other.
_STANDS_IN_FOR = {"UserCPU": "cpu_seconds", "SystemCPU": "cpu_seconds", "CPUTime": "cpus"}
_SLURMDBD_ONLY = frozenset({"idjob", "iduser", "idassoc", "idarrayjob", "jobdbinx", "tresalloc", "tresreq"})
FIELDS = {
    column: (*COLUMNS.get(column, ()), *_OTHER_NAMES.get(column, "").split()) for column in (*COLUMNS, *_OTHER_NAMES)
}

# sacct leaves these blank for a step.
OF_JOBS_ALONE = ("user", "partition", "Timelimit", "Priority")

# A name may end in its unit, as in time_limit_s and mem_req_gb.
_TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1),
    **dict.fromkeys(("min", "mins", "minutes"), 60),
    **dict.fromkeys(("h", "hours"), HOUR),
}
_SIZE_UNITS = {"bytes": 1} | {
    prefix + suffix: 1 << 10 * power for power, prefix in enumerate("kmg", 1) for suffix in ("b", "ib")
}
_UNITS = dict.fromkeys(("wait", "elapsed", "Timelimit", "cpu_seconds"), _TIME_UNITS)
_UNITS |= dict.fromkeys(("ReqMem", "MaxRSS"), _SIZE_UNITS)
_USUAL_UNITS = {"Timelimit": 60, "ReqMem": 1 << 20}  # Slurm's
_SACCT_ONLY = frozenset({"JobID", "JobIDRaw", "JobName", "NodeList", "NCPUS", "AllocCPUS", "NNodes", "Timelimit"})
_SACCT_TOO = frozenset({"Elapsed", "Submit", "Start", "End", "User", "State", "Account", "Partition"})


class _Meaning(NamedTuple):
    column: str
    rank: int
    unit: int | None


@functools.cache
def _meanings() -> Mapping[str, list[_Meaning]]:
    meanings: dict[str, list[_Meaning]] = {}
    for column, names in FIELDS.items():
        for rank, name in enumerate(map(plain_name, names)):
            for suffix, unit in {"": None, **_UNITS.get(column, {})}.items():
                meanings.setdefault(name + suffix, []).append(
                    _Meaning(column, rank + 100 * (name in _LAST_RESORTS), unit)
                )
    return meanings


def find_fields(header: Sequence[str]) -> dict[str, int]:
    """The position of each of FIELDS that a header has."""
    ranked = sorted(
        (meaning.rank, position, meaning.column)
        for position, name in enumerate(header)
        for meaning in _meanings().get(plain_name(name), ())
    )
    found = {column: position for _, position, column in reversed(ranked)}
    return {column: position for column, position in found.items() if _STANDS_IN_FOR.get(column) not in found}


def is_column_name(text: str) -> bool:
    return plain_name(text) in _meanings()


def looks_like_a_header(cells: Sequence[str]) -> bool:
    """A job can be named "job" and its user "user", but its row also has a number or a state."""
    if any(cell.lstrip()[:1].isdigit() or cell in STATES for cell in cells):
        return False
    names = set(map(plain_name, cells)) - {""}
    return len(names & _meanings().keys()) >= max(2, len(names) / 2)


def stated_unit(name: str) -> int | None:
    """Seconds or bytes in a bare number of the column with this name, if the name settles it."""
    plain = plain_name(name)
    by_convention = {"timelimitraw": 60, "maxrss": 1, "elpl": 1, "mmszu": 1}
    return by_convention.get(plain) or next((meaning.unit for meaning in _meanings().get(plain, ())), None)


def unit_of(column: str, name: str) -> int:
    return stated_unit(name) or _USUAL_UNITS.get(column, 1)


def is_from_sacct(header: Sequence[str], delimiter: str) -> bool:
    """With a delimiter of CSV, only names in sacct's own spelling tell."""
    names = set(filter(None, header))
    if delimiter in (",", ";", "\t") or not all(map(str.isalnum, names)):
        return bool(names & _SACCT_ONLY) or names <= _SACCT_TOO
    return not set(map(str.lower, names)).isdisjoint(map(str.lower, _SACCT_ONLY | _SACCT_TOO))


def is_slurmdbds(header: Sequence[str]) -> bool:
    """Whether the columns are those of the job table in Slurm's database."""
    return not _SLURMDBD_ONLY.isdisjoint(map(plain_name, header))


def sacct_fields(columns: Collection[str]) -> list[str]:
    """Those that give these of FIELDS."""
    return [names[0] for column, names in FIELDS.items() if column in columns and names[0][0].isupper()]
