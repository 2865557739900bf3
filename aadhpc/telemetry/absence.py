"""When a source has nothing for a job: what was looked for, and what the source has instead."""

import itertools
import math
import time
from collections.abc import Iterable, Mapping, Sequence

from aadhpc.core.archive import JOB_TAG
from aadhpc.core.errors import AadError, listing
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.core.times import HOUR, iso
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.source import Source, Store

# By which a time in the wrong zone is off: whole hours, or as in India and the middle of Australia.
_OFFSETS = tuple(sign * hours * HOUR for hours in (*range(1, 15), 3.5, 4.5, 5.5, 9.5, 10.5) for sign in (1, -1))
_SLACK = 60
_LOOKED_AT_SECONDS = 300
_STREAMS_LOOKED_AT = 200


def why_no_samples(source: Source, metrics: Sequence[Metric], jobs: Iterable[Job]) -> str:
    """A message about the first of these jobs that ran. One without an id stands for a stretch of time."""
    job = next((job for job in jobs if job.span and job.nodes), None)
    if job is None or job.span is None:
        return "none of the chosen jobs ran on a node, so no telemetry was looked for"
    start, end = job.span
    sought = f"{listing((metric.name for metric in metrics), 3)} on {listing(job.nodes, 3)}"
    message = f"{source.location} has no samples of {sought} from {iso(start)} to {iso(end)}"
    message += f", when job {job.job_id} ran" * bool(job.job_id)
    try:
        instead = _in_store(store, metrics[0], job) if (store := source.by_time) else source.instead_of(job)
    except AadError:  # which must not take the place of what is being explained
        instead = ""
    return f"{message}; {instead}" if instead else message


def why_nothing_between(
    source: Source,
    metrics: Sequence[Metric],
    nodes: Sequence[str] = (),
    start: float | None = None,
    end: float | None = None,
) -> str:
    """As `why_no_samples`, where nodes and times were chosen without jobs. What is left out stands for all."""
    if nodes and start and end:
        return why_no_samples(source, metrics, [Job("", "", tuple(nodes), start, end)])
    message = f"{source.location} has no samples of {listing((metric.name for metric in metrics), 3)}"
    message += f" on {listing(nodes, 3)}" * bool(nodes) + " in the chosen time"
    if not (store := source.by_time):
        return message
    first, last = store.time_span() or (start or (end or time.time()) - HOUR, end or time.time())
    known = store.nodes_with(metrics[0], first, last + 1)
    if known and not any(names_of(node, known) for node in nodes or filter(None, known)):
        return f"{message}; {_other_nodes(known)}"
    return f"{message}; {_other_times(store.time_span(), 'its samples')}".removesuffix("; ")


def _in_store(store: Store, metric: Metric, job: Job) -> str:
    """Only files are searched beyond the job's time, which would be a large query for a server."""
    start, end = job.span or (0, 0)
    reach = 0 if store.is_server else max(_OFFSETS) + HOUR
    any_stream = Metric(metric.name)
    known = store.nodes_with(any_stream, start - reach, end + reach)
    if not (own := next(filter(None, (names_of(node, known) for node in job.nodes)), None)):
        return _other_nodes(known) if known else _other_times(store.time_span(), "its samples") or "nor has any node"
    during = itertools.islice(
        store.scan(any_stream, start, min(end, start + _LOOKED_AT_SECONDS), own[0]), _STREAMS_LOOKED_AT
    )
    if tags := [points.tags for points in during]:
        return _other_tags(tags, metric, job)
    near = (
        [part.times[[0, -1]] / 1e6 for part in store.scan(any_stream, start - reach, end + reach, own[0])]
        if reach
        else []
    )
    if not near:
        return _other_times(store.time_span(), "its samples")
    span = min(first for first, _ in near), max(last for _, last in near)
    return _other_times(span, f"the nearest on {own[0]}") + _hint_of_zone(span, start, end)


def _other_nodes(known: Sequence[str]) -> str:
    if not (named := sorted(filter(None, known))):
        return "its series name no node; say in source.node_tag which tag does"
    return f"its nodes are {listing(map(repr, named))}"


def _other_times(span: tuple[float, float] | None, what: str) -> str:
    return f"{what} are from {iso(math.floor(span[0]))} to {iso(math.ceil(span[1]))}" if span else ""


def _other_tags(found: Sequence[Mapping[str, str]], metric: Metric, job: Job) -> str:
    """A table or an archive calls its tag of jobs `job_id`, whatever the metric says."""
    wanted = metric.filters(job)
    if any(JOB_TAG in tags for tags in found):
        wanted = metric.filters() | {JOB_TAG: job.tag_ids}
    for tag, values in wanted.items():
        if (seen := {tags.get(tag, "") for tags in found}).isdisjoint(values):
            has = f"{tag} {listing(map(repr, sorted(seen)))}" if any(seen) else f"no tag {tag}"
            return f"at that time it has {has}, and {' or '.join(map(repr, values))} was looked for"
    return ""


def _hint_of_zone(span: tuple[float, float], start: float, end: float) -> str:
    """Only if the samples are about as long as the job, and lie a zone's offset from it."""
    least, most = sorted((span[0] - start, span[1] - end))
    fitting = [offset for offset in _OFFSETS if least - _SLACK <= offset <= most + _SLACK]
    if len(fitting) != 1 or most - least > HOUR:
        return ""
    return f", which is {abs(fitting[0]) / HOUR:g} h {'later' if fitting[0] > 0 else 'earlier'}; check --timezone"
