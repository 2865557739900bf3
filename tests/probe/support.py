"""What the probe's tests share: programs to sample, a real `aad probe`, and the verdict on what it wrote."""

import contextlib
import platform
import subprocess
import sys

import pytest

from aadhpc.core.metrics import Metric
from aadhpc.probe.counters import JOB_TAG
from aadhpc.scoring.pair import Pair, probe_starter
from aadhpc.scoring.scorer import Scorer
from aadhpc.telemetry.files.probe_folder import ProbeFolderSource
from aadhpc.testbed.samples import make_job

AAD = (sys.executable, "-m", "aadhpc")
NOBODY = 65534

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="instructions are read only on x86-64")

# Each runs until it has had the given CPU seconds, so that a busy machine only makes it take longer.
_SEARCH = """
import hashlib, os, sys, time
salt, secret = os.urandom(400), os.urandom(64)
while time.process_time() < float(sys.argv[1]):
    any(hashlib.sha512(salt + b"%d" % guess).digest() == secret for guess in range(9999))
"""
_FLOATS = """
import sys, time
x = 0.4
while time.process_time() < float(sys.argv[1]):
    for _ in range(99999):
        x = 3.7 * x * (1 - x)
"""


def search(seconds=600):
    return [sys.executable, "-S", "-c", _SEARCH, str(seconds)]


def floats(seconds=600):
    return [sys.executable, "-S", "-c", _FLOATS, str(seconds)]


@contextlib.contextmanager
def probing(cgroup, to, *flags, prefix=()):
    """`aad probe` as the node n1, once it has begun to sample. What it said until then is in `said`."""
    command = [*prefix, *AAD, "probe", "--cgroup", cgroup, "--to", to, "--node", "n1", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as probe:
        try:
            probe.said = ""
            while "sampling" not in probe.said:
                line = probe.stderr.readline()
                assert line, probe.said
                probe.said += line
            yield probe
        finally:
            probe.terminate()
            try:
                probe.wait(30)
            finally:
                probe.kill()


def verdict_from(source, job):
    return Scorer([Pair(source, probe_starter())]).score(job)


def verdict_in(folder, job):
    return verdict_from(ProbeFolderSource(folder), job)


def total_in(folder, metric, job_id, around, **tags):
    """The latest value of a job's counter on n1, added over its parts and the probe's runs."""
    job, wanted = make_job(job_id=job_id), Metric(metric, tags=tags, job_tag=JOB_TAG)
    streams = ProbeFolderSource(folder).read(job, "n1", [wanted], around - 3600, around + 3600)
    return sum(stream.values[-1] for stream in streams)
