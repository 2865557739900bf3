"""The real worker, as a process, while its store is locked or deleted."""

import contextlib
import queue
import sqlite3
import subprocess
import sys
import time

import pytest

from aadhpc.core.files import locked
from aadhpc.service.alerts import sender
from aadhpc.store import waiting
from aadhpc.store.verdicts import VerdictStore
from tests.store.used import verdict


@contextlib.contextmanager
def worker(site):
    (site.folder / "spool").mkdir()
    site.configure(
        worker={"spool": str(site.folder / "spool")}, alerts={"syslog": {"address": str(site.folder / "no")}}
    )
    command = [sys.executable, "-m", "aadhpc", "worker", "--config", site.config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            await_line(process, "watching")
            yield process
        finally:
            process.kill()


def await_line(process, words):
    assert any(words in line for line in process.stderr)


@pytest.mark.parametrize("lock", ["SQLite's", "our own"])
def test_sigterm_ends_it_while_it_waits_for_the_store(site, lock):
    with contextlib.ExitStack() as held:
        if lock == "our own":
            held.enter_context(locked(site.folder / "db.lock"))
        else:
            held.enter_context(contextlib.closing(sqlite3.connect(site.store))).execute("BEGIN IMMEDIATE")
        with worker(site) as process:
            time.sleep(0.5)
            process.terminate()
            assert process.wait(20) == 0


def test_it_makes_a_deleted_store_again(site):
    before = site.seen()
    with worker(site) as process:
        site.delete_store()
        await_line(process, "the new one is now in use")
        process.terminate()
        assert process.wait(20) == 0
    assert site.seen() == before


def test_the_sender_of_alerts_which_mostly_reads_moves_to_a_rebuilt_store(site, monkeypatch):
    sent = queue.Queue()
    monkeypatch.setattr(sender, "deliver", lambda channel, config, message: sent.put(message.user))
    monkeypatch.setattr(sender, "_PAUSE_AFTER_STORE_ERROR", 0.1)
    site.configure(alerts={"syslog": {"address": str(site.folder / "no")}, "quiet": 0})
    with sender.sending_alerts(site.loaded):
        site.add(verdict(50, "early", "miner", age=0))
        assert sent.get(timeout=30) == "early"
        site.records("store", "rebuild")
        site.add(verdict(51, "late", "miner", age=0))
        assert "late" in iter(lambda: sent.get(timeout=30), None)


def test_a_writer_outwaits_a_lock_that_lasts_many_turns(site, monkeypatch):
    with VerdictStore(site.store) as store, contextlib.closing(sqlite3.connect(site.store)) as other:
        other.execute("BEGIN IMMEDIATE")
        turns = iter([lambda: None, lambda: None, other.rollback])
        monkeypatch.setattr(waiting.time, "sleep", lambda _: next(turns)())
        store.add(verdict(50))
    assert (len(site.records("verdicts", 50)), list(turns)) == (1, [])
