"""The processes outside jobs, as a real probe lists them. It sees only the test's own cgroup."""

import sys
import time

import pytest

from aadhpc.core.errors import InputError
from aadhpc.probe.identities import SUBFOLDER, identities_of
from aadhpc.probe.outsiders import VERSION, Outsider, Survey, erase_outsiders, outsiders_of, read_surveys, write_survey
from aadhpc.testbed.cgroups import stand_in_stepd, start_in, start_step
from aadhpc.testbed.samples import T0
from aadhpc.testbed.servers.launch import wait_for
from tests.probe.support import NOBODY, probing

HOUR = T0 // 3600 * 3600
SPINNING = "while :; do :; done"
HOLDING = "import time; held = b'x' * (80 << 20); time.sleep(600)"


@pytest.mark.full
def test_a_hog_and_a_memory_eater_are_listed_and_the_jobs_own_are_not(cgroup, tmp_path):
    def listed():
        surveys = read_surveys(tmp_path / "counts" / SUBFOLDER, "n1", began, time.time())
        return surveys and {one.pid: one for survey in surveys for one in survey.processes}

    script, began = f'{sys.executable} -S -c "{HOLDING}" & {SPINNING}', time.time()
    start_step(cgroup / "slurmstepd.scope/job_7", stand_in_stepd(tmp_path), 7, script)
    start_in(cgroup / "other", ["sleep", "600"])
    with probing(cgroup, tmp_path / "counts"):
        wait_for(lambda: listed() == {}, "the first survey")
        hog = start_in(cgroup / "other", ["sh", "-c", SPINNING], NOBODY, cwd="/")
        eater = start_in(cgroup / "other", [sys.executable, "-S", "-c", HOLDING])
        wait_for(lambda: {hog.pid, eater.pid} <= listed().keys(), "the outsiders")
    found = listed()
    assert found.keys() == {hog.pid, eater.pid}
    assert (found[hog.pid].name, found[hog.pid].uid, found[hog.pid].grown < 32 << 20) == ("sh", NOBODY, True)
    assert 80 << 20 <= found[eater.pid].grown < 100 << 20
    assert {path.stat().st_mode & 0o77 for path in (tmp_path / "counts" / SUBFOLDER).rglob("*")} == {0}


def survey(moment, *uids, version=VERSION):
    return Survey(version, moment, tuple(Outsider(9, uid, f"of-{uid}", 1, 0, 0) for uid in uids))


def test_a_survey_holds_into_the_next_hour_but_not_for_long(tmp_path):
    for second in (-40, -10, 200):
        write_survey(tmp_path, "n1", survey(HOUR + second))
    assert [one.time - HOUR for one in read_surveys(tmp_path, "n1", HOUR, HOUR + 300)] == [-10, 200]
    assert read_surveys(tmp_path, "n1", HOUR + 100, HOUR + 130) == []


def test_erasure_takes_only_that_users_processes_and_also_a_line_cut_short(tmp_path):
    write_survey(tmp_path, "n1", survey(HOUR, 1004, 10040))
    (path,) = tmp_path.rglob("*.jsonl")
    path.write_bytes(path.read_bytes() + path.read_bytes()[:80])
    assert [one["name"] for one in outsiders_of(tmp_path, 1004)] == ["of-1004"]
    assert (erase_outsiders(tmp_path, 1004), list(identities_of(tmp_path, 1004))) == (1, [])
    assert read_surveys(tmp_path, "n1", HOUR, HOUR + 1) == [survey(HOUR, 10040)]
    assert path.read_bytes().count(b"\n") == 1 == path.read_bytes().count(b"uid")


def test_a_later_format_is_refused(tmp_path):
    write_survey(tmp_path, "n1", survey(HOUR, version=VERSION + 1))
    with pytest.raises(InputError, match="upgrade aadhpc"):
        read_surveys(tmp_path, "n1", HOUR, HOUR + 1)
