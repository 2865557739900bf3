import csv
import json
import stat
import subprocess
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from aadhpc.core.errors import UnavailableError
from aadhpc.core.verdict import Verdict, judgement
from aadhpc.jobs.outside import OutsideWork
from aadhpc.telemetry.files.table import TableSource
from aadhpc.testbed.samples import T0
from tests.report.browsing import AS_TEXT, HOSTILE, is_sound
from tests.report.generated import CHANNELS, generated_work
from tests.report.stitched import write_jobs
from tests.report.test_case_pages import running
from tests.report.test_report import JSON, abusive_jobs, fill, suspect
from tests.support import aad


@pytest.fixture
def export(tmp_path, forest):
    def export(*flags):
        (said,) = aad("cases", "export", 1, "--out", tmp_path / "case", "--model", forest, *flags, *JSON).records
        assert said["left_out"] == json.loads((tmp_path / "case/aad-case.json").read_text())["left_out"]
        return tmp_path / "case", " ".join(said["left_out"])

    return export


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def everything(out):
    return "".join(path.read_text() for path in out.rglob("*") if path.is_file())


def checks_out(out):
    return not subprocess.run(["sha256sum", "--strict", "-c", "SHA256SUMS"], cwd=out, capture_output=True).returncode


def test_a_case_is_exported_whole_and_nobody_elses_is(tmp_path, export):
    own = [running(suspect(at, user="ann"), "/opt/md", signed=True) for at in (0, 1)]
    # Job ids wrap, so another person's run can have one of the case's.
    others = [running(suspect(at, user="stranger", start=T0 + 999), "/opt/md", text="secret") for at in (1, 2)]
    fill(tmp_path / "verdicts.db", [*own, *others, judgement(own[1].job, "abuse", "rita", "seen")])
    inputs = abusive_jobs(tmp_path, 2)
    with (tmp_path / "jobs.csv").open("a") as jobs:
        jobs.write(f"1,lab,stranger,bio,secret,{T0 + 999},{T0 + 1099},n1\n")
    (tmp_path / "case").mkdir(0o755)
    out, left_out = export(*inputs, "--message")

    assert (left_out, stat.S_IMODE(out.stat().st_mode)) == ("", 0o700)
    assert [word for word in ("stranger", "secret", "person1", "person2") if word in everything(out)] == []
    assert 'id="series"' in (page := (out / "index.html").read_text())
    assert 'id="similar"' not in page
    assert json.loads((out / "case.json").read_text()).items() >= {"case": 1, "user": "ann", "jobs": 2}.items()
    assert [(one["job_id"], one["reviewer"], one["current"]) for one in lines(out / "verdicts.jsonl")] == [
        ("0", None, True),
        ("1", None, False),
        ("1", "rita", True),
    ]
    assert sorted(job["name"] for job in lines(out / "jobs.jsonl")) == ["run0", "run1"]
    (script,) = {one["submission"]["script"] for one in lines(out / "identities.jsonl")}
    assert (out / script).read_text() == own[0].evidence.submission.script
    (series,) = out.glob("series/0-*.csv")
    values = [[float(row[name]) for name in CHANNELS] for row in csv.DictReader(series.read_text().splitlines())]
    np.testing.assert_allclose(values, generated_work("abuse", 100), rtol=1e-5)

    message = (out / "message.txt").read_text()
    assert all(words in message for words in ("Hello ann,", "Jobs: ", "/opt/md", "2026-12-20"))
    assert [word for word in ("suspect", "abuse", "john", "score", "0.9", "seen") if word in message.lower()] == []

    listed = {line.split()[1] for line in (out / "SHA256SUMS").read_text().splitlines()}
    assert listed | {"SHA256SUMS"} == {str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()}
    assert checks_out(out)
    series.write_text("altered")
    assert not checks_out(out)


def test_a_shared_node_gives_away_neither_the_neighbour_nor_its_work(tmp_path, export, forest):
    jobs = [
        {"job_id": 7, "nodes": {"n7": np.vstack([generated_work("normal", 50), generated_work("abuse", 50)])}},
        {"job_id": 424242, "user": "stranger", "start": T0 + 30, "end": T0 + 100, "nodes": {"n7": np.empty((0, 3))}},
    ]
    inputs = write_jobs(tmp_path, CHANNELS, jobs)
    (doubted,) = aad("score", 7, *inputs, "--model", forest, *JSON).records
    assert "424242" in doubted["detail"]
    verdict = suspect(7, user="ann")
    fill(tmp_path / "verdicts.db", [replace(verdict, reason="signature", detail=doubted["detail"])])
    out, left_out = export(*inputs)
    assert [word for word in ("of job 424242", "stranger", "<svg") if word in everything(out)] == []
    assert "the work of other jobs" in lines(out / "verdicts.jsonl")[0]["detail"]
    assert "while other jobs were on it" in left_out
    (series,) = out.glob("series/*")
    times = [datetime.fromisoformat(row["time"]).timestamp() for row in csv.DictReader(series.read_text().splitlines())]
    assert (min(times), 20 < max(times) - T0 < 30) == (T0, True)


