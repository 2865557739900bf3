"""`node-exporter` is tried on the real exporter. The jobstats series are generated, with its exporters' labels."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest

from aadhpc import open_source, read_jobs
from aadhpc.core.config import SeriesConfig
from aadhpc.core.metrics import SeriesSpec
from aadhpc.scoring.cards import use_of_cards
from aadhpc.telemetry.cards import read_cards
from aadhpc.telemetry.choice import choose_spec
from aadhpc.telemetry.presets import PRESETS
from aadhpc.telemetry.recent import RecentSamples
from aadhpc.testbed.generated.cards import IDLE, SEARCH, TRAINING, dcgm_card, jobstats_card
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.servers.prometheus import start_node_exporter, start_prometheus, start_victoria_metrics
from tests.backup.archive import back_up
from tests.support import aad, whole_series

BEFORE, DURING = np.arange(-293, 0, 30), np.arange(7, 600, 30)


def cgroups(node, job, cores):
    """The job's own cgroup, and those of a step and a task inside it."""
    levels = {
        "cpu_user_seconds": cores * DURING,
        "cpu_system_seconds": cores / 4 * DURING,
        "cpus": 2 * cores,
        "memory_rss_bytes": 1000 * cores,
        "memory_cache_bytes": 100 * cores,
    }
    return [
        (f"{node}:9306", stream(f"cgroup_{name}", DURING, values / share, jobid=job, **part))
        for name, values in levels.items()
        for share, part in [(1, {}), (2, {"step": "0"}), (4, {"step": "0", "task": "0"})]
    ]


def cgroup_row(cores):
    return [cores, cores / 4, 2 * cores, 1000 * cores, 100 * cores]


def card(node, number, owners, labelled=True, mig=False):
    """`owners` has (job, seconds, percent busy). Only newer exporters are `labelled` with the job."""
    labels = {"minor_number": str(number), "uuid": f"GPU-{node}-{number}", "name": "A100"}
    recording = []
    for job, seconds, busy in owners:
        levels = {"jobId": int(job), "memory_used_bytes": 10 * busy, "power_usage_milliwatts": 1000 * busy}
        levels |= {"graphics_util_percent": busy / 100} if mig else {"duty_cycle": busy}
        tags = labels | ({"jobid": job} if labelled else {})
        recording += [
            (f"{node}:9445", stream(f"nvidia_gpu_{name}", seconds, value, **tags)) for name, value in levels.items()
        ]
    return recording


CORES = {("g1", "11"): 1, ("g1", "12"): 4, ("g1", "13"): 8, ("g2", "14"): 1, ("g3", "15"): 1, ("g4", "16"): 1}
CGROUPS = [one for (node, job), cores in CORES.items() for one in cgroups(node, job, cores)]
# As on Slurm 26.05, where only the GPU exporter still has the job's number.
SLUIDS = {"17": "s8FXKTA79XAR00", "18": "s8FXKTA79XAR01"}
CGROUPS += [*cgroups("g5", SLUIDS["17"], 2), *cgroups("g5", SLUIDS["18"], 3)]
CARDS = [
    *card("g5", 0, [("17", DURING, 60)]),
    *card("g1", 0, [("10", BEFORE, 99), ("11", DURING, 20)]),
    *card("g1", 1, [("11", DURING, 40)]),
    *card("g1", 2, [("12", DURING, 70)]),
    *card("g2", 0, [("10", BEFORE, 99), ("14", DURING, 50)], labelled=False),
    *card("g2", 1, [("9", DURING, 99)], labelled=False),
    *card("g3", 0, [("15", DURING, 25)], mig=True),
]
# Two jobs on each node, and a card that a search had until one of them began.
PIPES = [
    (f"{node}:{port}", one)
    for node, port, of_card in (("h1", 9445, jobstats_card), ("h2", 9400, dcgm_card))
    for job, number, load in (("21", 0, TRAINING), ("21", 1, IDLE), ("22", 2, SEARCH))
    for one in of_card(job, number, [(1200, load)])
]
PIPES += [("h1:9445", replace(one, times=one.times - 1200)) for one in jobstats_card("20", 0, [(1200, SEARCH)])]
PIPES += [one for job in ("21", "23") for one in cgroups("h1", job, 1)]


@pytest.fixture(
    scope="module",
    params=[pytest.param(start, marks=pytest.mark.server) for start in (start_prometheus, start_victoria_metrics)],
)
def server(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("jobstats"), CGROUPS + CARDS + PIPES) as server:
        yield server


