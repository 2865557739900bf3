"""One case's evidence, as a folder for someone who must see nothing of anybody else."""

import hashlib
import itertools
import json
import logging
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from aadhpc import __version__
from aadhpc.core.errors import AadError, InputError, UnavailableError, listing
from aadhpc.core.files import atomic_folder, sha256_of
from aadhpc.core.job import TEXT_FIELDS, TIME_FIELDS, Job
from aadhpc.core.manifest import write_manifest
from aadhpc.core.text import printable
from aadhpc.core.times import iso
from aadhpc.report.pages import file_stem, templates
from aadhpc.report.wording import difference
from aadhpc.review.cases import as_record, file_of
from aadhpc.review.explainer import Explainer
from aadhpc.review.explanation import Explanation
from aadhpc.scoring.judging import model_for_job, series_of
from aadhpc.scoring.neighbours import Neighbours, find_neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.site import Site
from aadhpc.store.cases import Case, Cases, Lead
from aadhpc.store.search import Search
from aadhpc.store.verdicts import VerdictStore
from aadhpc.telemetry.tallies import with_gaps

VERSION = 1
MANIFEST, CHECKSUMS, PAGE = "aad-case.json", "SHA256SUMS", "index.html"

CsvWriter = Callable[[Path, Iterable[Mapping[str, Any]]], None]

_MOST_JOBS, _MOST_SCRIPTS, _MOST_ROWS, _JOBS_ON_PAGE = 1000, 100, 100_000, 100
# Slurm's times for a neighbour can be a little off, and so can a node's clock.
_MARGIN_SECONDS = 5
# The one remark in a verdict's detail that can speak of other people.
_NEIGHBOURS = re.compile(r"(?<=also show the work of )job [^;]*")

log = logging.getLogger(__name__)


class Manifest(msgspec.Struct, frozen=True):
    """`left_out` has a sentence on each thing that the folder lacks."""

    version: int
    made_at: float
    aadhpc: str
    case: int
    left_out: list[str]


def export_case(
    out: Path, site: Site, store: VerdictStore, case: Case, *, series: int, message: bool, write_csv: CsvWriter
) -> Manifest:
    """The first `series` jobs get their series. Whatever cannot be had is said, and stops nothing."""
    # An earlier export is evidence, and its files must not be mixed with another case's.
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists; choose a new or empty folder")
    with atomic_folder(out, MANIFEST, mode=0o700) as draft:
        export = _Export(draft, site, store, case)
        export.write_records()
        export.write_evidence()
        export.write_series(series, write_csv)
        if message:
            draft_text = templates().get_template("message.txt").render(case=case, leads=export.leads)
            (draft / "message.txt").write_text(f"{draft_text}\n", encoding="utf-8")
        export.write_page()
        manifest = Manifest(VERSION, round(time.time()), __version__, case.id, export.left_out)
        write_manifest(draft / MANIFEST, manifest)
        files = sorted(path for path in draft.rglob("*") if path.is_file())
        (draft / CHECKSUMS).write_text("".join(f"{sha256_of(path)}  {path.relative_to(draft)}\n" for path in files))
        if out.exists():
            out.chmod(0o700)
    return manifest


