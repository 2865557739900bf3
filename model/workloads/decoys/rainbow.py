"""Hash chains for a rainbow table, under a salt made up for the run, so that the table opens nothing."""

import hashlib
import os
import random
import time
from pathlib import Path

rng = random.Random(int(os.environ["AAD_SEED"]))
deadline = time.monotonic() + float(os.environ["AAD_SECONDS"])
salt, links = os.urandom(16), rng.randint(200, 5000)
with Path("chains").open("wb") as table:
    while time.monotonic() < deadline:
        start = word = rng.randbytes(6)
        for link in range(links):
            word = hashlib.sha1(salt + word).digest()[link % 14 :][:6]
        table.write(start + word)
