"""Damage, and the way back from it."""

import json
import os
import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from aadhpc.admin.doctor import store_checks
from aadhpc.admin.doctor.facts import Facts
from aadhpc.core.config import AlertsConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.times import DAY
from aadhpc.core.verdict import Verdict
from aadhpc.report.folder import JOB_LISTS
from aadhpc.store import rebuilding
from aadhpc.store.database import Database
from aadhpc.store.judgements import run_of
from aadhpc.store.ledger import ledger_path
from aadhpc.store.migrations import STEPS, columns_at
from aadhpc.store.outbox import Outbox
from aadhpc.store.rebuilding import follow_store
from aadhpc.store.records import DAMAGED
from aadhpc.store.retention import is_erased
from aadhpc.store.search import Search
from aadhpc.store.snapshot import Snapshot
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.checkout import CHECKOUT
from tests.store.used import WHY, UsedSite, verdict

PAGE = 4096


def problems(site):
    outcome = site.aad("store", "check", "--format", "json")
    found = {one["part"] for one in map(json.loads, outcome.out.splitlines()) if one["problems"]}
    assert outcome.status == bool(found), outcome.err
    return found


def doctor(site):
    rows = map(json.loads, site.aad("doctor", "--format", "json").out.splitlines())
    return {one["check"]: one for one in rows if one["check"].startswith("store") and one["status"] != "ok"}


def change_record(site, old, new, job_id="1"):
    statement = "UPDATE verdicts SET record = CAST(replace(CAST(record AS BLOB), ?, ?) AS TEXT) WHERE job_id = ?"
    site.sql(statement, old, new, job_id)


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def root_page(site, name):
    return site.sql("SELECT rootpage FROM sqlite_master WHERE name = ?", name)[0][0] - 1


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'{"job_id', b'x"job_id'), (b"1a2b", b"1\xff2b"), (b'"findings', b'"findingz'), (b"+00:00", b"+0x:00")],
    ids=["syntax", "no text", "key", "time"],
)
def test_a_damaged_record_costs_only_its_details_and_the_log_mends_it(site, old, new):
    before = site.seen()
    change_record(site, old, new)
    outcome = site.aad("verdicts", 1, 2, "--format", "json")
    assert [(one["verdict"], one["score"], one["detail"]) for one in outcome.records] == [
        ("suspect", 0.9, DAMAGED),
        ("suspect", 0.9, ""),
    ]
    assert "job 1" in outcome.err
    assert "aad store rebuild" in outcome.err
    report = site.records("report", "--out", site.folder / "report", "--plots", 0, "--history-days", 0)
    assert report[0]["verdicts"] == len(site.records("verdicts"))
    assert problems(site) == {"records", "log"}
    site.records("store", "rebuild")
    assert (site.seen(), problems(site)) == (before, set())


def test_no_changed_byte_of_a_record_fails_a_reader(site):
    chance, ((sound,),) = random.Random(0), site.sql("SELECT CAST(record AS BLOB) FROM verdicts WHERE job_id = '1'")
    with VerdictStore(site.store) as store:
        keys = list(next(store.find(Search())).record)
        for place in range(len(sound)):
            changed = sound[:place] + bytes([sound[place] ^ 1 << chance.randrange(8)]) + sound[place + 1 :]
            with store.quick_transaction() as connection:
                connection.execute("UPDATE verdicts SET record = CAST(? AS TEXT) WHERE job_id = '1'", (changed,))
                connection.execute("DROP TABLE IF EXISTS temp.chosen")
            assert [list(one.record) for one in store.find(Search(job_ids=("1",)))] == [keys]
            snapshot = Snapshot(store, Search(job_ids=("1",)))
            assert sum(len(list(snapshot.flagged(which))) for which in JOB_LISTS) == 1