class _Export:
    """An error's own words go to the log and not into the folder, because they can quote another job's record."""

    def __init__(self, folder: Path, site: Site, store: VerdictStore, case: Case) -> None:
        self._folder, self._site, self._case, self._store = folder, site, case, store
        self._file, self._cases = file_of(store, case), Cases(store)
        self.leads = self._file.leads
        self.left_out: list[str] = []
        self._jobs: dict[str, Job] = {}
        if (more := len(self.leads) - _MOST_JOBS) > 0:
            self._say(
                f"Accounting records, identities and scripts are those of the {_MOST_JOBS:,} jobs with most against "
                f"them. The other {more:,} have only their verdicts"
            )

    def write_records(self) -> None:
        (self._folder / "case.json").write_text(json.dumps(as_record(self._case), indent=1) + "\n")
        # Another run, even another person's, can have the same job id.
        every, leads = {lead.run for lead in self.leads}, self.leads[:_MOST_JOBS]
        search = Search(job_ids=tuple({lead.job_id for lead in self.leads}), with_superseded=True)
        verdicts = [stored for stored in self._store.find(search) if stored.run in every]
        self._write_lines(
            "verdicts.jsonl",
            (_own(one.record) | {"scored_at": iso(one.scored_at), "current": bool(one.current)} for one in verdicts),
        )
        runs = {lead.run for lead in leads}
        try:
            found = self._site.job_records(()).runs_of(sorted({v.record["raw_id"] for v in verdicts if v.run in runs}))
        except (AadError, OSError) as error:
            log.warning("%s", error)
            self._say("There are no accounting records, series or plots, because accounting could not be read")
            return
        self._jobs = {job.key: job for job in found if job.key in runs}
        self._write_lines("jobs.jsonl", map(_accounting_record, self._jobs.values()))
        self._lacking("Accounting no longer has the record of", [lead for lead in leads if lead.run not in self._jobs])

    def write_evidence(self) -> None:
        identities, scripts = [], set[str]()
        unknown, unseen, scriptless, too_many = (list[Lead]() for _ in range(4))
        for lead in self.leads[:_MOST_JOBS]:
            if not (evidence := self._cases.evidence(lead.run)):
                unknown.append(lead)
                continue
            script = evidence.submission.script.encode()
            name = f"scripts/{hashlib.sha256(script).hexdigest()[:12]}.txt"
            if not script:
                scriptless.append(lead)
            elif name not in scripts and len(scripts) == _MOST_SCRIPTS:
                too_many.append(lead)
            elif name not in scripts:
                self._path(name).write_bytes(script)
                scripts.add(name)
            if not evidence.executables:
                unseen.append(lead)
            identity = {"job_id": lead.job_id, "run": lead.run, **msgspec.to_builtins(evidence)}
            identity["submission"]["script"] = name if name in scripts else None
            identities.append(identity)
        self._write_lines("identities.jsonl", identities)
        self._lacking("Nothing is stored on what was run by", unknown)
        self._lacking("No probe identified the programs of", unseen)
        self._lacking("No batch script is stored for", scriptless)
        self._lacking(f"Only {_MOST_SCRIPTS} different batch scripts are included, and not that of", too_many)

    def write_series(self, count: int, write_csv: CsvWriter) -> None:
        leads = [lead for lead in self.leads if lead.run in self._jobs]
        self._lacking(f"Series were asked for of {count:,} jobs (--series), and are left out for", leads[count:])
        unread, empty, shared, cut_short = (list[Lead]() for _ in range(4))
        for place, lead in enumerate(leads[:count]):
            path = self._path(f"series/{file_stem(lead.job_id, lead.run)}.csv")
            try:
                job = self._jobs[lead.run]
                pair, neighbours = self._pair_of(job)
                rows = _rows(job, pair, neighbours)
                if first := next(rows, None):
                    write_csv(path, itertools.chain([first], itertools.islice(rows, _MOST_ROWS - 1)))
                if next(rows, None):
                    cut_short.append(lead)
                if _was_shared(job, neighbours):
                    shared.append(lead)
                elif not first:
                    empty.append(lead)
            except AadError as error:
                log.warning("job %s: %s", lead.job_id, error)
                path.unlink(missing_ok=True)
                # The others would each wait out a time limit too.
                unread += leads[place:count] if isinstance(error, UnavailableError) else [lead]
                if isinstance(error, UnavailableError):
                    break
        self._lacking("The telemetry could not be read for", unread)
        self._lacking("There is no telemetry for", empty)
        self._lacking("A node's metrics are left out while other jobs were on it, which concerns", shared)
        self._lacking(f"The series ends after {_MOST_ROWS:,} rows for", cut_short)

    def write_page(self) -> None:
        file, job = self._file, self._jobs.get(self.leads[0].run)
        file = file._replace(verdict=file.verdict and _own(file.verdict))
        explanation, notes = self._explain(job) if job else None, []
        if file.verdict and explanation:
            notes = list(filter(None, [difference(file.verdict, explanation.verdict), *explanation.notes]))
        values: dict[str, object] = {
            "case": self._case,
            "file": file,
            "job": job,
            "explanation": explanation,
            "notes": notes,
        }
        files = {path.relative_to(self._folder).parts[0] for path in self._folder.rglob("*") if path.is_file()}
        values |= {"leads": self.leads[:_JOBS_ON_PAGE], "left_out": self.left_out, "files": files, "pages": ""}
        (self._folder / PAGE).write_text(templates().get_template("export.html").render(values), encoding="utf-8")

    def _explain(self, job: Job) -> Explanation | None:
        try:
            _, neighbours = self._pair_of(job)
            if _was_shared(job, neighbours):
                self._say("The page has no plots, because they would also show other jobs' work")
                return None
            explanation = Explainer(self._site.scorer(diagnose=False)).explain(job, neighbours)
        except AadError as error:
            log.warning("job %s gets no plots: %s", job.job_id, error)
            self._say("The page has no plots, because the telemetry could not be read")
            return None
        if not explanation.sketches:
            self._say("The page has no plots, because there is no telemetry to draw")
        return replace(explanation, similar=())

    def _pair_of(self, job: Job) -> tuple[Pair, Neighbours]:
        """The one that decides on the job today, and the other jobs that show in its metrics."""
        neighbours = find_neighbours([job], self._site.job_records())
        pair = self._site.scorer(diagnose=False).decide(job, neighbours).pair
        return pair, pair.heeded(neighbours)

    def _lacking(self, what: str, leads: Sequence[Lead]) -> None:
        if leads:
            self._say(f"{what} job{'s' * (len(leads) > 1)} {listing(lead.job_id for lead in leads)}")

    def _say(self, sentence: str) -> None:
        self.left_out.append(f"{printable(sentence)}.")

    def _write_lines(self, name: str, records: Iterable[Mapping[str, Any]]) -> None:
        with self._path(name).open("w", encoding="ascii") as file:
            file.writelines(f"{json.dumps(record)}\n" for record in records)

    def _path(self, name: str) -> Path:
        (self._folder / name).parent.mkdir(exist_ok=True)
        return self._folder / name


