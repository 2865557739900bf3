"""Setting aadhpc up on the test cluster, as a site would."""

import contextlib
import signal
import subprocess
import sys
from dataclasses import replace

import yaml

from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.source import Stream
from tests.support import recording_of


def write_config(folder, slurm, source, wait, bin_dir=None, **more):
    """Also points the cluster's hook at a new spool in `folder`."""
    slurm.spool_to(folder / "spool")
    settings = {
        "source": source if isinstance(source, dict) else str(source),
        "slurm": {"bin_dir": str(bin_dir or slurm.bin_dir)},
        "verdicts": {"store": str(folder / "verdicts.db"), "log": str(folder / "verdicts.jsonl")},
        "worker": {"spool": str(folder / "spool"), "telemetry_wait": wait},
    }
    (folder / "aadhpc.yaml").write_text(yaml.safe_dump(settings | more))
    return folder / "aadhpc.yaml"


def replayed(profiles, recorded, run):
    """A recorded job's telemetry, as (node, Stream) pairs at the place and time of another run."""
    as_long = replace(recorded, end=min(recorded.end, recorded.start + 2 + run.end - run.start))
    return [
        (run.nodes[0], Stream(one.metric, one.tags, one.times - recorded.start + run.start - 2, one.values))
        for _, one in recording_of(profiles, as_long, PROFILE_METRICS)
    ]


def start_worker(config):
    return subprocess.Popen([sys.executable, "-m", "aadhpc", "worker", "--config", config])


@contextlib.contextmanager
def running_worker(config):
    worker = start_worker(config)
    try:
        yield
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0
    finally:
        worker.kill()
        worker.wait()
