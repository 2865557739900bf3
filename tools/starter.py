"""Rebuild the starter models from the recordings, and their figures in the cards: python -m tools.starter."""

import csv
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from aadhpc import read_jobs
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.core.series import Floats
from aadhpc.learning.mix import Layout
from aadhpc.scoring.model import MANIFEST, NETWORK, load_model
from aadhpc.scoring.reference import RECORDED, REFERENCE
from aadhpc.telemetry.presets import describe_exporter_metric
from aadhpc.testbed.checkout import OWN_MODEL, PROBE_RECORDINGS
from aadhpc.training import dataset as datasets
from aadhpc.training.card import card_facts
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.folds import SPLIT, Split, split_jobs
from aadhpc.training.mix_sampler import parts_of
from aadhpc.training.recipe import Recipe
from aadhpc.training.train import Choices, choose_recipe, train
from tools.programs import DEMO_FAMILIES

STARTER = Path(__file__).resolve().parents[1] / "model"
# For the recordings' own detector, which fits its data more closely than the default. Among so many look-alikes, that
# one is too unsure of the decoys that it knows to find them in the middle of another job.
DETECTOR_RECIPE = Recipe(
    filters=12,
    dropout=0.1,
    head_units=64,
    learning_rate=1e-2,
    batches=1500,
    gain_spread=0.1,
    swap_chance=0.1,
    noise_chance=0,
    discount_repeats=False,
    coarsest_step=30,
)
# Small, as its inputs already say most of what there is to know.
SHAPE_RECIPE = Recipe(
    filters=6, kernel_size=3, dropout=0.1, head_units=24, batch_size=128, coarsest_step=30, by_shape=True
)
# The cards say what other thresholds would give.
THRESHOLDS = {"shape": 0.3, "detector": 0.7, "probe": 0.8}
LEAST_RECOGNISED = 0.05
# For each profile column that jobstats has too, the metric there and the factor between their units.
AS_JOBSTATS = {"CPUTime": ("cgroup_cpu_user_seconds", 1), "RSS": ("cgroup_memory_rss_bytes", 1024)}
# The long recordings ran under `aad campaign`, whose supervisor adds this to RSS, the second channel.
SUPERVISOR_KIB = 9000
BEGIN, END = "<!-- written by make model -->\n", "<!-- end -->\n"


def starter_datasets(folder: Path, preset: str = "slurm-profile", *, per_core: bool = False) -> list[Path]:
    """Of the short recordings, and of the long ones."""
    built = []
    for recordings, group in ((STARTER / "recordings", "program"), (STARTER / "recordings/long", "group")):
        built.append(folder / f"{preset}-{recordings.name}")
        flags = ["--source", recordings / "profile", "--jobs", recordings / "sacct.txt", "--timezone", "UTC"]
        flags += ["--labels", recordings / "labels.csv", "--group-column", group, "--step", "1", "--out", built[-1]]
        flags += ["--metrics", ",".join(AS_JOBSTATS)] * (preset == "jobstats")
        subprocess.run([sys.executable, "-m", "aadhpc", "dataset", *flags], check=True, capture_output=True)
        if recordings.name == "long":
            _edit_values(built[-1], lambda values: np.maximum(values - np.eye(values.shape[1])[1] * SUPERVISOR_KIB, 0))
        if preset == "jobstats":
            _rename_for_jobstats(built[-1])
        if per_core:
            _for_each_core(built[-1])
    return built


def _rename_for_jobstats(dataset: Path) -> None:
    names, factors = zip(*AS_JOBSTATS.values(), strict=True)
    manifest = _manifest_of(dataset)
    spec = replace(manifest.series, metrics=tuple(map(describe_exporter_metric, names)))
    write_manifest(dataset / datasets.MANIFEST, replace(manifest, series=spec))
    _edit_values(dataset, lambda values: values * factors)


def _for_each_core(folder: Path) -> None:
    """Makes each job of a dataset one of a single core on each node."""
    manifest = _manifest_of(folder)
    cores = [job.job.cpus_a_node for job in manifest.jobs for series in job.series for _ in range(series.steps)]
    _edit_values(folder, lambda values: values / np.array(cores)[:, None])
    jobs = [replace(job, cpus=len(job.series)) for job in manifest.jobs]
    write_manifest(folder / datasets.MANIFEST, replace(manifest, jobs=jobs))


def _manifest_of(folder: Path) -> datasets.Manifest:
    return read_manifest(folder / datasets.MANIFEST, datasets.Manifest, newest=datasets.VERSION, what="dataset", fix="")


