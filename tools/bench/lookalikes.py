"""What `--unlabelled-normal` leaves out, when half of the recorded decoys lie unlabelled among the ordinary jobs."""

import numpy as np
from msgspec.structs import replace

from aadhpc.training.dataset import Dataset
from aadhpc.training.lookalikes import lookalikes
from tools.bench.measure import scratch_folder, starter_dataset

DRAWS, HIDDEN = 6, 20

with scratch_folder() as folder:
    dataset, shares = Dataset(starter_dataset(folder)), []
    examples = dataset.examples
    abuse, ordinary = ([one.job.key for one in examples if one.label == label] for label in ("abuse", "normal"))
    for seed in range(DRAWS):
        hidden = set(np.random.default_rng(seed).permutation(abuse)[:HIDDEN].tolist())
        dataset.examples = [replace(one, label="normal") if one.job.key in hidden else one for one in examples]
        left_out = {one.job.key for one in lookalikes(dataset, {*hidden, *ordinary})}
        shares.append([len(left_out.intersection(jobs)) / len(jobs) for jobs in (hidden, ordinary)])
    of_abuse, of_ordinary = np.mean(shares, axis=0)
    print(f"left out: {of_abuse:.0%} of the unlabelled decoys, and {of_ordinary:.0%} of the ordinary jobs")
