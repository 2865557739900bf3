"""From an anomaly injected on this machine to its alert, through node_exporter, Prometheus and `aad watch`.

A model knows only the machine that it was trained on: on another, give a folder from tools/record-anomalies.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from aadhpc.testbed.servers.mpi import build, mpirun
from aadhpc.testbed.servers.receivers import start_webhook
from tools.anomaly_rig import APPLICATION, NODE, RECORDING, TRIM, WINDOW, monitoring
from tools.bench.measure import AAD, cost_of, scratch_folder

HEALTHY_SECONDS, SICK_SECONDS = 45, 40
# The level of memory drifts between a short recording and the trial, and the program uses no network.
RATES = "node_cpu_seconds_total,node_context_switches_total,node_vmstat_pgfault"
ANOMALIES = "leak", "memeater", "dial", "dcopy", "linkclog"

recording = Path(sys.argv[1]) if sys.argv[1:] else RECORDING
with scratch_folder() as work, monitoring(work) as (address, _), start_webhook() as webhook:
    data = "--source", recording / "metrics.parquet", "--intervals", recording / "intervals.csv"
    settings = "--preset", "node-exporter", "--metrics", RATES, "--method", "forest", "--window", WINDOW, "--trim", TRIM
    cost_of(AAD, "diagnose", "train", *data, *settings, "--out", work / "model")
    program = build(APPLICATION, work / "stencil")
    for number, anomaly in enumerate(ANOMALIES, 1):
        config = {
            "source": address,
            "jobs": str(work / "jobs.csv"),
            "diagnosis": {"model": str(work / "model")},
            "watch": {"period": 5, "lag": 2},
            "verdicts": {"store": str(work / f"{number}.db")},
            "alerts": {"webhook": {"url": webhook.url}, "quiet": 0},
        }
        (work / "aadhpc.yaml").write_text(json.dumps(config))
        (work / "jobs.csv").write_text(f"job_id,nodes,start,end\n{number},{NODE},{time.time() + 3:.0f},\n")
        with subprocess.Popen([AAD, "watch", "--config", work / "aadhpc.yaml"], stdout=subprocess.DEVNULL) as watch:
            time.sleep(2)
            inject = [AAD, "inject", anomaly, "--after", HEALTHY_SECONDS, "--out", work / "intervals.csv", "--"]
            command = [*inject, *mpirun(1, work), program, HEALTHY_SECONDS + SICK_SECONDS, 32]
            onset, told = time.time() + HEALTHY_SECONDS, len(webhook.taken)
            with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as application:
                while application.poll() is None:
                    for post in webhook.taken[told:]:
                        told += 1
                        print(f"{time.time() - onset:+.0f} s from the start of {anomaly}: {post.body['text']}")
                    time.sleep(0.2)
            watch.terminate()
    print(f"{len(webhook.taken)} messages for {len(ANOMALIES)} anomalies")
