"""What the probe says that a job ran. The programs are built here, and a site's rule knows their made-up message."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from aadhpc.core.config import EvidenceConfig
from aadhpc.probe import identifier as identifier_module
from aadhpc.probe.counters import CPU
from aadhpc.probe.folder import FolderSink
from aadhpc.probe.identifier import AfterIdentities, Identifier, load_signatures
from aadhpc.probe.identities import SUBFOLDER, identities_of, read_executables
from aadhpc.probe.mappings import GENERATED
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.owners import Owner
from aadhpc.probe.processes import Process
from aadhpc.probe.trial import run_kept_trial
from aadhpc.testbed.cgroups import stand_in_stepd, start_step
from aadhpc.testbed.replay import ReplayedNode
from aadhpc.testbed.samples import T0
from aadhpc.testbed.servers.launch import require_programs, unavailable, wait_for
from tests.probe.support import NOBODY, floats, on_x86, probing, search, total_in
from tests.support import aad

pytestmark = on_x86

MESSAGE = "guessing the made-up secret"
RULE = f'rule decoy {{ meta: applies_to = "memory" strings: $ = "{MESSAGE}" condition: all of them }}'
# Each waits, as a GPU job's host process does.
SOURCES = {
    "plain": f'int main() {{ puts("{MESSAGE}"); pause(); }}',
    "packed": f"""int main() {{
        unsigned char packed[] = {{{", ".join(str(byte ^ 85) for byte in MESSAGE.encode())}}};
        char *page = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int at = 0; at < sizeof packed; at++) page[at] = packed[at] ^ 85;
        mprotect(page, 4096, PROT_READ);
        pause();
    }}""",
    "library.so": f'void work() {{ puts("{MESSAGE}"); }}',
    "linked": 'int main() { dlopen("./library.so", RTLD_NOW); pause(); }',
    "reader": 'int main() { read(open("plain", 0), malloc(99999), 99999); mmap(0, 99999, 1, 2, 3, 0); pause(); }',
    "unnamed": """int main(int count, char **words) {
        int memory = memfd_create("x", 0);
        sendfile(memory, open("plain", 0), 0, 1 << 20);
        write(memory, "", 1);
        fexecve(memory, words, environ);
    }""",
    "generating": """int main() {
        char *page = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        page[0] = 0xeb, page[1] = 0xfe;
        ((void (*)()) page)();
    }""",
}
HEADERS = ("dlfcn", "fcntl", "stdio", "stdlib", "unistd", "sys/mman", "sys/sendfile")


@pytest.fixture
def built(open_folder):
    require_programs(["gcc"], "gcc")
    for name, source in SOURCES.items():
        flags = ["-D_GNU_SOURCE", *(f"-include{one}.h" for one in HEADERS), *["-shared"] * name.endswith(".so")]
        subprocess.run(["gcc", "-w", *flags, "-xc", "-o", open_folder / name, "-"], input=source, text=True, check=True)
    (open_folder / "rules.yar").write_text(RULE)
    return open_folder


def ran(folder, job="7"):
    return read_executables(folder / SUBFOLDER, job, ["n1"], time.time() - 3600, None)


def configured(folder, **evidence):
    (path := folder / "aadhpc.yaml").write_text(json.dumps({"evidence": evidence}))
    return "--config", path


def test_waiting_programs_are_known_by_their_content_however_they_are_hidden(cgroup, built):
    shutil.copy(built / "plain", built / "doomed")
    with (built / "doomed").open("ab") as file:
        file.write(bytes(9 << 20))  # too large to be hashed at one go
    doomed = hashlib.sha256((built / "doomed").read_bytes()).hexdigest()
    built.chmod(0o777)
    as_owner = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
    script = (
        "for x in plain packed linked reader unnamed generating; do ./$x & done; exec 3<doomed; rm -f doomed; /dev/fd/3"
    )
    os.chown(built / "doomed", NOBODY, NOBODY)
    (counts := built / "counts").mkdir(0o755)
    os.chown(counts, 64_001, 64_001)
    start_step(
        cgroup / "slurmstepd.scope/job_7", stand_in_stepd(built), 7, f"exec {as_owner} sh -c '{script}'", cwd=built
    )

    def whole():
        found = {Path(one.path).name: one for one in ran(counts)}
        is_located = "generating" in found and found["generating"].libraries
        return found if is_located and sum(bool(one.matches) for one in found.values()) >= 5 else None

    with probing(cgroup, counts, *configured(built, rules=str(built / "rules.yar"), command_lines=False)):
        found = wait_for(whole, "the programs")
    assert {name for name, one in found.items() if one.matches} == {"plain", "packed", "linked", "doomed", "memfd:x"}
    assert "reader" in found
    assert "slurmstepd" not in found
    assert (found["doomed"].origin, found["doomed"].sha256, found["memfd:x"].origin) == ("deleted", doomed, "memory")
    assert found["generating"].libraries[0].path == GENERATED
    assert {one.command for one in found.values()} == {None}
    assert {record["raw_id"] for record in identities_of(counts / SUBFOLDER, NOBODY)} == {"7"}
    kept = [counts / SUBFOLDER, *(counts / SUBFOLDER).rglob("*")]
    assert {(path.stat().st_uid, path.stat().st_mode & 0o77) for path in kept} == {(64_001, 0)}


def test_a_trial_tells_the_search_from_the_work_that_the_same_process_did_before(tmp_path):
    # The probe may notice an exec a second or two late, so the search lasts much longer than that.
    exec_search = f"{floats()[3]}\nimport os; os.execv(sys.executable, {search(9)!r})"
    command = [sys.executable, "-S", "-c", exec_search, "1"]
    run_kept_trial(command, 120, tmp_path, Owner("n1", "7"), shows_output=False)
    searching, computing = sorted(ran(tmp_path), key=lambda one: -one.searching_seconds)
    assert searching.sha256 == computing.sha256 == hashlib.sha256(Path(sys.executable).read_bytes()).hexdigest()
    assert searching.script != computing.script
    assert searching.searching_seconds > 3 * computing.searching_seconds
    # A busy machine can cost it some samples, but none may count for both programs.
    assert 4 < searching.cpu_seconds + computing.cpu_seconds < 11
    assert any("libcrypto" in library.path for library in searching.libraries)


def test_a_pools_workers_count_for_the_script_that_started_them(tmp_path):
    (script := tmp_path / "pool.py").write_text("""
