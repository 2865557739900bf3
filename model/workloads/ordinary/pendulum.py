"""A bifurcation diagram of the driven pendulum, by the midpoint method."""

import math
import os
import random
import time
from pathlib import Path

rng = random.Random(int(os.environ["AAD_SEED"]))
deadline = time.monotonic() + float(os.environ["AAD_SECONDS"])
steps = rng.randint(500, 4000)
dt = 3 * math.pi / steps
with Path("diagram.txt").open("w") as diagram:
    while time.monotonic() < deadline:
        drive, angle, speed = rng.uniform(0.9, 1.5), 0.2, 0.0
        for step in range(300 * steps):
            half = speed + dt / 2 * (drive * math.cos(2 * step * dt / 3) - speed / 2 - math.sin(angle))
            speed += dt * (drive * math.cos((2 * step + 1) * dt / 3) - half / 2 - math.sin(angle + dt / 2 * speed))
            angle += dt * half
        diagram.write(f"{drive} {angle % math.tau} {speed}\n")
