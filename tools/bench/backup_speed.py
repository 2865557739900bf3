"""A backup from a real KairosDB, against downloading the same queries and discarding the answers."""

import contextlib
import shutil
from statistics import median

import urllib3

from aadhpc.testbed.generated.davide import davide_recording
from aadhpc.testbed.servers.gateway import Request, serving
from aadhpc.testbed.servers.kairosdb import start_kairosdb
from tools.bench.measure import AAD, cost_of, scratch_folder, seconds_of

DAY, MIDNIGHT = "2019-12-20", 1_576_800_000
NODES, RUNS = 6, 5


def back_up(port: int) -> float:
    """The whole command, its start-up included."""
    shutil.rmtree(folder / "archive", ignore_errors=True)
    flags = ("--preset", "davide", "--day", DAY, "--timezone", "UTC", "--no-jobs", "--out", folder / "archive")
    return cost_of(AAD, "backup", "--source", f"kairosdb://127.0.0.1:{port}", *flags).seconds


def note_query(request: Request) -> None:
    queries.append((request.command, request.path, request.body or None))
    request.forward(server.port)


def download() -> None:
    headers = {"Accept-Encoding": "gzip", "Content-Type": "application/json"}
    with contextlib.closing(urllib3.HTTPConnectionPool("127.0.0.1", server.port, headers=headers)) as pool:
        for method, path, body in queries:
            assert pool.request(method, path, body=body, decode_content=False).status == 200


with scratch_folder() as folder, start_kairosdb("1.3", folder) as server:
    recording = [pair for node in range(NODES) for pair in davide_recording(f"davide{node}", MIDNIGHT, 86_400, node)]
    for pair in recording:
        server.load([pair])
    queries: list[tuple[str, str, bytes | None]] = []
    with serving(note_query) as proxy:
        back_up(proxy)
    runs = [(back_up(server.port), seconds_of(download)) for _ in range(RUNS)]
    ours, baseline = map(median, zip(*runs, strict=True))
    print(f"{sum(len(one.times) for _, one in recording):,} generated points in {len(queries)} queries")
    print(f"backup {ours:.2f} s, download {baseline:.2f} s: {ours / baseline:.2f}× (target: at most 1.5×)")