def test_a_large_case_is_bounded_and_says_so(tmp_path, export, monkeypatch):
    for name, most in {"_MOST_JOBS": 5, "_MOST_SCRIPTS": 2, "_MOST_ROWS": 40}.items():
        monkeypatch.setattr(f"aadhpc.report.export.{name}", most)
    fill(tmp_path / "verdicts.db", [running(suspect(at, 0.9 - at / 100), "/md", script=f"{at}") for at in range(7)])
    out, left_out = export(*abusive_jobs(tmp_path, 7), "--series", 3)
    assert [len(lines(out / f"{name}.jsonl")) for name in ("verdicts", "jobs", "identities")] == [7, 5, 5]
    assert [len(path.read_text().splitlines()) for path in out.glob("series/*")] == [41] * 3
    assert sorted(path.read_text() for path in out.glob("scripts/*")) == ["0", "1"]
    for words in ("other 2 have only", "not that of jobs 2, 3, 4.", "out for jobs 3, 4.", "40 rows for jobs 0, 1, 2."):
        assert words in left_out
        assert words in (out / "index.html").read_text()


def test_what_has_expired_is_said(tmp_path, export):
    inputs = abusive_jobs(tmp_path, 2)
    samples = (tmp_path / "samples.csv").read_text().splitlines(keepends=True)
    (tmp_path / "samples.csv").write_text("".join(line for line in samples if ",n1," not in line))
    fill(tmp_path / "verdicts.db", [suspect(1, 0.9), suspect(0, 0.8), suspect(99, 0.7)])
    out, left_out = export(*inputs)
    for words in ("the record of job 99.", "run by jobs 1, 0, 99.", "no telemetry for job 1.", "no plots"):
        assert words in left_out
    assert (len(list(out.glob("series/*"))), checks_out(out)) == (1, True)


@pytest.mark.parametrize("down", ["accounting", "telemetry"])
def test_what_is_down_stops_nothing(tmp_path, export, monkeypatch, down):
    def read(self, job, *_):
        asked.append(job.job_id)
        raise UnavailableError("no answer about a stranger")

    asked = []
    monkeypatch.setattr(TableSource, "read", read)
    fill(tmp_path / "verdicts.db", map(suspect, range(4)))
    out, left_out = export(*abusive_jobs(tmp_path, 4)[: 2 if down == "accounting" else 4])
    assert f"{down} could not be read" in left_out
    assert (len(lines(out / "verdicts.jsonl")), checks_out(out), "stranger" in everything(out)) == (4, True, False)
    assert len(set(asked)) <= 1


def test_what_the_owner_wrote_stays_text_in_every_file(tmp_path, export, browser):
    node, job_id = "-1-1", "../-x"
    jobs = [{"job_id": job_id, "user": HOSTILE, "name": HOSTILE, "nodes": {node: generated_work("abuse", 100)}}]
    inputs = write_jobs(tmp_path, CHANNELS, jobs)
    verdict = running(suspect(job_id, user=HOSTILE), HOSTILE, signed=True, text=HOSTILE, script=f"</style>{HOSTILE}")
    fill(tmp_path / "verdicts.db", [verdict])
    out, left_out = export(*inputs, "--message")
    assert (left_out, checks_out(out)) == ("", True)
    (script,), (series,) = out.glob("scripts/*"), out.glob("series/*")
    assert [path for path in out.rglob("*.*") if "\x1b" in path.read_text() or "\u202e" in path.read_text()] == [script]
    assert lines(out / "jobs.jsonl")[0]["name"] == lines(out / "identities.jsonl")[0]["executables"][0]["command"]
    assert series.read_text().splitlines()[1].startswith("'-1-1,")
    assert f"Hello {AS_TEXT}," in (out / "message.txt").read_text()

    alone = (out / "index.html").rename(tmp_path / "alone.html")
    browser.open(alone, width=390)
    assert is_sound(browser, 390, scripts=0)
    assert len(browser.reported("Network.requestWillBeSent")) == 1
    assert AS_TEXT in browser.run("document.body.innerText")
    assert browser.run("getComputedStyle(document.querySelector('.line')).fill") == "none"


def test_work_outside_any_job_has_a_case_to_export_too(tmp_path):
    fill(
        tmp_path / "verdicts.db", [Verdict(OutsideWork.of("uid-1234", "n1", T0, T0 + 99, "ann"), "suspect", "0badc0de")]
    )
    assert aad("cases", "export", 1, "--out", tmp_path / "case").status == 0
    assert [(job["job_id"], job["nodes"]) for job in lines(tmp_path / "case/jobs.jsonl")] == [("uid-1234", ["n1"])]
    assert "work outside any job" in (tmp_path / "case/index.html").read_text()


def test_bad_requests(tmp_path):
    out = ("--out", tmp_path / "case")
    aad("cases", "export", 1, *out).fails_with(2, "no verdict store")
    fill(tmp_path / "verdicts.db", [suspect(1)])
    aad("cases", "export", 2, *out).fails_with(2, "no case 2")
    assert not (tmp_path / "case").exists()
    assert aad("cases", "export", 1, *out).status == 0
    assert not (tmp_path / "case/message.txt").exists()
    aad("cases", "export", 1, *out).fails_with(2, "new or empty folder")
