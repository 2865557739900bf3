"""The status in Prometheus's text format, for node_exporter. It names no user and no job."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from aadhpc.admin.init.writing import write_with_mode
from aadhpc.admin.status import Status
from aadhpc.core.errors import InputError

_Labelled = list[tuple[dict[str, str], float]]


def write_textfile(path: Path, status: Status, cluster: str | None) -> None:
    """`cluster` keeps apart the files of several clusters on one host."""
    common = {"slurm_cluster": cluster} if cluster else {}
    lines = []
    for name, value, meaning in _gauges(status):
        if value is None:
            continue
        lines += [f"# HELP aadhpc_{name} {meaning}", f"# TYPE aadhpc_{name} gauge"]
        samples = value if isinstance(value, list) else [({}, value)]
        lines += [_sample(name, common | labels, number) for labels, number in samples]
    try:
        write_with_mode(path, "".join(f"{line}\n" for line in lines).encode(), 0o644)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(
            f"cannot write the textfile {path}: {error.strerror}; name a file in a folder that this user can write"
        ) from error


def _gauges(status: Status) -> Iterator[tuple[str, float | _Labelled | None, str]]:
    has_spool = status.backlog is not None
    worker = (status.worker.at if status.worker else 0) if has_spool else None
    sweep = status.sweep.at if status.sweep else 0
    decided, obstacle = status.decided, status.decided.obstacle
    advice: _Labelled | None = [({"reason": obstacle.reason, "remedy": obstacle.remedy}, 1)] if obstacle else None
    yield "status_timestamp_seconds", status.at, "When these figures were taken."
    yield "backlog_jobs", status.backlog, "Jobs in the spool."
    yield "oldest_waiting_seconds", status.oldest_waiting if has_spool else None, "How long the oldest has been there."
    yield "failing_jobs", len(status.failing), "Jobs that have failed to be scored, and will be tried again."
    yield "set_aside_jobs", len(status.set_aside), "Jobs of the last day that were given up on."
    yield "pending_comments", status.pending_comments, "Verdicts whose comment has yet to be written."
    yield "recent_errors", len(status.errors), "Errors in the last day, of which only the newest are kept."
    yield "worker_last_seen_timestamp_seconds", worker, "The worker's last sign of life; 0 if there has been none."
    yield "sweep_last_finished_timestamp_seconds", sweep, "When a sweep last finished; 0 if none has."
    yield "verdicts", _by("verdict", status.verdicts.items()), "Jobs that ended in the last day, by verdict."
    yield "scorable_jobs", decided.scorable, "Those of them that ran, were long enough, and are not exempt."
    yield "coverage_ratio", status.coverage, "The share of the scorable jobs that are not unscored."
    yield "decided_ratio", decided.share, "The share of the scorable jobs that are normal or suspect."
    yield "undecided_jobs", _by("reason", decided.others.items()) or None, "The other scorable jobs, by reason."
    yield "undecided_info", advice, "The commonest of those reasons, and what to do about it."
    yield "suspect_ratio", status.suspect_rate, "The share of the last day's scored jobs that are suspect."
    yield "backup_age_seconds", status.backup_age, "Since the end of the archive's newest complete day."


def _by(label: str, counts: Iterable[tuple[str, int]]) -> _Labelled:
    return [({label: text}, count) for text, count in counts]


def _sample(name: str, labels: Mapping[str, str], value: float) -> str:
    pairs = ",".join(f"{label}={json.dumps(text, ensure_ascii=False)}" for label, text in labels.items())
    number = "+Inf" if math.isinf(value) else round(value, 6)
    return f"aadhpc_{name}{{{pairs}}} {number}" if pairs else f"aadhpc_{name} {number}"
