"""What real interpreters are found to run. Each waits for its input, and is asked about meanwhile."""

import contextlib
import hashlib
import os
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aadhpc.probe import programs
from aadhpc.probe.contents import Contents
from aadhpc.probe.interpreters import Invocation, Named, language_named, script_of
from aadhpc.probe.processes import Process
from aadhpc.probe.programs import Inquiry
from aadhpc.probe.reach import Reach
from aadhpc.testbed.servers.launch import require_programs
from tests.probe.support import NOBODY

PYTHON = str(Path(sys.executable).resolve())
WAITS = {"py": "print(flush=True); input()", "sh": "echo; read x", "pl": '$| = 1; print "\\n"; <STDIN>'}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="this needs root")


@contextlib.contextmanager
def waiting(command, **options):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as child:
        try:
            assert child.stdout.readline()
            yield Process(child.pid)
        finally:
            child.kill()


def seen(process):
    return Inquiry(process, Contents(None)).program(0, may_hash=True).executable()


def ran(*command, **options):
    with waiting(command, **options) as process:
        return seen(process)


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("program", "options", "kind"),
    [
        (PYTHON, ["-u", "-W", "ignore"], "py"),
        ("bash", ["-eo", "pipefail"], "sh"),
        ("dash", [], "sh"),
        ("perl", ["-w"], "pl"),
    ],
)
def test_an_interpreter_is_known_under_any_name_with_its_script(tmp_path, program, options, kind):
    require_programs([program], program)
    copy = shutil.copy(shutil.which(program), tmp_path / "solver")
    (script := tmp_path / "input").write_text(WAITS[kind])
    environment = os.environ | {"PYTHONHOME": sys.base_prefix, "LD_LIBRARY_PATH": f"{sys.base_prefix}/lib"}
    found = ran(copy, *options, "input", "7", cwd=tmp_path, env=environment)
    assert (found.path, found.sha256, found.is_interpreter) == (str(copy), sha256(copy), True)
    assert (found.script.path, found.script.sha256) == (str(script), sha256(script))


def test_inline_code_and_modules_differ_with_what_they_run(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(f"{WAITS['py']} # {name}")
    ways = [
        ["-m", "mine"],
        ["-c", "import mine"],
        ["-m", "cProfile", "mine.py"],
        ["-c", "exec(open('mine.py').read())"],
    ]
    hashes = [ran(PYTHON, *way, cwd=tmp_path / name).script.sha256 for way in ways for name in "ab"]
    assert len(set(hashes)) == len(hashes)
    assert ran(PYTHON, "-c", WAITS["py"], "1").script == ran(PYTHON, "-c", WAITS["py"], "22").script


def test_the_loader_runs_a_program_and_that_may_run_a_script(tmp_path):
    if not (loader := next(Path("/lib64").glob("ld-linux*"), None)):
        pytest.skip("this needs glibc's loader in /lib64")
    hashes = set()
    for name in "ab":
        (tmp_path / name).write_text(f"{WAITS['sh']} # {name}")
        hashes.add(ran(loader, shutil.which("bash"), tmp_path / name).script.sha256)
    assert len(hashes) == 2
    assert ran(loader, cat := shutil.which("cat"), "/etc/passwd", "-").script.sha256 == sha256(cat)


def test_a_script_that_cannot_be_told_is_none(tmp_path, monkeypatch):
    (script := tmp_path / "x.py").write_text(WAITS["py"])
    assert ran(PYTHON, "-i", script, stderr=subprocess.DEVNULL).script is None
    (tmp_path / "other").mkdir()
    (tmp_path / "other/y.py").write_text("pass")
    (tmp_path / "y.py").write_text(f"import os; os.chdir('other'); {WAITS['py']}")
    assert ran(PYTHON, "y.py", cwd=tmp_path, env={"PWD": str(tmp_path)}).script is None
    monkeypatch.setattr(programs, "_CHANGE_SLACK_SECONDS", 0)
    with waiting([PYTHON, script]) as process:
        time.sleep(0.05)
        script.write_text("what was allowed")
        assert (seen(process).is_interpreter, seen(process).script) == (True, None)


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("java -Xmx1g -jar a.jar b.jar", "a.jar"),
        ("java -cp a.jar:b.jar org.Main", "several"),
        ("java org.Main", "several"),
        ("java @options a.jar", None),
        ("R --no-echo --no-restore --file=a.R --args 1", "a.R"),
        ("R --no-echo -e parallel:::.workRSOCK() --args", None),
        ("julia --project=. -t 4 a.jl", "a.jl"),
        ("node --max-old-space-size=99 a.js", "a.js"),
        ("node --env-file a.env a.js", None),
        ("perl -Mmine a.pl", "several"),
        ("ruby3.1 -I lib a.rb", "a.rb"),
        ("php8.2 -f a.php", "a.php"),
        ("gawk -v n=1 -f a.awk data", "a.awk"),
        ("gawk {print} data", "several"),
        ("python3.12 - a.py", None),
        ("python3 -m ipykernel_launcher -f a.json", None),
        ("bash -s a.sh", None),
        ("busybox sha256sum a.dat", None),
    ],
)
def test_command_lines(command, script):
    """Here each file exists, and has its name for a hash."""
    words = command.split()
    call = Invocation(words, {}, lambda name, _: Named(name, name))
    found = script_of(language_named(words[0]), call)
    assert (found and ("several" if len(found.sha256) == 64 else found.sha256)) == script


@as_root
def test_a_forged_command_line_reaches_only_what_its_owner_can_read(open_folder):
    def give(name, rights):
        entries = [(1, 6, 0), (2, rights, NOBODY), (4, 0, 0), (16, 4, 0), (32, 4 - rights, 0)]
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
        os.setxattr(open_folder / name, "system.posix_acl_access", acl)

    (open_folder / "closed").mkdir(0o700)
    for name, mode in [
        ("open", 0o644),
        ("secret", 0o640),
        ("closed/inner", 0o644),
        ("given", 0o600),
        ("denied", 0o644),
    ]:
        (open_folder / name).write_text(name)
        (open_folder / name).chmod(mode)
    os.mkfifo(open_folder / "fifo")
    for name, target in [("to-open", open_folder / "open"), ("to-inner", "closed/inner"), ("loop", "loop")]:
        (open_folder / name).symlink_to(target)
    readable = ["open", "to-open", f"/../..{open_folder}/open"]
    refused = [
        "secret",
        "closed/inner",
        "to-inner",
        "closed/../open",
        "fifo",
        "loop",
        ".",
        "/dev/zero",
        "/proc/self/exe",
    ]
    with contextlib.suppress(OSError):  # a file system without ACLs
        give("given", 4)
        give("denied", 0)
        readable, refused = [*readable, "given"], [*refused, "denied"]
    owner = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": open_folder}
    with waiting(["sh", "-c", WAITS["sh"]], **owner) as process:
        for name in readable:
            with Reach(process).file(name) as descriptor:
                assert os.read(descriptor, 99) in (b"open", b"given")
        for name in refused:
            with pytest.raises(PermissionError), Reach(process).file(name):
                pass
    pretender = shutil.copy(shutil.which("cat"), open_folder / "python3")
    claimed = [
        ran(pretender, name, "/etc/passwd", "-", stderr=subprocess.DEVNULL, **owner) for name in ("open", "secret")
    ]
    assert [bool(one.script) for one in claimed] == [True, False]
