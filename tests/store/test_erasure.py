"""An erasure that exits with 0 has left the name in no file."""

import bz2
import gzip
import lzma
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from aadhpc.store import retention
from aadhpc.store.search import Search
from aadhpc.store.snapshot import Snapshot
from aadhpc.store.verdicts import VerdictStore
from tests.store.used import UsedSite, verdict


def test_it_reaches_the_copy_the_rules_file_and_a_damaged_store_that_was_set_aside(site):
    site.back_up()
    shutil.copy(site.store, f"{site.store}.damaged")
    shutil.copy(site.log.with_suffix(".1"), site.folder / ".log.0123abcd.tmp")
    assert {"db", "db.damaged", "log.1", "log.2.gz", "rules-of-log.json"} < set(site.files_with("erasable"))
    assert site.erase().status == 0
    assert site.files_with("erasable") == []
    assert site.sql("SELECT id FROM verdicts", store=site.copy) == site.sql("SELECT id FROM verdicts") != []


def test_an_older_copy_does_not_bring_an_erased_user_back(site):
    site.back_up()
    kept = shutil.copy(site.copy, site.folder / "from-tape")
    assert site.erase().status == 0
    site.delete_store()
    site.records("store", "rebuild", "--copy", kept)
    assert site.files_with("erasable") == ["from-tape"]


def test_it_fails_while_the_archive_with_the_copy_is_away(site):
    site.back_up()
    away = site.copy.parents[1].rename(site.folder / "unmounted")
    outcome = site.erase()
    assert (outcome.status, "is away; mount it, and run this again" in outcome.err) == (1, True)
    away.rename(site.copy.parents[1])
    assert (site.erase().status, site.files_with("erasable")) == (0, [])


def test_no_trace_stays_in_unused_parts_of_the_file(site):
    """SQLite leaves such pieces now and then, when it moves rows between pages. These are put there on purpose."""
    with closing(sqlite3.connect(site.store, isolation_level=None)) as connection:
        connection.execute("PRAGMA secure_delete = OFF")
        connection.execute("INSERT INTO errors VALUES (NULL, 0, 'worker', ?)", ("erasable " * 10_000,))
        connection.execute("DELETE FROM errors")
    assert (site.erase().status, site.files_with("erasable")) == (0, [])


def test_it_fails_while_another_program_reads_and_finishes_when_run_again(site, monkeypatch):
    monkeypatch.setattr(retention, "_READERS_SECONDS", 0.2)
    with closing(sqlite3.connect(site.store)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM verdicts").fetchall()
        outcome = site.erase()
        assert (outcome.status, "still in the files, because another process is reading" in outcome.err) == (1, True)
        reader.rollback()
        assert site.erase().status == 0
    assert site.files_with("erasable") == []


def test_a_listing_or_a_report_that_is_paused_keeps_no_read_open(tmp_path):
    site = UsedSite(tmp_path)
    with VerdictStore(site.store) as writer, VerdictStore(site.store, "read") as reader:
        for number in range(2500):
            writer.add(replace(verdict(number, "erasable" if number == 2400 else "ada"), verdict="unsure"))
        listed, flagged = reader.find(Search(), "oldest"), Snapshot(reader, Search()).flagged("unsure")
        for place in range(1200):
            assert (next(listed).record["job_id"], bool(next(flagged))) == (str(place), True)
            if place in (0, 1100):
                writer.add(verdict(5000 + place, age=10**6))
                reader.current("another query must not leave one open either")
                assert writer.empty_wal(0)
            if place == 0:
                with writer.transaction() as connection:
                    connection.execute("DELETE FROM verdicts WHERE job_id = '5000'")
        assert site.erase().status == 0
        assert [int(one.record["job_id"]) for one in listed] == [*range(1200, 2400), *range(2401, 2500)]


def test_the_write_ahead_file_shrinks_once_a_reader_has_gone(site):
    with VerdictStore(site.store) as store, closing(sqlite3.connect(site.store)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM verdicts").fetchall()
        store.add(replace(verdict(50), detail="x" * 20_000_000))
        reader.rollback()
        for number in (51, 52):
            store.add(verdict(number))
        assert (site.folder / "db-wal").stat().st_size < 10_000_000


@pytest.mark.parametrize(("suffix", "packing"), [("bz2", bz2), ("xz", lzma), ("gz", gzip)])
def test_a_rotated_log_keeps_its_packing_and_its_age(site, suffix, packing):
    (packed := site.folder / f"log-20260101.{suffix}").write_bytes(packing.compress(b'{"user": "erasable"}\n{}\n'))
    os.utime(packed, (1000, 1000))
    assert site.erase().status == 0
    assert (packing.decompress(packed.read_bytes()), packed.stat().st_mtime) == (b"{}\n", 1000)


@pytest.mark.parametrize("name", ["log.3.zst", "log.3.gz"])
def test_a_log_that_cannot_be_read_fails_it(site, name):
    (site.folder / name).write_bytes(b"\x28\xb5\x2f\xfd")
    site.erase().fails_with(2, name, "unpack")
