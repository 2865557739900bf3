import pytest

from aadhpc.core.evidence import Evidence, Executable, Match, Script, Submission
from aadhpc.core.verdict import Finding, Rule, Verdict, conclude
from aadhpc.scoring.subjects import accused, fingerprint, subjects_of
from aadhpc.testbed.samples import make_job

JOHN = (Match("john", "John the Ripper"),)
RULE = Rule(1, "root")


def program(name, cpu=100, searching=90, sha256=None, **more):
    return Executable(f"/bin/{name}", name if sha256 is None else sha256, "file", cpu, searching, **more)


def python(script):
    return program("python3", is_interpreter=True, script=script and Script("/home/ada/run.py", script))


def verdict(*executables, outcome="suspect", name="fit", **submission):
    return Verdict(make_job(name=name), outcome, "m", evidence=Evidence(Submission(name, **submission), executables))


def key(*executables, **more):
    return next(iter(subjects_of(verdict(*executables, **more)))).key


def test_a_program_is_known_by_its_content_and_not_by_its_name():
    assert key(program("a", sha256="same"), name="one") == key(program("b", sha256="same"), name="two")
    assert key(program("a", sha256="one")) != key(program("a", sha256="two"))


def test_an_interpreter_is_known_with_its_script():
    assert key(python("one")) == key(python("one"), name="renamed")
    assert len({key(python("one")), key(python("two")), key(python(None), fingerprint="a")}) == 3
    assert key(python(None), fingerprint="a") != key(python(None), fingerprint="b")


@pytest.mark.parametrize(
    "suspect",
    [
        verdict(python(None)),
        verdict(program("unreadable", sha256="")),
        *(verdict(name=name) for name in ("", "wrap", "bash", "python3.11", "Rscript", "interactive", "sys/dashboard")),
        Verdict(make_job(job_id="uid-7", name="work outside any job, on n1"), "suspect", "m"),
    ],
)
def test_no_rule_holds_for_what_cannot_be_told_from_other_programs(suspect):
    subject, rule = accused(suspect, lambda *_: RULE)
    assert (subject.known_by, rule) == ("nothing", None)


def test_without_the_probe_reruns_are_known_by_their_script_or_else_their_name():
    script = "#!/bin/sh\n#SBATCH -t 10\n./fit --seed 1\n"
    assert fingerprint(script) == fingerprint("#!/bin/sh\r\n#SBATCH -p big\r\n\r\n  ./fit --seed 250\r\n")
    assert fingerprint(script) != fingerprint(script + "./other\n")
    assert key(name="one", fingerprint="a") == key(name="two", fingerprint="a") != key(name="one", fingerprint="b")
    assert key(name="fit_1") == key(name="fit_204") != key(name="fold_1")


def test_the_search_is_blamed_and_not_the_busier_program_beside_it():
    assert key(program("solver", 800, 1), program("search", 200, 180)) == "search"
    assert key(program("solver", 800, 0), program("checksum", 2, 2)) == "solver"


@pytest.mark.parametrize(
    ("beside", "submission", "blamed"),
    [
        (program("other", 10, 10), {}, "other"),
        (program("gpu-host", 0, 0, matches=JOHN), {}, "gpu-host"),
        (program("sleep", 0, 0), {"matches": JOHN, "fingerprint": "script"}, "script"),
        (program("sleep", 0, 0), {}, None),
    ],
)
def test_an_allowed_program_does_not_shelter_another_in_its_job(beside, submission, blamed):
    suspect = verdict(program("allowed"), beside, **submission)
    subject, rule = accused(suspect, lambda _, subject: RULE if subject.key == "allowed" else None)
    assert (subject.key, rule) == ((blamed, None) if blamed else ("allowed", RULE))


@pytest.mark.parametrize(
    ("outcome", "kinds", "rule", "expected"),
    [
        ("normal", "new-program remote-peer", None, ("normal", None)),
        ("normal", "signature", None, ("suspect", "signature")),
        ("unscored", "signature", None, ("suspect", "signature")),
        ("normal", "signature second-opinion", None, ("suspect", "signature")),
        ("suspect", "signature", None, ("suspect", None)),
        ("suspect", "signature", RULE, ("normal", "allowed")),
        ("unscored", "signature", RULE, ("unscored", None)),
    ],
)
def test_what_findings_and_a_rule_make_of_a_verdict(outcome, kinds, rule, expected):
    found = Verdict(make_job(), outcome, "m", 0.25, findings=tuple(Finding(kind, "") for kind in kinds.split()))
    concluded = conclude(found, rule=rule)
    assert (concluded.verdict, concluded.reason, concluded.score) == (*expected, 0.25)
