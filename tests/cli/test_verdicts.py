import csv
import subprocess
import sys

import pytest

from aadhpc.core.verdict import Verdict, judgement
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.generated.verdicts import generated_verdicts
from aadhpc.testbed.samples import T0, make_job
from tests.support import aad

HOSTILE = "=cmd|' /C calc'!A0\n\x1b[2J"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    def job(job_id, hours, user, account="bio", **fields):
        return make_job(start=T0 + hours * 3600 - 60, job_id=job_id, user=user, account=account, **fields)

    with VerdictStore(tmp_path_factory.mktemp("verdicts") / "verdicts.db") as store:
        store.add(Verdict(job("1", 0, "ann"), "normal", "m", 0.0))
        store.add(Verdict(job("12_0", 1, "bob", raw_id="13"), "suspect", "m", 0.9))
        store.add(Verdict(job("12_1", 2, "bob", raw_id="12"), "unsure", "m", 0.95, "unfamiliar"))
        store.add(Verdict(job("120", 3, HOSTILE, "chem", cluster="other"), "unscored", "m", reason="no-data"))
        store.add(Verdict(job("5", 4, "ann", "chem"), "suspect", "m", 0.7))
        store.supersede(judgement(job("5", 4, "ann", "chem"), "normal", "root", "a lattice code"))
    return store.path


@pytest.mark.parametrize(
    ("flags", "job_ids"),
    [
        ("", "1 12_0 12_1 120 5"),
        ("12", "12_0 12_1"),
        ("13 1,5", "1 12_0 5"),
        ("12_1", "12_1"),
        ("--user ann,nobody --user bob", "1 12_0 12_1 5"),
        ("--user ann --account chem", "5"),
        ("--user %", ""),
        ("--user ann'OR'1'='1", ""),
        ("--cluster other", "120"),
        ("--verdict suspect", "12_0"),
        ("--verdict suspect --superseded", "12_0 5"),
        ("--reason no-data,reviewed", "120 5"),
        ("--min-score 0.9", "12_0 12_1"),
        ("--max-score 0", "1"),
        ("--since 2026-12-20T13:00Z --until 2026-12-20T15:00Z", "12_0 12_1"),
        ("--since 2026-12-20T16:00 --timezone Europe/Rome", "120 5"),
        ("--sort score --limit 3", "12_1 12_0 1"),
        ("--sort newest --limit 1", "5"),
    ],
)
def test_filters(store, flags, job_ids):
    listed = aad("verdicts", "--store", store, *flags.split(), "--format", "json")
    assert [record["job_id"] for record in listed.records] == job_ids.split()
    assert ("no verdict" in listed.err) == (not job_ids)


def test_a_job_s_history(store):
    history = aad("verdicts", 5, "--superseded", "--store", store, "--format", "json").records
    assert [(one["status"], one["reviewer"]) for one in history] == [("superseded", None), ("current", "root")]
    assert "superseded" in aad("verdicts", 5, "--superseded", "--store", store).out


def test_what_users_wrote_stays_text(store):
    table, sheet = (aad("verdicts", 120, "--store", store, "--format", form).out for form in ("table", "csv"))
    assert len(table.splitlines()) == 2
    assert "\x1b" not in table + sheet
    assert [row["user"] for row in csv.DictReader(sheet.splitlines())] == [r"'=cmd|' /C calc'!A0\n\x1b[2J"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--verdict", "suspects"], "Did you mean 'suspect'"),
        (["--reason", "nodata"], "Did you mean 'no-data'"),
        (["--user", ""], "--user' is blank"),
        (["--since", "lately"], "not a time"),
        (["--since", "2026-02-01", "--until", "2026-01-01"], "is not before"),
        (["--min-score", "0.9", "--max-score", "0.1"], "the lower first"),
        (["--min-score", "nan"], "from 0 to 1"),
    ],
)
def test_bad_filters(store, flags, words):
    aad("verdicts", "--store", store, *flags).fails_with(2, words)


def test_a_store_that_is_missing_is_not_made_and_another_file_is_left_alone(tmp_path):
    aad("verdicts", "--store", tmp_path / "none.db").fails_with(2, "no verdict store")
    assert not any(tmp_path.iterdir())
    (tmp_path / "log").write_text('{"job_id": "1"}\n' * 100)
    aad("verdicts", "--store", tmp_path / "log").fails_with(2, "not a verdict store")


@pytest.mark.full
def test_a_reader_may_stop_early(tmp_path):
    with VerdictStore(tmp_path / "verdicts.db") as store:
        for verdict in generated_verdicts(1000, 0.1):
            store.add(verdict)
    script = '"$0" -m aadhpc verdicts --store "$1" --format json | head -n 1'
    done = subprocess.run(["sh", "-c", script, sys.executable, store.path], capture_output=True, text=True, timeout=120)
    assert (len(done.stdout.splitlines()), done.stderr) == (1, "")
