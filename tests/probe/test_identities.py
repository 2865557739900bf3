"""The folder that says what jobs ran."""

import pytest

from aadhpc.core.config import Config, EvidenceConfig, ProbeConfig, SourceConfig
from aadhpc.core.errors import InputError
from aadhpc.core.evidence import LONGEST_COMMAND, Executable, Library, Match, Script
from aadhpc.core.times import DAY
from aadhpc.probe.identities import (
    MOST_EXECUTABLES,
    erase_identities,
    expire_identities,
    identities_folder,
    identities_of,
    read_executables,
    write_executables,
)
from aadhpc.testbed.samples import T0

SOLVER, SHELL = Executable("/opt/solver", "aa", cpu_seconds=30), Executable("/bin/sh", "bb", cpu_seconds=1)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "identities"


def test_where_they_are_kept():
    def chosen(location, folder=None):
        found = identities_folder(Config(probe=ProbeConfig(SourceConfig(location)), evidence=EvidenceConfig(folder)))
        return found and str(found)

    assert [chosen("/c"), chosen("/c", "/e"), chosen("kairosdb://k:1", "/e")] == ["/c/identities", "/e", "/e"]
    assert chosen("kairosdb://k:1") is chosen(None) is None
    with pytest.raises(InputError, match="the probe's counts"):
        chosen("/c", "/c/")


def test_nodes_and_days_are_merged_and_scripts_are_not(folder):
    def python(script, seconds, library, **more):
        libraries = (Library(library, 1),)
        return Executable("/py", "cc", cpu_seconds=seconds, script=Script("x", script), libraries=libraries, **more)

    write_executables(folder, "7", "n1", T0, T0 + 9, [SHELL, python("1", 10, "a", peers=("p",)), python("2", 5, "a")])
    write_executables(folder, "7", "n2", T0 + DAY, T0 + DAY + 9, [python("1", 30, "b", peers=("q",))])
    write_executables(folder, "8", "n1", T0, T0 + 9, [SOLVER])
    first, second, shell = read_executables(folder, "7", ["n1", "n2", "n3"], T0, T0 + 2 * DAY)
    assert (first.cpu_seconds, first.peers) == (40, ("q", "p"))
    assert first.libraries == (Library("b", 0.75), Library("a", 0.25))
    assert (second.script.sha256, shell) == ("2", SHELL)


@pytest.mark.parametrize("job", ["7", "uid-1004"])
def test_each_run_has_only_its_own(folder, job):
    write_executables(folder, job, "n1", T0, T0 + 10.9, [SOLVER])
    write_executables(folder, job, "n1", T0 + 12, T0 + 13, [SHELL])
    write_executables(folder, job, "n1", T0 + 12, T0 + 20, [SHELL])
    assert read_executables(folder, job, ["n1"], T0, T0 + 10) == (SOLVER,)
    assert read_executables(folder, job, ["n1"], T0 + 12, T0 + 20) == (SHELL,)


def test_a_crowd_is_cut_but_not_the_program_that_a_rule_knows(folder):
    crowd = [Executable("/x", str(number), cpu_seconds=9, command="y" * 9999) for number in range(50)]
    known = Executable("/z", "z", matches=(Match("john", "John"),))
    write_executables(folder, "7", "n1", T0, T0 + 9, [*crowd, known])
    found = read_executables(folder, "7", ["n1"], T0, T0 + 9)
    assert (len(found), len(found[0].command), found[-1]) == (MOST_EXECUTABLES, LONGEST_COMMAND, known)


@pytest.mark.parametrize(("given", "modes"), [(None, {0o700, 0o600}), (0o755, {0o750, 0o640})])
def test_other_users_can_never_read_them(folder, given, modes):
    if given:
        folder.mkdir()
        folder.chmod(given)
    write_executables(folder, "7", "n1", T0, T0 + 9, [SOLVER])
    assert {path.stat().st_mode & 0o777 for path in folder.rglob("*")} == modes


def test_a_damaged_file_costs_only_itself_and_a_newer_one_is_refused(folder, caplog):
    for node in ("n1", "n2"):
        write_executables(folder, "7", node, T0, T0 + 9, [SOLVER])
    (path := next(folder.glob("*/n1/*"))).write_bytes(b'{"version":1,"spa\xff')
    assert read_executables(folder, "7", ["n1", "n2"], T0, T0 + 9) == (SOLVER,)
    assert f"{path} is damaged" in caplog.text
    path.write_text('{"version": 2}')
    with pytest.raises(InputError, match="upgrade aadhpc"):
        read_executables(folder, "7", ["n1"], T0, T0 + 9)


def test_old_days_expire_and_one_users_records_can_be_shown_and_erased(folder):
    assert (expire_identities(folder, T0), erase_identities(folder, 1004)) == (0, 0)
    for job, start, uid in [("6", T0 - 2 * DAY, 1004), ("7", T0, 1004), ("uid-1004", T0, 1004), ("8", T0, 1005)]:
        write_executables(folder, job, "n1.example", start, start + 9, [SOLVER], uid)
    assert expire_identities(folder, T0) == 1
    records = [(one["raw_id"], one["node"], one["path"]) for one in identities_of(folder, 1004)]
    assert records == [("7", "n1.example", SOLVER.path), ("uid-1004", "n1.example", SOLVER.path)]
    assert erase_identities(folder, 1004) == 2
    assert [path.name for path in folder.glob("*/*/*")] == ["8.json"]
