import subprocess
import sys
from dataclasses import replace

import pytest

from aadhpc.core.evidence import Evidence, Executable, Library, Match, Script, Submission
from aadhpc.core.verdict import Finding, Rule, Verdict, conclude, judgement
from aadhpc.report.wording import amount, size, what_ran, why
from aadhpc.review.explanation import Channel, Explanation
from aadhpc.testbed.samples import make_job

JOB = make_job(100)
SUSPECT = Verdict(JOB, "suspect", "0badc0de", 0.9)
SIGNATURE = Finding("signature", "John the Ripper: the rule john matches /tmp/a.out")
LIKE = "like the abuse that the model was trained on."
NO_PROOF = "These metrics do not show what it computed."


@pytest.mark.parametrize(
    ("count", "text"),
    [
        (0, "0 B"),
        (-0.01, "0 B"),
        (999, "999 B"),
        (1023, "1 KiB"),
        (2.5 * 2**30, "2.5 GiB"),
        (40.2 * 2**20, "40 MiB"),
        (-3 * 2**20, "-3 MiB"),
        (2**62, "4096 PiB"),
    ],
)
def test_sizes(count, text):
    assert size(count) == text


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (2_621_440, "KiB", "2.5 GiB"),
        (40, "MiB/s", "40 MiB/s"),
        (0.5, "MiB/s", "512 KiB/s"),
        (1000, "MB", "954 MiB"),
        (2_621_440, "RPM", "2,621,440"),
        (2048, "", "2,048"),
        (None, "B", "-"),
        (float("nan"), "B", "-"),
    ],
)
def test_only_a_known_unit_of_bytes_is_converted(value, unit, text):
    assert amount(value, unit) == text


@pytest.mark.parametrize(
    ("verdict", "text"),
    [
        (SUSPECT, f"Its use of resources is {LIKE} {NO_PROOF}"),
        (
            replace(SUSPECT, probed=True, detail="its samples were in AES; n2 had no data for it"),
            f"Its samples were in AES. That is {LIKE}",
        ),
        (
            replace(SUSPECT, reason="signature", score=0.01, findings=(SIGNATURE,)),
            f"A signature found {SIGNATURE.text}.",
        ),
        (
            replace(SUSPECT, findings=(SIGNATURE,)),
            f"A signature found {SIGNATURE.text}. Its use of resources is {LIKE}",
        ),
        (judgement(JOB, "normal", "root", "a lattice code."), "It was judged to be normal by root: a lattice code."),
        (
            conclude(replace(SUSPECT, detail="it hashed", findings=(SIGNATURE,)), rule=Rule(3, "root")),
            "It would be suspect, but rule 3 of root allows its program.",
        ),
        (Verdict(JOB, "unsure", "", 0.9, "gpu-job", "no GPU metrics"), "The model cannot tell: no GPU metrics."),
        (Verdict(JOB, "unscored", "", reason="no-data"), "It has no score: no-data."),
        (Verdict(JOB, "normal", "", 0.1), "The model does not take it for abuse."),
    ],
)
def test_why(verdict, text):
    assert why(verdict.as_record()) == text


def test_why_names_the_metrics_that_drove_the_stored_verdict_and_no_others():
    metrics = (
        Channel("CPUTime", "cores", 9, 0.99, 0.01, effect=1),
        Channel("RSS", "KiB", 9, 9000, 0, effect=0.3),
        Channel("WriteMB", "MiB/s", 9, 0, 0, effect=3),
    )
    explanation, record = Explanation(SUSPECT, 0.7, metrics=metrics), SUSPECT.as_record()
    assert why(record, explanation) == (
        f"It kept 1 core busy at a steady rate and wrote nothing, which is {LIKE} {NO_PROOF}"
    )
    for today in (replace(SUSPECT, verdict="normal"), replace(SUSPECT, model="another")):
        assert why(record, replace(explanation, verdict=today)) == why(record)


def test_what_ran():
    john = Match("john", "John the Ripper")
    python = Executable(
        "/usr/bin/python3", "aa", "deleted", 90, 60, "python3 a.py", True, Script("/a.py", "bb"),
        (Library("/lib/libcrypto.so", 0.8),), ("192.0.2.1:3333",),
    )  # fmt: skip
    others = [Executable(f"/bin/{name}", "") for name in "abc"]
    job = Submission("x", "sbatch a.sh", "/home/ann", 4, 1, 30, script="#!/bin/sh")
    facts = what_ran(Evidence(job, (python, *others, Executable("/tmp/j", "cc", matches=(john,)))))
    assert facts[:9] == [
        ("Program", "/usr/bin/python3"),
        ("SHA-256", "aa"),
        ("Origin", "its file was deleted while it ran"),
        ("Script", "/a.py"),
        ("Script's SHA-256", "bb"),
        ("Command", "python3 a.py"),
        ("CPU time", "1 min 30 s, of which 1 min looked like a search"),
        ("Libraries", "/lib/libcrypto.so (80%)"),
        ("Peers", "192.0.2.1:3333"),
    ]
    assert facts[-7:] == [
        ("Also ran", "/tmp/j"),
        ("SHA-256", "cc"),
        ("Signature", "John the Ripper (rule john)"),
        ("Other programs", "/bin/c"),
        ("Submit line", "sbatch a.sh"),
        ("Folder", "/home/ann"),
        ("Resources", "4 CPUs and 1 GPU for 30 s"),
    ]
    assert what_ran(Evidence(Submission())) == []


def test_it_loads_no_numpy():
    code = "import sys, aadhpc.report.wording; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
