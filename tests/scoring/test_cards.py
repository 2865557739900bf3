"""How the work of a job's GPUs and its host's verdict combine. The series are generated, except for gpu-runs'."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from aadhpc import open_source, read_jobs
from aadhpc.core.evidence import Evidence, Executable, Submission
from aadhpc.core.metrics import Metric
from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import Finding, Rule, conclude
from aadhpc.scoring.cards import GpuWork, use_of_cards
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.scoring.second_opinion import SecondOpinion
from aadhpc.scoring.subjects import subjects_of
from aadhpc.telemetry.cards import read_cards
from aadhpc.telemetry.files.probe_folder import ProbeFolderSource
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.generated.cards import IDLE, SEARCH, SIMULATION, SORT, TRAINING, Load, dcgm_card, jobstats_card
from aadhpc.testbed.generated.profiles import task_rows, write_profile
from aadhpc.testbed.samples import MemorySource, make_job
from tests.scoring import test_by_work as probed
from tests.scoring.hosts import CPU, DOUBTFUL, MEMORY, PLAIN, SUSPECT, host, host_model, kinds, outcome, scorer_of
from tests.support import public_data

JOB = make_job(HOUR, gpus=1, cpus=8, name="work")
EXPORTERS = pytest.mark.parametrize("card", [jobstats_card, dcgm_card])


def on_node(*cards):
    return [("n1", one) for card in cards for one in card]


def pair_with(*loads, cores=1.0, memory=PLAIN, card=jobstats_card, without=(), model=None):
    """Each of the `loads` is one card's: a Load for the whole hour, or phases."""
    phases = [[(HOUR, load)] if isinstance(load, Load) else load for load in loads]
    cards = (card("1", number, its, without) for number, its in enumerate(phases))
    return Pair(MemorySource(host([(HOUR, cores)], memory) + on_node(*cards)), model or host_model())


def judged(*loads, job=None, **scene):
    return scorer_of(pair_with(*loads, **scene)).score(job or replace(JOB, gpus=len(loads) or 1))


@EXPORTERS
@pytest.mark.parametrize(
    ("load", "said"),
    [
        pytest.param(TRAINING, "normal", id="training"),
        pytest.param(SIMULATION, "normal", id="simulation"),
        pytest.param(Load(1, integer=0.25, fp32=0.5), "normal", id="FP32"),
        pytest.param(Load(0.1, integer=0.01, tensor=0.02), "normal", id="light inference"),
        pytest.param([(300, IDLE), (120, SORT), (3180, TRAINING)], "normal", id="training that prepares its data"),
        pytest.param(SEARCH, "gpu-integer", id="a search"),
        pytest.param(Load(0.5, integer=0.4), "gpu-integer", id="a throttled search"),
        pytest.param([(570, SEARCH), (30, IDLE)] * 6, "gpu-integer", id="a search with pauses"),
        pytest.param([(1200, TRAINING), (1200, SEARCH), (1200, TRAINING)], "gpu-integer", id="a hidden search"),
        pytest.param([(1800, SEARCH), (1800, None)], "gpu-integer", id="a search, and then no telemetry"),
        pytest.param([(3000, IDLE), (600, SEARCH)], "indistinct", id="a short search"),
        pytest.param(SEARCH._replace(tensor=0.08), "indistinct", id="a search with a little tensor work"),
        pytest.param(SEARCH._replace(fp32=0.45), "indistinct", id="a search that multiplies"),
        pytest.param(SORT, "indistinct", id="a sort"),
        pytest.param([(570, SEARCH), (30, SORT)] * 6, "indistinct", id="a sort in batches"),
        pytest.param([(120, SEARCH), (120, Load(1, integer=0.3))] * 15, "indistinct", id="uneven integer work"),
        pytest.param(Load(1, integer=0.03), "indistinct", id="copying"),
        pytest.param([(1800, TRAINING), (1800, None)], "gpu-job", id="training, and then no telemetry"),
    ],
)
def test_what_a_card_did(card, load, said):
    verdict = judged(load, card=card)
    assert outcome(verdict) == said
    assert (verdict.verdict == "suspect") == verdict.has("gpu-integer") == (said == "gpu-integer")
    assert verdict.score < 0.01


def test_a_lead_says_what_was_seen():
    (finding,) = judged(TRAINING, SEARCH).findings
    assert finding.text.startswith("1 of its 2 GPUs did steady, integer-only work")
    assert "for 60 min on n1, the integer pipe was 78% busy and 1.9 MB/s" in finding.text


def test_a_search_in_little_of_a_long_job_neither_accuses_nor_is_cleared():
    job, card = make_job(3 * DAY, gpus=1), jobstats_card("1", 0, [(DAY, TRAINING), (HOUR, SEARCH), (2 * DAY, TRAINING)])
    source = MemorySource(on_node(card))
    use = use_of_cards(job, read_cards(source, source.metric_names(), job))
    assert use[:2] == ("indistinct", "1% of a GPU's work on n1 looks like a search, which is little")