def series_of(server, preset, node, job_id, gpus=0):
    source, job = open_source(server.location), make_job(600, [node], job_id=job_id, gpus=gpus)
    spec = choose_spec(source, SeriesConfig(preset=preset), [job])
    assert spec.step == 30
    return whole_series(source, job, node, spec)


@pytest.mark.parametrize(("job_id", "cores"), [("11", 1), ("12", 4)])
def test_two_jobs_on_one_node_each_get_their_own_series(server, tmp_path, job_id, cores):
    jobs = tmp_path / "jobs.csv"
    jobs.write_text(f"job_id,nodes,start,end\n11,g1,{T0},{T0 + 600}\n12,g1,{T0},{T0 + 600}\n")
    rows = aad(
        "series", job_id, "--jobs", jobs, "--source", server.location, "--preset=jobstats", "--format=json"
    ).records
    names = [metric.name for metric in PRESETS["jobstats"].metrics]
    assert [[row[name] for name in names] for row in rows] == [cgroup_row(cores)] * 20


def test_jobstats_needs_no_promql(server):
    copy = MemorySource((instance.partition(":")[0], one) for instance, one in CGROUPS)
    series = whole_series(copy, make_job(600, ["g1"], job_id="12"), "g1", SeriesSpec(PRESETS["jobstats"].metrics, 30))
    np.testing.assert_allclose(series, series_of(server, "jobstats", "g1", "12"))


@pytest.mark.parametrize(
    ("node", "job_id", "gpus", "busy"),
    [
        pytest.param("g1", "11", 2, 30, id="two cards"),
        pytest.param("g1", "12", 1, 70, id="its neighbour"),
        pytest.param("g1", "12", 0, 70, id="a record that omits its GPUs"),
        pytest.param("g1", "13", 0, 0, id="a CPU job beside them"),
        pytest.param("g2", "14", 1, 50, id="an exporter without the jobid label"),
        pytest.param("g3", "15", 1, 25, id="MIG"),
        pytest.param("g4", "16", 0, 0, id="a node without GPUs"),
        pytest.param("g4", "16", 1, np.nan, id="a dead exporter"),
    ],
)
def test_each_job_gets_its_own_gpus(server, node, job_id, gpus, busy):
    row = [*cgroup_row(CORES[node, job_id]), busy, 10 * busy, 1000 * busy]
    np.testing.assert_allclose(series_of(server, "jobstats-gpu", node, job_id, gpus), [row] * 20)


def test_a_backup_gives_the_same_series_without_prometheus(server, tmp_path):
    """The templates' results are kept for each job, beside every raw sample."""
    (tmp_path / "jobs").write_text(f"JobID|NodeList|Start|End|AllocTRES\n14|g2|{T0}|{T0 + 600}|gres/gpu=1\n")
    chosen = ("--preset", "jobstats-gpu", "--metrics", "*")
    assert back_up(server.location, tmp_path / "archive", *chosen, jobs=tmp_path / "jobs") == (0, "", "")
    flags = ("series", 14, "--jobs", tmp_path / "jobs", *chosen[:2], "--format", "json")
    live = aad(*flags, "--source", server.location).records
    assert live[-1]["nvidia_gpu_duty_cycle"] > 0
    assert aad(*flags, "--source", tmp_path / "archive").records == live
    assert "nvidia_gpu_jobId" in open_source(tmp_path / "archive").metric_names()


def test_a_job_is_found_by_its_sluid_live_in_an_archive_and_by_the_watch(server, tmp_path):
    (jobs := tmp_path / "jobs").write_text(
        "JobID|NodeList|Start|End|AllocTRES|SLUID|OriginalSLUID\n"
        f"17|g5|{T0}|{T0 + 600}|gres/gpu=1|{SLUIDS['17']}|s0000000000000\n"
        f"18|g5|{T0}|{T0 + 600}|cpu=1|s8FXKTA79XAR99|{SLUIDS['18']}\n"
        f"12|g1|{T0}|{T0 + 600}|gres/gpu=1|s8FXKTA79XAR02|s8FXKTA79XAR02\n"
    )
    expected = {"17": [*cgroup_row(2), 60, 600, 60_000], "18": [*cgroup_row(3), 0, 0, 0]}
    expected["12"] = [*cgroup_row(4), 70, 700, 70_000]
    assert back_up(server.location, tmp_path / "archive", "--preset", "jobstats-gpu", jobs=jobs) == (0, "", "")
    live, spec = open_source(server.location), SeriesSpec(PRESETS["jobstats-gpu"].metrics, 30)
    recent = RecentSamples(live, spec.metrics, lag=0)
    recent.advance(read_jobs(jobs), T0, T0 + 600)
    for source, records in ((live, jobs), (recent, jobs), (open_source(tmp_path / "archive"), tmp_path / "archive")):
        found = {job.job_id: whole_series(source, job, job.nodes[0], spec) for job in read_jobs(records)}
        for job_id, row in expected.items():
            np.testing.assert_allclose(found[job_id], [row] * 20)


