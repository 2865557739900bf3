"""Faults, with the real Slurm and the real KairosDB. After each, every run has one verdict everywhere.

The jobs really ran. Their times are then moved apart in accounting, so that recordings can be replayed over them.
"""

import errno
import itertools
import json
import os
import random
import subprocess
import time
from collections import Counter
from types import SimpleNamespace

import msgspec
import pytest

from aadhpc.core.times import iso
from aadhpc.scoring.model import NETWORK, load_model, save_model
from aadhpc.store.journal import Journal
from aadhpc.store.search import Search
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.checkout import GROMACS, NONCE_SEARCH, OWN_MODEL
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.servers.relay import Relay
from aadhpc.testbed.site import replayed, running_worker, start_worker, write_config
from tests.support import aad

pytestmark = pytest.mark.full

RUNS = 48


@pytest.fixture(scope="module")
def finished(slurm, kairosdb, recorded_jobs, recorded_profiles):
    """Each run, and the verdict that its telemetry should get."""
    runs = slurm.finished_array(RUNS, seconds=18, start=int(time.time()) - 7200)
    kinds = list(zip(runs, itertools.cycle([(NONCE_SEARCH, "suspect"), (GROMACS, "normal")])))
    kairosdb.load(pair for run, (job, _) in kinds for pair in replayed(recorded_profiles, recorded_jobs[job], run))
    return {run: verdict for run, (_, verdict) in kinds}


class Site(SimpleNamespace):
    def note(self, runs):
        """The real hook, for runs that ended before this test began."""
        for run in runs:
            variables = {"SLURM_JOB_ID": run.raw_id, "SLURM_CLUSTER_NAME": run.cluster}
            subprocess.run([self.slurm.folder / "hooks/ctld-epilog"], env=variables, check=True, timeout=60)

    def trickle(self, between):
        for first in range(0, RUNS, 4):
            self.note(self.runs[first : first + 4])
            between(first)

    def wait_for_error(self, words):
        def noted():
            with VerdictStore(self.folder / "verdicts.db") as store:
                return any(words in error.message for error in Journal(store).errors(0))

        wait_for(noted, f"the worker to note {words!r}")

    def wait_until_done(self):
        wait_for(lambda: not any((self.folder / "spool").iterdir()), "the worker to empty the spool", 300)

    def check(self, live_jobs=()):
        """Returns the stored records."""
        with VerdictStore(self.folder / "verdicts.db") as store:
            stored = list(store.find(Search(with_superseded=True)))
        logged = [json.loads(line) for log in self.folder.glob("verdicts.jsonl*") for line in log.open()]
        job_ids = [run.job_id for run in self.runs] + list(live_jobs)
        assert Counter(one.record["job_id"] for one in stored) == Counter(job_ids)
        assert sorted((line["id"], line["comment"]) for line in logged) == [(one.id, one.comment) for one in stored]
        shown = self.slurm.rows([self.runs[0].parent_id, *live_jobs], "JobID,AdminComment")
        assert dict(shown) == {one.record["job_id"]: one.comment for one in stored}
        verdicts = {one.run: one.record["verdict"] for one in stored}
        assert [verdicts[run.key] for run in self.runs] == list(self.expected.values())
        wait_for(lambda: self.slurm.run("sinfo", "-h", "-p", "main", "-o", "%D %t").strip() == "3 idle", "idle nodes")
        return [one.record for one in stored]


@pytest.fixture
def make_site(slurm, kairosdb, finished, tmp_path):
    def make(folder=tmp_path, source=kairosdb.location, **more):
        slurm.sql(f"UPDATE lab_job_table SET admin_comment = '' WHERE id_array_job = {next(iter(finished)).parent_id}")
        config = write_config(folder, slurm, source, wait=0, **more)
        return Site(slurm=slurm, folder=folder, config=config, runs=list(finished), expected=finished)

    return make


