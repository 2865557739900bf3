"""A case, for a terminal."""

from collections.abc import Iterator

from aadhpc.core.errors import listing
from aadhpc.report.wording import REMINDER, figure, moment, score_text, what_ran, why
from aadhpc.review.cases import CaseFile

_SCRIPT_LINES, _SCRIPT_COLUMNS = 30, 200
_KNOWN_BY = {
    "executable": "the same executable",
    "script": "the same script",
    "batch-script": "the same batch script",
    "job-name": "jobs of the same name",
    "nothing": "programs that cannot be told apart",
}


def case_lines(file: CaseFile) -> Iterator[str]:
    case, job_id = file.case, file.leads[0].job_id
    gpus = f" and {figure(case.gpu_hours)} GPU-hours" * bool(case.gpu_hours)
    yield f"Case {case.id}, {case.state}: {case.user} ran {case.subject.name}"
    yield (
        f"{case.jobs:,} run{'s' * (case.jobs > 1)} of {_KNOWN_BY[case.subject.known_by]} held "
        f"{figure(case.core_hours)} core-hours{gpus}. The last ended at {moment(case.last_end)} UTC."
    )
    yield f"Jobs: {listing((lead.job_id for lead in file.leads), 10)}"
    if case.closed_by:
        yield f"{case.closed_by} {case.state} it at {moment(case.closed_at)} UTC: {case.closed_why}"
    for rule in file.rules:
        yield f"Rule {rule.id} is {rule.state}, and was made to last until {moment(rule.expires)} UTC."
    if case.confirmed_before:
        yield "Another case of this program has been confirmed as abuse."
    is_of_cards = file.verdict and file.verdict["reason"] == "gpu-integer"
    score = "" if is_of_cards else f", with the score {score_text(file.leads[0].score)}"
    yield from ("", f"Job {job_id} has the most against it{score}.")
    if file.verdict:
        yield why(file.verdict)
        others = (one for one in file.verdict["findings"] if one["kind"] not in ("signature", file.verdict["reason"]))
        yield from (f"  {one['kind']}: {one['text']}" for one in others)
    if file.ran:
        facts = what_ran(file.ran)
        width = max((len(label) for label, _ in facts), default=0)
        yield from ("", *(f"  {label:{width}}  {text}" for label, text in facts))
        yield from _script(file.ran.submission.script.splitlines(), case.id)
    yield from ("", REMINDER, f"  aad explain {job_id}")
    if case.state == "open":
        yield from (f'  aad cases {verb} {case.id} --why "..."' for verb in ("allow", "confirm"))
    yield f"  aad cases export {case.id} --out case-{case.id}"


def _script(lines: list[str], case_id: int) -> Iterator[str]:
    if lines:
        yield from ("", "Its batch script:")
        yield from (f"  | {line.expandtabs()[:_SCRIPT_COLUMNS]}" for line in lines[:_SCRIPT_LINES])
    if len(lines) > _SCRIPT_LINES or any(len(line.expandtabs()) > _SCRIPT_COLUMNS for line in lines):
        yield f"  That is not all of it. `aad cases show {case_id} --format json` has the rest."
