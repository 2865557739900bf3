import json
import re
import stat
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from aadhpc.core.errors import UnavailableError
from aadhpc.core.verdict import Program, Verdict, judgement
from aadhpc.report.pages import Pages
from aadhpc.store.verdicts import VerdictStore
from aadhpc.telemetry.files.table import TableSource
from aadhpc.testbed.generated.verdicts import generated_verdicts
from aadhpc.testbed.samples import T0, make_job
from aadhpc.testbed.servers.launch import require_server
from tests.report.browsing import AS_TEXT, HOSTILE, cells, first_column, follow, going, is_sound, search
from tests.report.generated import CHANNELS, generated_work
from tests.report.stitched import write_jobs
from tests.support import aad

JSON = ("--format", "json")


def fill(path, verdicts):
    with VerdictStore(path) as store:
        for verdict in verdicts:
            store.supersede(verdict)


def suspect(job_id, score=0.9, **fields):
    job = make_job(100, [f"n{job_id}"], job_id=str(job_id), **fields)
    return Verdict(job, "suspect", "0badc0de", score, node=job.nodes[0], window_start=T0, window_end=T0 + 30)


def abusive_jobs(folder, count):
    jobs = [
        {"job_id": at, "name": f"run{at}", "nodes": {f"n{at}": generated_work("abuse", 100)}} for at in range(count)
    ]
    return write_jobs(folder, CHANNELS, jobs)


def page_of(out, job_id):
    (path,) = out.glob(f"pages/job-{job_id}-*.html")
    return path


def test_without_a_store_the_jobs_are_scored_and_what_users_wrote_stays_text(tmp_path, forest, browser):
    hidden = np.vstack([generated_work("normal", 200), generated_work("abuse", 400), generated_work("normal", 200)])
    named = {"user": HOSTILE, "account": HOSTILE, "name": HOSTILE}
    jobs = [
        {"job_id": 7, "nodes": {"n1": hidden}, **named},
        {"job_id": "../../<b>", "nodes": {"n2": generated_work("abuse", 50)}, **named},
        {"job_id": 9, "nodes": {"n3": generated_work("normal", 50)}},
    ]
    out = tmp_path / "report"
    inputs = (*write_jobs(tmp_path, CHANNELS, jobs), "--model", forest, "--history-days", 0)
    (written,) = aad("report", *inputs, "--out", out, *JSON).records
    assert written == {"overview": str(out / "index.html"), "verdicts": 3, "job_pages": 2, "plotted": 2}
    assert not (tmp_path / "verdicts.db").exists()

    for page in out.rglob("*.html"):
        browser.open(page, width=390)
        text = browser.run("document.body.innerText")
        assert AS_TEXT in text
        assert "never proof" in text
        assert is_sound(browser, 390)
        asked_for = [sent["request"]["url"] for sent in browser.reported("Network.requestWillBeSent")]
        assert {url.startswith(out.as_uri()) for url in asked_for} == {True}

    browser.open(page_of(out, 7))
    marked = browser.run("""Array.from(document.querySelectorAll('rect.stretch'), mark => {
        const own = mark.getBoundingClientRect(), plot = mark.ownerSVGElement.getBoundingClientRect();
        return [(own.left - plot.left) / plot.width, (own.right - plot.left) / plot.width];
    })""")
    np.testing.assert_allclose(marked, [[0.25, 0.75]] * (1 + len(CHANNELS)), atol=0.04)
    assert cells(browser, "#metrics")[0][0].strip() == "cache"
    assert browser.pdf().count(b"/Type /Page\n") in (1, 2, 3)


def test_the_policy_would_stop_a_script_that_got_past_the_escaping(tmp_path, browser):
    fill(tmp_path / "verdicts.db", [suspect(1, user="PLACE")])
    assert aad("report", "--out", tmp_path / "report").status == 0
    page = page_of(tmp_path / "report", 1)
    page.write_text(page.read_text().replace(">PLACE<", f">{HOSTILE}<"))
    browser.open(page)
    assert browser.run("[window.owned, document.scripts.length, document.images.length]") == [None, 2, 1]
    assert any("Content Security Policy" in logged["entry"]["text"] for logged in browser.reported("Log.entryAdded"))


