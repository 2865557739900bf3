import builtins
import os
from collections import Counter

# As `aad` sets it, but before NumPy is imported. On a busy machine, threads that wait for each other take minutes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from aadhpc import load_model, open_source, read_jobs
from aadhpc.testbed.checkout import OWN_MODEL, RECORDINGS
from aadhpc.testbed.servers.cassandra import start_cassandra, start_kairosdb_on
from aadhpc.testbed.servers.kairosdb import start_kairosdb
from aadhpc.testbed.servers.launch import NO_SERVERS
from aadhpc.testbed.servers.slurm import start_slurm
from tests.probed_site import ProbedSite, train_on_generated_counts

pytest.register_assert_rewrite("tests.telemetry.contract")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A test that uses one of these, even through another fixture, gets the mark `server`.
SERVER_FIXTURES = {
    "browser",
    "cassandra",
    "host",
    "kairosdb",
    "mpirun",
    "old_kairosdb",
    "ping_pong",
    "prometheus",
    "slurm",
    "strict_prometheus",
    "victoria_metrics",
}
# Ours are named too, because once imported they do not import TensorFlow again.
TENSORFLOW_MODULES = {"keras", "tensorflow", "aadhpc.training.network", "aadhpc.training.tensorflow_setup"}


def pytest_itemcollected(item):
    # A parameter is not a fixture, though pytest lists it as one.
    parameters = item.callspec.params if hasattr(item, "callspec") else ()
    if SERVER_FIXTURES.intersection(item.fixturenames).difference(parameters):
        item.add_marker("server")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A test that lacks a mark which it needs fails, or it would slow down `make test-quick` unnoticed."""
    real_import = builtins.__import__

    def import_unless_tensorflow(name, *arguments, **options):
        if name in TENSORFLOW_MODULES:
            pytest.fail("this test imports TensorFlow: mark it `tensorflow`")
        return real_import(name, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("server"):
            patch.setenv(NO_SERVERS, "1")
        if not item.get_closest_marker("tensorflow"):
            patch.setattr(builtins, "__import__", import_unless_tensorflow)
        return (yield)


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, where pytest would give one for each test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{reason} ({count} tests)")


@pytest.fixture(scope="session", autouse=True)
def _no_site_settings():
    """On a machine where aadhpc is in use, the tests must not pick up its store or its passwords."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AADHPC_CONFIG", os.devnull)
        for variable in ("AADHPC_SOURCE_PASSWORD", "AADHPC_SOURCE_TOKEN"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(scope="session")
def detector():
    return load_model(OWN_MODEL)


@pytest.fixture(scope="session")
def recorded_jobs():
    return {job.job_id: job for job in read_jobs(RECORDINGS / "sacct.txt", "UTC")}


@pytest.fixture(scope="session")
def recorded_profiles():
    return open_source(RECORDINGS / "profile")


@pytest.fixture(scope="session")
def slurm():
    with start_slurm() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def kairosdb(tmp_path_factory):
    with start_kairosdb("1.3", tmp_path_factory.mktemp("kairosdb")) as server:
        yield server


@pytest.fixture(scope="session")
def old_kairosdb(tmp_path_factory):
    """Release 1.2, with basic authentication."""
    with start_kairosdb("1.2", tmp_path_factory.mktemp("kairosdb"), login=("examon", "s3cret")) as server:
        yield server


@pytest.fixture(scope="session")
def cassandra(tmp_path_factory):
    with start_cassandra(tmp_path_factory.mktemp("cassandra")) as server:
        yield server


@pytest.fixture(scope="session")
def kairosdb_on_cassandra(cassandra, tmp_path_factory):
    """A fresh release 1.3, which writes to the keyspace `kairosdb`."""
    with start_kairosdb_on(cassandra, "kairosdb", tmp_path_factory.mktemp("kairosdb")) as server:
        yield server


@pytest.fixture(scope="session")
def probe_model(tmp_path_factory):
    """A model's folder, which tells the generated search from the generated float loop."""
    return train_on_generated_counts(tmp_path_factory.mktemp("probe-model"))


@pytest.fixture
def probed(tmp_path, probe_model):
    return ProbedSite(tmp_path, probe_model)
