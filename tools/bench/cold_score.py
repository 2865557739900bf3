"""A cold `aad score` of one job, against a process that only loads the same network in Keras."""

import sys
from statistics import median

from aadhpc.scoring.model import save_model
from aadhpc.testbed.checkout import RECORDED
from aadhpc.training.dataset import Dataset
from aadhpc.training.fitting import fit_model
from aadhpc.training.recipe import Recipe
from tools.bench.measure import AAD, Cost, cost_of, scratch_folder, starter_dataset

RUNS = 5

with scratch_folder() as folder:
    # The starter's Keras form is not kept, so both sides get a network of its shape, barely trained.
    dataset = Dataset(starter_dataset(folder))
    fitted = fit_model(dataset, dataset.examples, Recipe(batches=5), seed=0)
    save_model(folder, fitted.settings, fitted.predictor, {})
    fitted.keras_network.save(folder / "network.keras")
    commands = [
        (AAD, "score", 42, *RECORDED, "--model", folder),
        (sys.executable, "-c", f"import keras, tcn; keras.models.load_model('{folder}/network.keras')"),
    ]
    runs = [[cost_of(*command) for command in commands] for _ in range(RUNS)]
    ours, keras = (Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True))
    print(f"aad score: {ours.seconds:.2f} s, {ours.megabytes:.0f} MB (target: at most 200 MB)")
    print(f"loading in Keras: {keras.seconds:.2f} s, {keras.megabytes:.0f} MB")
    print(f"ratio of times: {ours.seconds / keras.seconds:.3f} (target: at most 0.2)")