def test_the_overview_counts_and_sorts(tmp_path, browser):
    def unscored(job_id, user, reason):
        return Verdict(make_job(job_id=str(job_id), user=user), "unscored", "0badc0de", reason=reason)

    cleared, confirmed = suspect(4, user="bob"), suspect(5, user="cat")
    verdicts = [suspect(9, 0.6, user="ann"), suspect(10, 0.99, user="ann"), suspect(100, 0.8, user="bob"), cleared]
    verdicts += [judgement(cleared.job, "normal", "root", "a test"), judgement(confirmed.job, "abuse", "root", "seen")]
    verdicts += [unscored(20, "dan", "no-data"), unscored(21, "dan", "mismatch"), unscored(22, "eve", "no-data")]
    verdicts += [unscored(23, "eve", "too-short")]
    fill(tmp_path / "verdicts.db", verdicts)
    assert aad("report", "--out", tmp_path / "report").status == 0
    browser.open(tmp_path / "report/index.html")
    assert [row[:3] for row in cells(browser, "#suspects") + cells(browser, "#missing")] == [
        ["ann", "2", "2"],
        ["dan", "2", "2"],
    ]
    assert [row[0] for row in cells(browser, "#judged")] == ["5"]
    assert cells(browser, "#coverage")[0] == ["unscored", "no-data", "2", "22.2%"]
    assert "55.6%" in browser.run("document.querySelector('#coverage h2').textContent")

    def queue_after_click(column):
        browser.run(f"document.querySelectorAll('#suspect th button')[{column}].click()")
        return [row[0] for row in cells(browser, "#suspect")]

    assert [row[0] for row in cells(browser, "#suspect")] == ["10", "100", "9"]
    assert queue_after_click(7) == ["9", "100", "10"]
    assert queue_after_click(0) == ["9", "10", "100"]
    assert queue_after_click(0) == ["100", "10", "9"]


@pytest.fixture
def long_queue(tmp_path, monkeypatch):
    """Jobs 1 to 150 on three pages. The later a job, the higher its score, so the first are not on the overview."""
    monkeypatch.setattr("aadhpc.report.lists._ROWS_A_PAGE", 60)
    verdicts = [suspect(at, 0.5 + at / 1000, user=HOSTILE if at == 3 else "ann") for at in range(1, 151)]
    verdicts[1] = replace(verdicts[1], program=Program("/opt/tools/lattice", "0" * 64))
    fill(tmp_path / "verdicts.db", verdicts)
    assert aad("report", "--out", tmp_path / "report").status == 0
    return tmp_path / "report"


def test_sorting_covers_the_whole_list_and_survives_back(long_queue, browser):
    browser.open(long_queue / "index.html")
    browser.run("document.querySelector('#suspect th button').click()")
    assert first_column(browser, "#suspect") == [str(at) for at in range(1, 51)]
    assert cells(browser, "#suspect")[2][3] == AS_TEXT
    assert browser.run("[window.owned, document.images.length]") == [None, 0]
    follow(browser, "#suspect td a")
    assert browser.run("document.title").startswith("Job 1 ")
    going(browser, "history.back()")
    assert first_column(browser, "#suspect")[:2] == ["1", "2"]
    follow(browser, "#suspect a.all")
    follow(browser, ".pager a")
    assert first_column(browser, "main") == [str(at) for at in range(61, 121)]
    follow(browser, "th button")
    assert first_column(browser, "main")[0] == "150"
    assert not browser.reported("Log.entryAdded") + browser.reported("Runtime.exceptionThrown")


def test_the_search_finds_rows_that_are_not_shown(long_queue, browser):
    browser.open(long_queue / "index.html")
    for words, first in {"1": "1", "LATTICE": "2", "/opt/tools ann": "2", "<script>": "3"}.items():
        search(browser, words)
        assert first_column(browser, "#suspect")[0] == first
    assert "1 of them match “<script>”" in (text := browser.run("document.body.innerText"))
    assert "Coverage" not in text
    assert "Nothing matches" not in text
    follow(browser, "#suspect td:nth-child(4) a")
    assert (browser.run("document.querySelector('h1').textContent"), first_column(browser, "[id$=jobs]")) == (
        f"User {AS_TEXT}",
        ["3"],
    )
    going(browser, "history.back()")
    assert first_column(browser, "#suspect") == ["3"]
    search(browser, "nobody")
    assert "Nothing matches" in browser.run("document.body.innerText")

    (long_queue / "pages/suspect.js").unlink()
    browser.open(long_queue / "index.html")
    search(browser, "lattice")
    assert "suspect.js is missing" in browser.run("document.body.innerText")


def test_in_print_the_headings_are_on_every_page(long_queue, browser):
    require_server(["pdftotext"], "poppler-utils")
    browser.open(long_queue / "pages/suspect-1.html")
    printed = subprocess.run(["pdftotext", "-", "-"], input=browser.pdf(), capture_output=True, check=True)
    sheets = [sheet for sheet in printed.stdout.decode().split("\f") if "0.6" in sheet or "0.5" in sheet]
    assert len(sheets) > 1
    assert all("Account" in sheet and "Score" in sheet for sheet in sheets)


