"""Deleting by age, under clocks that are right and wrong."""

import os
import shutil
import time
from pathlib import Path

import pytest

from aadhpc.core.evidence import Executable
from aadhpc.core.times import DAY
from aadhpc.probe.identities import identities_folder, write_executables
from aadhpc.store import clock
from aadhpc.store.retention import is_erased
from aadhpc.store.verdicts import VerdictStore
from tests.store.used import verdict


class Machine:
    def __init__(self):
        self.ahead, self.up, self.boot = 0, 1000, "first"

    def passes(self, days):
        self.ahead, self.up = self.ahead + days * DAY, self.up + days * DAY

    def jumps(self, days):
        self.ahead += days * DAY


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    machine, real, began = Machine(), time.time, time.monotonic()
    monkeypatch.setattr(time, "time", lambda: real() + machine.ahead)
    monkeypatch.setattr(clock, "_uptime", lambda: (machine.boot, machine.up + time.monotonic() - began))
    return machine


def job_ids(site):
    return {one["job_id"] for one in site.records("verdicts")}


def names_in(folder):
    return {path for path in folder.rglob("*") if not path.name.startswith("db")}


def doctor(site, check):
    return next(one for one in site.aad("doctor", "--format", "csv").out.splitlines() if one.startswith(f"{check},"))


@pytest.mark.parametrize("rebooted", [False, True])
def test_a_clock_that_is_400_days_ahead_deletes_nothing_anywhere_and_is_reported(site, machine, rebooted):
    site.configure(backup={"archive": None})
    write_executables(
        identities_folder(site.loaded), "1", "n1", time.time() - 9, time.time(), [Executable("a", "b")], 0
    )
    before, files = site.seen(), names_in(site.folder)
    machine.jumps(400)
    machine.boot, machine.up = ("second", 500 * DAY) if rebooted else (machine.boot, machine.up)
    assert "nothing old is deleted, because the clock is 400 days ahead" in site.aad("sweep").err
    assert "nothing old" not in site.aad("sweep").err, "it is said once an hour"
    assert "400 days ahead" in site.records("status")[0]["recent_errors"][0]
    assert ",fail," in doctor(site, "retention")
    site.aad("store", "expire").fails_with(1, "400 days ahead", "--accept-clock")
    machine.passes(30)
    site.add(verdict(50))
    assert "400 days ahead" in site.aad("sweep").err, "a wrong clock does not become right by lasting"
    machine.jumps(-400)
    assert ",ok," in doctor(site, "retention")
    assert ([rows[: len(old)] for rows, old in zip(site.seen(), before, strict=True)], names_in(site.folder)) == (
        before,
        files,
    )


def test_what_time_has_really_aged_goes_and_is_logged_but_an_open_case_stays_whole(site, machine):
    shown = site.records("cases", "show", 1)
    machine.passes(364)
    assert "verdicts" not in site.aad("store", "expire").err
    machine.passes(2)
    said = site.aad("sweep").err
    assert all(words in said for words in ("verdicts 13", "judgements 3", "cases 3", "rules 1", "log.2.gz", "log.1"))
    assert job_ids(site) == {"1", "2", "5", "uid-0"}
    assert site.records("cases", "show", 1) == shown
    assert [one["state"] for one in site.records("cases", "rules", "--all")] == ["expired", "expired"]
    assert [one["problems"] for one in site.records("store", "check")] == [0] * 5


def test_a_case_that_is_closed_late_lasts_as_long_as_its_judgement(site, machine):
    machine.passes(300)
    site.records("cases", "confirm", 1, "--why", "admitted")
    machine.passes(100)
    site.records("store", "expire")
    (case,) = site.records("cases", "show", 1)
    assert (case["state"], case["jobs"], bool(case["ran"])) == ("confirmed", 2, True)


def test_many_small_jumps_count_as_a_large_one(site, machine):
    site.configure(verdicts={"retention_days": 5})
    before = job_ids(site)
    for _ in range(10):
        machine.jumps(1)
        outcome = site.aad("store", "expire")
    outcome.fails_with(1, "10 days ahead")
    assert job_ids(site) == before


def test_after_a_short_outage_it_catches_up_by_itself_and_after_a_long_one_a_person_says_so(site, machine):
    site.configure(verdicts={"retention_days": 5})
    machine.jumps(4)
    machine.passes(2)
    assert site.records("store", "expire")[0]["verdicts"] == 0
    machine.passes(1)
    assert site.records("store", "expire")[0]["verdicts"] == 13
    site.add(verdict(50))
    machine.jumps(30)
    assert site.records("store", "expire", "--accept-clock")[0]["verdicts"] == 1


def test_verdicts_that_a_slow_clock_dated_are_not_lost_when_it_is_put_right(site, machine):
    machine.jumps(-400)
    site.records("store", "expire")
    site.add(verdict(50))
    machine.jumps(400)
    site.records("store", "expire")
    assert "50" in job_ids(site)
    machine.passes(366)
    site.records("store", "expire")
    assert "50" not in job_ids(site)


def test_an_earlier_releases_store_is_guarded_from_the_first_day(site, machine, released):
    site.delete_store()
    shutil.copy(released, site.store)
    before = job_ids(site)
    machine.jumps(400)
    site.add(verdict(50))
    site.aad("store", "expire").fails_with(1, "days ahead")
    assert job_ids(site) == before | {"50"}


def test_a_rebuild_from_the_log_alone_under_a_wrong_clock_loses_nothing(site, machine):
    before = job_ids(site)
    machine.jumps(400)
    site.add(verdict(50))
    site.delete_store()
    site.records("store", "rebuild")
    site.aad("store", "expire").fails_with(1, "days ahead")
    assert job_ids(site) == before | {"50"}


def test_an_erasure_under_a_fast_clock_does_not_exempt_the_users_later_jobs(site, machine):
    machine.jumps(400)
    assert site.erase().status == 0
    machine.jumps(-400)
    site.records("store", "expire")
    with VerdictStore(site.store) as store:
        assert [is_erased(store, verdict(50, "erasable", age=age).job) for age in (DAY, -DAY)] == [True, False]


def test_the_backup_does_not_take_days_to_come_for_empty_ones(site, machine):
    machine.jumps(400)
    site.aad("backup").fails_with(1, "the backup has stopped", "400 days ahead")
    assert [path.name for path in sorted(site.copy.parents[1].iterdir())] == ["archive.json", "store"]


def test_a_copy_that_is_no_longer_replaced_still_expires(site, machine):
    site.back_up()
    site.configure(backup={"copy_store": False}, verdicts={"retention_days": 1})
    machine.passes(2)
    site.back_up()
    assert {job for (job,) in site.sql("SELECT job_id FROM verdicts", store=site.copy)} == {"1", "2", "5", "uid-0"}


def test_only_logrotates_own_files_expire_and_only_from_the_old_end(site):
    for name in ("log.keep", "log.3.gz"):
        shutil.copy(f"{site.log}.2.gz", site.folder / name)
    for name in ("log.keep", "log.3.gz", "log.1"):
        os.utime(site.folder / name, (0, 0))
    site.records("store", "expire")
    assert {path.name for path in Path(site.folder).glob("log.*")} == {"log.keep", "log.2.gz", "log.1"}
