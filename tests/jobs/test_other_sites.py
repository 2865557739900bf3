"""Job tables as Slurm's database and log have them, and under the names of public data sets. The rows are made up."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from aadhpc import read_jobs
from aadhpc.jobs import cells
from aadhpc.jobs.memory import memory_asked_by
from tests.jobs.both_readers import assert_both_refuse, picked, read_both, saved

RECORDED = Path(__file__).parent / "dumped"
MIB = 1 << 20
SUBMIT, START, END = 1767225600, 1767225640, 1767226240
TIMES = "2026-01-01 00:00:00,2026-01-01 00:00:40,2026-01-01 00:10:40"
JOB_TABLE = """\
id_job,id_array_job,id_array_task,id_user,nodes_alloc,nodelist,cpus_req,mem_req,partition,state,timelimit,\
time_submit,time_start,time_end,tres_alloc
11,0,4294967294,501,1,n1,4,9223372036854777808,main,3,60,1767225600,1767225610,1767226210,"1=4,2=8000,4=1"
12,0,4294967294,501,2,n[1-2],8,4000,main,6,60,1767225600,1767225610,1767229220,"1=8,2=8000,4=2"
13,0,4294967294,501,1,n3,1,500,main,5,60,1767225600,1767225610,1767225690,"1=2,2=500,4=1"
"""
JOBCOMP = (
    "JobId=7 UserId=ann(501) GroupId=staff(20) Name=a b\nc JobState=COMPLETED Partition=main TimeLimit=60 "
    "StartTime=2026-01-01T00:00:40 EndTime=2026-01-01T00:10:40 NodeList=n[1-2] NodeCnt=2 ProcCnt=8 WorkDir=/home/a b"
)


@pytest.fixture
def read(tmp_path):
    return lambda text, *columns: picked(read_both(saved(tmp_path, text)), *columns)


def test_slurmdbds_job_table(read, tmp_path):
    assert read(JOB_TABLE, "job_id", "state", "cpus", "requested_memory", "time_limit") == [
        ("11", "COMPLETED", 4, 8000 * MIB, 3600),
        ("12", "TIMEOUT", 8, 8000 * MIB, 3600),
        ("13", "FAILED", 2, 500 * MIB, 3600),
    ]
    assert [memory_asked_by(job) / MIB for job in read_jobs(tmp_path / "jobs")] == [8000, 8000, 500]


def test_a_real_dump_of_it_agrees_with_sacct():
    columns = ("job_id", "name", "state", "submit", "start", "end", "cpus", "requested_memory", "time_limit")
    dumped, shown = (read_both(RECORDED / f"22.05-{name}") for name in ("job-table.tsv", "ALL.psv"))
    assert sorted(picked([row for row in dumped if "start" in row], *columns)) == sorted(picked(shown, *columns))
    assert picked([row for row in dumped if "start" not in row], "job_id", "state") == [
        ("5", "CANCELLED"),
        ("7", "CANCELLED"),
    ]


def test_the_mark_for_each_cpu_in_parquet(tmp_path):
    columns = {"id_job": [1], "cpus_req": [4], "mem_req": pa.array([(1 << 63) + 2000], pa.uint64()), "state": [11]}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "jobs")
    assert picked(read_both(tmp_path / "jobs"), "requested_memory", "state") == [(8000 * MIB, "OUT_OF_MEMORY")]


@pytest.mark.parametrize(
    ("number", "state"),
    [(0, "PENDING"), (1024, "REQUEUED"), (8193, "RESIZING"), (0x8003, "COMPLETING"), (0x105, "FAILED"), (77, "77")],
)
def test_states_with_flags(number, state):
    assert cells.numbered_state(str(number)) == state


def test_numbers_are_slurms_states_only_if_they_fit(read):
    assert read("job_id,state,end\n1,3,9\n2,5,9\n3,1,\n", "state") == [("COMPLETED",), ("FAILED",), ("RUNNING",)]
    assert read("job_id,state,end\n1,1,9\n2,0,9\n3,3,9\n", "state") == [("1",), ("0",), ("3",)]


def test_a_tres_of_the_sites_own_is_not_guessed(read, caplog):
    text = 'id_job,tres_alloc\n1,"1=4,4=1,1001=2"\n'
    assert read(text, "cpus", "gpus") == [(4, 0)]
    assert "if it is GPUs, write gres/gpu= for 1001=" in caplog.text
    assert read(text.replace("1001=", "gres/gpu="), "cpus", "gpus") == [(4, 2)]


def test_the_parts_of_a_heterogeneous_job(tmp_path):
    text = "id_job,het_job_id,het_job_offset\n5,5,0\n6,5,1\n7,0,4294967294\n"
    assert [(job.job_id, job.raw_id) for job in read_jobs(saved(tmp_path, text))] == [
        ("5+0", "5"),
        ("5+1", "6"),
        ("7", "7"),
    ]


SITES = {
    "Helios": "job_id,user,node_num,gpu_num,cpu_num,submit_time,start_time,end_time,duration,queue\n"
    f"7,ann,2,16,8,{TIMES},600,40",
    "ALCF": "COBALT_JOBID,USERNAME_GENID,NODES_USED,CORES_USED,QUEUED_TIMESTAMP,START_TIMESTAMP,END_TIMESTAMP,"
    f"WALLTIME_SECONDS,RUNTIME_SECONDS\n7,ann,2.0,8.0,{TIMES},3600.0,600.0",
    "F-DATA": f"jid,usr,nnuma,cnumat,adt,sdt,edt,elpl,duration\n7,ann,2,8,{TIMES},3600.0,600.0",
    "Kestrel": "id,job_id,user_hash,nodes_used,processors_used,submit_time,start_time,end_time,wallclock_req\n"
    f"1,7,ann,2,8,{TIMES},0 days 01:00:00",
    "XDMoD": "Local Job Id,System Username,Nodes,Cores,Submit Time,Start Time,End Time,Requested Wall Time,Wall Time\n"
    f"7,ann,2,8,{TIMES},3600 s,600",
    "a row's number": f"id,id_job,user,nodes,num_nodes,cpus,submit,start,end,walltime\n1,7,ann,2,2,8,{TIMES},60",
}


@pytest.mark.parametrize("site", SITES)
def test_the_columns_of_public_tables(read, tmp_path, site):
    columns = ("job_id", "user", "node_count", "cpus", "submit", "start", "end", "runtime", "partition")
    assert read(SITES[site], *columns) == [("7", "ann", 2, 8, SUBMIT, START, END, 600, None)]
    assert read(SITES[site], "gpus", "time_limit") == [(16, None) if site == "Helios" else (None, 3600)]
    assert read_jobs(tmp_path / "jobs")[0].nodes == ()


def test_a_name_is_trusted_only_if_its_values_fit(read, caplog):
    caplog.set_level("INFO", "aadhpc")
    text = f'job_id,submit,start,end,queue,gpus,cores,ncores,duration,walltime\n7,{TIMES},2,V100,"[0, 1]",2,600000,10'
    assert read(text, "partition", "gpus", "cpus", "runtime", "time_limit") == [("2", None, 2, 600, None)]
    assert "gpus is not read, because it has 'V100' in place of counts" in caplog.text
    assert "duration is not read, because it is far from the time between start and end" in caplog.text


@pytest.mark.parametrize(
    ("columns", "values", "expected"),
    [
        ("UserCPU|SystemCPU|AllocTRES", "01:00:00|10:00.000|billing=6,cpu=6,mem=8G,node=1", (6, 4200, 0)),
        ("TotalCPU|UserCPU|SystemCPU|CPUTime", "00:05|00:01|00:01|02:00:00", (6, 5, None)),
        ("CPUTimeRAW|AllocGRES", "7200|gpu:v100:2", (6, None, 2)),
        ("NCPUS|ReqTRES", "6|cpu=6,gres/gpu=3", (6, None, 3)),
    ],
)
def test_what_follows_from_other_columns(read, columns, values, expected):
    text = f"JobID|Start|End|{columns}\n1|1767225600|1767226800|{values}\n"
    assert read(text, "cpus", "cpu_seconds", "gpus") == [expected]


def test_tasks_that_are_alike_all_count_once_their_id_is_seen_to_be_shared(read):
    rows = "".join(f"70,ann,1,5,{end},COMPLETED\n" for end in (10, 20, 20, 30, 30))
    requeued = "71,ann,1,5,10,NODE_FAIL\n71,ann,1,10,20,COMPLETED\n" * 2
    assert read(f"job_id,user,submit,start,end,state\n{rows}{requeued}", "job_id", "end") == [
        *(("70", end) for end in (10, 20, 20, 30, 30)),
        *(("71", end) for end in (10, 20)),
    ]


def test_what_spreadsheets_pandas_and_clients_make_of_a_table(read, tmp_path):
    text = "id_job,id_user,account,duration,mem_req\n-,-,,[s],MB\n11.0,501.0,NULL,60.0,10\n"
    assert read(text, "job_id", "user", "account", "runtime") == [("11", "501", None, 60)]
    assert_both_refuse(saved(tmp_path, text.replace("11.0", "1.10293E+13")), "has rounded the job id")
    text = '[{"job_id": "7", "time": {"elapsed": "9", "start": "1767225600", "end": "1767225609"}}]'
    assert read(text, "job_id", "end") == [("7", 1767225609)]


def test_the_log_of_jobcomp(read, tmp_path):
    later = " ReservationName= Tres=cpu=8,gres/gpu=1 Account=phys QOS=normal WcKey= Cluster=lab SubmitTime="
    later += "2026-01-01T00:00:00 EligibleTime=unknown ArrayJobId=5 ArrayTaskId=2 DerivedExitCode=0:0 ExitCode=0:0 "
    columns = ("job_id", "user", "name", "start", "end", "time_limit", "cpus", "submit", "account", "gpus")
    assert read(f"{JOBCOMP} \n# rotated\n{JOBCOMP}{later}\n", *columns) == [
        ("7", "ann", "a b\nc", START, END, 3600, 8, None, None, None),
        ("5_2", "ann", "a b\nc", START, END, 3600, 8, SUBMIT, "phys", 1),
    ]
    assert_both_refuse(saved(tmp_path, f"{JOBCOMP}\n{JOBCOMP[:90]}"), "line 3 is not one job")
