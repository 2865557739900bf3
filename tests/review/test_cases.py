"""From a lead to a closed case, through the commands. The counts and the identities are generated."""

import csv
import io
import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from aadhpc.core.config import load_config
from aadhpc.core.evidence import Executable, Match
from aadhpc.core.times import DAY
from aadhpc.core.verdict import Verdict
from aadhpc.probe.identities import identities_folder, write_executables
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.generated.counts import FLOAT_LOOP, SEARCH
from aadhpc.testbed.samples import make_job

JOHN = (Match("john", "John the Ripper, a password cracker"),)
WHY = "--why", "its owner showed the input"


class Desk:
    def __init__(self, site):
        self.site, self.config = site, load_config(site.config)
        self.now, self._number = int(time.time()) - 2 * DAY, 100
        VerdictStore.of(self.config.verdicts).close()

    def run(self, content="lattice", mix=SEARCH, path="/home/ada/a.out", uid=0, job=None, **executable):
        """A job of a minute, after the last. Returns its verdict."""
        self.now, self._number = self.now + 300, self._number + 1
        job_id, node = str(self._number), f"n{self._number}"
        self.site.ran(job_id, node, self.now, 60, mix, **job or {})
        ran = Executable(path, content, "file", 60, 54 * (mix is SEARCH), f"{path} --key s3cret", **executable)
        write_executables(identities_folder(self.config), job_id, node, self.now, self.now + 60, [ran], uid)
        return self.site.records("score", job_id, "--write")[0]

    def cases(self, *arguments):
        return self.site.records("cases", *arguments)

    def outcomes(self):
        return [(one["verdict"], one["reason"]) for one in self.site.records("verdicts")]

    def stored_bytes(self):
        files = [path for path in self.site.folder.rglob("*") if path.is_file() and path.suffix != ".csv"]
        return b"".join(path.read_bytes() for path in files)


@pytest.fixture
def desk(probed):
    return Desk(probed)


def test_reruns_are_one_case_and_another_person_or_program_is_another(desk):
    for path in ("/home/ada/a.out", "/tmp/renamed", "/home/ada/a.out"):
        desk.run(path=path, job={"cpus": 120})
    desk.run(job={"user": "bob"})
    desk.run("other")
    desk.run("solver", FLOAT_LOOP)
    found = [(one["user"], one["program"]["sha256"], one["jobs"], one["core_hours"]) for one in desk.cases()]
    assert found[0] == ("ada", "lattice", 3, 6)
    assert sorted(one[:3] for one in found[1:]) == [("ada", "other", 1), ("bob", "lattice", 1)]
    assert [one["user"] for one in desk.cases("--user", "bob")] == ["bob"]
    assert len(desk.cases("--since", desk.now - 400)) == len(desk.cases("--limit", 1)) == 1


def test_an_array_of_a_thousand_tasks_is_one_case_that_closes_at_once(probed):
    with VerdictStore(Path(probed.settings["verdicts"]["store"])) as store:
        for task in range(1000):
            job = make_job(3600, job_id=f"7_{task}", raw_id=str(8 + task), user="ada", name="fit", cpus=2, gpus=1)
            store.add(Verdict(job, "suspect", "1a2b3c4d", 0.9))
    (case,) = probed.records("cases")
    assert (case["jobs"], case["core_hours"], case["gpu_hours"], case["program"]["name"]) == (1000, 2000, 1000, "fit")
    assert "goes by the job's name" in probed.aad("cases", "allow", case["case"], *WHY).err
    assert (probed.records("cases"), len(probed.records("cases", "labels"))) == ([], 1000)


def test_evidence_outranks_size_and_size_tells_the_rest_apart(desk):
    desk.run("small")
    desk.run("large", job={"cpus": 6000})
    desk.run("talking", job={"cpus": 6000}, peers=("203.0.113.5:3333",))
    verdict = desk.run("john", FLOAT_LOOP, matches=JOHN)
    assert (verdict["verdict"], verdict["reason"], verdict["score"] < 0.5) == ("suspect", "signature", True)
    assert verdict["program"] == {"path": "/home/ada/a.out", "sha256": "john"}
    assert [one["program"]["sha256"] for one in desk.cases()] == ["john", "talking", "large", "small"]


