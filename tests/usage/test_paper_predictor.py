import numpy as np
import pytest

from aadhpc.core.errors import InputError
from aadhpc.usage.paper_predictor import SAFE_BETA, PaperPredictor
from tests.usage.usage_support import GIB, MIB, columns_of, history_of, without


def predicted(predictor, nodes, memory, field="", **more):
    return [float(values[0]) for values in predictor.predict([nodes], [memory], [field], **more)]


def test_the_papers_worked_example():
    """It gives equation 4's result, 3.85 and 3.57, but not the field's figures that led to it."""
    history = history_of(
        account="astronomy", node_count=12, memory=12 * GIB, submit=0, start=10**3.85, runtime=10**3.57
    )
    predictor = PaperPredictor.fit(history)
    # The paper rounds 1.05 × 3.57 to 3.75.
    assert predicted(predictor, 12, 12 * GIB, "astronomy") == pytest.approx([7079, 5624], rel=0.004)
    assert predicted(predictor, 12, 12 * GIB, "astronomy", beta=SAFE_BETA)[1] == pytest.approx(11_221, rel=0.004)


def test_equation_4_weighs_by_share_over_distance():
    kinds = [(3, "a", "x", 1, MIB, 10, 100), (1, "a", "x", 1000, 10_000 * MIB, 1e5, 1e4), (9, "b", "x", 5, GIB, 1, 50)]
    predictor = PaperPredictor.fit(history_of(**columns_of(kinds, scatter=0)))
    near, far = 0.75 / (3 + 0.01), 0.25 / (4 + 0.01)
    share = near / (near + far)
    wait, runtime = share * 1 + (1 - share) * 5, share * 2 + (1 - share) * 4
    assert predicted(predictor, 1000, MIB, "a") == pytest.approx([10**wait, 10 ** (1.05 * runtime)])


def test_fields_and_sizes_get_their_own_answers_at_once():
    predictor = PaperPredictor.fit(history_of(**columns_of(scatter=0)))
    waits, runtimes = predictor.predict([1, 64, 1], [GIB, np.nan, np.nan], ["physics", "physics", "biology"])
    assert waits == pytest.approx([10, 40_000, 10], rel=0.1)
    assert runtimes == pytest.approx(np.array([100, 50_000, 50_000]) ** 1.05, rel=0.1)
    assert [len(values) for values in predictor.predict([], [], [])] == [0, 0]


def test_an_unknown_field_gets_that_of_all_jobs():
    columns = columns_of()
    by_account, pooled = (PaperPredictor.fit(history_of(**one)) for one in (columns, without(columns, "account")))
    assert predicted(by_account, 4, GIB, "law") == pytest.approx(predicted(pooled, 4, GIB, "physics"))
    assert predicted(by_account, 4, GIB, "law") != pytest.approx(predicted(by_account, 4, GIB, "biology"))


def test_incorrect_jobs_teach_nothing():
    history = history_of(account=["a", "a", "b"], runtime=[100, 5, 3600], time_limit=3600)
    wait, runtime = predicted(PaperPredictor.fit(history), np.nan, np.nan, "b")
    assert np.isnan(wait)
    assert runtime == pytest.approx(100**1.05)
    with pytest.raises(InputError, match="no correct job"):
        PaperPredictor.fit(history.take(np.array([1, 2])))


def test_cpus_stand_in_for_nodes_and_massive_jobs_are_a_category():
    predictor = PaperPredictor.fit(history_of(cpus=[1, 60_000], runtime=[100, 1000]))
    assert predicted(predictor, 60_000, GIB)[1] == pytest.approx(1000**1.05, rel=0.01)
    assert predicted(PaperPredictor.fit(history_of(cpus=60_000, runtime=100)), 1, GIB)[1] == pytest.approx(100**1.05)
