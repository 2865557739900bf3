"""`aad users` beside a verdict store. The jobs and what they ran are generated."""

import time

import pytest

from aadhpc.core.evidence import Evidence, Executable, Submission
from aadhpc.core.times import DAY
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.history import read_history
from aadhpc.store.expiry import expire_rows
from aadhpc.store.programs import ProgramDay, program_days
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.samples import T0, make_job
from aadhpc.usage.profiles.change import DEFAULT_WITH_PROGRAMS, LEAST_THRESHOLD, ChangeDetector
from aadhpc.usage.profiles.programs import Repertoire
from aadhpc.usage.profiles.series import site_series
from tests.support import aad
from tests.usage.generated_users import jobs_of, write_sacct

OWN = "/home/ann/run1/md", "first build"
HOSTILE = "/tmp/<script>\x1b[2J"


class Probed:
    def __init__(self, folder):
        self.folder, self.store, self._jobs = folder, folder / "verdicts.db", []

    def add(self, user, latest=OWN, earlier=OWN, last=T0):
        """Sixty days of one job a day, all of one size. The last twenty ran `latest`."""
        jobs = jobs_of(user, 40, every=DAY, last=last - 8 * DAY) + jobs_of(user, 20, every=600, last=last)
        with VerdictStore(self.store) as store:
            for job, program in zip(jobs, [earlier] * 40 + [latest] * 20, strict=True):
                self._jobs.append(job)
                run = make_job(job["ElapsedRaw"], start=job["Start"], job_id=str(len(self._jobs)), user=user)
                ran = program and Evidence(Submission(), (Executable(*program, cpu_seconds=600),))
                store.add(Verdict(run, "normal", "0badc0de", 0.1, evidence=ran))

    def run(self, command, *flags):
        return aad(command, "--jobs", write_sacct(self.folder / "jobs.csv", self._jobs), "--store", self.store, *flags)

    def users(self):
        return {one["user"]: one for one in self.run("users", "--format", "json").records}


@pytest.fixture
def probed(tmp_path):
    return Probed(tmp_path)


def test_another_program_at_the_usual_size_is_a_change_and_a_rebuild_or_a_copy_is_none(probed):
    probed.add("steady")
    probed.add("rebuilt", ("/home/ann/run2/md", "second build"))
    probed.add("copied", ("/scratch/a.out", "first build"))
    probed.add("stolen", (HOSTILE, "other"))
    probed.add("lately", (HOSTILE, "other"), earlier=None)
    probed.add("unprobed", None, None)
    found = probed.users()
    assert {user: (one["changed"], one["programs"], one["new_programs"]) for user, one in found.items()} == {
        "steady": (False, [OWN[0]], []),
        "rebuilt": (False, ["/home/ann/run2/md"], []),
        "copied": (False, ["/scratch/a.out"], []),
        "stolen": (True, [HOSTILE], [HOSTILE]),
        "lately": (False, None, None),
        "unprobed": (False, None, None),
    }
    assert found["stolen"]["changed_in"][0] == "programs"
    table = probed.run("users", "--changed")
    assert "first ran /tmp/<script>" in table.out
    assert "\x1b" not in table.out
    assert "the probe knows the programs of 4 of them" in table.err


def test_the_report_names_the_new_program_as_text(probed):
    probed.add("stolen", (HOSTILE, "other"))
    assert probed.run("report", "--out", probed.folder / "report").status == 0
    assert "new: /tmp/&lt;script&gt;" in (probed.folder / "report/pages/users.html").read_text()


def test_an_erased_user_is_neither_listed_nor_written_nor_found_by_name(probed):
    for user in ("ann", "gone"):
        probed.add(user, last=round(time.time()) - DAY)
    places = "--store", probed.store, "--log", probed.folder / "log"
    assert aad("records", "erase", "gone", "--yes", "--keep-comments", *places).status == 0
    listed = probed.run("users", "--out", probed.folder / "users")
    assert ("ann" in listed.out, "gone" in listed.out + listed.err) == (True, False)
    assert "gone" not in (probed.folder / "users/users.csv").read_text()
    assert "has no finished job" in probed.run("users", "--user", "gone").err
    with VerdictStore(probed.store) as store:
        assert list(program_days(store)) == ["ann"]


def test_the_days_of_programs_expire(probed):
    probed.add("ann")
    with VerdictStore(probed.store) as store:
        expire_rows(store, T0 - 8.5 * DAY, "the store")
        assert min(day.last_end for day in program_days(store)["ann"]) == T0 - 8 * DAY


def days_of(names):
    return [ProgramDay(name, name, day * DAY, day * DAY) for day, name in enumerate(names)]


def test_a_new_program_surprises_less_from_one_who_often_takes_one_up():
    steady, restless = (Repertoire(days_of(names)) for names in ("aaaaaaaaz", "abcdefghz"))
    surprises = [one.compare(one.between(8 * DAY, 8 * DAY), 7 * DAY).surprise for one in (steady, restless)]
    assert surprises == [2, 0.5]


def test_scores_with_programs_are_not_judged_by_a_threshold_from_scores_without(tmp_path):
    jobs = [job for user in range(20) for job in jobs_of(f"user{user}", 400)]
    site = site_series(read_history(write_sacct(tmp_path / "jobs.csv", jobs), "UTC"))
    detector = ChangeDetector(site, {"user0": [ProgramDay("a", "a", T0 - 20 * DAY, T0)]})
    found = [(change.threshold, change.is_calibrated) for change in map(detector.check, ("user0", "user1"))]
    assert found == [(DEFAULT_WITH_PROGRAMS, False), (LEAST_THRESHOLD, True)]
