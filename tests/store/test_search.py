from dataclasses import replace
from typing import get_args

import pytest

from aadhpc.core.verdict import Verdict
from aadhpc.store.search import Search
from aadhpc.store.verdicts import Order, VerdictStore
from aadhpc.testbed.samples import T0, make_job


def store_of(path, arrays):
    """Each array has four tasks, with raw ids of their own, and is followed by a plain job."""
    with VerdictStore(path) as store:
        for first in range(10, 10 + 10 * arrays, 10):
            ids = [(f"{first}_{task}", first + 1 + task) for task in range(4)] + [(str(first + 5), first + 5)]
            for job_id, raw_id in ids:
                store.add(Verdict(make_job(job_id=job_id, raw_id=str(raw_id), cluster="a/b"), "normal", "m", 0.1))
        store.add(Verdict(make_job(job_id="7", user="ada", start=T0 + 1), "suspect", "m", 0.9))
    return path


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return [store_of(tmp_path_factory.mktemp("store") / "verdicts.db", arrays) for arrays in (3, 100)]


def look_up(path, search, order):
    """The job ids, and how many instructions SQLite ran for them."""
    instructions = []
    with VerdictStore(path, "read") as store, store.transaction() as connection:
        connection.set_progress_handler(lambda: instructions.append(1), 1)
        return {stored.record["job_id"] for stored in store.find(search, order)}, len(instructions)


@pytest.mark.parametrize("order", get_args(Order))
@pytest.mark.parametrize("search", [Search(), Search(with_superseded=True), Search(0, T0 + 1e6, min_score=0)])
def test_finding_a_job_costs_the_same_in_a_large_store(stores, search, order):
    search = replace(search, job_ids=("10", "15", "22", "20_3", "nothing"))
    small, large = (look_up(path, search, order) for path in stores)
    assert small[0] == {"10_0", "10_1", "10_2", "10_3", "15", "20_1", "20_3"}
    assert large == small


@pytest.mark.parametrize("order", ["oldest", "newest", "score"])
@pytest.mark.parametrize("search", [Search(users=("ada",)), Search(verdicts=("suspect",)), Search(0, users=("ada",))])
def test_so_does_finding_a_users_verdicts_or_the_suspects(stores, search, order):
    small, large = (look_up(path, search, order) for path in stores)
    assert (small[0], large) == ({"7"}, small)
