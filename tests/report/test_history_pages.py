import stat
import sys
import time

import pytest

from aadhpc.core.errors import UnavailableError
from aadhpc.core.verdict import Verdict
from aadhpc.testbed.browser import chromium
from aadhpc.testbed.checkout import RECORDINGS
from aadhpc.testbed.samples import T0, make_job
from aadhpc.usage.profiles.grading import GRADES
from tests.report.browsing import AS_TEXT, HOSTILE, cells, is_sound
from tests.report.test_report import fill, page_of
from tests.support import aad
from tests.usage.generated_users import HOUR, jobs_of, stolen, write_sacct

DAY = 24 * HOUR
NO_STORE = ("--no-store", "--source", RECORDINGS / "profile", "--since", "2040-01-01")


def suspect(job_id, user, end):
    return Verdict(make_job(100, start=end - 100, job_id=str(job_id), user=user), "suspect", "0badc0de", 0.9)


@pytest.fixture
def report(tmp_path):
    """Dan's account is stolen between the jobs 1 and 2."""
    ends = {1: ("dan", T0 - 2 * DAY), 2: ("dan", T0), 3: ("new", T0), 4: ("dan", T0 - 99 * DAY), 5: ("dan", T0 + DAY)}
    fill(tmp_path / "verdicts.db", [suspect(job_id, *whose) for job_id, whose in ends.items()])

    def write(*flags, others=()):
        jobs = write_sacct(tmp_path / "jobs.csv", [*stolen("dan"), *jobs_of("ann"), *jobs_of("new", 7), *others])
        written = aad("report", "--jobs", jobs, "--out", tmp_path / "report", *flags)
        assert written.status == 0, written.err
        return tmp_path / "report"

    return write


@pytest.fixture
def no_usage_page(monkeypatch):
    """Its clustering takes longer than all the rest."""
    monkeypatch.setitem(sys.modules, "aadhpc.report.usage_page", None)


@pytest.mark.usefixtures("no_usage_page")
def test_a_job_page_tells_of_a_change_as_of_that_job_and_never_of_the_grade(report):
    out = report()
    expected = {
        1: "No recent change was found",
        2: "behaviour changed recently",
        3: "too little history: 7 of the 50",
        4: "does not cover this job",
        5: "does not cover this job",
    }
    for job_id, phrase in expected.items():
        page = page_of(out, job_id).read_text()
        assert phrase in page
        assert [word for word in (*GRADES[::2], "grade", "desirab", "users.html") if word in page.lower()] == []


@pytest.mark.server
def test_both_pages_open_and_what_users_wrote_stays_text(report, tmp_path):
    out = report(others=stolen(HOSTILE))
    with chromium(tmp_path / "chromium") as browser:
        browser.open(out / "index.html")
        links = browser.run("Array.from(document.querySelectorAll('#history a'), link => link.getAttribute('href'))")
        assert links == ["pages/usage.html", "pages/users.html"]
        for link in links:
            for width in (390, 1130):
                browser.open(out / link, width)
                assert is_sound(browser, width)
        assert {row[0] for row in cells(browser, "#changed")} == {"dan", AS_TEXT}
        grades = {row[0]: row for row in cells(browser, "#grades")}
    assert grades["ann"][2] in GRADES
    assert "too little history" in grades["new"][-1]


@pytest.mark.usefixtures("no_usage_page")
def test_the_users_page_is_its_owners_until_it_is_opened_and_goes_when_it_is_left_out(report):
    page = report() / "pages/users.html"
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    page.chmod(0o644)
    report()
    assert stat.S_IMODE(page.stat().st_mode) == 0o644
    assert "--history-days 0" in page_of(report("--history-days", 0), 2).read_text()
    assert not page.exists()


