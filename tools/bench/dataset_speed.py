"""Building a dataset from an archive, against Algorithm 4 of Berti's thesis on the same generated day.

The day has the thesis's size: 18 nodes and its 8 metrics, with four jobs a node.
"""

import contextlib
import re
from pathlib import Path
from statistics import median

import pandas as pd

from aadhpc import open_source
from aadhpc.core.metrics import SeriesSpec
from aadhpc.telemetry.presets import PRESETS
from aadhpc.testbed.generated.davide import davide_recording
from aadhpc.testbed.generated.thesis_archive import write_metrics
from aadhpc.testbed.samples import make_job
from aadhpc.training.dataset import write_dataset
from aadhpc.training.labels import Label
from tools.bench.measure import AAD, cost_of, scratch_folder, seconds_of

DAY, MIDNIGHT = "2019-12-20", 1_576_796_400  # in Rome
NODES = [f"davide{number}" for number in range(17, 35)]
JOBS = [
    make_job(20_000, [node], MIDNIGHT + turn * 21_600, job_id=f"{node[-2:]}{turn}")
    for node in NODES
    for turn in range(4)
]
SPEC = SeriesSpec(*PRESETS["davide"])


def algorithm_4(backups: Path, out: Path) -> None:
    """As in the thesis's script: pandas's zoned timestamps, a row at a time, into a CSV file for each stream."""
    for path in backups.glob("Metrics/*/*.parquet"):
        rows = pd.read_parquet(path)
        rows["timestamp"] = pd.to_datetime(rows["timestamp"], utc=True).dt.tz_convert("Europe/Rome")
        tags = [tag for tag in ("cmp", "occ", "id") if tag in rows]
        for node in NODES:
            spans = [
                (job.job_id, *(pd.Timestamp(time, unit="s", tz="Europe/Rome") for time in job.span))
                for job in JOBS
                if node in job.nodes
            ]
            of_node = rows[rows["node"] == node].sort_values("timestamp")
            with contextlib.ExitStack() as opened:
                files = {}
                for time, value, *labels in zip(
                    *(of_node[name] for name in ("timestamp", "value", *tags)), strict=True
                ):
                    for job_id, start, end in spans:
                        if start <= time < end:
                            name = "_".join([path.stem, job_id, node, *labels])
                            if name not in files:
                                files[name] = opened.enter_context((out / f"{name}.csv").open("w"))
                            files[name].write(f"{time},{value}\n")


def build(archive: Path, out: Path) -> None:
    write_dataset(out, open_source(archive), SPEC, [(job, Label("normal")) for job in JOBS])


def bytes_read_from(archive: Path, out: Path) -> int:
    """Counted by the kernel, for this process, less what comes back from the temporary file."""
    from aadhpc.telemetry.files import point_store

    def counter() -> int:
        return int(re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())[0])

    kept, point_store.KEPT_IN_MEMORY = point_store.KEPT_IN_MEMORY, 1 << 40
    before = counter()
    build(archive, out)
    point_store.KEPT_IN_MEMORY = kept
    return counter() - before


with scratch_folder() as folder:
    recording = [pair for seed, node in enumerate(NODES) for pair in davide_recording(node, MIDNIGHT, 86_400, seed)]
    write_metrics(folder / "thesis", recording)
    flags = ("--day", DAY, "--timezone", "Europe/Rome", "--no-jobs", "--out", folder / "archive")
    cost_of(AAD, "backup", "--source", folder / "thesis", *flags)
    (folder / "csv").mkdir()
    baseline = seconds_of(lambda: algorithm_4(folder / "thesis", folder / "csv"))
    print(f"{sum(len(one.times) for _, one in recording):,} points, {len(JOBS)} jobs; Algorithm 4: {baseline:.1f} s")
    for name in ("archive", "thesis"):
        ours = median(seconds_of(lambda name=name: build(folder / name, folder / "dataset")) for _ in range(5))
        size = sum(path.stat().st_size for path in (folder / name).rglob("*.parquet"))
        print(
            f"from the {name} layout: {ours:.2f} s, {baseline / ours:.0f}× faster (target: 50×); "
            f"read {bytes_read_from(folder / name, folder / 'dataset') / size:.2f}× the files' size"
        )
