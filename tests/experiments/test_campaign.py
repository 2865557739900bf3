import csv
import json
import time

import pytest

from aadhpc.core.errors import UnavailableError
from aadhpc.core.files import locked
from aadhpc.experiments.cluster import Cluster, RefusedError
from aadhpc.testbed.samples import make_job
from tests.support import aad


class FakeCluster:
    """A job ends when it is next asked about. `faults` are raised by the sbatch call of that number."""

    def __init__(self):
        self.jobs, self.ended, self.most_queued = {}, set(), 0
        self.endings, self.faults, self.calls = {}, {}, 0

    def submit(self, flags, script):
        self.calls += 1
        taken, error = self.faults.get(self.calls, (True, None))
        if taken:
            self.jobs[str(len(self.jobs) + 1)] = flags
            self.most_queued = max(self.most_queued, len(self.jobs) - len(self.ended))
        if error:
            raise error
        return str(len(self.jobs))

    def runs_of(self, job_ids):
        self.ended.update(job_ids)
        return [make_job(job_id=job_id, **self.endings.get(job_id, {})) for job_id in job_ids]

    def queued_as(self, name, since=None):
        return next((job_id for job_id, flags in self.jobs.items() if f"--job-name={name}" in flags), None)

    known_as = queued_as

    def node_cores(self, partition):
        return 4


@pytest.fixture
def cluster(monkeypatch):
    fake = FakeCluster()
    monkeypatch.setattr("aadhpc.experiments.cluster.Cluster", lambda config: fake)
    monkeypatch.setattr("aadhpc.experiments.campaign.time.sleep", lambda seconds: None)
    return fake


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels.csv"


def campaign(labels, *flags):
    return aad("campaign", "--out", labels, "--runs", 1, "--seconds", 60, "--at-once", 3, "--format", "json", *flags)


def labelled(labels):
    return [int(row["job_id"]) for row in csv.DictReader(labels.read_text().splitlines())]


def test_few_jobs_are_queued_at_once_and_each_has_a_limit_and_a_place(cluster, labels):
    assert len(campaign(labels, "--partition", "a b;c", "--sbatch=--nice=5").records) == 8
    assert (labelled(labels), cluster.most_queued) == (list(range(1, 9)), 3)
    assert all({"--time=4", "--partition=a b;c", "--nice=5"} <= set(flags) for flags in cluster.jobs.values())


def test_a_job_that_went_wrong_gets_no_label_and_is_reported(cluster, labels):
    cluster.endings = {"2": {"state": "FAILED"}, "4": {"state": "CANCELLED"}, "5": {"seconds": 9}}
    done = campaign(labels)
    assert (done.status, labelled(labels)) == (1, [1, 3, 6, 7, 8])
    problems = [problem for line in done.out.splitlines() if (problem := json.loads(line)["problem"])]
    assert problems == ["ended as FAILED", "ended as CANCELLED", "ended after 9 of 60 s"]


@pytest.mark.parametrize("taken", [True, False])
def test_an_interruption_during_sbatch_neither_loses_nor_doubles_a_job(cluster, labels, taken):
    cluster.faults = {5: (taken, KeyboardInterrupt())}
    done = campaign(labels)
    assert (done.status, labelled(labels)) == (1, [1, 2, 3])
    assert "scancel 4" in done.err
    assert campaign(labels).status == 0
    assert (labelled(labels), len(cluster.jobs)) == (list(range(1, 9)), 8)


@pytest.mark.parametrize("error", [UnavailableError("sbatch gave no answer"), RefusedError("Socket timed out")])
def test_a_job_that_slurm_took_without_an_answer_is_adopted(cluster, labels, error):
    cluster.faults = {2: (True, error)}
    assert campaign(labels).status == 0
    assert (labelled(labels), len(cluster.jobs)) == (list(range(1, 9)), 8)