def test_kill_9_at_random_moments(make_site):
    site, chance, workers = make_site(), random.Random(0), []

    def kill_one_at_work(first):
        workers.append(start_worker(site.config))
        with VerdictStore(site.folder / "verdicts.db") as store:
            # Polled closely, so that the blow falls while it scores, writes comments or logs.
            while workers[-1].poll() is None and len(list(store.find(Search(with_superseded=True)))) <= first:
                time.sleep(0.005)
        time.sleep(chance.expovariate(4))
        workers[-1].kill()

    try:
        site.trickle(kill_one_at_work)
    finally:
        for worker in workers:
            worker.kill()
    assert {worker.wait() for worker in workers} == {-9}
    with running_worker(site.config):
        site.wait_until_done()
    site.check()


def test_slurmdbd_down_and_back(slurm, make_site):
    site = make_site()
    with running_worker(site.config):
        site.note(site.runs[:20])
        with slurm.without_slurmdbd():
            site.note(site.runs[20:])
            live = slurm.submit("true")
            slurm.wait_until_idle()
            site.wait_for_error("slurmdbd")
        site.wait_until_done()
    site.check([live])


@pytest.mark.parametrize(("fault", "words"), [("down", "cannot reach"), ("hanging", "did not answer")])
def test_the_metric_store_down_or_hanging(slurm, kairosdb, make_site, fault, words):
    with Relay(kairosdb.port) as relay:
        site = make_site(source={"location": f"kairosdb://127.0.0.1:{relay.port}", "timeout": 3})
        with running_worker(site.config):
            site.note(site.runs[:10])
            site.wait_until_done()
            relay.stop() if fault == "down" else setattr(relay, "stalled", True)
            site.note(site.runs[10:])
            live = slurm.submit("true")
            site.wait_for_error(words)
            wait_for(lambda: slurm.rows([live], "AdminComment") == [["aad:unscored reason=too-short"]], "a verdict")
            relay.start() if fault == "down" else setattr(relay, "stalled", False)
            site.wait_until_done()
    site.check([live])


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("a file system of the test's own takes root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk(slurm, make_site, small_disk, capfd):
    site, said = make_site(small_disk), []
    with running_worker(site.config):
        site.note(site.runs[:10])
        site.wait_until_done()
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            (small_disk / "ballast").write_bytes(bytes(16 << 20))
        site.note(site.runs[10:])
        live = slurm.submit("true")
        slurm.wait_until_idle()
        wait_for(lambda: said.append(capfd.readouterr().err) or "disk is full" in "".join(said), "the worker's error")
        (small_disk / "ballast").unlink()
        site.wait_until_done()
    site.check([live])


def test_two_workers_and_a_sweep_at_once(make_site):
    site = make_site()
    history = ("--since", iso(site.runs[0].start), "--until", iso(site.runs[-1].end))
    with running_worker(site.config), running_worker(site.config):
        site.note(site.runs[:4])
        site.wait_until_done()
        site.note(site.runs[4:])
        assert aad("sweep", "--config", site.config, *history).status == 0
        site.wait_until_done()
    site.check()


def test_a_log_rotated_in_use(make_site):
    site = make_site()
    log = site.folder / "verdicts.jsonl"

    def rotate(first):
        wait_for(log.exists, "a line in the log")
        log.rename(f"{log}.{first}")

    with running_worker(site.config):
        site.trickle(rotate)
        site.wait_until_done()
    site.check()


def test_a_model_swapped_in_use(make_site, detector, tmp_path):
    site, other = make_site(model=str(tmp_path / "live")), tmp_path / "other"
    other.mkdir()
    settings = msgspec.structs.replace(detector.settings, threshold=detector.settings.threshold + 0.001)
    save_model(other, settings, (OWN_MODEL / NETWORK).read_bytes(), {})
    models = itertools.cycle([other, OWN_MODEL])

    def swap(first):
        if first % 3 == 0:  # at other times the worker is in the middle of its jobs
            site.wait_until_done()
        assert aad("model", "use", next(models), "--config", site.config).status == 0

    swap(0)
    with running_worker(site.config):
        site.trickle(swap)
        site.wait_until_done()
    assert {record["model"] for record in site.check()} == {detector.id, load_model(other).id}