@pytest.mark.parametrize(
    ("card", "without", "load", "said"),
    [
        (jobstats_card, ["_util", "pcie"], TRAINING, "indistinct"),
        (jobstats_card, ["_util", "pcie"], SEARCH, "indistinct"),
        (jobstats_card, ["duty"], SEARCH, "gpu-integer"),
        (jobstats_card, ["pcie"], SEARCH, "indistinct"),
        (dcgm_card, ["_INT_", "_FP"], TRAINING, "normal"),
        (dcgm_card, ["_INT_", "_FP"], SIMULATION, "indistinct"),
        (dcgm_card, ["_INT_"], SEARCH._replace(fp32=0.25), "indistinct"),
        (dcgm_card, ["_INT_"], Load(1, fp32=0.6), "normal"),
        (dcgm_card, ["_FP64"], SIMULATION._replace(integer=0.3), "indistinct"),
    ],
)
def test_a_pipe_that_is_not_exported_is_not_taken_to_be_idle(card, without, load, said):
    assert outcome(judged(load, card=card, without=without)) == said


def test_every_card_must_be_seen_for_a_job_to_be_cleared():
    verdict = judged(TRAINING, job=replace(JOB, gpus=2))
    assert (verdict.reason, verdict.detail) == ("gpu-job", "the telemetry of 1 of its 2 GPUs is missing or has gaps")
    assert (judged().reason, judged().detail) == ("gpu-job", "the model has no GPU metrics")


def test_a_shared_card_neither_accuses_nor_clears():
    job = replace(JOB, extra={"AllocTRES": "cpu=8,gres/shard=2"})
    for load in (SEARCH, TRAINING, IDLE):
        assert (outcome(verdict := judged(load, job=job)), kinds(verdict)) == ("gpu-job", [])


@pytest.mark.parametrize(
    ("load", "cores", "memory", "said"),
    [
        pytest.param(TRAINING, 0.01, PLAIN, "normal", id="it sleeps"),
        pytest.param(TRAINING, 1, SUSPECT, "normal", id="it spins"),
        pytest.param(TRAINING, 8, PLAIN, "normal", id="it feeds the card"),
        pytest.param(TRAINING, 8, SUSPECT, "suspect", id="it is suspect"),
        pytest.param(TRAINING, 8, DOUBTFUL, "inconclusive", id="it is half suspect"),
        pytest.param(SORT, 8, SUSPECT, "suspect", id="it is suspect beside an unknown card"),
        pytest.param(SEARCH, 0.01, PLAIN, "gpu-integer", id="it waits for a search"),
        pytest.param(IDLE, 1, SUSPECT, "suspect", id="it has no card to wait for"),
        pytest.param(IDLE, 8, PLAIN, "normal", id="it works alone"),
        pytest.param(IDLE, 0, PLAIN, "normal", id="nothing works"),
    ],
)
def test_what_the_host_did(load, cores, memory, said):
    assert outcome(judged(load, cores=cores, memory=memory)) == said


def test_cards_do_not_make_up_for_a_host_without_telemetry_but_can_accuse_it():
    for load, said, allowed in ((TRAINING, "no-data", "no-data"), (SEARCH, "gpu-integer", "no-data")):
        pair = pair_with(load)
        pair.source.recording = host([(HOUR, 1)], job="2") + pair.source.recording[2:]
        assert outcome(scorer_of(pair).score(JOB)) == said
        assert outcome(scorer_of(pair, rule_for=lambda *_: Rule(1, "eve")).score(JOB)) == allowed


def test_a_signature_counts_whatever_the_cards_did():
    for load in (TRAINING, SEARCH):
        pair = pair_with(load)
        verdict = GpuWork(lambda pair=pair: pair.source).examine(pair.score(JOB, None), pair, None)
        verdict = conclude(verdict.with_findings(Finding("signature", "a miner")))
        assert (verdict.verdict, verdict.reason) == ("suspect", "signature")


def test_a_rule_covers_the_lead():
    verdict = scorer_of(pair_with(SEARCH), rule_for=lambda *_: Rule(3, "eve")).score(JOB)
    assert (verdict.verdict, verdict.reason, kinds(verdict)) == ("normal", "allowed", ["gpu-integer"])
    assert verdict.subject.name == "work"


def test_a_rule_for_a_checksum_on_the_host_does_not_cover_the_program_that_drove_the_card():
    ran = Executable("/bin/driver", "a", cpu_seconds=900), Executable("/bin/sum", "b", "file", 100, 100)
    verdict = replace(judged(SEARCH), evidence=Evidence(Submission(), ran))
    assert next(iter(subjects_of(verdict))).path == "/bin/driver"


