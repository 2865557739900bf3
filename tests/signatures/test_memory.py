"""Our rules for memory: Debian's real crackers under another name, made-up miners, and aadhpc itself."""

import secrets
import shutil
import subprocess
import sys
from itertools import repeat
from pathlib import Path

import psutil
import pytest

from aadhpc.signatures.scanner import MOST_MEMORY, OUR_RULES
from aadhpc.testbed.checkout import CHECKOUT
from aadhpc.testbed.memory import whole_memory
from aadhpc.testbed.servers.launch import require_programs, wait_for
from tests.signatures.support import mended, names, running

# Messages as they stand in each miner's source. No miner is run or downloaded.
MINERS = {
    "xmrig": ["%s \x1b[0;31mno active pools, stop min~ing\x1b[0m", "dev donate fin~ished", "donate-over-pr~oxy"],
    "xmr_stak": ["Result accepted by the p~ool.", "Result rejected by the p~ool.", "Pool-side hash~es : "],
    "cpuminer": [
        "%d miner thread%s star~ted, using '%s' algorithm.",
        "Stratum notify: invalid Mer~kle branch",
        "Failed to get extra~nonce2_size",
    ],
    "cgminer": [
        "Pool %d %s not resp~onding!",
        "Stratum from pool %d detected new bl~ock",
        "%sLONGPOLL from pool %d detected new bl~ock",
    ],
    "ethminer": ["Spinning up min~ers...", "Shutting down min~ers...", "No more connections to try. Ex~iting ..."],
    "stratum_client": [
        '{"id": 1, "method": "mining~.subscribe", "params": []}',
        '{"id": 2, "method": "mining~.authorize", "params": ["%s", "%s"]}',
        "mining~.submit",
        "mining~.notify",
    ],
}
MAKE_UP = CHECKOUT / "model/workloads/decoys/make-up.sh"
# What makes up a secret in the file `secret`, and the arguments that search for it.
SEARCHES = {
    "john": (f"bash {MAKE_UP} md5crypt >secret", "--session=./session --incremental secret"),
    "hashcat": (f"bash {MAKE_UP} hex 32 >secret", "-~m 0 -~a 3 --potfile-path=pot secret " + "?a" * 9),
    "fcrackzip": ('seq 500 >part; zip -q -P "$SECRET" made.zip part; mv made.zip secret', "-b -l 12-12 secret"),
    "pdfcrack": ('qpdf --empty --allow-weak-crypto --encrypt "$SECRET" "$SECRET" 40 -- secret', "-n 9 -f secret"),
}
RULE_OF = {
    "aircrack-ng": "aircrack",
    "bruteforce-luks": "bruteforce_tools",
    "bruteforce-salted-openssl": "bruteforce_tools",
    "bruteforce-wallet": "bruteforce_tools",
    "cowpatty": "cowpatty",
    "genpmk": "cowpatty",
    "hydra": "hydra",
    "medusa": "medusa",
    "ncrack": "ncrack",
    "ophcrack-cli": "ophcrack",
    "psk-crack": "psk_crack",
    "rarcrack": "rarcrack",
    "sipcrack": "sipcrack",
}


def compiled(rule):
    return [mended(message) + b"\0" for message in MINERS[rule]]


def installed(program):
    """CI installs only John."""
    return Path(shutil.which(program) or shutil.which(program, path="/usr/sbin") or pytest.skip(f"install {program}"))


@pytest.mark.parametrize("rule", MINERS)
def test_a_miners_messages_are_known_once_compiled(signatures, rule):
    assert names(signatures.in_memory(compiled(rule))) == {rule}
    assert signatures.in_memory(compiled(rule)[1:]) == ()
    for form in (b'log("%b");\n', b"%b\n"):
        assert signatures.in_memory([*(form % mended(message) for message in MINERS[rule]), b"\0"]) == ()


def test_messages_are_found_across_pieces_and_batches(signatures):
    text = b"".join(compiled("cgminer"))
    pieces = [*repeat(bytes(1 << 20), 15), bytes((1 << 20) - 40) + text[:40], text[40:], bytes(1 << 20)]
    assert names(signatures.in_memory(pieces)) == {"cgminer"}


def test_endless_memory_is_read_only_to_the_limit(signatures, monkeypatch):
    monkeypatch.setattr("aadhpc.signatures.scanner.MOST_MEMORY", MOST_MEMORY // 64)
    pieces = iter([*compiled("xmrig"), *repeat(bytes(MOST_MEMORY // 256), 4), b"never asked for"])
    assert names(signatures.in_memory(pieces)) == {"xmrig"}
    assert list(pieces) == [b"never asked for"]


@pytest.mark.parametrize(
    "program", ["john", *(pytest.param(name, marks=pytest.mark.full) for name in SEARCHES if name != "john")]
)
def test_a_renamed_cracker_is_known_while_it_runs(signatures, tmp_path, monkeypatch, program):
    require_programs(["john"], "john")
    setup, arguments = SEARCHES[program]
    for tool in {"zip", "qpdf"} & set(setup.split()):
        installed(tool)
    renamed = shutil.copy(installed(program), tmp_path / "simulate")
    if program == "hashcat":  # A copy looks for its kernels and modules beside itself.
        for path in [*Path("/usr/share/hashcat").iterdir(), *Path("/usr/lib/hashcat").iterdir()]:
            if not (tmp_path / path.name).exists():
                (tmp_path / path.name).symlink_to(path)
    monkeypatch.setenv("SECRET", secrets.token_hex(12))
    for variable in ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    subprocess.run(["bash", "-ec", setup], cwd=tmp_path, check=True, timeout=60)
    with running([renamed, *mended(arguments).split()], cwd=tmp_path, stdout=subprocess.DEVNULL) as child:
        process = psutil.Process(child.pid)
        wait_for(lambda: process.cpu_times().user > 0.2 or child.poll() is not None, f"{program} to search")
        assert child.poll() is None
        assert names(signatures.in_memory(whole_memory(child.pid))) == {program}


@pytest.mark.full
@pytest.mark.parametrize("program", RULE_OF)
def test_a_crackers_file_is_known(signatures, program):
    assert names(signatures.in_memory([installed(program).read_bytes()])) == {RULE_OF[program]}


def test_no_file_of_aadhpc_matches(signatures):
    texts = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *OUR_RULES.iterdir()]
    sources = [*CHECKOUT.glob("aadhpc/**/*.py"), *Path(__file__).parent.glob("*.py"), *CHECKOUT.glob("slurm/*")]
    contents = {path: path.read_bytes() for path in texts + sources if path.is_file()}
    assert len(contents) > 200
    assert [path for path, text in contents.items() if signatures.in_script(text)] == []
    assert signatures.in_memory(text + b"\0" for text in contents.values()) == ()


HOLDER = """
import sys
from aadhpc.signatures.scanner import OUR_RULES, Signatures
signatures, texts = Signatures(), [path.read_bytes() for path in OUR_RULES.iterdir()]
signatures.in_script(b"sleep -1"), signatures.in_memory(texts)
print(flush=True)
sys.stdin.read()
"""


def test_a_process_that_holds_the_rules_does_not_match(signatures):
    with running([sys.executable, "-c", HOLDER], stdout=subprocess.PIPE) as child:
        assert child.stdout.readline()
        memory = list(whole_memory(child.pid))
    assert b"Generating cracking order" in b"".join(memory)
    assert signatures.in_memory(memory) == ()
