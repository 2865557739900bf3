"""Setting aadhpc up on the test cluster, as a site would."""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from aadhpc.core.job import Job
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.source import Source, Stream
from aadhpc.testbed.checkout import OWN_MODEL
from aadhpc.testbed.samples import recording_of
from aadhpc.testbed.servers.slurm import Slurm


def write_config(
    folder: Path,
    slurm: Slurm,
    source: str | Path | dict[str, Any],
    wait: float,
    bin_dir: Path | None = None,
    **more: Any,
) -> Path:
    """Also points the cluster's hook at a new spool in `folder`."""
    slurm.spool_to(folder / "spool")
    settings = {
        "source": source if isinstance(source, dict) else str(source),
        "model": str(OWN_MODEL),
        "slurm": {"bin_dir": str(bin_dir or slurm.bin_dir)},
        "verdicts": {"store": str(folder / "verdicts.db"), "log": str(folder / "verdicts.jsonl")},
        "worker": {"spool": str(folder / "spool"), "telemetry_wait": wait},
    }
    (folder / "aadhpc.yaml").write_text(yaml.safe_dump(settings | more))
    return folder / "aadhpc.yaml"


def replayed(profiles: Source, recorded: Job, run: Job) -> list[tuple[str, Stream]]:
    """A recorded job's telemetry, as (node, Stream) pairs at the place and time of another run."""
    assert recorded.span
    assert run.span
    (began, ended), (start, end) = recorded.span, run.span
    as_long = replace(recorded, end=min(ended, began + 2 + end - start))
    return [
        (run.nodes[0], Stream(one.metric, one.tags, one.times - began + start - 2, one.values))
        for _, one in recording_of(profiles, as_long, PROFILE_METRICS)
    ]


def start_worker(config: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, "-m", "aadhpc", "worker", "--config", config])


@contextlib.contextmanager
def running_worker(config: Path) -> Iterator[None]:
    worker = start_worker(config)
    try:
        yield
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0
    finally:
        worker.kill()
        worker.wait()
