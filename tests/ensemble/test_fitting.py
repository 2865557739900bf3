"""The iterations, on workers in simulated time."""

from dataclasses import replace

import numpy as np
import pytest

from aadhpc.core.errors import AadError
from aadhpc.ensemble.fitting import fit_ensemble, vote_weights
from aadhpc.ensemble.plan import Plan
from aadhpc.ensemble.tasks import draw_bag
from aadhpc.ensemble.vote import Vote
from aadhpc.ensemble.worker import FITTERS
from aadhpc.learning.quality import grouped_wilson, wilson
from aadhpc.learning.splits import hold_out
from tests.ensemble.rig import Inline, blobs

PLAN = Plan(methods=("lr", "knn", "lda", "qda"), bags=3, iterations=3)


def fit(plan=PLAN, workers=None, examples=None, unseen=None):
    return fit_ensemble(examples or blobs(), plan, workers or Inline(), unseen)


def break_method(monkeypatch, method, after):
    working, calls = FITTERS[method], iter(range(after))

    def failing(bag):
        if next(calls, None) is None:
            raise np.linalg.LinAlgError("singular matrix")
        return working(bag)

    monkeypatch.setitem(FITTERS, method, failing)


def test_the_order_in_which_bags_end_changes_nothing_but_the_seed_does():
    random = np.random.default_rng(0)
    assert fit().packed() == fit(workers=Inline(5, lambda task: random.random())).packed()
    assert fit().packed() != fit(replace(PLAN, seed=1)).packed()


def test_the_unseen_rows_change_nothing_and_are_scored_as_the_saved_model_would():
    unseen = blobs(seed=1).columns
    done = fit(unseen=unseen)
    assert done.packed() == fit().packed()
    np.testing.assert_allclose(Vote(done.packed()).probabilities(unseen), done.on_unseen()["ensemble"], atol=1e-9)


def test_a_restart_draws_from_the_best_bag_and_from_everyones_errors():
    done = fit(replace(PLAN, iterations=2), workers := Inline(), blobs(800))
    problem, labels = done.problem, done.problem.work.labels
    wrong = sum(one.rounds[0].probed.feedback.argmax(axis=1) != labels[problem.feedback] for one in done.courses)
    first, second = (one.chances for one in done.courses[0].rounds)
    assert not first[problem.feedback].any()
    never, by_some, by_all = (
        second[problem.feedback[of]] for of in (wrong == 0, (wrong > 0) & (wrong < 4), wrong == 4)
    )
    assert never.max() == 0 < by_some.min() <= by_some.max() < by_all.min()

    tasks = [task for task in workers.ended if task.method == "lr"][: PLAN.bags]
    accuracies = []
    for task in tasks:
        workers.submit(task)
        accuracies.append(problem.accuracy(problem.probed(workers.collect()[1][0]).validation, problem.validation))
    assert len(set(accuracies)) > 1
    best = draw_bag(problem.work, tasks[np.argmax(accuracies)])
    assert np.corrcoef(best[problem.training], second[problem.training])[0, 1] == pytest.approx(1)


def test_only_the_closing_round_draws_validation_rows():
    problem = fit(workers=(workers := Inline())).problem
    assert {(task.closing, task.chances[problem.validation].any()) for task in workers.ended} == {(0, 0), (1, 1)}


def test_a_group_plays_one_part():
    examples = blobs()._replace(groups=np.arange(240) // 6)
    problem = fit(examples=examples).problem
    parts = [set(examples.groups[rows]) for rows in (problem.training, problem.feedback, problem.validation)]
    assert (all(parts), sum(map(len, parts))) == (True, 40)


@pytest.mark.parametrize(("target", "iterations"), [(0.6, 1), (0.99, 3)])
def test_it_stops_at_the_target_or_the_last_iteration(target, iterations):
    assert fit(replace(PLAN, target=target)).iterations == iterations


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("after", [0, 4, 10], ids=["at once", "in a restart", "in the closing round"])
def test_a_method_that_fails_is_left_out(monkeypatch, after, asynchronous):
    break_method(monkeypatch, "lda", after)
    done = fit(replace(PLAN, asynchronous=asynchronous), Inline(3))
    assert (done.failures, list(done.standing.weights)) == ({"lda": "singular matrix"}, ["lr", "knn", "qda"])
    np.testing.assert_allclose(Vote(done.packed()).probabilities(blobs().columns).sum(axis=1), 1, atol=1e-5)


def test_every_method_failing(monkeypatch):
    break_method(monkeypatch, "lda", 0)
    with pytest.raises(AadError, match=r"every method failed.*singular matrix"):
        fit(replace(PLAN, methods=("lda",)))


def test_an_export_that_differs_is_not_saved(monkeypatch):
    monkeypatch.setitem(FITTERS, "lda", lambda bag: FITTERS["lr"](bag)._replace(predict=FITTERS["knn"](bag).predict))
    assert "export differs" in fit().failures["lda"]


def test_asynchronously_a_slow_method_holds_up_no_other():
    waiting, free = (Inline(3, lambda task: 100 if task.method == "knn" else 1) for _ in range(2))
    fit(workers=waiting)
    done = fit(replace(PLAN, asynchronous=True), free)
    assert [task.method == "knn" for task in free.ended] == [False] * 36 + [True] * 6
    assert {course.method: len(course.rounds) for course in done.courses} == {"lr": 3, "knn": 1, "lda": 3, "qda": 3}
    assert free.now < 0.6 * waiting.now


def test_middling_methods_do_not_outvote_a_good_one():
    random, labels = np.random.default_rng(0), np.arange(3000) % 2
    good, middling = (np.eye(2)[labels ^ (random.random(3000) < errors)] for errors in (0.01, 0.2))
    weights = vote_weights({"good": good} | dict.fromkeys("abcde", middling), labels, np.ones(3000))
    assert (weights["good"] > 0.9, sum(weights.values())) == (True, pytest.approx(1))


def test_holding_out_leaves_some_of_every_label():
    groups, labels = np.array([0, 0, 1, 2, 3, 4]), np.array([0, 1, 0, 0, 0, 2])
    for seed in range(20):
        held = hold_out(groups, labels, 0.7, np.random.default_rng(seed))
        assert (held.any(), set(labels[~held])) == (True, {0, 1, 2})


@pytest.mark.parametrize("errors", [0, 10])
def test_repeats_do_not_narrow_an_interval(errors):
    right = np.arange(100) >= errors
    assert grouped_wilson(right.repeat(7), np.arange(100).repeat(7)) == wilson(right.mean(), 100)
