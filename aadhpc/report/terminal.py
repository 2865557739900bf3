"""An explanation as lines of text, with sparklines. The caller escapes what users wrote."""

import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.report import wording
from aadhpc.report.wording import against, amount, fixed_unit, score_text, usual_range
from aadhpc.review.explanation import Explanation
from aadhpc.review.sketch import Sketch

BLOCKS, ASCII_BLOCKS = "▁▂▃▄▅▆▇█", "_.-:=+*#"

_SPARK_COLUMNS = 60
_TEXT_COLUMNS = 100


def explanation_lines(explanation: Explanation, blocks: str, review: Sequence[str] = ()) -> Iterator[str]:
    """`review` has lines on what the store holds about the job. They come before the model's figures."""
    verdict, job, record = explanation.verdict, explanation.verdict.job, explanation.verdict.as_record()
    why = wording.why(record, explanation)
    yield f"Job {job.job_id}: {wording.outcome(record)}"
    whose = [("Name", job.name), ("User", job.user), ("Account", job.account)]
    whose.append(("Started", "" if job.start is None else f"{wording.moment(job.start)} UTC"))
    yield from _table(
        [row for row in (*whose, *(wording.what_ran(verdict.evidence) if verdict.evidence else ())) if row[1]]
    )
    yield from paragraph([why])
    if findings := [(one.kind, one.text) for one in verdict.findings if one.text.lower() not in why.lower()]:
        yield from ("", *_table(findings))
    yield from review
    if verdict.verdict == "suspect":
        yield from paragraph([wording.REMINDER])
    facts = [("Model", f"{verdict.model}, with a threshold of {explanation.threshold:g}")] * bool(verdict.model)
    if facts := facts + [("Detail", verdict.detail)] * (verdict.detail.lower() not in why.lower()):
        yield from ("", *_table(facts))
    if others := wording.other_models(record):
        yield from paragraph(others)
    yield from paragraph(wording.where(explanation))
    for sketch in explanation.sketches:
        yield ""
        yield f"{explanation.node}, {wording.moment(sketch.start)} to {wording.moment(sketch.end)} UTC"
        yield from _table(list(_sparklines(explanation, sketch, blocks)))
    if explanation.stretch:
        yield ""
        yield from _table(list(_metrics(explanation)))
        yield from paragraph(wording.legend(explanation))
    if explanation.similar:
        yield from paragraph(["The labelled jobs that are most like the stretch:"])
        rows = [
            [*wording.similar_job(one, job.cluster), one.label, f"{one.distance:.2f}"] for one in explanation.similar
        ]
        yield from _table([["what", "from", "label", "distance"], *rows])
    for note in explanation.notes:
        yield from paragraph([note])


def sparkline(values: Floats, low: float, high: float, blocks: str) -> str:
    """A blank stands for missing data."""
    heights = np.clip((values - low) / (high - low or 1) * len(blocks), 0, len(blocks) - 1)
    return "".join(" " if np.isnan(height) else blocks[int(height)] for height in heights)


def _sparklines(explanation: Explanation, sketch: Sketch, blocks: str) -> Iterator[list[str]]:
    firsts = np.arange(_SPARK_COLUMNS) * len(sketch.mean) // _SPARK_COLUMNS
    known = ~np.isnan(sketch.mean)
    counts = np.add.reduceat(known, firsts, dtype=float)
    means = np.add.reduceat(np.where(known, sketch.mean, 0), firsts) / np.where(counts, counts, np.nan)
    for channel in explanation.shown:
        finding, values = explanation.metrics[channel], means[:, channel]
        if finding.samples and known[:, channel].any():
            # From zero, or noise in a steady metric would look like activity.
            low, high = min(np.nanmin(values), 0), max(np.nanmax(values), 0)
            yield [
                finding.name,
                sparkline(values, low, high, blocks),
                f"{amount(low, finding.unit) if low else 0} to {amount(high, finding.unit)} {fixed_unit(finding.unit)}",
            ]
        else:
            yield [finding.name, "", "no samples"]
    if stretch := explanation.stretch:
        yield ["score", sparkline(np.fmax.reduceat(sketch.scores, firsts), 0, 1, blocks), "0 to 1"]
        edges = np.linspace(sketch.start, sketch.end, _SPARK_COLUMNS + 1)
        inside = (edges[1:] > stretch.start) & (edges[:-1] < stretch.end)
        yield ["stretch", "".join(np.where(inside, "^", " ")), ""]


def _metrics(explanation: Explanation) -> Iterator[list[str]]:
    yield ["metric", "level", "normal level", "change", "normal change", "swapped", "effect"]
    for finding in (explanation.metrics[channel] for channel in explanation.shown):
        unit = finding.unit
        yield [
            f"{finding.name} ({unit})" if fixed_unit(unit) else finding.name,
            f"{amount(finding.level, unit)} {against(finding.level, finding.normal_level, unit)}".strip(),
            usual_range(finding.normal_level, unit),
            f"{amount(finding.change, unit)} {against(finding.change, finding.normal_change, unit)}".strip(),
            usual_range(finding.normal_change, unit),
            score_text(finding.swapped_score),
            "-" if finding.effect is None else f"{finding.effect:+.2f}",
        ]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        yield f"  {'  '.join([*map(str.ljust, cells, widths), last])}".rstrip(" ")


def paragraph(sentences: Sequence[str]) -> Iterator[str]:
    yield ""
    yield from textwrap.wrap(" ".join(sentences), _TEXT_COLUMNS, break_long_words=False, break_on_hyphens=False)
