from dataclasses import replace

import pytest

from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric
from aadhpc.core.verdict import Finding, Verdict, conclude
from aadhpc.scoring.model import model_folder
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.second_opinion import SecondOpinion, with_opinion
from aadhpc.testbed.checkout import DETECTED, NONCE_SEARCH, OWN_MODEL, RECORDED
from aadhpc.testbed.samples import MemorySource, make_job, stream
from tests.support import aad
from tests.watch.rig import model_of

SUSPECT, NORMAL = Verdict(make_job(), "suspect", "aaaa", 0.97), Verdict(make_job(), "normal", "bbbb", 0.03)


def test_a_disagreement_is_unsure_and_gives_both_sides():
    verdict = conclude(with_opinion(SUSPECT, NORMAL))
    assert (verdict.reason, verdict.comment()) == ("disagreement", "aad:unsure score=0.97 model=aaaa")
    assert verdict.detail == "model aaaa finds it suspect (0.97), but model bbbb finds it normal (0.03)"
    assert verdict.findings == (Finding("second-opinion", verdict.detail),)
    assert conclude(with_opinion(NORMAL, SUSPECT)).verdict == "unsure"


@pytest.mark.parametrize("second", ["suspect", "unsure", "unscored"])
def test_only_the_opposite_verdict_overturns_one(second):
    record = conclude(with_opinion(SUSPECT, replace(NORMAL, verdict=second))).as_record()
    assert (record["verdict"], record["second_opinion"]["verdict"]) == ("suspect", second)


def test_a_model_of_nodes_is_no_partner_for_one_of_jobs():
    source = MemorySource([("n1", stream("load", [0], 1))])
    with pytest.raises(InputError, match="train both on one dataset"):
        SecondOpinion(Pair(source, model_of()), Pair(source, model_of(Metric("load", job_tag="job")))).check()


def test_the_commands_ask_the_second_model(detector):
    flags = NONCE_SEARCH, *DETECTED, "--second-model", OWN_MODEL
    (record,) = aad("score", *flags, "--format", "json").records
    assert record["second_opinion"] == {
        "model": detector.id,
        "verdict": "suspect",
        "score": record["score"],
        "reason": None,
    }
    assert f"The second model, {detector.id}, says suspect" in aad("explain", *flags).out


@pytest.mark.parametrize("command", ["score", "explain"])
def test_a_second_model_for_other_metrics_is_refused(command):
    outcome = aad(command, NONCE_SEARCH, *RECORDED, "--second-model", model_folder(None) / "jobstats")
    outcome.fails_with(2, "has no metric 'cgroup_")
