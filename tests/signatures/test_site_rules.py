"""A site's own rules, good and bad."""

import subprocess
import sys

import pytest

from aadhpc.core.evidence import Match
from aadhpc.signatures.scanner import Signatures
from tests.signatures.support import mended, names


def rule(name, meta=""):
    return f'rule {name} {{\n  {meta}\n  strings: $a = "{name}-text"\n  condition: $a\n}}\n'


def load(tmp_path, source, encoding="utf-8"):
    (tmp_path / "site.yar").write_bytes(source.encode(encoding))
    return Signatures(tmp_path)


def test_a_rule_applies_where_it_says_and_else_everywhere(tmp_path):
    placed = [rule(f"in_{place}", f'meta: applies_to = "{place}"') for place in ("memory", "script")]
    signatures = load(tmp_path, "".join(placed) + rule("anywhere"))
    text = b"# in_memory-text in_script-text anywhere-text"
    assert names(signatures.in_memory([text])) == {"in_memory", "anywhere"}
    assert names(signatures.in_script(text)) == {"in_script", "anywhere"}
    assert signatures.in_script(b"anywhere-text") == (Match("anywhere", "a site's own signature"),)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_is_read_as_people_save_it(tmp_path, encoding, newline):
    source = "// Règles\n" + rule("one", 'meta: description = "Zoë\'s solver"')
    signatures = load(tmp_path, source.replace("\n", newline), encoding)
    assert signatures.problems == []
    assert signatures.in_script(b"one-text") == (Match("one", "Zoë's solver"),)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ("rule bad {\n condition: $b\n}\n", 'line 8: the rule bad is left out: undefined string "$b"'),
        ("rule bad {\n condition: true\n\n", "line 6: the rule bad is left out: it is not finished"),
        ('rule bad {\n strings: $a = "open\n condition: $a }\n', "line 8: the rule bad is left out: a string is"),
        ("rule bad {\n strings: $a = /(/\n condition: $a }\n", "line 7: the rule bad is left out: invalid regular"),
        ("rule bad {\n strings: $a = “x”\n condition: $a }\n", "line 7: the rule bad is left out: a string is"),
        ("rule bad { condition: \0 }\n", "line 6: the rule bad is left out: embedded null"),
        ("rule first { condition: true }\n", 'line 6: the rule first is left out: duplicated identifier "first"'),
        (rule("bad", 'meta: applies_to = "scripts"'), 'line 6: the rule bad is left out: applies_to is "scripts"'),
        ('import "nothing"\n', 'line 6: this is left out: unknown module "nothing"'),
        ('include "other.yar"\n', "line 6: this is left out: includes are disabled"),
    ],
)
def test_a_bad_rule_is_named_once_and_its_neighbours_run(tmp_path, caplog, bad, problem):
    signatures = load(tmp_path, rule("first") + bad + rule("last"))
    assert names(signatures.in_script(b"first-text last-text")) == {"first", "last"}
    assert signatures.in_script(b"nothing") == ()
    assert caplog.messages == signatures.problems
    (only,) = signatures.problems
    assert only.startswith(f"{tmp_path / 'site.yar'}, {problem}")


def test_imports_helpers_and_comments_survive_a_bad_rule(tmp_path):
    source = (
        'import "math"\n/*\nrule old { condition: true }\n*/\nrule bad { condition: what }\n'
        'private rule helper { strings: $a = /rule x:\\/\\// $b = "rule y" condition: any of them }\n'
        "rule good { condition: helper and math.max(1, 2) == 2 } rule orphan { condition: bad }\n"
    )
    signatures = load(tmp_path, source)
    assert names(signatures.in_script(b"rule y")) == {"good"}
    assert [problem.split(": ")[1] for problem in signatures.problems] == [
        "the rule bad is left out",
        "the rule orphan is left out",
    ]


def test_a_folder_gives_its_rule_files_and_names_the_unreadable(tmp_path):
    for name in ("a.yar", "b.YARA", "c.yar~", ".d.yar", "e.txt"):
        (tmp_path / name).write_text(rule(name.strip(".")[0]))
    (tmp_path / "f.yar").write_text(rule("f"), "utf-16")
    (tmp_path / "g.yar").symlink_to("gone")
    signatures = Signatures(tmp_path)
    assert names(signatures.in_script(b"a-text b-text c-text d-text e-text f-text")) == {"a", "b"}
    assert signatures.problems == [
        f"{tmp_path}/f.yar, line 1: this is not UTF-8, so the file is left out; save it as UTF-8",
        f"{tmp_path}/g.yar: cannot read it: No such file or directory",
    ]
    assert names(Signatures(tmp_path / "e.txt").in_script(b"e-text")) == {"e"}


@pytest.mark.parametrize(("folder", "cause"), [("gone", "No such file or directory"), (".", "holds no file named")])
def test_without_the_sites_rules_ours_still_run(tmp_path, folder, cause):
    signatures = Signatures(tmp_path / folder)
    assert cause in signatures.problems[0]
    assert signatures.in_script(mended("john -~-single hashes"))


def test_an_endless_rule_is_stopped_and_ours_still_run(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("aadhpc.signatures.scanner.SCRIPT_SECONDS", 1)
    signatures = load(tmp_path, "rule endless { condition: for all i in (0..0x7fffffffffff) : (i >= 0) }")
    assert names(signatures.in_script(mended("john -~-single hashes"))) == {"john_command"}
    assert "ended early" in caplog.text


def test_a_rule_cannot_write_into_a_commands_output(tmp_path, capfd):
    signatures = load(tmp_path, 'import "console"\nrule loud { condition: console.log("hello") }')
    assert names(signatures.in_script(b"x")) == {"loud"}
    assert capfd.readouterr().out == ""


ON_A_NODE = """
import ctypes, sys
if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE, as systemd's MemoryDenyWriteExecute sets it
    sys.exit(77)
from aadhpc.signatures.scanner import Signatures
print(len(Signatures().in_script(sys.stdin.buffer.read())), "numpy" in sys.modules)
"""


def test_it_needs_neither_writable_code_nor_numpy():
    done = subprocess.run([sys.executable, "-c", ON_A_NODE], input=mended("john -~-single x"), capture_output=True)
    if done.returncode == 77:
        pytest.skip("this kernel cannot deny memory that is writable and executable")
    assert done.stdout == b"1 False\n"
