import json
import shlex
import time
from dataclasses import replace

from aadhpc.core.config import load_config
from aadhpc.core.evidence import LONGEST_SCRIPT, Evidence, Executable, Library, Match, Script, Submission
from aadhpc.core.verdict import Finding, Program, Verdict
from aadhpc.report.case_pages import CasePages
from aadhpc.store.retention import erase_user
from aadhpc.store.search import Search
from aadhpc.store.snapshot import Snapshot
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.samples import T0, make_job
from tests.report.browsing import AS_TEXT, HOSTILE, cells, first_column, follow, is_sound, search
from tests.report.test_report import JSON, abusive_jobs, fill, page_of, suspect
from tests.support import aad


def running(verdict, path, *, signed=False, text="--wordlist words", script="#!/bin/sh\n\t./run\n"):
    """With generated evidence, all of whose free text is `text`."""
    program = Executable(
        path,
        path.encode().hex()[-64:].zfill(64),
        cpu_seconds=90,
        command=text,
        script=Script(text, "0" * 64),
        libraries=(Library(text, 1),),
        peers=(text,),
        matches=(Match("john", "John the Ripper"),) * signed,
    )
    evidence = Evidence(Submission(text, text, text, 4, 0, 100, script, "f"), (program,))
    findings = (Finding("signature", f"John the Ripper matches {path}"),) * signed
    return replace(verdict, evidence=evidence, program=Program(path, program.sha256), findings=findings)


def report(tmp_path, *flags):
    written = aad("report", "--out", tmp_path / "report", "--history-days", 0, *flags)
    assert written.status == 0, written.err
    return tmp_path / "report"


def commands(browser):
    return browser.run("Array.from(document.querySelectorAll('.command'), command => command.textContent)")


def test_from_the_overview_to_a_closed_case(tmp_path, browser):
    lattice = [running(suspect(at, 0.99, user="ann"), "/opt/lattice") for at in (1, 2)]
    fill(tmp_path / "verdicts.db", [*lattice, running(suspect(3, 0.7, user="bob"), "/tmp/md", signed=True)])
    browser.open((out := report(tmp_path)) / "index.html")
    assert browser.run("document.querySelector('main section').id") == "cases"
    assert [row[:6] for row in cells(browser, "#cases")] == [
        ["2", "new", "bob", "/tmp/md", "signature", "1"],
        ["1", "new", "ann", "/opt/lattice", "", "2"],
    ]
    search(browser, "lattice")
    follow(browser, "#cases td a")
    assert sorted(first_column(browser, "main")) == ["1", "2"]
    follow(browser, "tbody a")
    text = browser.run("document.body.innerText")
    places = [text.index(part) for part in ("like the abuse", "/opt/lattice", "aad cases allow", "#!/bin/sh", "0.990")]
    assert places == sorted(places)
    assert browser.run("document.querySelector('pre').textContent") == "#!/bin/sh\n        ./run\n"

    allow, confirm = commands(browser)
    assert confirm == 'aad cases confirm 1 --why ""'
    assert aad(*shlex.split(allow)[1:]).status == 2
    pages = set(out.glob("pages/job-*"))
    assert aad(*shlex.split(allow)[1:-1], "a lattice code", "--by", "rita", "--log", tmp_path / "log").status == 0
    assert set(report(tmp_path).glob("pages/job-*")) == pages
    browser.open(page_of(out, 1))
    banner = browser.run("document.querySelector('.verdict').innerText")
    assert (banner.startswith("Cleared by rita at "), banner.endswith(": a lattice code")) == (True, True)
    assert commands(browser) == ['aad label 1 abuse --why ""']
    follow(browser, ".subject a")
    assert [(row[0], row[4], row[6]) for row in cells(browser, "[id$=closed]")] == [("1", "allowed", "rita")]
    assert [row[5] for row in cells(browser, "main section[id$=jobs]")] == ["cleared"] * 2


def test_a_case_is_new_after_the_last_report_or_else_for_a_day(tmp_path, browser, monkeypatch):
    def new_cases():
        browser.open(report(tmp_path) / "index.html")
        return {row[2] for row in cells(browser, "#cases") if row[1] == "new"}

    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda then=time.time() - 90_000: then)  # noqa: B008
        fill(tmp_path / "verdicts.db", [suspect(1, user="old")])
    fill(tmp_path / "verdicts.db", [suspect(2, user="ann")])
    assert new_cases() == {"ann"}
    fill(tmp_path / "verdicts.db", [suspect(3, user="ann"), suspect(4, user="bob")])
    assert new_cases() == {"bob"}
    (tmp_path / "report/aad-report.json").write_text("damaged")
    assert new_cases() == {"ann", "bob"}


