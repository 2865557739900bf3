"""What the worker spends on a job, against reading its data and running the network alone.

    python -m tools.bench.worker_cost [WIDEST]

The telemetry is generated: 8 hours of the `davide` preset's 18 channels on each node. It is read from a real KairosDB
and from an archive, and scored by a network of the default recipe, barely trained. WIDEST is 1000 nodes by default,
which takes 2 GB of TMPDIR.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, date, timedelta
from functools import lru_cache
from pathlib import Path
from statistics import median

import numpy as np

from aadhpc import Job, load_model, open_source, score_job
from aadhpc.backup.run import Backup, prepare_archive
from aadhpc.backup.selection import select
from aadhpc.core.metrics import Metric
from aadhpc.learning.windows import cut_windows
from aadhpc.scoring.model import Model
from aadhpc.store.verdicts import VerdictStore
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.presets import PRESETS
from aadhpc.telemetry.source import Points, Source, Store
from aadhpc.testbed.generated.davide import davide_recording
from aadhpc.testbed.servers.kairosdb import start_kairosdb
from tools.bench.measure import AAD, cost_of, scratch_folder

FIRST_DAY, MIDNIGHT = date(2019, 12, 20), 1_576_800_000
EIGHT_HOURS = 8 * 3600
RUNS = 15


def job_of(nodes: int, seconds: int = EIGHT_HOURS, raw_id: int = 1) -> Job:
    names = tuple(f"davide{number}" for number in range(nodes))
    return Job(str(raw_id), str(raw_id), names, MIDNIGHT, MIDNIGHT + seconds, state="COMPLETED")


@lru_cache(16)
def recording(variant: int, seconds: int) -> list:
    return [stream for _, stream in davide_recording("", MIDNIGHT, seconds, variant, steady=bool(variant % 2))]


class Generated(Store):
    """One job's telemetry, for aad-backup to copy."""

    location = "generated"

    def __init__(self, job: Job) -> None:
        self._job = job

    def metric_names(self) -> list[str]:
        return [metric.name for metric in PRESETS["davide"].metrics]

    def nodes_with(self, metric: Metric, start: float, end: float) -> tuple[str, ...]:
        return self._job.nodes

    def read(self, *_: object) -> Iterator:
        raise NotImplementedError("a backup only scans")

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        for number, name in enumerate(self._job.nodes):
            for stream in recording(number % 16, int(self._job.end - self._job.start)):
                inside = slice(*stream.times.searchsorted([start, end]))
                if stream.metric == metric.name:
                    yield Points(
                        name, stream.tags, stream.times[inside].astype(np.int64) * 10**6, stream.values[inside]
                    )


def archive_of(job: Job, folder: Path) -> Path:
    archive = folder / f"archive-{len(job.nodes)}-{job.end:.0f}"
    if not archive.exists():
        prepare_archive(archive)
        backup = Backup(Generated(job), None, archive, UTC, select([], "davide"))
        for day in range(int(job.end - job.start) // 86_400 + 1):
            assert backup.back_up(FIRST_DAY + timedelta(day), revisit=False).state == "complete"
    return archive


def train(folder: Path) -> Path:
    rows = (f"{n},davide{n},{MIDNIGHT},{MIDNIGHT + EIGHT_HOURS},{('normal', 'abuse')[n % 2]}\n" for n in range(12))
    (table := folder / "labelled.csv").write_text("job_id,nodes,start,end,label\n" + "".join(rows))
    inputs = ("--source", archive_of(job_of(12), folder), "--jobs", table, "--labels", table, "--preset", "davide")
    cost_of(AAD, "dataset", *inputs, "--out", folder / "dataset")
    cost_of(AAD, "train", folder / "dataset", "--batches", 20, "--out", folder / "model")
    return folder / "model"


def network_inputs(source: Source, job: Job, model: Model) -> list[np.ndarray]:
    """The batches that scoring gives the network."""
    batches: list[np.ndarray] = []

    def record(batch: np.ndarray) -> np.ndarray:
        batches.append(batch)
        return model.predict(batch)

    settings, recorder = model.settings, Model(model.id, model.settings, record, {})
    for node in job.nodes:
        for windows in cut_windows(assemble(source, job, node, settings.series), settings.window, 1):
            recorder.logits(windows.values)
    return batches


def compare(name: str, source_for_run: Callable[[], Source], model: Model, store: VerdictStore) -> None:
    """The two are run in turn, and each pair gives a ratio. CPU time is this process's, without a server's."""
    batches, runs = network_inputs(source_for_run(), job_of(1), model), []

    def alone(source: Source, job: Job) -> None:
        list(source.read(job, job.nodes[0], model.settings.series.metrics, job.start, job.end))
        for batch in batches:
            model.predict(batch)

    def whole(source: Source, job: Job) -> None:
        store.add(verdict := score_job(job, source, model))
        assert verdict.score is not None, verdict

    for _ in range(RUNS):
        job, costs = job_of(1, raw_id=time.monotonic_ns()), []
        for work in (alone, whole):
            source, began = source_for_run(), np.array([time.perf_counter(), time.process_time()])
            work(source, job)
            costs.append([time.perf_counter(), time.process_time()] - began)
        runs.append(costs)
    for clock, (least, ours) in zip(("wall", "CPU"), np.array(runs).T, strict=True):
        print(
            f"{name}, {clock} time: {median(ours) * 1e3:.0f} ms a job, {median(least) * 1e3:.0f} ms alone, "
            f"ratio {median(ours / least):.2f} (target: at most 1.5)"
        )


def scale(name: str, location: object, job: Job, model: Path, folder: Path) -> None:
    """In a process of its own, for the sake of the peak."""
    nodes, seconds, result = len(job.nodes), int(job.end - job.start), folder / "seconds.json"
    cost = cost_of(sys.executable, "-m", __spec__.name, "--score", location, model, nodes, seconds, result)
    each = json.loads(result.read_text()) / nodes / (seconds / EIGHT_HOURS)
    print(
        f"{name}, {nodes} nodes, {seconds // 3600} h: {each * 1e3:.0f} ms of CPU for 8 hours of a node, "
        f"peak {cost.megabytes:.0f} MB (target: under 400 MB)"
    )


def score_once(location: str, model_folder: str, nodes: str, seconds: str, result: str) -> None:
    model = load_model(model_folder)
    score_job(job_of(1, 600), open_source(location), model)  # loads the libraries
    source, began = open_source(location), time.process_time()
    assert score_job(job_of(int(nodes), int(seconds)), source, model).coverage == 1
    Path(result).write_text(json.dumps(time.process_time() - began))


def main(widest: int) -> None:
    with scratch_folder() as folder, VerdictStore(folder / "verdicts.db") as store:
        model, long_job = train(folder), job_of(1, 10 * EIGHT_HOURS)
        # A new source for each run, because an archive keeps what it has read.
        compare("archive", lambda: open_source(archive_of(job_of(1), folder)), load_model(model), store)
        for job in (*(job_of(nodes) for nodes in (1, 10, 100, 1000) if nodes <= widest), long_job):
            scale("archive", archive_of(job, folder), job, model, folder)
        (folder / "kairosdb").mkdir()
        with start_kairosdb("1.3", folder / "kairosdb") as server:
            for stream in recording(0, EIGHT_HOURS):
                server.load([("davide0", stream)])
            source = open_source(server.location)
            compare("KairosDB", lambda: source, load_model(model), store)
            scale("KairosDB", server.location, job_of(1), model, folder)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--score"]:
        score_once(*sys.argv[2:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 1000)
