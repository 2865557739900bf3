"""Peak memory of backing up a node-day of 1 ms samples, and a tenth of one.

No KairosDB could be filled with that much here, so a stand-in answers its queries with generated points.
"""

import json
from functools import partial

import numpy as np

from aadhpc.core.archive import read_day
from aadhpc.testbed.servers.gateway import Request, serving
from tools.bench.measure import AAD, cost_of, scratch_folder

DAY, MIDNIGHT_MS = "2019-12-20", 1_576_800_000_000
TAGS = {"node": ["davide17"], "ts": ["1ms"], "plugin": ["power"]}


def as_json(times: np.ndarray) -> bytes:
    """Written digit by digit, because formatting 86 million pairs in Python would take most of the run."""
    rows = np.tile(np.frombuffer(b"[0000000000000,000.000],", np.uint8), (len(times), 1))
    milliwatts = np.random.default_rng(len(times)).integers(500_000, 900_000, len(times))
    for numbers, places in ((times, range(1, 14)), (milliwatts, (15, 16, 17, 19, 20, 21))):
        for place in reversed(places):
            numbers, digits = np.divmod(numbers, 10)
            rows[:, place] += digits.astype(np.uint8)
    return b"[" + rows.tobytes()[:-1] + b"]"


def answer(points: int, request: Request) -> None:
    if not request.body:
        return request.reply(200, b'{"results": ["power"]}')
    query = json.loads(request.body)
    first, stop = max(query["start_absolute"], MIDNIGHT_MS), min(query["end_absolute"] + 1, MIDNIGHT_MS + points)
    times = np.arange(first, min(stop, first + query["metrics"][0].get("limit", points)))
    result = {"tags": TAGS, "group_by": [{"name": "type", "type": "number"}], "values": "VALUES"}
    content = json.dumps({"queries": [{"sample_size": len(times), "results": [result]}]}).encode()
    return request.reply(200, content.replace(b'"VALUES"', as_json(times)))


for points in (8_640_000, 86_400_000):
    with scratch_folder() as archive, serving(partial(answer, points)) as port:
        flags = ("--day", DAY, "--timezone", "UTC", "--no-jobs", "--out", archive)
        cost = cost_of(AAD, "backup", "--source", f"kairosdb://127.0.0.1:{port}", *flags)
        (file,) = read_day(archive / DAY / "manifest.json").parts[0].files
        assert file.rows == points
        print(f"{points:,} points: peak {cost.megabytes:.0f} MB (target: at most 500 MB), {cost.seconds:.0f} s")