def test_gpu_series_carry_the_job_id_even_if_the_exporters_do_not(server):
    job = make_job(600, ["g2"], job_id="14", gpus=1)
    streams = open_source(server.location).read(job, "g2", PRESETS["jobstats-gpu"].metrics, job.start, job.end)
    assert {one.tags["jobid"] for one in streams} == {"14"}


@pytest.mark.parametrize(
    ("preset", "node", "job_id", "gpus", "levels"),
    [
        ("jobstats-gpu-pipes", "h1", "21", 2, {"nvidia_gpu_integer_util": 0.06, "nvidia_gpu_pcie_rx_per_sec": 1e9}),
        ("jobstats-gpu-pipes", "h1", "23", 0, {"nvidia_gpu_integer_util": 0, "cgroup_cpu_user_seconds": 1}),
        ("dcgm", "h2", "21", 2, {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE": 0.2, "DCGM_FI_PROF_PCIE_RX_BYTES": 1e9}),
        ("dcgm-pipes", "h2", "22", 1, {"DCGM_FI_PROF_PIPE_INT_ACTIVE": 0.8}),
    ],
)
def test_the_presets_of_pipes(server, preset, node, job_id, gpus, levels):
    series = series_of(server, preset, node, job_id, gpus)
    means = dict(zip((metric.name for metric in PRESETS[preset].metrics), series.mean(axis=0), strict=True))
    assert np.isfinite(series).all()
    assert {name: means[name] for name in levels} == pytest.approx(levels, rel=0.06)


def work_of(source, node, job_id, gpus, seconds=1200):
    job = make_job(seconds, [node], job_id=job_id, gpus=gpus)
    use = use_of_cards(job, read_cards(source, source.metric_names(), job))
    return use and (use.work, use.idle_cards)


def test_the_rule_finds_each_jobs_own_cards(server):
    source = open_source(server.location)
    for node in ("h1", "h2"):
        said = [work_of(source, node, *job) for job in (("21", 2), ("22", 1), ("23", 1))]
        assert said == [("float", 1), ("integer", 0), None]
    # An exporter without the jobid label, and a MIG instance.
    assert work_of(source, "g2", "14", 1, 600) == work_of(source, "g3", "15", 1, 600) == ("indistinct", 0)


@pytest.mark.parametrize(("preset", "node"), [("jobstats-gpu-pipes", "h1"), ("dcgm-pipes", "h2")])
def test_the_rule_works_from_a_backup(server, tmp_path, preset, node):
    (tmp_path / "jobs").write_text(f"JobID|NodeList|Start|End|AllocTRES\n22|{node}|{T0}|{T0 + 1200}|gres/gpu=1\n")
    assert back_up(server.location, tmp_path / "archive", "--preset", preset, jobs=tmp_path / "jobs").status == 0
    assert work_of(open_source(tmp_path / "archive"), node, "22", 1) == ("integer", 0)


@pytest.mark.server
def test_node_exporter_scraped_by_prometheus(tmp_path_factory):
    collectors = ["cpu", "meminfo", "stat", "vmstat", "netdev"]
    with (
        start_node_exporter(tmp_path_factory.mktemp("exporter"), collectors) as exporter,
        start_prometheus(tmp_path_factory.mktemp("scraper"), scrape={"n1.example.org:9100": exporter.port}) as server,
    ):
        source, metrics, began = open_source(server.location), PRESETS["node-exporter"].metrics, time.time()

        def scrape_times():
            streams = list(source.read(make_job(), "n1", metrics[1:2], began, time.time()))
            return streams[0].times.tolist() if streams and len(streams[0].times) >= 10 else None

        times = wait_for(scrape_times, "ten scrapes")
        job = make_job(math.floor(times[-1] - times[0]), start=times[0])
        spec = choose_spec(source, SeriesConfig(preset="node-exporter", step=1, max_gap=60), [job])
        series = dict(zip(spec.channel_names, whole_series(source, job, "n1", spec).T, strict=True))
    assert len(series) == 9
    assert all((values >= 0).all() for values in series.values())
    assert (series["node_memory_AnonPages_bytes"] > 1e6).all()
    assert series["node_network_receive_bytes_total"].sum() > 0  # the scrapes themselves
