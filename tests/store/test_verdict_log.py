import json
from dataclasses import replace

import pytest

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.verdict import Verdict
from aadhpc.store.verdict_log import flush_to_log
from aadhpc.store.verdicts import Logged, VerdictStore
from aadhpc.testbed.samples import make_job


def verdict(job_id="1", score=0.1):
    return Verdict(make_job(job_id=job_id, user='a"\nb'), "normal", "1a2b3c4d", score)


def logged(path):
    return [(line["job_id"], line["score"]) for line in map(json.loads, path.read_text().splitlines())]


@pytest.fixture
def store(tmp_path):
    store = VerdictStore(tmp_path / "verdicts.db")
    yield store
    store.close()


def test_a_run_keeps_its_verdict_unless_it_is_superseded_by_a_different_one(store, tmp_path):
    for score, supersede in [(0.1, False), (0.2, False), (0.1, True), (0.3, True)]:
        (store.supersede if supersede else store.add)(verdict(score=score))
        flush_to_log(store, tmp_path / "log")
    assert logged(tmp_path / "log") == [("1", 0.1), ("1", 0.3)]
    assert store.current(verdict().job.key).record["score"] == 0.3


@pytest.mark.parametrize(
    ("changes", "stands"),
    [
        ({"probed": False}, True),
        ({"verdict": "unscored", "score": None, "reason": "partial-data"}, True),
        ({"verdict": "unscored", "score": None, "reason": "too-short", "probed": False}, True),
        ({}, False),
        ({"verdict": "unscored", "score": None, "reason": "exempt", "probed": False}, False),
    ],
)
def test_a_verdict_from_the_probe_stands_against_a_less_informed_one(store, changes, stands):
    probed = replace(verdict(), verdict="suspect", score=0.9, probed=True)
    store.add(probed)
    store.supersede(replace(verdict(), **{"probed": True} | changes))
    assert (store.current(probed.job.key).record == probed.as_record()) == stands


@pytest.mark.parametrize("lost_bytes", [0, 1, 40])
def test_a_crash_while_appending_gives_each_line_once(store, tmp_path, lost_bytes):
    log = tmp_path / "log"
    store.add(verdict("1"))
    store.add(verdict("2"))
    ids = [stored.id for stored in flush_to_log(store, log)]
    log.write_bytes(log.read_bytes()[: -lost_bytes or None])
    store.set_logged(ids, Logged.MAYBE)
    flush_to_log(store, log)
    assert logged(log) == [("1", 0.1), ("2", 0.1)]


def test_a_log_that_cannot_be_written_loses_nothing(store, tmp_path):
    store.add(verdict())
    with pytest.raises(UnavailableError, match="cannot write the verdict log"):
        flush_to_log(store, tmp_path)
    flush_to_log(store, tmp_path / "log")
    assert logged(tmp_path / "log") == [("1", 0.1)]


def test_other_users_cannot_read_verdicts(store, tmp_path):
    store.add(verdict())
    flush_to_log(store, tmp_path / "log")
    assert [path for path in tmp_path.iterdir() if path.stat().st_mode & 0o007] == []


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "text").write_text("not a database, but long enough to be taken for one" * 9)
    with pytest.raises(InputError, match="not a verdict store"):
        VerdictStore(tmp_path / "text")