def test_a_new_program_and_a_remote_peer_are_found_and_accuse_nobody(desk):
    def found(**more):
        verdict = desk.run("solver", FLOAT_LOOP, **more)
        assert verdict["verdict"] == "normal"
        assert desk.site.records("score", verdict["job_id"])[0]["findings"] == verdict["findings"]
        return " ".join(f"{one['kind']}: {one['text']}" for one in verdict["findings"])

    assert "new-program: /home/ada/a.out is new for the site" in found()
    assert found() == ""
    assert "is new for this user" in found(job={"user": "bob"})
    assert found(peers=("203.0.113.5:443",)).startswith("remote-peer: /home/ada/a.out was connected to 203.0.113.5:443")
    assert desk.cases() == []


def test_an_allowed_program_is_quiet_for_that_user_until_the_rule_expires(desk):
    desk.run()
    (closed,) = desk.cases("allow", 1, *WHY, "--by", "grace", "--days", 1)
    assert (closed["state"], closed["closed_by"], closed["closed_why"]) == ("allowed", "grace", WHY[1])
    rerun = desk.run(path="/tmp/moved")
    assert (rerun["verdict"], rerun["reason"], rerun["score"] > 0.8) == ("normal", "allowed", True)
    assert rerun["detail"].endswith("rule 1 of grace allows its program")
    assert (desk.cases(), desk.outcomes()) == ([], [("normal", "reviewed"), ("normal", "allowed")])
    assert desk.run("impostor")["verdict"] == desk.run(job={"user": "bob"})["verdict"] == "suspect"
    desk.now += 3 * DAY
    assert desk.run()["verdict"] == "suspect"
    assert len(desk.cases()) == 3


def test_a_rule_for_an_account_covers_its_other_users_and_can_be_withdrawn(desk):
    desk.run()
    desk.cases("allow", 1, *WHY, "--account")
    assert desk.run(job={"user": "bob"})["reason"] == "allowed"
    assert desk.run(job={"account": "other"})["verdict"] == "suspect"
    assert [(one["rule"], one["user"], one["account"]) for one in desk.cases("rules")] == [(1, None, "bio")]
    desk.cases("withdraw", "--rule", 1)
    assert desk.run(job={"user": "bob"})["verdict"] == "suspect"
    assert (desk.cases("rules"), desk.cases("rules", "--all")[0]["state"]) == ([], "withdrawn")


def test_a_rule_covers_a_signature_only_if_its_case_had_one(desk):
    desk.run()
    desk.cases("allow", 1, *WHY)
    assert desk.run(matches=JOHN)["verdict"] == "suspect"
    desk.cases("allow", 2, "--why", "a password audit")
    assert [desk.run(matches=JOHN)["reason"], desk.run()["reason"]] == ["allowed"] * 2


def test_allowing_again_renews_the_rule(desk):
    desk.run()
    for length in ("1d", "30d"):
        desk.cases("allow", 1, *WHY, "--expires", length)
    desk.now += 10 * DAY
    assert (len(desk.cases("rules")), desk.run()["reason"]) == (1, "allowed")


def test_an_interpreter_without_a_known_script_gets_no_rule(desk):
    desk.run("python", is_interpreter=True)
    assert "no rule was made" in desk.site.aad("cases", "allow", 1, *WHY).err
    assert (desk.cases(), desk.run("python", is_interpreter=True)["verdict"]) == ([], "suspect")


