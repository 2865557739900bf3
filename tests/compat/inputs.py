"""What a release's site starts from: a few of the repository's recordings, and generated data and settings."""

import csv
import gzip
import io
import itertools
import random
import shutil
from datetime import UTC, datetime
from pathlib import Path

import aadhpc
from tests.compat.replay import observe

CHECKOUT = Path(aadhpc.__file__).resolve().parents[1]
RECORDINGS = CHECKOUT / "model/recordings"

NOW = 1_798_246_800  # 2026-12-26T01:00:00Z, the night after the recordings
RECORDED_JOBS = ("4", "6", "8", "42", "51", "187", "199")
JOB_WITHOUT_PROFILE = "15"
SICK_JOB = "187"

_CONFIGURATIONS = Path(__file__).with_name("configurations")
_RUNNING_JOB, _RUNNING_SECONDS = "900", 150


def write_inputs():
    """Into the current folder."""
    shutil.copytree(_CONFIGURATIONS, ".", dirs_exist_ok=True)
    _copy_recordings()
    jobs = [job for job in aadhpc.read_jobs("jobs.txt", "UTC") if job.job_id in RECORDED_JOBS]
    _write_jobstats(jobs)
    _write_nodes(jobs)
    _write_history()
    _write_flows()


def _write_table(name, header, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header.split(), *rows])
    content = text.getvalue().encode()
    Path(name).write_bytes(gzip.compress(content, mtime=0) if name.endswith(".gz") else content)


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def _copy_recordings():
    for source, name, delimiter in (("sacct.txt", "jobs.txt", "|"), ("labels.csv", "labels.csv", ",")):
        header, *lines = (RECORDINGS / source).read_text().splitlines(keepends=True)
        wanted = (*RECORDED_JOBS, JOB_WITHOUT_PROFILE) if name == "jobs.txt" else RECORDED_JOBS
        Path(name).write_text(header + "".join(one for one in lines if one.split(delimiter)[0].split(".")[0] in wanted))
    for job_id in RECORDED_JOBS:
        for path in RECORDINGS.glob(f"profile/*/{job_id}_*.h5"):
            (copy := path.relative_to(RECORDINGS)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def _write_jobstats(jobs):
    """The recordings as jobstats' metrics, and a running job that repeats the sick job's recording."""
    samples = {}
    for job in jobs:
        for row in observe(f"aad series {job.job_id} --format json")[0]["records"]:
            sample = datetime.fromisoformat(row["time"]).timestamp(), row["CPUTime"], row["RSS"]
            samples.setdefault((job.job_id, row["node"]), []).append(sample)
    repeated = zip(range(NOW - _RUNNING_SECONDS, NOW), itertools.cycle(samples[SICK_JOB, "n1"]))
    samples[_RUNNING_JOB, "n1"] = [(time, cores, rss) for time, (_, cores, rss) in repeated]
    metrics, job_ids = ("cgroup_cpu_user_seconds", "cgroup_memory_rss_bytes"), sorted({job for job, _ in samples})
    rows = []
    for (job_id, node), series in samples.items():
        total = 0
        for time, cores, rss in series:
            total += cores
            values = round(total, 3), round(rss * 1024)
            rows.append((time, node, *(value if job == job_id else "" for job in job_ids for value in values)))
    header = " ".join(f"{metric}{{jobid={job}}}" for job in job_ids for metric in metrics)
    _write_table("jobstats.csv.gz", f"timestamp node {header}", rows)
    running = _RUNNING_JOB, "lab", "user1", "bio", "RUNNING", _iso(NOW - _RUNNING_SECONDS), "Unknown", "n1", 1
    _write_table("running.csv", "JobID Cluster User Account State Start End NodeList NCPUS", [running])


def _write_nodes(jobs):
    """Generated: labelled runs to learn from, the time of each job, and the last minutes, in which n1 leaks."""
    generator, labels = random.Random(0), itertools.cycle(("healthy", "leak", "dial"))
    runs = [("n1", start, start + 40, next(labels)) for start in range(NOW - 200_000, NOW - 198_800, 100)]
    _write_table("intervals.csv", "node start end label", runs)
    runs += [(node, *job.span, "leak" if job.job_id == SICK_JOB else "healthy") for job in jobs for node in job.nodes]
    runs.append(("n1", NOW - _RUNNING_SECONDS, NOW, "leak"))
    states = {(time, node): label for node, start, end, label in runs for time in range(int(start), int(end))}
    rows = []
    for (time, node), label in sorted(states.items()):
        load, memory = generator.gauss(1 + (label == "dial"), 0.05), generator.gauss(40 + 30 * (label == "leak"))
        rows.append((time, node, "lab", round(load, 2), round(memory)))
    _write_table("nodes.csv.gz", "timestamp node cluster load memory", rows)


def _write_history():
    """Generated: six users, each with a size of job of their own."""
    generator, rows = random.Random(0), []
    for number in range(360):
        user = number % 6
        submit = NOW - 3600 * (400 - number)
        start = submit + generator.randrange(5, 300 * (user + 1))
        end = start + round(generator.lognormvariate(6 + user / 3, 0.3))
        nodes = generator.choice((1, 2)) << user // 2
        state = "FAILED" if generator.random() < user / 15 else "COMPLETED"
        owner = f"user{user}", ("bio", "phys")[user % 2], "main"
        size = "06:00:00", nodes, 8 * nodes, f"{4 * nodes}G", f"{generator.randrange(200, 900) * (user + 1)}M"
        rows.append(
            (number + 1, *owner, state, *map(_iso, (submit, start, end)), *size, ("lmp", "gmx", "bwa")[user % 3])
        )
    header = "JobID User Account Partition State Submit Start End Timelimit NNodes NCPUS ReqMem MaxRSS JobName"
    _write_table("history.csv.gz", header, rows)


def _write_flows():
    """Generated: a labelled table with numbers, words and blanks, for the ensemble."""
    generator, rows = random.Random(0), []
    for number in range(132):
        attack = number % 2
        rate = "" if number % 11 == 0 else round(generator.gauss(3 + 2 * attack, 1), 2)
        protocol = generator.choices(("tcp", "udp", "icmp"), (3, 1 + 4 * attack, 1))[0]
        rows.append((rate, generator.randrange(100, 900) + 300 * attack, protocol, ("no", "yes")[attack]))
    _write_table("flows.csv", "rate bytes protocol attack", rows[:120])
    _write_table("new-flows.csv", "rate bytes protocol attack", rows[120:])
