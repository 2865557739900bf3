"""What a job held and did not use. The series are generated."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from aadhpc.core.metrics import Metric
from aadhpc.core.times import DAY, HOUR
from aadhpc.jobs.memory import memory_asked_by
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.waste import GIB
from aadhpc.telemetry.files.probe_folder import ProbeFolderSource
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.generated.cards import IDLE, TRAINING, jobstats_card
from aadhpc.testbed.samples import MemorySource, make_job, stream
from tests.scoring import test_by_work as probed
from tests.scoring.hosts import PLAIN, host, host_model, kinds, outcome, scorer_of

JOB = make_job(HOUR, cpus=8)
TIMES = np.arange(0, HOUR, 30)


def judged(recording, model=None, others=(), **fields):
    pair = Pair(MemorySource(recording), model or host_model())
    return scorer_of(pair).score(replace(JOB, **fields), Neighbours(others))


def hours(verdict):
    return {finding.kind: finding.hours for finding in verdict.findings}


@pytest.mark.parametrize(
    ("phases", "cpus", "said", "wasted"),
    [
        pytest.param([(HOUR, 0.002)], 8, "normal", 8, id="a notebook"),
        pytest.param([(HOUR, 0.3)], 128, "normal", 128, id="a large one with a busier kernel"),
        pytest.param([(600, 8), (3000, 0)], 8, "indistinct", 6.667, id="work, and then none"),
        pytest.param([(2400, 8), (1200, 0)], 8, "normal", None, id="mostly work"),
        pytest.param([(HOUR, 1)], 256, "normal", None, id="one busy core of many"),
        pytest.param([(HOUR, 0.09)], 1, "unfamiliar", None, id="a little work"),
        pytest.param([(3000, 0), (600, None)], 8, "partial-data", None, id="a gap"),
        pytest.param([(1800, 0), (240, None), (1560, 0)], 8, "normal", 7.4, id="a short gap"),
    ],
)
def test_an_idle_job(phases, cpus, said, wasted):
    verdict = judged(host(phases), cpus=cpus)
    assert (outcome(verdict), hours(verdict).get("idle")) == (said, wasted)


def test_a_short_job_is_not_unfamiliar_and_has_no_finding():
    model = host_model()
    model = replace(model, settings=structs.replace(model.settings, shortest_window=5))
    verdict = judged(host([(300, 0)]), model, end=JOB.start + 299)
    assert (outcome(verdict), kinds(verdict)) == ("normal", [])


def test_time_in_the_kernel_that_only_accounting_shows_is_not_idle():
    verdict = judged(host([(HOUR, 0.01)]), cpu_seconds=HOUR)
    assert (outcome(verdict), kinds(verdict)) == ("unfamiliar", [])
    assert kinds(judged(host([(HOUR, 0.01)]), cpu_seconds=100)) == ["idle"]


def test_a_job_that_slurm_suspended_has_wasted_nothing():
    for elapsed, found in (("00:10:00", []), ("01:00:00", ["idle"])):
        assert kinds(judged(host([(600, 8), (3000, 0)]), extra={"Elapsed": elapsed})) == found


def test_a_job_that_copies_files_is_not_idle():
    for mebibytes, found in ((3000, []), (0.1, ["idle"])):
        levels = {"CPUTime": 0.3, "RSS": PLAIN, "ReadMB": mebibytes, "WriteMB": 0}
        recording = [("n1", stream(name, TIMES, level)) for name, level in levels.items()]
        assert kinds(judged(recording, host_model(*PROFILE_METRICS))) == found


def test_nodes_that_a_job_left_unused_count_for_their_part():
    nodes = ("n1", "n2", "n3", "n4", "n5")
    recording = [one for node in nodes for one in host([(HOUR, 8 * (node == "n1"))], node=node)]
    (finding,) = judged(recording, nodes=nodes, cpus=40).findings
    assert finding == ("idle", "it did next to nothing for 80% of its time on 5 nodes, which held 32 core-hours", 32)


def test_a_long_job_is_read_once():
    source, read = MemorySource(host([(3 * DAY, 0)])), []
    source.read = lambda *question, whole=source.read: read.append(question[-2:]) or whole(*question)
    verdict = scorer_of(Pair(source, host_model())).score(replace(JOB, end=JOB.start + 3 * DAY))
    assert (hours(verdict), len(read)) == ({"idle": 576}, 3)


def test_a_whole_nodes_metrics_count_only_if_the_job_had_it_alone():
    cpu = Metric("node_cpu_seconds_total", "counter", split={"mode": ("user",)})
    model, asked = host_model(cpu, Metric("node_memory_AnonPages_bytes")), {"ReqMem": "64G"}

    def node(share):
        used = stream("node_memory_AnonPages_bytes", TIMES, PLAIN)
        return [("n1", stream(cpu.name, TIMES, share * TIMES, mode="user")), ("n1", used)]

    assert kinds(judged(node(0.001), model, extra=asked)) == ["idle", "memory-unused"]
    assert kinds(judged(node(1 / 256), model, extra=asked)) == ["memory-unused"]
    assert kinds(judged(node(0.001), model, [make_job(60, job_id="2")], extra=asked)) == []
    assert kinds(judged(host([(HOUR, 0)]), others=[make_job(60, job_id="2")])) == ["idle"]


@pytest.mark.parametrize(
    ("phases", "wasted"),
    [
        ([(600, probed.IDLE)], {"idle": 1.333}),
        ([(600, probed.PLAIN)], {}),
        ([(400, probed.IDLE), (200, probed.DOWN)], {}),
        ([(180, probed.PLAIN), (380, probed.IDLE), (40, probed.DOWN)], {}),
    ],
)
def test_by_the_probe(tmp_path, phases, wasted):
    probed.write(tmp_path, "n1", phases, 20)
    verdict = scorer_of(Pair(ProbeFolderSource(tmp_path), probed.MODEL)).score(make_job(600, cpus=8))
    assert hours(verdict) == wasted


@pytest.mark.parametrize(
    ("cards", "cores", "wasted"),
    [
        pytest.param([[(HOUR, IDLE)]] * 2, 0, {"idle": 8, "idle-gpu": 2}, id="nothing works"),
        pytest.param([[(HOUR, IDLE)]] * 2, 8, {"idle-gpu": 2}, id="the host works"),
        pytest.param([[(HOUR, IDLE)], [(HOUR, TRAINING)]], 0, {"idle-gpu": 1}, id="one card works"),
        pytest.param([[(120, IDLE), (30, TRAINING)] * 24] * 2, 0, {}, id="short bursts"),
        pytest.param([[(3000, IDLE), (600, None)]] * 2, 0, {}, id="a gap"),
        pytest.param([], 0, {}, id="no exporter"),
    ],
)
def test_a_job_with_gpus(cards, cores, wasted):
    of_cards = [("n1", one) for number, phases in enumerate(cards) for one in jobstats_card("1", number, phases)]
    assert hours(judged(host([(HOUR, cores)]) + of_cards, gpus=2)) == wasted


@pytest.mark.parametrize(
    ("used", "fields", "wasted"),
    [
        (2 * GIB, {}, 62),
        (20 * GIB, {}, None),
        (np.where(TIMES == 900, 60 * GIB, GIB), {}, None),
        (0, {}, None),
        (2 * GIB, {"state": "OUT_OF_MEMORY"}, None),
        (2 * GIB, {"extra": {}}, None),
        (0.5 * GIB, {"extra": {"ReqMem": "4G"}}, None),
        (2 * GIB, {"extra": {"mem": str(4 * GIB)}}, None),
    ],
)
def test_memory_that_was_asked_for_and_not_used(used, fields, wasted):
    verdict = judged(host([(HOUR, 8)], used), **{"extra": {"ReqMem": "64G"}} | fields)
    assert hours(verdict).get("memory-unused") == wasted


def test_every_node_needs_the_memory_of_the_fullest():
    for fullest, wasted in ((60, {}), (4, {"memory-unused": 120})):
        recording = host([(HOUR, 4)], fullest * GIB) + host([(HOUR, 4)], node="n2")
        assert hours(judged(recording, nodes=("n1", "n2"), extra={"ReqMem": "128G"})) == wasted


@pytest.mark.parametrize(
    ("extra", "gibibytes"),
    [
        ({"ReqMem": "64G"}, 64),
        ({"ReqMem": "2048Mc"}, 16),
        ({"ReqMem": "10Gn"}, 20),
        ({"ReqMem": "0n", "AllocTRES": "cpu=8,mem=500G"}, 500),
        ({"ExitCode": "0:0", "ReqTRES": "cpu=8,mem=3072M"}, 3),
        ({"mem_req_gb": "12"}, 12),
        ({"ReqMem": "plenty"}, None),
        ({"MaxRSS": "1G"}, None),
    ],
)
def test_the_ways_to_ask_for_memory(extra, gibibytes):
    assert memory_asked_by(replace(JOB, nodes=("n1", "n2"), extra=extra)) == (gibibytes and gibibytes * GIB)