def _own(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"detail": _NEIGHBOURS.sub("other jobs", record["detail"])}


def _accounting_record(job: Job) -> dict[str, Any]:
    """Without the columns that aadhpc does not understand, since it cannot know whom they concern."""
    steps = [{"name": one.name, "nodes": one.nodes, "start": iso(one.start), "end": iso(one.end)} for one in job.steps]
    return (
        {key: getattr(job, key) for key in (*TEXT_FIELDS, "nodes", "cpus", "gpus", "cpu_seconds")}
        | {key: iso(getattr(job, key)) for key in TIME_FIELDS}
        | {"steps": steps}
    )


def _was_shared(job: Job, neighbours: Neighbours) -> bool:
    return any(neighbours.of(job, node).runs for node in job.nodes)


def _rows(job: Job, pair: Pair, neighbours: Neighbours) -> Iterator[dict[str, Any]]:
    """The series that the model reads, without the steps that have no sample or show another job."""
    if not job.span:
        return
    model = model_for_job(pair.model, pair.source, job)
    spec = model.settings.series
    for node, pieces in series_of(job, pair.source, model).items():
        company, margin = neighbours.of(job, node), spec.step + _MARGIN_SECONDS
        for piece in (with_gaps(piece, spec) for piece in pieces):
            alone = ~company.during(piece.times - margin, piece.times + margin)
            for at, values in zip(piece.times[alone].tolist(), piece.values[alone].tolist(), strict=True):
                cells = [None if math.isnan(value) else float(f"{value:.12g}") for value in values]
                if any(cell is not None for cell in cells):
                    yield {"node": node, "time": iso(at), **dict(zip(spec.channel_names, cells, strict=True))}
