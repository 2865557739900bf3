"""Setting aadhpc up on the test cluster, as a site would."""

import contextlib
import signal
import subprocess
import sys

import yaml


def write_config(folder, slurm, source, wait, **more):
    """Also points the cluster's hook at a new spool in `folder`."""
    slurm.spool_to(folder / "spool")
    settings = {
        "source": str(source),
        "slurm": {"bin_dir": str(slurm.bin_dir)},
        "verdicts": {"store": str(folder / "verdicts.db"), "log": str(folder / "verdicts.jsonl")},
        "worker": {"spool": str(folder / "spool"), "telemetry_wait": wait},
    }
    (folder / "aadhpc.yaml").write_text(yaml.safe_dump(settings | more))
    return folder / "aadhpc.yaml"


@contextlib.contextmanager
def running_worker(config):
    worker = subprocess.Popen([sys.executable, "-m", "aadhpc", "worker", "--config", config])
    try:
        yield
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0
    finally:
        worker.kill()
        worker.wait()