def test_a_confirmed_program_ranks_higher_whoever_runs_it_next(desk):
    desk.run()
    assert desk.cases("confirm", 1, *WHY)[0]["state"] == "confirmed"
    desk.run("other", job={"cpus": 600})
    desk.run(job={"user": "bob"})
    assert [(one["user"], "confirmed-before" in one["evidence"]) for one in desk.cases()] == [
        ("bob", True),
        ("ada", False),
    ]
    for verb in ("allow", "confirm"):
        desk.site.aad("cases", verb, 1, *WHY).fails_with(2, "has confirmed case 1", "reopen")


def test_closed_cases_are_trained_on_and_each_stays_on_one_side_of_a_split(desk, tmp_path):
    for content in ("lattice", "lattice", "search"):
        desk.run(content)
    desk.cases("allow", 1, *WHY)
    desk.cases("confirm", 2, *WHY)
    desk.site.records("dataset", "--out", tmp_path / "dataset")
    examples = json.loads((tmp_path / "dataset/dataset.json").read_text())["jobs"]
    expected = [("normal", "case 1"), ("normal", "case 1"), ("abuse", "case 2")]
    assert [(one["label"], one["group"]) for one in examples] == expected


def test_reopening_gives_back_the_verdicts_and_ends_the_rule(desk):
    before = desk.run()
    desk.cases("allow", 1, *WHY)
    assert desk.site.records("verdicts")[0]["program"] == before["program"]
    assert desk.cases("reopen", 1)[0]["state"] == "open"
    assert desk.site.records("verdicts")[0].items() >= before.items()
    assert (desk.cases("rules"), desk.cases("labels"), desk.run()["verdict"]) == ([], [], "suspect")
    logged = [json.loads(line)["verdict"] for line in (desk.site.folder / "log").read_text().splitlines()]
    assert logged == ["suspect", "normal", "suspect", "suspect"]


def test_a_reopened_case_joins_a_newer_one(desk):
    desk.run()
    desk.cases("confirm", 1, *WHY)
    desk.run()
    assert [(one["case"], one["jobs"]) for one in desk.cases("reopen", 1)] == [(2, 2)]
    assert len(desk.cases("--state", "all")) == 1


def test_labels_close_a_case_job_by_job_and_can_be_withdrawn(desk):
    job_ids = [desk.run()["job_id"] for _ in range(2)]
    for job_id, state in zip(job_ids, ("open", "allowed"), strict=True):
        desk.site.records("label", job_id, "normal", *WHY)
        assert desk.cases("--state", "all")[0]["state"] == state
    assert [(one["job_id"], one["case"]) for one in desk.cases("labels")] == [(job_id, 1) for job_id in job_ids]
    assert desk.cases("withdraw", "--label", job_ids[0])[0]["verdict"] == "suspect"
    assert desk.cases()[0]["state"] == "open"


def test_a_job_that_was_only_ever_labelled_is_scored_when_its_label_is_withdrawn(desk):
    desk.site.ran("7", "n7", desk.now, 60, SEARCH)
    desk.site.records("label", "7", "normal", *WHY)
    assert desk.cases("withdraw", "--label", "7")[0]["score"] > 0.8
    assert desk.cases()[0]["jobs"] == 1


def test_a_job_that_is_rescored_as_normal_leaves_its_case(desk):
    verdict = desk.run()
    with VerdictStore.of(desk.config.verdicts) as store:
        job = make_job(start=desk.now, job_id=verdict["job_id"], user="ada")
        store.supersede(Verdict(job, "normal", "better", 0.1, probed=True))
    assert desk.cases("--state", "all") == []


def test_show_says_what_ran_and_how_to_close_it(desk):
    desk.run(matches=JOHN, path="/home/ada/\x1b[2Jx\nCase 9")
    text = desk.site.aad("cases", "show", 1).out
    assert all(words in text for words in ("John the Ripper", "--key s3cret", 'aad cases allow 1 --why "..."'))
    assert ("\x1b" in text, "\nCase 9" in text) == (False, False)
    (record,) = desk.cases("show", 1)
    assert (record["job_ids"], record["ran"]["executables"][0]["sha256"]) == (["101"], "lattice")


