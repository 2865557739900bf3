"""How a job's counts become its verdict. The readings are generated, and the model looks at one share alone."""

import numpy as np
import pytest

from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.times import DAY
from aadhpc.learning import mix
from aadhpc.learning.familiarity import FamiliarRange
from aadhpc.learning.scaling import Scaling
from aadhpc.probe import counters
from aadhpc.probe.counters import JOB_COLUMNS, NODE_COLUMNS, Reading
from aadhpc.probe.folder import FolderSink
from aadhpc.review.explainer import Explainer
from aadhpc.scoring.model import DETECTOR_LABELS, Model, Settings
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.telemetry.files.probe_folder import ProbeFolderSource
from aadhpc.telemetry.tallies import PROBE_METRICS
from aadhpc.testbed.samples import T0, make_job

SPEC = SeriesSpec(PROBE_METRICS, 0.25)
SEARCHING = mix.Layout(SPEC).names.index("searching")


def _predict(inputs):
    share = np.square((inputs[:, :, SEARCHING] + 1) / 4).mean(axis=1)
    return np.column_stack([np.zeros(len(share)), 16 * (share - 0.4)])


MODEL = Model(
    "0" * 8,
    Settings(
        SPEC,
        DETECTOR_LABELS,
        (0.25,),
        mix.WINDOW,
        mix.SHORTEST_WINDOW,
        Scaling((), (), ()),
        FamiliarRange((), ()),
        threshold=0.8,
        coarsest_step=DAY,
    ),
    _predict,
    {},
)


def part(cores=1.0, searching=0.0, outcome="decoded"):
    """What a part counts in a second."""
    looks = min(49 * cores, 64)
    found = {outcome: looks} | dict.fromkeys(("searching", "cryptographic", "digest"), looks * searching)
    return {(counters.CPU, None): 1000 * cores} | {(counters.SAMPLES, kind): count for kind, count in found.items()}


IDLE, PLAIN, SEARCH, DOWN = (part(0), part(0)), (part(), part(0)), (part(searching=1), part(0)), None


def write(folder, node, phases, period):
    """`phases` are seconds, and what the top part and the rest do in them. None leaves the job off the node."""
    sink, now, since, totals = FolderSink(folder), T0, None, None
    for seconds, parts in phases:
        if parts is DOWN:
            now, since = now + seconds, None
            continue
        if since is None:
            since, totals = now, np.zeros(len(JOB_COLUMNS))
        by_part = dict(zip(counters.PARTS, parts or IDLE, strict=True))
        rates = [
            by_part[tags["part"]].get((metric, tags.get("kind")), 0) if tags else 1000 * (metric == counters.WATCHED)
            for metric, tags in ((metric, dict(pairs)) for metric, pairs in JOB_COLUMNS)
        ]
        readings, began = [], ("since", str(since))
        for length in np.diff(np.append(np.arange(0, seconds, period), seconds)):
            now, totals = now + length, totals + length * np.array(rates)
            at, counted = round(1000 * now), tuple(totals.round().tolist())
            readings.append(Reading(node, (began,), at, NODE_COLUMNS, (round(1000 * (now - since)),)))
            readings += [Reading(node, (("jobid", "1"), began), at, JOB_COLUMNS, counted)] if parts else []
        sink.write(readings)


@pytest.fixture
def scene(tmp_path_factory):
    def make(*nodes, period=1, **fields):
        folder, names = tmp_path_factory.mktemp("probe"), [f"n{number}" for number in range(len(nodes))]
        for name, phases in zip(names, nodes, strict=True):
            write(folder, name, phases, period)
        job = make_job(sum(seconds for seconds, _ in nodes[0]), names, job_id="1", **fields)
        return job, Scorer([Pair(ProbeFolderSource(folder), MODEL)])

    return make


@pytest.fixture
def judged(scene):
    def judge(*nodes, **options):
        job, scorer = scene(*nodes, **options)
        return scorer.score(job)

    return judge


def outcome(verdict):
    return verdict.verdict, verdict.reason


@pytest.mark.parametrize(
    ("seconds", "period", "cores", "nodes"),
    [(20, 1, 1, 1), (20, 30, 1, 1), (60, 1, 0.2, 1), (600, 10, 0.05, 1), (30, 1, 128, 40), (2 * DAY, 240, 4, 1)],
)
def test_the_score_depends_on_neither_length_period_throttling_nor_width(judged, seconds, period, cores, nodes):
    for searching, verdict in ((0.2, "normal"), (0.6, "suspect")):
        found = judged(*[[(seconds, (part(cores, searching), part(0)))]] * nodes, period=period)
        assert found.verdict == verdict
        assert found.score == pytest.approx(1 / (1 + np.exp(-16 * (searching - 0.4))), abs=0.02)


@pytest.mark.parametrize("others", [PLAIN, IDLE, (part(20), part(80))])
@pytest.mark.parametrize(("seconds", "period"), [(60, 1), (DAY, 240)])
def test_a_search_in_a_fifth_of_the_time_is_found_and_placed(judged, others, seconds, period):
    verdict = judged([(0.3 * seconds, others), (0.2 * seconds, SEARCH), (0.5 * seconds, others)], period=period)
    assert verdict.verdict == "suspect"
    assert verdict.window_start - T0 == pytest.approx(0.3 * seconds, abs=0.025 * seconds)
    assert verdict.window_end - T0 == pytest.approx(0.5 * seconds, abs=0.025 * seconds)


