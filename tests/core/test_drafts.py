import signal
import subprocess
import sys

import pytest

from aadhpc.core.files import atomic_folder

WRITER = """
import sys, time
from pathlib import Path
from aadhpc.core.files import atomic_folder, scratch_folder
with scratch_folder() as scratch, atomic_folder(Path(sys.argv[1]), "marker") as draft:
    for folder in (scratch, draft):
        (folder / "page").write_text("ada")
    print(flush=True)
    time.sleep(60)
"""


@pytest.fixture
def writer(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "monday"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert len(list(tmp_path.glob(".*/page"))) == 2
        yield process
        process.kill()


def write(folder):
    with atomic_folder(folder, "marker") as draft:
        (draft / "marker").touch()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_sigterm_ends_the_writer_and_leaves_nothing(writer, tmp_path):
    writer.terminate()
    assert (writer.wait(30), names(tmp_path)) == (-signal.SIGTERM, [])


def test_the_next_writer_removes_a_killed_ones_drafts_and_not_a_live_ones(writer, tmp_path):
    write(tmp_path / "monday")
    assert len(list(tmp_path.glob(".*/page"))) == 2
    writer.kill()
    writer.wait()
    write(tmp_path / "tuesday")
    assert names(tmp_path) == ["monday", "tuesday"]


def test_an_earlier_releases_draft_goes_but_nothing_of_another_host_or_program(tmp_path):
    foreign = [".other.0123abcd-aad00000000.tmp", ".other.0123abcd.tmp", ".report.tmp"]
    for name in (*foreign, ".report.0123abcd.tmp"):
        (tmp_path / name).mkdir()
    (tmp_path / ".report.4567abcd.tmp").symlink_to(foreign[0])
    write(tmp_path / "report")
    assert names(tmp_path) == sorted([*foreign, ".report.4567abcd.tmp", "report"])