def test_what_lies_outside_the_report_or_under_a_rule_is_counted(tmp_path):
    quiet = Verdict(make_job(job_id="9", start=T0 + 86_400), "normal", "0badc0de", 0.9, "allowed")
    verdicts = [suspect(1, user="ann"), suspect(2, user="bob"), suspect(3, user="bob", start=T0 + 86_400), quiet]
    fill(tmp_path / "verdicts.db", verdicts)
    out = report(tmp_path, "--since", "2026-12-21T00:00Z")
    overview = (out / "index.html").read_text()
    assert "1 open case has no job in the time" in overview
    assert "1 would be suspect but for an allow rule" in overview
    assert "The case has 1 more" in (out / "pages/case-2.html").read_text()
    assert list(out.glob("pages/job-*")) == [page_of(out, 3)]


def test_a_user_who_is_erased_meanwhile_does_not_stop_the_report(tmp_path, site, monkeypatch):
    def erase_first(self):
        with VerdictStore.of(config := load_config(None).verdicts, "write") as store:
            erase_user(store, None, config, "ann")
        return lines(self)

    lines = CasePages.lines
    monkeypatch.setattr(CasePages, "lines", erase_first)
    site.write_text(site.read_text().replace("verdicts.db", f"verdicts.db, log: {tmp_path}/log.jsonl"))
    fill(tmp_path / "verdicts.db", [running(suspect(1, user="ann"), "/opt/md")])
    assert "What ran" not in (report(tmp_path) / "pages/case-1.html").read_text()


def test_the_commands_reach_the_reports_store_and_can_be_copied(tmp_path, browser):
    (store := tmp_path / "an other/v.db").parent.mkdir()
    fill(store, [suspect(1), replace(suspect(2), verdict="unsure", reason="unfamiliar")])
    browser.open(page_of(out := report(tmp_path, "--store", store), 2))
    assert commands(browser) == [f"aad label 2 {label} --store '{store}' --why \"\"" for label in ("normal", "abuse")]
    browser.open(page_of(out, 1))
    browser.run("addEventListener('copy', () => window.copied = getSelection().toString())")
    browser.call("Runtime.evaluate", expression="document.querySelector('.command + button').click()", userGesture=True)
    assert browser.run("window.copied") == f"aad cases allow 1 --store '{store}' --why \"\""


def test_a_report_without_a_store_offers_no_command_for_its_passing_cases(tmp_path, forest):
    out = report(tmp_path, *abusive_jobs(tmp_path, 1), "--model", forest, *JSON)
    assert "hold only for this report" in (out / "index.html").read_text()
    assert [page for page in out.rglob("*.html") if "aad cases" in page.read_text()] == []
    assert json.loads((out / "aad-report.json").read_text())["plotted"] == 1


def test_all_that_an_owner_wrote_stays_text_and_a_long_script_is_kept_once(tmp_path, browser):
    script = f"</pre>{HOSTILE}\ufffd".ljust(LONGEST_SCRIPT - 3, "x") + "END"
    verdicts = [running(suspect(at, user=HOSTILE), HOSTILE, signed=True, text=HOSTILE, script=script) for at in (1, 2)]
    fill(tmp_path / "verdicts.db", verdicts)
    out = report(tmp_path)
    (whole,) = [page for page in out.rglob("*.html") if "xEND" in page.read_text()]
    assert whole.name in page_of(out, 2).read_text()
    for page in out.rglob("*.html"):
        for width in (390, 1130):
            browser.open(page, width)
            assert is_sound(browser, width), page
        assert AS_TEXT.partition(r"\n")[2] in browser.run("document.body.innerText")


def test_an_indistinct_job_is_counted_but_not_listed(tmp_path):
    store = tmp_path / "verdicts.db"
    reasons = {1: "indistinct", 2: "unfamiliar"}
    fill(store, [replace(suspect(number), verdict="unsure", reason=reason) for number, reason in reasons.items()])
    with VerdictStore(store) as opened:
        snapshot = Snapshot(opened, Search())
        assert [one.record["job_id"] for one in snapshot.flagged("unsure")] == ["2"]
        assert ("unsure", "indistinct", 1) in snapshot.reasons()