def test_a_second_model_is_heard_on_the_host():
    first = pair_with(TRAINING, cores=8, memory=SUSPECT)
    second = SecondOpinion(first, pair_with(TRAINING, cores=8))
    assert outcome(Scorer([first], [second, GpuWork(lambda: first.source)]).score(JOB)) == "disagreement"
    assert outcome(Scorer([first], [second]).score(JOB)) == "gpu-job"


def reading(name):
    return host_model(CPU, MEMORY, Metric(f"nvidia_gpu_{name}", job_tag="jobid"))


def test_a_model_that_reads_gpus_keeps_its_say():
    assert outcome(judged(SORT, model=reading("duty_cycle"))) == "normal"
    assert outcome(judged(TRAINING, memory=SUSPECT, model=reading("duty_cycle"))) == "suspect"
    assert outcome(judged(SEARCH, model=reading("duty_cycle"))) == "gpu-integer"
    assert (outcome(verdict := judged(SEARCH, model=reading("integer_util"))), kinds(verdict)) == ("normal", [])


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    hosts = {"waits": probed.IDLE, "spins": probed.PLAIN, "searches": probed.SEARCH}
    hosts["is unreadable"] = (probed.part(outcome="refused"), probed.part(0))
    folders = {name: tmp_path_factory.mktemp("probe") for name in hosts}
    for name, parts in hosts.items():
        probed.write(folders[name], "n1", [(HOUR, parts)], 60)
    return {name: Pair(ProbeFolderSource(folder), probed.MODEL) for name, folder in folders.items()}


@pytest.mark.parametrize(
    ("its_host", "load", "said"),
    [
        ("waits", TRAINING, "normal"),
        ("spins", TRAINING, "normal"),
        ("searches", TRAINING, "suspect"),
        ("is unreadable", TRAINING, "indistinct"),
        ("spins", SORT, "indistinct"),
        ("waits", SEARCH, "gpu-integer"),
        ("spins", IDLE, "normal"),
    ],
)
def test_a_host_that_the_probe_judged(probes, its_host, load, said):
    verdict = scorer_of(probes[its_host], pair_with(load)).score(JOB)
    assert (outcome(verdict), verdict.probed, verdict.has("idle")) == (said, True, False)


def test_the_probe_leaves_the_cards_to_a_model_that_reads_them(probes):
    own = pair_with(SORT, memory=SUSPECT, model=reading("duty_cycle"))
    assert (verdict := scorer_of(probes["spins"], own).score(JOB)).model == "bymemory"
    assert verdict.verdict == "suspect"
    assert scorer_of(probes["searches"], own).score(JOB).probed
    own.source.recording = [(node, replace(one, tags={"jobid": "2"})) for node, one in own.source.recording]
    assert outcome(scorer_of(probes["spins"], own).score(JOB)) == "gpu-job"


@pytest.mark.parametrize(
    ("busy", "mebibytes", "tres", "said", "found"),
    [
        pytest.param(95, 4000, "", "indistinct", [], id="busy"),
        pytest.param(0, 4000, "", "normal", ["idle-gpu"], id="idle"),
        pytest.param(0, 0, "", "gpu-job", [], id="not gathered"),
        pytest.param(0, 4000, "gres/gpu=1,gres/gpu:1g.10gb=1", "gpu-job", [], id="MIG"),
        pytest.param(7e-310, 2**47, "", "gpu-job", [], id="never assigned"),
        pytest.param(None, None, "", "gpu-job", [], id="before 23.02"),
    ],
)
def test_slurms_columns(tmp_path, busy, mebibytes, tres, said, found):
    gpu = {} if busy is None else {"GPUUtilization": busy, "GPUMemMB": mebibytes}
    write_profile(tmp_path, 1, "batch", "n1", {"0": task_rows(np.arange(0, HOUR, 30), CPUTime=30, RSS=PLAIN, **gpu)})
    pair = Pair(open_source(tmp_path), host_model(*PROFILE_METRICS))
    verdict = scorer_of(pair).score(replace(JOB, extra={"AllocTRES": tres}))
    assert (outcome(verdict), kinds(verdict)) == (said, found)


def test_real_cards_without_pipes_accuse_nobody_and_clear_no_cracker():
    folder = public_data("gpu-runs")
    source, lines = open_source(folder / "metrics.parquet"), (folder / "labels.csv").read_text().splitlines()
    labels, names = dict(line.split(",")[:2] for line in lines), source.metric_names()
    uses = {job: use_of_cards(job, read_cards(source, names, job)) for job in read_jobs(folder / "jobs.csv")}
    said = Counter((labels[job.job_id], use and use.work) for job, use in uses.items())
    assert {work for label, work in said if label == "abuse"} == {"indistinct"}
    assert not {"float", "integer"} & {work for _, work in said}