def _edit_values(dataset: Path, edit: Callable[[Floats], Floats]) -> None:
    values = np.fromfile(dataset / datasets.VALUES, "<f4").reshape(-1, len(Dataset(dataset).spec.channel_names))
    edit(values).astype("<f4").tofile(dataset / datasets.VALUES)


def build(preset: str, recipe: Recipe, out: Path) -> None:
    """A fifth of the short recordings is held out for the tests. Each long one is its program's only run."""
    threshold = THRESHOLDS["shape" if recipe.by_shape else "detector"]
    choices = Choices(recipe, "job", seed=0, false_alarms=0.1, threshold=threshold)
    with tempfile.TemporaryDirectory() as scratch:
        short, long = starter_datasets(Path(scratch), preset, per_core=recipe.by_shape)
        dataset, held_out = Dataset(short, long), split_jobs(Dataset(short).examples, "job", 0, None).test
        split = Split([example for example in dataset.examples if example not in held_out], [], held_out)
        train(dataset, Path(scratch, preset), choices, lambda *_: None, split)
        _copy_model(Path(scratch, preset), out)


def probe_dataset(folder: Path, recordings: Path = PROBE_RECORDINGS) -> Dataset:
    flags = ["--source", recordings, "--jobs", recordings / "jobs.csv", "--labels", recordings / "jobs.csv"]
    flags += ["--group-column", "family", "--step", "0.25", "--out", folder / "probe"]
    subprocess.run([sys.executable, "-m", "aadhpc", "dataset", *flags], check=True, capture_output=True)
    return Dataset(folder / "probe")


def teachable(dataset: Dataset, examples: Iterable[Example]) -> list[Example]:
    """Without the searches whose code the probe does not recognise, such as a hash written in pure Python.

    From those, a model would learn to accuse interpreters and random number generators.
    """
    layout = Layout(dataset.spec)

    def is_recognised(example: Example) -> bool:
        shares = (steps[:, layout.place("cryptographic")].mean() for steps, _ in parts_of(dataset, example, layout))
        return max(shares, default=0) >= LEAST_RECOGNISED

    return [example for example in examples if example.label == "normal" or is_recognised(example)]


def build_for_probe(out: Path, scratch: Path, recordings: Path = PROBE_RECORDINGS) -> None:
    """It learns from every family but those of the demo."""
    dataset = probe_dataset(scratch, recordings)
    held_out = [example for example in dataset.examples if example.group in DEMO_FAMILIES]
    split = Split(teachable(dataset, (one for one in dataset.examples if one.group not in DEMO_FAMILIES)), [], held_out)
    choices = Choices(choose_recipe(dataset, "default"), "group", 0, false_alarms=0.02, threshold=THRESHOLDS["probe"])
    train(dataset, scratch / "probe-model", choices, lambda *_: None, split)
    _copy_model(scratch / "probe-model", out)


def _copy_model(trained: Path, out: Path) -> None:
    out.mkdir(exist_ok=True)
    for name in (NETWORK, SPLIT, REFERENCE, MANIFEST):
        shutil.copyfile(trained / name, out / name)


def write_recorded(out: Path) -> None:
    short, long = STARTER / "recordings", STARTER / "recordings/long"
    lines = ["run,program\n"]
    for jobs, labels, column in (
        (short / "sacct.txt", short / "labels.csv", "program"),
        (long / "sacct.txt", long / "labels.csv", "group"),
        (PROBE_RECORDINGS / "jobs.csv", PROBE_RECORDINGS / "jobs.csv", "name"),
    ):
        with labels.open() as file:
            rows = {row["job_id"]: row for row in csv.DictReader(file)}
        for job in read_jobs(jobs, "UTC"):
            if row := rows.get(job.job_id):
                lines.append(f"{job.key},{' inside '.join(filter(None, [row[column], row.get('host')]))}\n")
    out.write_text("".join(lines))


def _write_facts(folder: Path) -> None:
    card = folder / "README.md"
    before, rest = card.read_text().split(BEGIN)
    card.write_text(before + BEGIN + card_facts(load_model(folder)) + END + rest.split(END)[1])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        build_for_probe(STARTER / "probe", Path(scratch))
    build("slurm-profile", SHAPE_RECIPE, STARTER)
    build("jobstats", SHAPE_RECIPE, STARTER / "jobstats")
    build("slurm-profile", DETECTOR_RECIPE, OWN_MODEL)
    write_recorded(STARTER / RECORDED)
    _write_facts(STARTER / "probe")
    _write_facts(STARTER)


if __name__ == "__main__":
    main()