import multiprocessing, time
def work(_):
    while time.process_time() < 0.7: pass
if __name__ == "__main__":
    for method in ("spawn", "fork"):
        with multiprocessing.get_context(method).Pool(1) as pool: pool.map(work, [0])
""")
    run_kept_trial([sys.executable, "-S", str(script)], 120, tmp_path, Owner("n1", "7"), shows_output=False)
    (found,) = ran(tmp_path)
    assert (found.script.path, found.command) == (str(script), shlex.join([sys.executable, "-S", str(script)]))


_CONNECTING = """
import os, socket, subprocess
from aadhpc.probe.peers import Peers
from aadhpc.probe.processes import Process
subprocess.run('''ip link set lo up; ip address add 192.0.2.1/25 dev lo
    for net in 203.0.113.0/24 198.51.100.0/24 10.0.0.0/8; do ip route add local $net dev lo; done
''', shell=True, check=True)
server, kept = socket.create_server(("", 3333)), []
for host in ("203.0.113.5", "198.51.100.5", "192.0.2.9", "10.1.2.3", "127.0.0.1"):
    kept.append(socket.create_connection((host, 3333)))
kept += socket.socket(socket.AF_INET6, socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
kept[-2].connect(("::ffff:203.0.113.6", 53))
print(*sorted(Peers(["198.51.100.0/24"]).of(Process(os.getpid()), 0)))
"""


def test_peers_are_those_outside_the_cluster():
    """In a network namespace of its own, where all these addresses are local."""
    require_programs(["ip", "unshare"], "iproute2")
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        unavailable("this needs a network namespace")
    peers = subprocess.check_output(["unshare", "--net", sys.executable, "-c", _CONNECTING], text=True)
    assert peers.split() == ["203.0.113.5:3333", "203.0.113.6:53"]


def test_a_bad_network_is_named(tmp_path):
    aad("probe", *configured(tmp_path, cluster_networks=["10.0.0/8"])).fails_with(2, "evidence", "'10.0.0/8'")


def test_without_yara_it_says_so(monkeypatch, caplog):
    monkeypatch.delitem(sys.modules, "aadhpc.signatures.scanner", raising=False)
    monkeypatch.setitem(sys.modules, "yara", None)
    assert load_signatures(None) is None
    assert "install yara-python" in caplog.text


class Bench:
    """A generated node. `at_counts` has what was known of job 7 each time that counts were written."""

    def __init__(self, folder, cores):
        self.folder, self.at_counts, self._sink = folder, [], FolderSink(folder)
        self.identifier = Identifier(folder / SUBFOLDER, EvidenceConfig(), lambda: self.node.time())
        self.outbox = Outbox(AfterIdentities(self, self.identifier))
        self.node = ReplayedNode(self.outbox)
        self.node.cores, self.node.identifier = cores, self.identifier
        self.node.restart()

    def write(self, readings):
        if (self.folder / SUBFOLDER).is_dir():
            self.at_counts.append((readings[-1].milliseconds / 1000 - T0, self.ran("7")))
        self._sink.write(readings)

    def ran(self, job, start=0, end=9999):
        return read_executables(self.folder / SUBFOLDER, job, ["n1"], T0 + start, T0 + end)

    def finish(self):
        self.node.probe.close()
        assert self.outbox.close(60) == 0


def test_they_are_written_before_the_counts_and_a_second_run_has_its_own(tmp_path, searching, computing, monkeypatch):
    monkeypatch.setattr(identifier_module, "_FILE_PATIENCE", 60)
    bench = Bench(tmp_path, [("7", searching)])
    for seconds, cores in [(100, []), (3, [("7", computing)]), (20, [])]:
        bench.node.run(seconds)
        bench.node.cores = cores
    bench.finish()
    assert next(found for moment, found in bench.at_counts if moment >= 100)[0].cpu_seconds > 75
    (first,), (second,) = bench.ran("7", 0, 100), bench.ran("7", 103, 123)
    assert (first.cpu_seconds, second.cpu_seconds) == pytest.approx((100, 20), rel=0.05)
    assert first.searching_seconds > 20 > 1 > second.searching_seconds


def test_work_outside_jobs_can_be_read_by_the_stretch(tmp_path, searching, computing):
    bench = Bench(tmp_path, [("uid-1000", searching)])
    bench.node.run(30)
    bench.node.cores = []
    bench.node.run(700)
    bench.node.cores = [("uid-1000", computing)]
    bench.node.run(30)
    bench.finish()
    (first,), (second,) = bench.ran("uid-1000", 0, 30), bench.ran("uid-1000", 730, 760)
    assert "hashlib" in first.command
    assert "hashlib" not in second.command


def test_a_read_that_blocks_costs_only_its_own_jobs_identities(tmp_path, searching, computing, monkeypatch):
    released, real_open = threading.Event(), Process.open

    def blocking_open(process, name, *flags):
        if (process.pid, name) == (computing.pid, "cmdline"):
            released.wait()
        return real_open(process, name, *flags)

    monkeypatch.setattr(Process, "open", blocking_open)
    bench = Bench(tmp_path, [("8", computing)])
    try:
        bench.node.run(1, patience=0.01)
        bench.node.cores.append(("7", searching))
        wait_for(lambda: bench.node.run(2, patience=0.02) or bench.ran("7"), "the other job's program")
        bench.finish()
    finally:
        released.set()
    assert bench.ran("8") == ()
    assert total_in(tmp_path, CPU, "8", T0) == pytest.approx(1000 * bench.node.seconds, rel=0.1)


@pytest.mark.parametrize("fault", ["broken", "hung"])
def test_identities_that_cannot_be_written_cost_no_counts(tmp_path, searching, monkeypatch, caplog, fault):
    released = threading.Event()
    if fault == "hung":
        monkeypatch.setattr(identifier_module, "write_span", lambda *_: released.wait())
        monkeypatch.setattr(identifier_module, "_FILE_PATIENCE", 0.05)
    (tmp_path / SUBFOLDER).touch()
    bench = Bench(tmp_path, [("7", searching)])
    bench.node.run(30)
    bench.finish()
    released.set()
    assert total_in(tmp_path, CPU, "7", T0) == pytest.approx(30_000, rel=0.05)
    if fault == "broken":
        wait_for(lambda: caplog.text.count("cannot write what jobs ran") == 1, "the complaint")
        (tmp_path / SUBFOLDER).unlink()
        wait_for(lambda: bench.identifier.wait() or bench.ran("7"), "the next try")