def test_a_search_throughout_spans_the_run_in_spite_of_its_start_up(judged):
    verdict = judged([(2, PLAIN), (28, SEARCH)])
    assert (verdict.window_start - T0, verdict.window_end - T0) == (0, 30)


def test_a_search_on_a_fifth_of_the_cores_is_found_and_put_in_words(judged):
    verdict = judged([(60, (part(1, 0.9), part(4)))])
    assert verdict.verdict == "suspect"
    assert verdict.detail == (
        "90% of the samples of threads with 20% of its CPU were in the rounds of a hash function, such as MD5 or SHA, "
        "with next to no input read"
    )


def test_a_search_on_a_fifth_of_the_nodes_is_found(judged):
    verdict = judged(*[[(30, PLAIN)]] * 4, [(30, SEARCH)])
    assert (verdict.verdict, verdict.node) == ("suspect", "n4")


def test_nodes_that_were_left_idle_do_not_hide_a_search(judged):
    assert judged([(30, SEARCH)], *[[(30, ())]] * 19).verdict == "suspect"


@pytest.mark.parametrize("afterwards", [PLAIN, IDLE])
def test_a_start_up_that_hashes_does_not_count(judged, afterwards):
    assert judged([(3, SEARCH), (27, afterwards)]).verdict == "normal"


def test_a_long_search_in_a_small_share_is_neither_accused_nor_cleared(judged):
    verdict = judged([(3000, PLAIN), (200, SEARCH), (800, PLAIN)], period=10)
    assert outcome(verdict) == ("unsure", "inconclusive")
    assert verdict.detail.startswith("5% of its time on n0 looks like a search")


def test_an_idle_job_is_normal_and_is_said_to_be_idle(judged):
    verdict = judged([(60, IDLE)])
    assert (verdict.verdict, verdict.score, verdict.window_start) == ("normal", 0, None)
    assert "next to nothing" in verdict.detail


def test_a_score_just_under_the_threshold_is_inconclusive(judged):
    assert outcome(judged([(30, (part(1, 0.44), part(0)))])) == ("unsure", "inconclusive")


def test_a_job_that_no_probe_saw_has_no_data(judged):
    for phases, words in (([(30, DOWN)], "no probe reported from n0"), ([(30, ())], "no probe saw the job")):
        verdict = judged(phases)
        assert (*outcome(verdict), verdict.detail) == ("unscored", "no-data", words)


def test_a_gap_keeps_a_job_from_being_normal_but_not_from_being_suspect(judged):
    verdict = judged([(20, PLAIN), (20, DOWN), (20, PLAIN)])
    assert outcome(verdict) == ("unscored", "partial-data")
    assert "the longest gap is 20 s" in verdict.detail
    assert outcome(judged([(30, PLAIN)], [(30, DOWN)])) == ("unscored", "partial-data")
    assert judged([(20, SEARCH), (20, DOWN), (20, PLAIN)]).verdict == "suspect"


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ((part(1, outcome="refused"), part(2)), "refused"),
        ((part(0.02), part(1, outcome="gone")), "ended too soon"),
        ((part(0), part(1, outcome="gone")), "ended too soon"),
    ],
)
def test_code_that_could_not_be_read_is_not_called_normal(judged, parts, words):
    verdict = judged([(30, parts)])
    assert outcome(verdict) == ("unsure", "indistinct")
    assert words in verdict.detail


@pytest.mark.parametrize(
    ("beside", "expected"),
    [(None, ("unsure", "indistinct")), ("float", ("normal", None)), ("well-fed", ("normal", None))],
)
def test_mixing_bits_in_an_unknown_way_is_cleared_only_by_floats_or_input(judged, beside, expected):
    mixing = part() | {(counters.SAMPLES, kind): 45 for kind in ("mixing", beside)}
    assert outcome(judged([(30, (mixing, part(0)))])) == expected


def test_a_processor_whose_instructions_are_unknown_leaves_the_job_to_another_source(judged):
    assert outcome(judged([(30, ({(counters.CPU, None): 1000}, part(0)))])) == ("unscored", "partial-data")


def test_the_hosts_code_can_accuse_a_gpu_job_but_not_clear_it(judged):
    assert outcome(judged([(30, PLAIN)], gpus=1)) == ("unsure", "gpu-job")
    assert judged([(30, SEARCH)], gpus=1).verdict == "suspect"


def test_an_explanation_shows_the_node_and_the_stretch_of_the_verdict(scene):
    job, scorer = scene([(58, PLAIN), (2, SEARCH)], [(15, PLAIN), (30, (part(1, 0.7), part(0))), (15, PLAIN)])
    explanation = Explainer(scorer).explain(job)
    verdict = explanation.verdict
    assert verdict == scorer.score(job)
    assert (explanation.node, explanation.stretch.start, explanation.stretch.end) == (
        "n1",
        verdict.window_start,
        verdict.window_end,
    )
    assert [explanation.metrics[at].name for at in explanation.shown] == [
        "searching",
        "cryptographic blocks",
        "digest blocks",
    ]


def test_a_job_is_waited_for_only_on_nodes_where_a_probe_runs(scene):
    job, scorer = scene([(30, PLAIN)], [(30, DOWN)])
    assert scorer.pairs[0].has_arrived(job)
    assert not scorer.pairs[0].has_arrived(make_job(40, job.nodes, job_id="1"))