@pytest.mark.usefixtures("no_usage_page")
@pytest.mark.parametrize("flags", [(), NO_STORE])
def test_erased_jobs_do_not_come_back_as_a_profile(report, tmp_path, site, flags):
    site.write_text(site.read_text().replace("verdicts.db", f"verdicts.db, log: {tmp_path}/log.jsonl"))
    for user in ("gone", "back"):
        assert aad("records", "erase", user, "--yes", "--keep-comments").status == 0
    before, after = round(time.time()) - DAY, round(time.time()) + DAY
    others = jobs_of("gone", last=before) + jobs_of("back", last=before) + jobs_of("back", 3, last=after)
    page = (report(*flags, others=others) / "pages/users.html").read_text()
    assert "gone" not in page
    assert "too little history: 3 of 50" in page


@pytest.mark.usefixtures("no_usage_page")
def test_erasures_that_cannot_be_read_are_warned_of(tmp_path):
    (tmp_path / "verdicts.db").write_text("no database")
    jobs = write_sacct(tmp_path / "jobs.csv", jobs_of("ann", 3))
    written = aad("report", "--jobs", jobs, "--out", tmp_path / "report", *NO_STORE)
    assert (written.status, "records were erased may be shown" in written.err) == (0, True)


@pytest.mark.usefixtures("no_usage_page")
@pytest.mark.parametrize(
    ("without", "who"),
    [
        ([], "most successful users with the closest requests"),
        (["State"], "users with the closest requests"),
        (["TimelimitRaw"], "most successful users"),
    ],
)
def test_the_reference_is_described_by_the_criteria_that_chose_it(tmp_path, without, who):
    jobs = write_sacct(tmp_path / "jobs.csv", jobs_of("ann") + jobs_of("bob", failures=0.5), without)
    assert aad("report", "--jobs", jobs, "--out", tmp_path / "report").status == 0
    assert f"Betti curves of the {who}, by" in (tmp_path / "report/pages/users.html").read_text()


@pytest.mark.usefixtures("no_usage_page")
def test_without_the_extra_the_job_pages_still_tell_of_changes(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "ripser", None)
    for module in ("usage.profiles.topology", "usage.profiles.grading", "report.users_page"):
        monkeypatch.delitem(sys.modules, f"aadhpc.{module}", raising=False)
    out = report()
    assert (out / "index.html").read_text().count("`usage` extra") == 2
    assert "behaviour changed recently" in page_of(out, 2).read_text()


@pytest.mark.parametrize(("retention", "days"), [(365, 90), (30, 30)])
def test_accounting_is_asked_once_for_no_longer_than_verdicts_are_kept(tmp_path, site, monkeypatch, retention, days):
    def accounting_history(config, since, until=None, users=()):
        asked.append((until - since) / DAY)
        raise UnavailableError("slurmdbd is down")

    asked, out = [], tmp_path / "report"
    monkeypatch.setattr("aadhpc.jobs.history.accounting_history", accounting_history)
    site.write_text(site.read_text().replace("verdicts.db", f"verdicts.db, retention_days: {retention}"))
    fill(tmp_path / "verdicts.db", [suspect(at, f"user{at}", T0) for at in range(3)])
    assert "going on without usage and users" in aad("report", "--out", out).err
    assert asked == [pytest.approx(days)]
    assert all("slurmdbd is down" in page.read_text() for page in (out / "index.html", page_of(out, 1)))


def test_a_site_without_telemetry_gets_a_report_of_its_history_and_is_told_why_a_page_is_missing(tmp_path):
    jobs = write_sacct(tmp_path / "jobs.csv", jobs_of("ann", runtime=5) + jobs_of("bob", runtime=5), ["NodeList"])
    written = aad("report", "--jobs", jobs, "--out", tmp_path / "report")
    assert (written.status, "only usage and users" in written.err) == (0, True)
    overview = (tmp_path / "report/index.html").read_text()
    assert all(words in overview for words in ("There are no verdicts", "ran 30 s or less: 120", "pages/users.html"))
    aad("report", "--jobs", tmp_path / "typo.csv", "--out", tmp_path / "report").fails_with(2, "typo.csv")