def test_a_programs_name_is_no_formula_in_a_spreadsheet(desk):
    desk.run(path="=cmd|' /C calc'!A0", job={"user": "@bob"})
    desk.cases("allow", 1, "--why", "+1")
    for arguments in (["--state", "all"], ["rules"], ["labels"], ["show", 1]):
        rows = list(csv.reader(io.StringIO(desk.site.aad("cases", *arguments, "--format", "csv").out)))
        assert len(rows) == 2
        assert not [cell for cell in rows[1] if cell.startswith(tuple("=+@"))]


def test_a_command_line_is_never_logged_and_can_be_left_out_of_the_store(desk):
    desk.run()
    assert "s3cret" not in (desk.site.folder / "log").read_text()
    desk.site.configure(evidence={"command_lines": False})
    desk.run("other")
    commands = [desk.cases("show", number)[0]["ran"]["executables"][0]["command"] for number in (1, 2)]
    assert commands == ["/home/ada/a.out --key s3cret", None]


def test_a_persons_cases_and_programs_are_exported_and_erased(desk):
    desk.run(path="/home/nobody/own-program", uid=65534, job={"user": "nobody"})
    desk.run("other")
    desk.cases("allow", 1, *WHY)
    verdicts, rest = (desk.site.records("records", "export", "nobody", *more) for more in ([], ["--what-ran"]))
    assert verdicts[0]["ran"]["executables"][0]["path"] == "/home/nobody/own-program"
    assert [one["kind"] for one in rest] == ["case", "lead", "rule", "program", "program-day", "identity"]
    assert "ada" not in json.dumps([verdicts, rest])
    assert desk.site.records("records", "erase", "nobody", "--yes", "--keep-comments")[0]["identities"] == 1
    assert desk.site.records("records", "export", "nobody", "--what-ran") == []
    assert b"nobody" not in desk.stored_bytes()
    assert [one["user"] for one in desk.cases("--state", "all")] == ["ada"]


def test_all_of_it_expires_with_the_verdicts_except_a_rule_that_still_holds(desk, monkeypatch):
    desk.run()
    desk.run("other")
    desk.cases("allow", 1, *WHY, "--days", 1)
    desk.cases("allow", 2, *WHY, "--days", 1000)
    later = time.time() + 400 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert desk.site.records("store", "expire", "--accept-clock") == [
        {"verdicts": 2, "judgements": 2, "cases": 2, "rules": 1}
    ]
    assert desk.site.aad("sweep").status == 0
    with closing(sqlite3.connect(desk.config.verdicts.store)) as store:
        tables = [name for (name,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        filled = {table: rows for table in tables if (rows := len(store.execute(f"SELECT * FROM {table}").fetchall()))}
    assert {table: rows for table, rows in filled.items() if table not in ("sqlite_sequence", "marks")} == {"rules": 1}
    assert [path for path in identities_folder(desk.config).rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["show", 9], "there is no case 9"),
        (["allow", 1, "--why", " "], "--why is blank"),
        (["confirm", 1, "--why", "..."], "--why is blank"),
        (["allow", 1, *WHY, "--expires", ""], "must end in the future"),
        (["allow", 1, *WHY, "--days", "nan"], "must end in the future"),
        (["allow", 1, *WHY, "--expires", "yesterday"], "must end in the future"),
        (["allow", 1, *WHY, "--expires", "2030-01-01", "--days", 3], "either --days or --expires"),
        (["withdraw"], "either --rule or --label"),
        (["withdraw", "--rule", 4], "there is no rule 4"),
        (["withdraw", "--label", "101"], "nobody has judged job 101"),
        (["--store", "elsewhere", "confirm", 1, *WHY], "give the flags after `confirm`"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(desk, arguments, words):
    desk.run()
    desk.site.aad("cases", *arguments).fails_with(2, words)
    assert ([one["state"] for one in desk.cases()], desk.cases("rules", "--all")) == (["open"], [])
