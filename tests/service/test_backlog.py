"""A long spool: the work is counted, as listings of the folder and as questions about an entry's time."""

import os
from collections import Counter
from types import SimpleNamespace

import pytest

from aadhpc.service import backlog, spool, worker
from aadhpc.service.backlog import Backlog
from aadhpc.service.spool import Spool
from aadhpc.testbed.samples import T0
from tests.service.stand_in import TOO_SHORT, fail, short_job


@pytest.fixture
def calls(monkeypatch):
    calls = Counter()

    def counted(name):
        return lambda path: calls.update([name]) or getattr(os, name)(path)

    watched = {name: counted(name) for name in ("scandir", "listdir", "lstat")}
    monkeypatch.setattr(spool, "os", SimpleNamespace(**vars(os) | watched))
    return calls


@pytest.fixture
def long_spool(site, monkeypatch):
    """To scale: 300 entries are as many batches, and as many seconds between listings, as 18,000."""
    monkeypatch.setattr(worker, "_BATCH_ENTRIES", 10)
    monkeypatch.setattr(backlog, "_NAMES_LISTED_A_SECOND", 160)
    for number in range(300):
        site.ends(short_job(job_id=str(300 - number), start=T0 + number))
    return site


def fill(folder, names):
    for age, name in enumerate(names):
        (folder / name).touch()
        os.utime(folder / name, (T0 - age,) * 2)


@pytest.mark.parametrize("once", [True, False])
def test_a_backlog_is_listed_once_and_finished_oldest_first(long_spool, calls, once):
    site = long_spool
    site.before_write = lambda: site.sleep(2)
    site.worker().drain() if once else site.serve_until(site.now + 60)
    assert [int(line["job_id"]) for line in site.log] == list(range(300, 0, -1))
    assert (site.spooled, calls["lstat"]) == (0, 2 * 300)
    assert calls["scandir"] == 1


def test_a_backlog_that_cannot_move_is_listed_seldom_and_holds_up_no_new_job(long_spool, calls):
    site, write, began = long_spool, long_spool.write_comment, long_spool.now
    site.write_comment = lambda runs, *rest: write(runs, *rest) if runs[0].job_id == "999" else fail()
    site.at(began + 5, lambda: site.notes(short_job(job_id="999", start=site.now - 3)))
    site.serve_until(began + 10, resting=0)
    assert (site.comments[-1], site.spooled) == (TOO_SHORT, 300)
    assert calls["scandir"] <= 6  # the worker looked for work 50 times


def test_what_another_worker_has_finished_is_not_taken_again(tmp_path):
    fill(tmp_path, [f"v1.{number}.1.lab" for number in range(6)])
    ours = Backlog(Spool(tmp_path))
    ours.take_in_new(0)
    for number in (5, 4, 2):
        (tmp_path / f"v1.{number}.1.lab").unlink()
    assert [entry.raw_id for entry in ours.take_due(0, most=2)] == ["3"]


def test_an_entry_keeps_its_progress_when_longer_and_odder_names_join_it(tmp_path):
    fill(tmp_path, ["v1.1.1.lab"])
    ours = Backlog(Spool(tmp_path))
    ours.take_in_new(0)
    ((entry, progress),) = ours.take_due(0, most=9).items()
    progress.due, progress.first_looked_up, progress.failures = 50, 3, 2
    ours.put_back({entry: progress})
    fill(tmp_path, [os.fsdecode(b"\xff"), "v1.1.1.lab-é", "v1.22222.1.lab"])
    ours.take_in_new(10)
    taken = [ours.take_due(now, most=9) for now in (10, 10, 10, 50)]
    assert [[one.name for one in batch] for batch in taken] == [["v1.22222.1.lab"], ["v1.1.1.lab-é"], [], [entry.name]]
    assert (taken[-1][entry].waited(50), taken[-1][entry].failures) == (47, 2)


def test_the_summary_of_a_long_spool_counts_all_and_dates_only_a_sample(tmp_path, calls, monkeypatch):
    monkeypatch.setattr(spool, "_MOST_DATED", 50)
    fill(tmp_path, ["notes", *(f"v1.{number}.1.{cluster}" for number in range(400) for cluster in ("lab", "a.lab"))])
    waiting, oldest, is_sampled = Spool(tmp_path, lambda cluster: cluster == "lab").summary()
    assert (waiting, oldest.cluster, is_sampled) == (400, "lab", True)
    assert int(oldest.raw_id) > 200
    assert calls["lstat"] <= 50
