"""A backlog of 1,000 array tasks, and an idle worker's delay, with the real Slurm and the real KairosDB.

The tasks really run. Their times are then moved apart in accounting, and recordings are replayed over them, scaled
so that their scores differ.
"""

import itertools
import random
import shutil
import subprocess
import time
from dataclasses import replace
from statistics import median

from aadhpc import load_model, open_source, read_jobs, score_job
from aadhpc.testbed.checkout import OWN_MODEL, RECORDINGS
from aadhpc.testbed.samples import MemorySource, write_long_csv
from aadhpc.testbed.servers.kairosdb import start_kairosdb
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.servers.slurm import start_slurm
from aadhpc.testbed.site import replayed, running_worker, write_config
from tools.bench.measure import AAD, scratch_folder, seconds_of

TASKS, BASELINE_CALLS, LIVE_JOBS = 1000, 50, 9
SECONDS = 18

model, profiles, chance = load_model(OWN_MODEL), open_source(RECORDINGS / "profile"), random.Random(0)
recorded = [job for job in read_jobs(RECORDINGS / "sacct.txt", "UTC") if len(job.nodes) == 1]


def varied_telemetry(run):
    """One recording for each different comment that can be found."""
    by_comment = {}
    for job in recorded * 8:
        streams = [
            replace(one, values=one.values * 2 ** chance.uniform(-2, 2)) for _, one in replayed(profiles, job, run)
        ]
        by_comment[score_job(run, MemorySource((run.nodes[0], one) for one in streams), model).comment()] = streams
    return list(by_comment.values())


def moved(streams, first, run):
    times = [one.times - first.start + run.start for one in streams]
    inside = [(stamps >= run.start) & (stamps < run.end) for stamps in times]
    return [
        (run.nodes[0], replace(one, times=stamps[keep], values=one.values[keep]))
        for one, stamps, keep in zip(streams, times, inside, strict=True)
    ]


def comment_of(job_id):
    return slurm.rows([job_id], "AdminComment")[0][0]


def delay_once_complete(number):
    job_id = slurm.submit("sleep 14", "--profile=none")
    slurm.wait_for_accounting([job_id])
    (run,) = slurm.accounting.runs_of([job_id])
    time.sleep(chance.uniform(0, 20))  # as late as a collector's last flush
    kairosdb.load(moved(variants[number], runs[0], run))
    return seconds_of(lambda: wait_for(lambda: comment_of(job_id), "the verdict"))


def one_call_a_job():
    for run in runs[:BASELINE_CALLS]:
        slurm.accounting.write_comment([run], "SystemComment", "aad:normal")


def drain_backlog(name, source):
    """From a copy of the spool that the hook filled."""
    slurm.sql("UPDATE lab_job_table SET admin_comment = ''")
    flags = ["--source", source, "--spool", shutil.copytree(folder / "spool", folder / f"{name}-spool")]
    # With a log of its own, since a new store would be rebuilt from the last one's.
    flags += ["--store", folder / f"{name}.db", "--log", folder / f"{name}.jsonl"]
    worker = [AAD, "worker", "--once", "--config", config, *flags]
    ours = TASKS / seconds_of(lambda: subprocess.run(worker, check=True, stderr=subprocess.DEVNULL))
    comments = [comment for (comment,) in slurm.rows([runs[0].parent_id], "AdminComment") if "score=" in comment]
    print(f"{name}: {len(comments)} of {TASKS} tasks have a score in sacct, in {len(set(comments))} different comments")
    print(f"  {ours:.1f} jobs a second, against {baseline:.1f} for one call a job: {ours / baseline:.1f}× (target: 8×)")
    assert len(comments) == TASKS


with scratch_folder() as folder, start_slurm() as slurm, start_kairosdb("1.3", folder) as kairosdb:
    config = write_config(folder, slurm, kairosdb.location, wait=300)
    runs = slurm.finished_array(TASKS, SECONDS, start=int(time.time()) - 86_400)
    variants = varied_telemetry(runs[0])
    telemetry = [pair for run, one in zip(runs, itertools.cycle(variants)) for pair in moved(one, runs[0], run)]
    kairosdb.load(telemetry)
    baseline = BASELINE_CALLS / seconds_of(one_call_a_job)
    drain_backlog("file", write_long_csv(folder / "telemetry.csv", telemetry))
    drain_backlog("KairosDB", kairosdb.location)
    for entry in (folder / "spool").iterdir():
        entry.unlink()
    with running_worker(config):
        delays = [delay_once_complete(number) for number in range(LIVE_JOBS)]
    print(f"from complete telemetry to sacct: median {median(delays):.1f} s, longest {max(delays):.1f} s (target: 5 s)")
