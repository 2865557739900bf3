"""What a suspect job is accused of running. Its case is about that, and only a rule for that keeps it quiet."""

import hashlib
import re
from collections.abc import Callable

from aadhpc.core.evidence import LONGEST_PATH, Evidence, Executable, Subject, Submission, cut
from aadhpc.core.job import Job
from aadhpc.core.verdict import Rule, Verdict, by_telemetry
from aadhpc.jobs.outside import is_outside

RuleFinder = Callable[[Job, Subject], Rule | None]

# A program shares the blame from this part of its job's searching.
_LEAST_BLAME = 0.05
# With less searching than this part of the CPU time, the model reacted to something else.
_LEAST_SEARCHING = 0.02
# Slurm names a job after its command, so these names say nothing of what ran.
_TELLS_NOTHING = re.compile(
    r"|wrap|sbatch|srun|salloc|allocation|_?interactive|env|(ba|da|t?c|k|z|fi)?sh|mpirun|mpiexec|singularity|apptainer"
    r"|(i?python|pypy|perl|ruby|php|lua|node|java|julia|r|rscript|matlab|octave)[#.]*|(spawner-)?jupyter.*|sys/.*",
    re.IGNORECASE,
)


def accused(verdict: Verdict, rule_for: RuleFinder) -> tuple[Subject | None, Rule | None]:
    """The first subject that no rule allows. A rule is given only if every one of them has one."""

    def allowing(subject: Subject, is_signed: bool) -> Rule | None:
        rule = rule_for(verdict.job, subject) if can_be_allowed(subject) else None
        return rule if rule and (rule.despite_signature or not is_signed) else None

    ruled = [(subject, allowing(subject, is_signed)) for subject, is_signed in subjects_of(verdict).items()]
    return next((pair for pair in ruled if not pair[1]), ruled[0] if ruled else (None, None))


def can_be_allowed(subject: Subject) -> bool:
    return subject.known_by != "nothing"


def subjects_of(verdict: Verdict) -> dict[Subject, bool]:
    """Whatever matched a signature, with True, and whatever else made the model suspicious or drove the cards."""
    evidence = verdict.evidence or Evidence(Submission(verdict.job.name))
    signed = [one for one in evidence.executables if one.matches]
    is_suspect = by_telemetry(verdict).verdict == "suspect"
    blamed = _blamed(evidence.executables) if is_suspect else []
    if verdict.has("gpu-integer"):
        # The probe does not see who used a card, and that process may have done no search on the host.
        blamed = _blamed(evidence.executables, by_cpu=True) + blamed
    subjects = {subject_of(one, evidence.submission): True for one in signed}
    for one in blamed:
        subjects.setdefault(subject_of(one, evidence.submission), False)
    # Where the probe has named a program, the script's signature is only the command that started it.
    is_signed = bool(evidence.submission.matches and not signed)
    if is_signed or (is_suspect and not blamed):
        subjects[_submitted(verdict.job, evidence.submission)] = is_signed
    return subjects


def workers_of(evidence: Evidence | None) -> list[Subject]:
    """The programs that did a job's work, rather than its shell and the commands around them."""
    if not evidence:
        return []
    least = _LEAST_BLAME * sum(one.cpu_seconds for one in evidence.executables)
    busy = [one for place, one in enumerate(evidence.executables) if not place or one.cpu_seconds > least]
    return list(dict.fromkeys(subject_of(one, evidence.submission) for one in (*busy, *_blamed(evidence.executables))))


def subject_of(executable: Executable, submission: Submission) -> Subject:
    path, sha256, script = executable.path, executable.sha256, executable.script
    if sha256 and not executable.is_interpreter:
        return Subject("executable", sha256, path, path, sha256)
    if sha256 and script:
        name = f"{path} {script.path or 'with code on its command line'}"
        return Subject("script", _key(sha256, script.sha256), name, path, sha256)
    if sha256 and submission.fingerprint:
        name = f"{path} in the batch script of {submission.name}"
        return Subject("batch-script", _key(sha256, submission.fingerprint), name, path, sha256)
    return Subject("nothing", _key(path, without_numbers(submission.name)), path, path, sha256 or None)


def fingerprint(script: str) -> str:
    """Reruns differ in their comments, their requests to Slurm and their numbers."""
    lines = (line.strip() for line in script.splitlines())
    return _key(*(without_numbers(line) for line in lines if line and not line.startswith("#")))


def without_numbers(text: str) -> str:
    return re.sub(r"\d+", "#", text)


def _blamed(executables: tuple[Executable, ...], *, by_cpu: bool = False) -> list[Executable]:
    cpu, searching = [one.cpu_seconds for one in executables], [one.searching_seconds for one in executables]
    blame = searching if sum(searching) > _LEAST_SEARCHING * sum(cpu) and not by_cpu else cpu
    ranked = sorted(zip(blame, executables, strict=True), key=lambda pair: -pair[0])
    return [one for place, (its, one) in enumerate(ranked) if its and (not place or its >= _LEAST_BLAME * sum(blame))]


def _submitted(job: Job, submission: Submission) -> Subject:
    name = cut(submission.name, LONGEST_PATH)
    if is_outside(job.job_id):
        return Subject("nothing", _key("outside"), "work outside any job")
    if submission.fingerprint:
        return Subject("batch-script", submission.fingerprint, name)
    if _TELLS_NOTHING.fullmatch(pattern := without_numbers(name)):
        return Subject("nothing", _key("name", pattern), name)
    return Subject("job-name", _key("name", pattern), name)


def _key(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
