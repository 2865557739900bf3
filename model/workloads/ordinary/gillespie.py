"""The sizes of outbreaks in a stochastic epidemic."""

import os
import random
import statistics
import sys
import time

rng = random.Random(int(os.environ["AAD_SEED"]))
deadline = time.monotonic() + float(os.environ["AAD_SECONDS"])
population, reproduction = rng.randint(5000, 200_000), rng.uniform(1.2, 3)
outbreaks = []
while time.monotonic() < deadline:
    susceptible, infected, days = population - 5, 5, 0.0
    while infected:
        infection_rate = reproduction * susceptible * infected / population
        days += rng.expovariate(infection_rate + infected)
        if rng.random() * (infection_rate + infected) < infection_rate:
            susceptible, infected = susceptible - 1, infected + 1
        else:
            infected -= 1
    outbreaks.append((population - susceptible, days))
    if len(outbreaks) % 200 == 0:
        sys.stdout.write(f"median size {statistics.median(size for size, _ in outbreaks)}\n")
        sys.stdout.flush()
