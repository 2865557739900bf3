"""A job that may be read from several sources, and the examiners that see it afterwards."""

from dataclasses import replace

import pytest

from aadhpc.core.config import ExemptConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.metrics import Metric
from aadhpc.core.verdict import Finding, Judgement, Program, Verdict, conclude
from aadhpc.review.explainer import Explainer
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import NotArrivedError, Scorer
from aadhpc.scoring.second_opinion import SecondOpinion
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from tests.watch.rig import BUSY, CALM, UNFAMILIAR, model_of

JOB = make_job(300, user="ada")


class Named(MemorySource):
    def metric_names(self):
        return ["load"]


def pair_of(name, level=CALM, seconds=range(300), **tags):
    """Its source and its model are both called `name`. With tags, its metric is the job's own."""
    source = Named([("n1", stream("load", seconds, level, **tags))])
    source.location = name
    return Pair(source, replace(model_of(Metric("load", job_tag=next(iter(tags), None))), id=name))


def broken(pair):
    def read(*_):
        raise UnavailableError("it is down")

    pair.source.read = read
    return pair


def said(*pairs, job=JOB, **settings):
    verdict = Scorer(pairs).score(job, **settings)
    return verdict.model, verdict.reason or verdict.verdict, verdict.detail


@pytest.mark.parametrize(("level", "outcome"), [(CALM, "normal"), (BUSY, "suspect"), (UNFAMILIAR, "unfamiliar")])
def test_the_first_with_data_decides_and_the_next_is_not_read(level, outcome):
    assert said(pair_of("near", level), broken(pair_of("far")))[:2] == ("near", outcome)


def test_a_later_source_says_that_the_earlier_had_no_data():
    assert said(pair_of("near", seconds=[]), pair_of("far", BUSY)) == ("far", "suspect", "near had no data for it")


def test_part_of_the_data_can_accuse_but_cannot_clear():
    assert said(pair_of("near", BUSY, range(100)), pair_of("far"))[:2] == ("near", "suspect")
    model, outcome, detail = said(pair_of("near", CALM, range(100)), pair_of("far", BUSY))
    assert (model, outcome) == ("far", "suspect")
    assert detail.startswith("near could not decide (n1 lacks 6")


def test_if_none_can_decide_the_one_that_tells_most_is_kept():
    empty, partial = pair_of("empty", seconds=[]), pair_of("partial", seconds=range(100))
    for pairs in ((empty, partial), (partial, empty)):
        model, reason, detail = said(*pairs)
        assert (model, reason, detail.endswith("; empty had no data for it")) == ("partial", "partial-data", True)


def test_a_source_that_is_down_passes_no_job_to_the_next():
    with pytest.raises(UnavailableError):
        said(broken(pair_of("near")), pair_of("far"))
    with pytest.raises(UnavailableError):
        said(pair_of("near", seconds=[]), broken(pair_of("far")))


def test_telemetry_is_awaited_from_each_source_that_is_reached():
    assert said(pair_of("near"), pair_of("far", seconds=[]), patient=True)[0] == "near"
    with pytest.raises(NotArrivedError):
        said(pair_of("near", seconds=range(200)), pair_of("far"), patient=True)
    with pytest.raises(NotArrivedError):
        said(pair_of("near", seconds=range(200, 300)), pair_of("far", seconds=range(200)), patient=True)


def test_each_source_is_checked_against_its_own_model():
    with pytest.raises(InputError, match="memory has no metric 'load'"):
        Scorer([pair_of("near"), Pair(MemorySource([]), model_of())]).check()


def test_neighbours_count_only_for_a_source_of_whole_nodes():
    neighbours = Neighbours([make_job(300, job_id="2")])
    assert said(pair_of("own", BUSY, job="1"), pair_of("node", BUSY), neighbours=neighbours)[1] == "suspect"
    assert said(pair_of("own", BUSY, job="9"), pair_of("node", BUSY), neighbours=neighbours)[1] == "shared-node"


@pytest.mark.parametrize(("seconds", "level"), [(range(300), CALM), (range(100), BUSY), ([], BUSY)])
def test_an_explanation_is_of_the_source_that_decided(seconds, level):
    scorer = Scorer([pair_of("near", CALM, seconds), pair_of("far", BUSY)])
    explanation = Explainer(scorer).explain(JOB)
    assert (explanation.verdict, explanation.metrics[0].level) == (scorer.score(JOB), level)
    assert (explanation.stretch.start, explanation.stretch.end) == (T0, T0 + 300)


def test_a_second_model_is_asked_only_about_what_its_partner_decided():
    far = pair_of("far", BUSY)
    examiners = [SecondOpinion(far, pair_of("second", CALM))]
    assert Scorer([pair_of("near", BUSY), far], examiners).score(JOB).verdict == "suspect"
    assert Scorer([pair_of("near", seconds=[]), far], examiners).score(JOB).reason == "disagreement"


class Noting:
    failure = "nothing was noted"

    def __init__(self, error=None):
        self.error = error

    def examine(self, verdict, pair, neighbours):
        if self.error:
            raise self.error
        return verdict.with_findings(Finding("sick-node", "seen"))


@pytest.mark.parametrize(
    ("job", "reason"),
    [(JOB, "no-data"), (make_job(3), "too-short"), (replace(JOB, nodes=(), start=None), "never-ran")],
)
def test_a_job_without_telemetry_is_still_examined(job, reason):
    scorer = Scorer([pair_of("near", seconds=[])], [Noting()])
    for verdict in (scorer.score(job), Explainer(scorer).explain(job).verdict):
        assert (verdict.reason, verdict.as_record()["findings"]) == (reason, [{"kind": "sick-node", "text": "seen"}])


def test_an_exempt_job_is_neither_read_nor_examined():
    verdict = Scorer([broken(pair_of("near"))], [Noting()], ExemptConfig(users=("ada",))).score(JOB)
    assert (verdict.reason, verdict.findings) == ("exempt", ())


def test_an_examiner_that_fails_stops_no_other_but_an_outage_has_the_job_tried_again():
    verdict = Scorer([pair_of("near", BUSY)], [Noting(ValueError("a bug")), Noting()]).score(JOB)
    assert (verdict.verdict, verdict.detail, len(verdict.findings)) == ("suspect", "nothing was noted: a bug", 1)
    with pytest.raises(UnavailableError):
        Scorer([pair_of("near")], [Noting(UnavailableError("it is down"))]).score(JOB)


def test_a_person_overrules_the_score_and_the_findings_which_stay_on_record():
    findings, program = (Finding("second-opinion", "they differ"),), Program("/bin/x", "ab")
    scored = Verdict(JOB, "suspect", "m", 0.9, findings=findings, program=program)
    verdict = conclude(scored, Judgement("normal", "root", "a lattice code"))
    assert (verdict.comment(), verdict.findings) == ("aad:normal reason=reviewed", findings)
    assert verdict.as_record()["program"] == {"path": "/bin/x", "sha256": "ab"}