def test_every_flagged_job_can_be_reached_from_an_overview_that_stays_small(tmp_path, monkeypatch):
    monkeypatch.setattr("aadhpc.report.lists._ROWS_A_PAGE", 70)
    verdicts, out = list(generated_verdicts(300, 0.8)), tmp_path / "report"
    with VerdictStore(tmp_path / "verdicts.db") as store:
        for verdict in verdicts:
            store.add(verdict)
    assert aad("report", "--out", out).status == 0
    seen, waiting = set(), {out / "index.html"}
    while waiting:
        seen.add(page := waiting.pop())
        links = re.findall(r'<a [^>]*href="([^"#.][^"]*)"', page.read_text())
        waiting |= {page.parent / link for link in links} - seen
    reached = Counter(page.name.split("-")[1] for page in seen if page.name.startswith("job-"))
    assert reached == Counter(one.job.job_id for one in verdicts if one.verdict in ("suspect", "unsure"))
    overview = (out / "index.html").read_text()
    assert overview.count("<tr>") < 170
    in_bars = re.findall(r"<title>([\d,]+) normal, from", overview)
    assert sum(map(int, in_bars)) == sum(one.verdict == "normal" for one in verdicts)


def test_a_page_says_why_it_has_no_plots(tmp_path, forest):
    inputs, out = abusive_jobs(tmp_path, 4), tmp_path / "report"
    samples = (tmp_path / "samples.csv").read_text().splitlines(keepends=True)
    (tmp_path / "samples.csv").write_text("".join(line for line in samples if ",n1," not in line))
    fill(tmp_path / "verdicts.db", [suspect(0, 0.9), suspect(1, 0.8), suspect(99, 0.7), suspect(3, 0.6)])
    (written,) = aad("report", *inputs, "--model", forest, "--plots", 3, "--out", out, *JSON).records
    assert (written["job_pages"], written["plotted"]) == (4, 1)
    expected = {
        0: ["<svg", "The model was 0badc0de then"],
        1: ["suspect, score 0.800", "may have expired", "drove its score was on n1, from 2026-12-20 12:00:00"],
        99: ["not in the job records"],
        3: ["run3", "only the first 3 jobs"],
    }
    for job_id, phrases in expected.items():
        assert [phrase for phrase in phrases if phrase not in page_of(out, job_id).read_text()] == []


def test_a_source_that_is_down_is_given_up_on_and_costs_no_page(tmp_path, forest, monkeypatch):
    def read(self, job, *_):
        asked.append(job.job_id)
        raise UnavailableError("no answer in 60 s")

    asked, out = [], tmp_path / "report"
    monkeypatch.setattr(TableSource, "read", read)
    fill(tmp_path / "verdicts.db", map(suspect, range(6)))
    (written,) = aad("report", *abusive_jobs(tmp_path, 6), "--model", forest, "--out", out, *JSON).records
    assert (written["job_pages"], len(asked)) == (6, 3)
    assert all("no answer in 60 s" in page_of(out, job_id).read_text() for job_id in range(6))


def test_the_folder_is_closed_and_an_earlier_report_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    (out := tmp_path / "report").mkdir(0o755)
    fill(tmp_path / "verdicts.db", [suspect(1), suspect(2, start=T0 + 86_400)])
    assert aad("report", "--out", out).status == 0
    assert stat.S_IMODE(out.stat().st_mode) == 0o700
    out.chmod(0o755)
    assert aad("report", "--out", out, "--since", "2026-12-21T00:00Z").status == 0
    assert stat.S_IMODE(out.stat().st_mode) == 0o750
    assert list(out.glob("pages/job-*")) == [page_of(out, 2)]

    def fill_the_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(Pages, "write_overview", fill_the_disk)
    assert aad("report", "--out", out).status == 1
    assert list(out.glob("pages/job-*")) == [page_of(out, 2)]
    assert json.loads((out / "aad-report.json").read_text())["verdicts"] == 1
    assert not list(tmp_path.glob(".report*"))


def test_an_empty_store_and_no_store(tmp_path, forest):
    fill(tmp_path / "verdicts.db", [])
    assert "the report is empty" in aad("report", "--out", tmp_path / "report").err
    assert stat.S_IMODE((tmp_path / "report").stat().st_mode) == 0o700
    inputs = (*abusive_jobs(tmp_path, 1), "--model", forest, "--out", tmp_path / "report", *JSON)
    assert aad("report", "--no-store", *inputs).records[0]["plotted"] == 1


@pytest.mark.full
def test_a_classifier_gives_no_verdicts_to_review(tmp_path, classifier):
    refused = aad("report", "--out", tmp_path / "report", *abusive_jobs(tmp_path, 1), "--model", classifier)
    refused.fails_with(2, "trained on normal and abuse")


def test_bad_requests(tmp_path):
    out = ("--out", tmp_path / "report")
    aad("report", *out).fails_with(2, "no verdict store", "--source and --jobs")
    aad("report", *out, "--store", tmp_path / "typo.db").fails_with(2, "no verdict store")
    aad("report", *out, "--store", tmp_path / "typo.db", "--no-store").fails_with(2, "either")
    fill(tmp_path / "verdicts.db", [suspect(1)])
    aad("report", *out, "--source", tmp_path / "typo").fails_with(2, "does not exist")
    aad("report", "--out", tmp_path).fails_with(2, "new or empty folder")
    assert not (tmp_path / "report").exists()
