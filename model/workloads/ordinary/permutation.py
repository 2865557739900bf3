"""A permutation test of the difference between two samples' means."""

import os
import random
import sys
import time

rng = random.Random(int(os.environ["AAD_SEED"]))
deadline = time.monotonic() + float(os.environ["AAD_SECONDS"])
size = 2 ** rng.randint(8, 19)
values = [rng.gauss(0.01 * (i < size), 1) for i in range(2 * size)]
observed, as_large, shuffles = sum(values[:size]), 1, 1
while time.monotonic() < deadline:
    rng.shuffle(values)
    as_large += sum(values[:size]) >= observed
    shuffles += 1
sys.stdout.write(f"p = {as_large / shuffles:.5f}\n")
