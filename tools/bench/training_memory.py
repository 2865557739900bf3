"""Peak memory of 200 batches of training, on generated datasets of 3,000 and of 30,000 series."""

import numpy as np

from aadhpc.core.manifest import write_manifest
from aadhpc.core.metrics import SeriesSpec
from aadhpc.telemetry.presets import PRESETS
from aadhpc.training import dataset
from tools.bench.measure import AAD, cost_of, scratch_folder

SPEC, STEPS, CHANNELS = SeriesSpec(*PRESETS["davide"]), 720, 18

for count in (3000, 30_000):
    with scratch_folder() as folder:
        random, examples = np.random.default_rng(0), []
        with (folder / dataset.VALUES).open("wb") as values:
            for number in range(count):
                values.write((100 + random.random((STEPS, CHANNELS), np.float32) * (1 + 9 * (number % 2))).tobytes())
                series = dataset.NodeSeries("n1", number * STEPS, STEPS, (STEPS,) * CHANNELS, (5.0,) * CHANNELS)
                run = (str(number), str(number), "lab", "ada", "", 1e9, 1e9 + 5 * STEPS, 0)
                examples.append(dataset.Example(*run, ("abuse", "normal")[number % 2], "", (series,)))
        write_manifest(folder / dataset.MANIFEST, dataset.Manifest(dataset.VERSION, SPEC, examples))
        cost = cost_of(AAD, "train", folder, "--batches", 200, "--out", folder / "model")
        on_disk = (folder / dataset.VALUES).stat().st_size / 1e6
        print(f"{count:,} series, {on_disk:.0f} MB on disk: peak {cost.megabytes:.0f} MB, {cost.seconds:.0f} s")