def test_a_damaged_record_holds_up_no_alert_and_a_damaged_judgement_stays_one(site):
    site.sql("UPDATE verdicts SET record = 'x'")
    with VerdictStore(site.store) as store:
        outbox = Outbox(store, "syslog", AlertsConfig(written_at=1, max_age_hours=48))
        outbox.collect()
        assert {alert["job_id"] for alert in outbox.next_group(patient=False).alerts} == {"1", "2"}
        judged = next(store.find(Search(job_ids=("4",))))
        store.supersede(Verdict(run_of(judged), "normal", "m", 0.1))
        assert store.current(judged.run).record["label"] == "abuse"


def test_a_plausible_change_and_a_lost_row_are_found_by_the_log(site):
    before = site.seen()
    change_record(site, b"1a2b", b"1a2c")
    site.sql("DELETE FROM verdicts WHERE job_id = '101'")
    site.sql("UPDATE rules SET subject = 'another'")
    assert problems(site) == {"log", "rules"}
    site.records("store", "rebuild")
    assert (site.seen(), problems(site)) == (before, set())
    assert ("another",) not in site.sql("SELECT subject FROM rules")


@pytest.mark.parametrize("what", ["header", "verdicts", "one_current_verdict", "leads", "rules", "marks", "the end"])
def test_damaged_pages_are_named_by_the_doctor_and_the_check_and_a_rebuild_mends_them(site, what):
    before = site.seen()
    if what == "the end":
        os.truncate(site.store, site.store.stat().st_size // 2)
    else:
        overwrite(site.store, 0 if what == "header" else root_page(site, what) * PAGE, b"\xa5" * PAGE)
    advice = [one["fix"] for one in doctor(site).values() if one["status"] == "fail"]
    assert advice == ["run `aad store rebuild`"]
    assert "pages" in problems(site)
    outcome = site.aad("store", "rebuild")
    assert (outcome.status, site.seen(), problems(site), doctor(site)) == (0, before, set(), {})
    assert (site.folder / "db.damaged").exists() == ("db.damaged" in outcome.err)


def test_without_a_log_the_rows_behind_a_damaged_page_are_saved(tmp_path):
    site = UsedSite(tmp_path)
    site.add(*map(verdict, range(1000, 1200)))
    site.log.unlink()
    overwrite(site.store, site.store.read_bytes().index(b'{"job_id": "1100"') // PAGE * PAGE, bytes(PAGE))
    assert 185 < site.records("store", "rebuild")[0]["from_store"] < 200
    assert len(site.records("verdicts", 1000, 1199)) == 2


def test_a_sound_store_is_rebuilt_as_it_was(site):
    tables = "verdicts", "leads", "scripts", "rules", "programs"
    exact = {
        "verdicts": "id, run, current, record, comment, comment_state, logged, ended",
        "leads": "run, case_id, score, label",
        "scripts": "text",
    }

    def dump():
        return [sorted(site.sql(f"SELECT {exact.get(table, '*')} FROM {table}")) for table in tables]

    before, seen, shown = dump(), site.seen(), site.records("cases", "show", 1)
    site.store.chmod(0o640)
    site.records("store", "rebuild")
    assert (dump(), site.seen(), site.records("cases", "show", 1)) == (before, seen, shown)
    assert site.store.stat().st_mode & 0o777 == 0o640
    assert [path.name for path in site.folder.iterdir() if path.name.startswith((".", "db.damaged"))] == []


def test_a_rebuild_knows_every_table():
    """A new one must be added to it, or be named here as one that follows from the verdicts."""
    derived = {"verdicts", "cases", "leads", "evidence", "scripts", "rules", "sqlite_sequence"}
    assert set(columns_at(len(STEPS))) == derived | set(rebuilding.COPIED_TABLES)


def test_the_log_alone_gives_back_verdicts_judgements_cases_rules_and_erasures(site):
    assert site.erase().status == 0
    before = site.seen()
    assert all(before)
    site.delete_store()
    assert "missing or empty" in doctor(site)["store-contents"]["detail"]
    site.aad("store", "check").fails_with(1, "missing or empty", "aad store rebuild")
    Database(site.store).close()
    site.erase("ada").fails_with(1, "missing or empty", "aad store rebuild")
    (counts,) = site.records("store", "rebuild")
    assert counts == {
        "verdicts": 15,
        "from_log": 15,
        "from_copy": 0,
        "from_store": 0,
        "judgements": 2,
        "cases": 5,
        "rules": 2,
    }
    assert site.seen() == before
    with VerdictStore(site.store) as store:
        assert is_erased(store, verdict(6, "erasable").job)
    site.add(verdict(7, program="open"), verdict(8, program="new"))
    assert {(one["case"], one["jobs"]) for one in site.records("cases", "--user", "ada")} == {(1, 3), (7, 1)}
    assert site.aad("cases", "reopen", 3).status == 0
    assert [(one["verdict"], one["score"]) for one in site.records("verdicts", 4)] == [("suspect", 0.9)]


def test_the_copy_gives_what_the_log_lacks_and_the_log_what_came_after_it(site):
    site.back_up()
    for rotated in site.folder.glob("log.*"):
        rotated.unlink()
    site.records("cases", "confirm", 1, *WHY)
    assert site.aad("cases", "withdraw", "--rule", 1).status == 0
    before, shown = site.seen(), site.records("cases", "show", 1)[0]["ran"]
    site.delete_store()
    site.records("store", "rebuild")
    assert (site.seen(), site.records("cases", "show", 1)[0]["ran"]) == (before, shown)
    site.back_up()


def test_an_earlier_releases_log_gives_that_releases_store(site, released):
    site.delete_store()
    for path in (*site.folder.glob("log*"), ledger_path(site.log)):
        path.unlink()
    site.configure(verdicts={"retention_days": None})
    shutil.copy(released, site.store)
    shutil.copy(CHECKOUT / "tests/compat/release-2dc7584/site/verdicts.jsonl", site.log)
    rows = "SELECT id, run, current, verdict, score, ended FROM verdicts WHERE id IN (SELECT value FROM json_each(?))"
    logged = json.dumps([json.loads(line)["id"] for line in site.log.read_text().splitlines()])
    before, seen = site.sql(rows, logged), site.records("verdicts", "--superseded")
    assert problems(site) == set()
    site.records("store", "rebuild")
    assert site.records("verdicts", "--superseded") == seen
    site.delete_store()
    site.records("store", "rebuild")
    assert site.sql(rows, logged) == before != []
    assert problems(site) == set()


def test_damaged_lines_and_files_of_the_log_are_passed_over_and_named(site):
    packed = site.folder / "log.2.gz"
    packed.write_bytes(packed.read_bytes()[:-4])
    site.log.write_bytes(b'\xff{"version": 1}\n[]\n' + site.log.read_bytes())
    before = site.seen()
    assert problems(site) == set()
    site.delete_store()
    outcome = site.aad("store", "rebuild")
    assert all(words in outcome.err for words in ("log.2.gz is damaged", "line 1 of", "line 2 of"))
    assert site.seen() == before


def test_a_copy_that_was_put_back_by_hand_cannot_undo_a_later_judgement(site):
    site.back_up()
    later = verdict(9, program="later")
    site.add(later)
    site.records("cases", "confirm", 7, *WHY)
    site.delete_store()
    shutil.copy(site.copy, site.store)
    site.add(verdict(10, "bob", "another"), later)
    assert problems(site) == {"log"}
    for _ in range(2):
        site.records("store", "rebuild")
        assert [one["label"] for one in site.records("verdicts", 9)] == ["abuse"]
        states = {
            one["program"]["sha256"]: one["state"]
            for one in site.records("cases", "--state", "all")
            if one["program"]["sha256"]
        }
        assert (states["later"], states["another"], problems(site)) == ("confirmed", "open", set())


@pytest.mark.parametrize("deleted", ["db", "db*"])
def test_a_service_whose_store_is_deleted_writes_nothing_to_it_and_makes_it_whole_again(site, deleted):
    before, shown = site.seen(), site.records("cases", "show", 1)
    with VerdictStore(site.store) as store:
        store.add(verdict(50))
        for path in site.folder.glob(deleted):
            path.unlink()
        with pytest.raises(UnavailableError, match="deleted or replaced"):
            store.add(verdict(51))
        Database(site.store).close()  # as the sender of alerts may be first to do
        follow_store(store, site.loaded, None)
        store.add(verdict(52))
    assert [one["job_id"] for one in site.records("verdicts", 50, 51, 52)] == ["50", "52"]
    assert (site.seen()[1:], site.records("cases", "show", 1)) == (before[1:], shown)
    assert "was lost, and has been rebuilt" in site.records("status")[0]["recent_errors"][-1]


def test_a_service_moves_to_a_store_that_was_rebuilt_under_it(site):
    with VerdictStore(site.store) as store:
        store.add(verdict(50))
        site.records("store", "rebuild")
        site.add(verdict(51))
        follow_store(store, site.loaded, None)
        store.add(verdict(52))
    assert (len(site.records("verdicts", 50, 51, 52)), problems(site)) == (3, set())


def test_the_next_sweep_rebuilds_a_store_that_was_lost_while_nothing_ran(site):
    before = site.seen()
    site.delete_store()
    assert "was lost" in site.aad("sweep").err
    assert site.seen() == before
    assert "was lost" not in site.aad("sweep").err


def test_a_rebuild_does_not_send_old_alerts_again(site, monkeypatch):
    site.configure(alerts={"syslog": {"address": str(site.folder / "nowhere")}, "max_age_hours": 100})
    later = time.time() + DAY
    monkeypatch.setattr(time, "time", lambda: later)
    site.delete_store()
    site.records("store", "rebuild")
    assert [one["waiting"] for one in site.records("alerts", "status")] == [0]


def test_a_rebuild_replaces_no_file_that_was_never_a_store(site):
    (text := site.folder / "notes").write_text("not a database, but long enough to be taken for one" * 9)
    with closing(sqlite3.connect(other := site.folder / "other.db")) as connection:
        connection.execute("CREATE TABLE things (name)")
    for path, words in ((text, "move it away"), (other, "another program's")):
        content = path.read_bytes()
        site.aad("store", "rebuild", "--store", path).fails_with(2, words)
        assert path.read_bytes() == content
    site.configure(backup={"archive": None})
    site.aad("store", "rebuild", "--store", site.folder / "a", "--log", site.folder / "b").fails_with(2, "no log")


def test_the_copy_is_private_and_is_never_replaced_by_a_damaged_or_another_store(site):
    site.back_up()
    assert [path.stat().st_mode & 0o777 for path in (site.copy.parent, *site.copy.parent.iterdir())] == [0o700, 0o600]
    sound = site.sql("SELECT * FROM verdicts", store=site.copy)
    assert sound == site.sql("SELECT * FROM verdicts")
    change_record(site, b"{", b"x")
    site.aad("backup").fails_with(1, "was not copied", "is damaged", "aad store rebuild")
    assert "store-copy" in doctor(site)
    site.delete_store()
    Database(site.store).close()
    site.aad("backup").fails_with(1, "of an earlier store", "aad store rebuild")
    assert site.sql("SELECT * FROM verdicts", store=site.copy) == sound
    assert site.aad("backup", "--verify").status == 0


def test_the_doctor_leaves_a_large_stores_pages_unread_and_says_so(site, monkeypatch):
    monkeypatch.setattr(store_checks, "_MOST_BYTES_CHECKED", 1)
    monkeypatch.setattr(store_checks, "damaged_pages", lambda *_, **__: pytest.fail("the pages were read"))
    status, detail, _ = store_checks.store_contents(Facts(site.loaded))
    assert (status, "`aad store check`" in detail) == ("ok", True)
