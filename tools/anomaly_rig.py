"""This machine as a monitored node: node_exporter, Prometheus, and a small MPI program to disturb."""

import contextlib
import json
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd

from aadhpc.core.config import SourceConfig
from aadhpc.telemetry.prometheus.api import PrometheusApi
from aadhpc.testbed.servers.launch import free_port, running, wait_for
from aadhpc.testbed.servers.prometheus import Server, start_node_exporter

# None that tells the time: a model could learn from it when each anomaly ran.
COLLECTORS = ("cpu", "loadavg", "meminfo", "netdev", "pressure", "schedstat", "stat", "vmstat")
NODE = "n1"
RECORDING = Path(__file__).parent / "bench/anomalies"
# Its runs are too short for the default window and trim.
WINDOW, TRIM = 20, 5

APPLICATION = r"""
/* stencil SECONDS MIB: each rank smooths its own grid, a slab at a time, and passes the slab round a ring. */
#include <mpi.h>
#include <stdlib.h>

#define SLAB (1 << 16)

int main(int argc, char **argv) {
    int rank, ranks, going = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long slabs = atol(argv[2]) * (1 << 20) / sizeof(double) / SLAB;
    double *grid = malloc(slabs * SLAB * sizeof *grid), *edge = calloc(SLAB, sizeof *edge);
    double end = MPI_Wtime() + atof(argv[1]);
    for (long i = 0; i < slabs * SLAB; i++) grid[i] = 1 + drand48();
    for (long step = 0; going; step++) {
        double *slab = grid + step % slabs * SLAB;
        for (int sweep = 0; sweep < 20; sweep++)
            for (int i = 1; i < SLAB - 1; i++) slab[i] = (slab[i - 1] + slab[i + 1] + edge[i] + 1) / 4;
        MPI_Sendrecv(slab, SLAB, MPI_DOUBLE, (rank + 1) % ranks, 0, edge, SLAB, MPI_DOUBLE, (rank + ranks - 1) % ranks,
                     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        going = MPI_Wtime() < end;
        MPI_Bcast(&going, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
"""


@contextlib.contextmanager
def monitoring(work):
    """The address and API of a Prometheus on loopback that has begun to scrape this machine each second."""
    (work / "exporter").mkdir()
    with start_node_exporter(work / "exporter", COLLECTORS) as exporter:
        target = {"targets": [f"127.0.0.1:{exporter.port}"], "labels": {"instance": NODE}}
        job = {"job_name": "nodes", "scrape_interval": "1s", "static_configs": [target]}
        (work / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        server = Server(free_port())
        # In a process group of its own, it outlives a Ctrl-C and can still be read.
        command = [sys.executable, "-c", "import os, sys; os.setpgid(0, 0); os.execvp(sys.argv[1], sys.argv[1:])"]
        command += ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command += [f"--web.listen-address=127.0.0.1:{server.port}"]
        with running(command, work, lambda: server.answers("/-/ready")):
            api = PrometheusApi(urlsplit(server.location), SourceConfig())
            wait_for(lambda: "node_load1" in api.metric_names(), "the first scrape")
            yield server.location, api


def save_metrics(api, start, end, path):
    """A wide table, whose columns are named as `aad series` names channels."""
    columns = {}
    for name in api.metric_names():
        if name.startswith("node_") and not name.startswith(("node_scrape_", "node_exporter_", "node_boot_")):
            for series in api.stored(name, int(start * 1000), int(end * 1000)):
                tags = ",".join(
                    f"{tag}={text}" for tag, text in series.labels.items() if tag not in ("instance", "job")
                )
                columns[f"{name}{{{tags}}}" if tags else name] = pd.Series(series.values, series.times / 1000)
    table = pd.DataFrame(columns).sort_index()
    table.insert(0, "node", NODE)
    table.rename_axis("timestamp").reset_index().to_parquet(path, compression="zstd", index=False)
    print(f"{path} has {len(table)} samples of {len(columns)} series", file=sys.stderr)
