"""What keeps a model from going live."""

import dataclasses

import pytest
from msgspec.structs import replace

from aadhpc.training.fitness import Rescored, caution, fault_beside, fault_by_cards, fault_in_test


@pytest.fixture
def with_record(detector):
    settings = replace(detector.settings, by_shape=False)
    return lambda **training: dataclasses.replace(detector, settings=settings, training=training)


def jobs(label, old, new, count, **judged):
    return [Rescored(label, old, new, **judged)] * count


CAUGHT, CLEARED = jobs("abuse", "suspect", "suspect", 20), jobs("normal", "normal", "normal", 100)


@pytest.mark.parametrize(
    ("recall", "alarms", "calibration", "words"),
    [
        (0, 0, {"for_half": 0.12}, "catching half would bring 12% false alarms"),
        (0, 0, {"for_half": 40, "cases_a_day": 5}, "would open 40 cases a day, and the budget is 5"),
        (0, 0, {"for_half": None}, "run more decoys"),
        (0, 0, None, "was not set for any budget"),
        (0.3, 0.4, None, "no better than chance"),
    ],
)
def test_a_model_that_catches_nothing_is_told_why(with_record, recall, alarms, calibration, words):
    assert words in fault_in_test(
        with_record(test={"recall": recall, "false_alarm_rate": alarms}, calibration=calibration)
    )


def test_a_model_that_ranks_new_programs_well_but_catches_few_gets_only_a_warning(with_record):
    test, intervals = {"recall": 0.05, "false_alarm_rate": 0.08}, {"auc": (0.7, 0.9)}
    model = with_record(test=test, test_intervals=intervals, calibration={"budget": 1}, tested_on_trials=True)
    assert fault_in_test(model) is None
    assert "only 5% of the abuse in its test, which was on programs that had been left out" in caution(model)


def test_no_fault_is_found_without_cause(with_record, detector):
    models = (detector, with_record(), with_record(test={"recall": 0.2, "false_alarm_rate": 0}))
    assert [fault_in_test(model) for model in models] == [None] * 3


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        (jobs("abuse", "suspect", "normal", 8), "of 28 abusive jobs it calls 20 suspect, and the live model 28"),
        (jobs("normal", "normal", "suspect", 10), "of 110 ordinary jobs it calls 10 suspect, and the live model 0"),
        (jobs("normal", "normal", "unscored", 100), "of 200 ordinary jobs it calls 100 normal, and the live model 200"),
        (jobs("abuse", "suspect", "unsure", 2, is_judged=True), "misses 2 of the 2 jobs of confirmed abuse"),
    ],
)
def test_clearly_worse(changed, words):
    assert words in fault_beside(CAUGHT + CLEARED + changed)


@pytest.mark.parametrize(
    "rescored",
    [
        [],
        CAUGHT[:2] + CLEARED + jobs("abuse", "suspect", "normal", 1),
        CAUGHT + CLEARED + jobs("normal", "normal", "suspect", 2),
        jobs("abuse", "unsure", "suspect", 20) + CLEARED + jobs("normal", "normal", "suspect", 5),
    ],
    ids=["nothing known", "could be chance", "slight", "a fair trade"],
)
def test_not_clearly_worse(rescored):
    assert fault_beside(rescored) is None


def test_cards_are_compared_only_if_their_tests_were_alike(with_record):
    def model(recall, split_by="job"):
        intervals = {"recall": (recall - 0.1, recall + 0.1), "false_alarm_rate": (0, 0.05)}
        return with_record(
            test={"recall": recall}, test_intervals=intervals, split_by=split_by, calibration={"budget": 1}
        )

    assert "caught 30%" in fault_by_cards(model(0.3), model(0.9))
    assert [fault_by_cards(new, model(0.9)) for new in (model(0.8), model(0.3, "group"), with_record())] == [None] * 3