def test_submitting_stops_after_five_refusals_and_the_next_run_tries_again(cluster, labels):
    cluster.faults = dict.fromkeys(range(1, 6), (False, RefusedError("invalid partition")))
    done = campaign(labels)
    assert (done.status, cluster.calls) == (1, 5)
    assert "invalid partition" in done.err
    assert len(campaign(labels).records) == 8


def test_a_job_that_accounting_never_shows_is_given_up(cluster, labels, monkeypatch):
    clock = [time.time()]
    monkeypatch.setattr("aadhpc.experiments.campaign.time.time", lambda: clock[0])
    monkeypatch.setattr("aadhpc.experiments.campaign.time.sleep", lambda _: clock.insert(0, clock[0] + 300))
    cluster.runs_of, cluster.queued_as = lambda job_ids: [], lambda name: None
    done = campaign(labels, "--only", "nonce")
    assert (done.status, labels.exists()) == (1, False)
    assert "neither in the queue nor in accounting" in done.err


def test_more_runs_extend_a_campaign_and_other_settings_are_refused(cluster, labels):
    campaign(labels)
    assert len(campaign(labels, "--runs", 2).records) == len(cluster.jobs) == 16
    campaign(labels, "--runs", 2, "--seed", 1).fails_with(2, "other settings")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("labels.csv", "job_id,label\n", "already exists"),
        ("labels.csv.state", '{"version": 2}', "upgrade"),
        ("labels.csv.state", '{"version": 1', "damaged"),
    ],
)
def test_files_that_it_cannot_resume_from_are_left_alone(cluster, labels, name, text, words):
    labels.with_name(name).write_text(text)
    campaign(labels).fails_with(2, words)
    assert (labels.with_name(name).read_text(), cluster.jobs) == (text, {})


def test_two_campaigns_cannot_share_a_file(cluster, labels):
    with locked(labels.with_name("labels.csv.lock")):
        done = campaign(labels)
    assert (done.status, cluster.jobs) == (2, {})
    assert "another campaign" in done.err


def test_a_campaign_on_a_real_slurm_gives_labels_that_make_a_dataset(slurm, tmp_path):
    config, labels, listed = tmp_path / "aadhpc.yaml", tmp_path / "100%j labels.csv", tmp_path / "list.yaml"
    config.write_text(f"source: {slurm.profiles}\nslurm: {{bin_dir: {slurm.bin_dir}}}")
    listed.write_text(
        "programs:\n- {name: broken, label: normal, command: exit 3}\n"
        "- {name: misplaced, label: normal, command: 'true', sbatch: [--partition=absent]}"
    )
    began = time.time()
    done = aad(
        *("campaign", "--config", config, "--out", labels, "--programs", listed, "--format", "json", "--poll", 1),
        *("--only", "nonce,wave,broken,misplaced", "--runs", 1, "--seconds", 12, "--tasks", "1", "--seed", 1537),
        *("--hidden", 0.5, "--throttled", 0.5, "--partition", "short"),
    )
    rows = {row["group"]: row for row in map(json.loads, done.out.splitlines())}
    assert (done.status, rows["nonce"]["problem"], rows["wave"]["problem"]) == (1, None, None), done.err
    assert (rows["nonce"]["nodes"], rows["nonce"]["host"], rows["wave"]["step"]) == (2, "table-sort", "batch")
    assert "partition" in rows["misplaced"]["problem"]
    broken = rows["broken"]["job_id"]
    assert (
        "broken failed with status 3" in labels.with_name(f"{labels.name}.logs").joinpath(f"{broken}.out").read_text()
    )

    name = slurm.rows([broken], "JobName")[0][0]
    real = Cluster(slurm.config)
    assert (real.known_as(name, began), real.known_as("absent", began), real.node_cores("short")) == (broken, None, 4)
    dataset = aad("dataset", "--config", config, "--labels", labels, "--out", tmp_path / "dataset", "--format", "json")
    assert [(row["label"], row["jobs"]) for row in dataset.records] == [("abuse", 1), ("normal", 1)]
