"""A site's own model, from its history to going live and back. The site is generated."""

import json
import os
import random
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from aadhpc import load_model
from aadhpc.core.config import Config
from aadhpc.core.files import locked
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.jobfile import read_jobs
from aadhpc.scoring.model import model_folder
from aadhpc.scoring.pair import probe_starter
from aadhpc.service.retraining import run
from aadhpc.service.retraining.recent import Period, draw_sample, ended_in, with_steps
from aadhpc.site import Site
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.checkout import CHECKOUT
from aadhpc.testbed.generated.counts import FLOAT_LOOP, SEARCH
from aadhpc.testbed.generated.week import write_week
from aadhpc.testbed.samples import T0, make_job
from aadhpc.training.dataset import Dataset
from aadhpc.training.folds import trained_runs
from tests.support import aad

JSON = ("--format", "json")
FOREST = ("--recipe", "forest")
JOBSTATS = model_folder(None) / "jobstats"


@pytest.fixture(autouse=True)
def _small_forests(monkeypatch):
    monkeypatch.setattr("aadhpc.training.tabular._TREES", 10)


@pytest.fixture
def in_process(monkeypatch):
    """Starting an interpreter takes longer than the rest."""
    monkeypatch.setattr(run, "run_apart", lambda step, *arguments: step(*arguments))


class GeneratedSite:
    def __init__(self, folder):
        self.folder, self.live = folder, folder / "live"
        self.week = write_week(folder, 150, decoys=15, miners=10)
        self.jobs = {job.job_id: job for job in read_jobs(self.week.jobs)}
        self.ordinary = sorted(self.jobs.keys() - {*self.week.decoys, *self.week.miners})
        settings = {
            "source": str(self.week.source),
            "jobs": str(self.week.jobs),
            "model": str(self.live),
            "retrain": {"labels": str(self.week.labels)},
            "verdicts": {"store": str(folder / "db"), "log": str(folder / "log"), "comment_field": "none"},
        }
        (folder / "aadhpc.yaml").write_text(json.dumps(settings))

    def aad(self, *arguments):
        return aad(*arguments, "--config", self.folder / "aadhpc.yaml")

    def store(self, job_id, verdict, reason=None):
        with VerdictStore(self.folder / "db") as store:
            store.add(Verdict(self.jobs[job_id], verdict, "0badc0de", 0.9, reason))

    def retrain(self, *flags):
        return self.aad("model", "retrain", *FOREST, *flags, *JSON)

    def train(self, name, abuse, normal, *flags):
        labels = self.folder / f"{name}.csv"
        rows = [f"{job},{label}\n" for label, jobs in (("abuse", abuse), ("normal", normal)) for job in jobs]
        labels.write_text("job_id,label\n" + "".join(rows))
        assert self.aad("dataset", "--labels", labels, "--out", self.folder / f"{name}.dataset").status == 0
        outcome = aad("train", self.folder / f"{name}.dataset", *FOREST, "--out", self.folder / name, *flags)
        return self.folder / name, outcome

    def trained_on(self):
        runs = trained_runs(self.live)
        return {job_id for job_id, job in self.jobs.items() if job.key in runs}


@pytest.fixture
def site(tmp_path):
    return GeneratedSite(tmp_path)


def test_a_retrain_goes_live_catches_what_it_left_out_and_rolls_back_to_the_starter(site):
    outcome = site.retrain()
    (row,) = outcome.records
    assert (row["live"], row["fault"], row["model"], row["recall"]) == (True, None, load_model(site.live).id, 1)
    assert (row["left_out"], site.trained_on() & set(site.week.miners)) == (10, set())
    assert "looking like the decoys: 10 (" in outcome.err
    verdicts = {one["job_id"]: one["verdict"] for one in site.aad("score", *JSON).records}
    assert {verdicts[job] for job in site.week.decoys} == {"suspect"}
    assert "normal" not in {verdicts[job] for job in site.week.miners}
    assert Counter(verdicts[job] for job in site.ordinary)["suspect"] == 0
    assert not site.live.with_name("live.scratch").exists()

    seen = []
    for flags in ((), (), ("--starter",)):
        assert site.aad("model", "rollback", *flags).status == 0
        seen.append(load_model(site.live).id)
    assert seen == [load_model(JOBSTATS).id, row["model"], load_model(JOBSTATS).id]


def test_an_error_in_the_process_that_reads_the_jobs_is_told_as_any_other(site):
    site.week.labels.write_text("job_id,label\n1100,normal\n")
    outcome = site.retrain()
    assert (outcome.status, "no abuse to learn from" in outcome.err, site.live.exists()) == (2, True, False)


@pytest.mark.usefixtures("in_process")
def test_closed_cases_are_learnt_and_open_ones_are_left_out(site):
    by_user = Counter(site.jobs[job].user for job in site.ordinary)
    accused, beside, *_ = (job for job in site.ordinary if site.jobs[job].user == by_user.most_common(1)[0][0])
    site.store(accused, "suspect")
    site.store(beside, "unsure", "indistinct")
    assert site.aad("label", ",".join(site.week.miners[:5]), "abuse", "--why", "confirmed").status == 0
    outcome = site.retrain()
    assert outcome.records[0]["left_out"] == 5 + 2
    assert site.trained_on() & {accused, beside, *site.week.miners[5:]} == set()
    assert site.trained_on() & set(site.week.miners[:5])


@pytest.mark.usefixtures("in_process")
def test_decoys_outlive_their_telemetry_until_their_labels_go(site):
    assert site.retrain("--dry-run").records[0]["live"] is False
    assert not site.live.exists()
    lines = site.week.jobs.read_text().splitlines(keepends=True)
    site.week.jobs.write_text("".join(line for line in lines if line[:4] not in site.week.decoys))
    site.week.labels.write_text("job_id,label\n" + "".join(f"{job},abuse\n" for job in site.week.decoys[3:]))
    outcome = site.retrain()
    assert (outcome.records[0]["live"], "12 labelled jobs are no longer in the source" in outcome.err) == (True, True)
    assert {one.job_id for one in Dataset(site.folder / "live.decoys").examples} == set(site.week.decoys[3:])


@pytest.mark.usefixtures("in_process")
def test_a_retrain_that_is_worse_leaves_the_live_model_and_says_why(site):
    good = site.retrain().records[0]["model"]
    shutil.rmtree(site.folder / "live.decoys")
    for job in site.week.decoys:
        site.store(job, "suspect")
    site.week.labels.write_text("job_id,label\n" + "".join(f"{job},abuse\n" for job in site.ordinary[:15]))
    outcome = site.retrain()
    row = json.loads(outcome.out)
    assert (outcome.status, row["live"], load_model(site.live).id) == (1, False, good)
    assert f"is not fit to go live: {row['fault']}" in outcome.err
    assert load_model(row["folder"]).id == row["model"]
    assert site.retrain("--force").records[0]["model"] == load_model(site.live).id != good


@pytest.mark.usefixtures("in_process")
def test_labelled_jobs_stand_for_the_site_if_there_are_no_others(site):
    with site.week.labels.open("a") as file:
        file.writelines(f"{job},normal\n" for job in site.ordinary[:30])
    outcome = site.retrain("--until", "2020-01-01")
    assert (outcome.records[0]["jobs"], "the labelled ones stand for the site" in outcome.err) == (45, True)


@pytest.mark.full
def test_the_batch_script_retrains_on_a_node(site, slurm):
    flags = ("--config", site.folder / "aadhpc.yaml", *FOREST)
    command = f"--export=ALL,AAD={Path(sys.executable).with_name('aad')}"
    job_id = slurm.run("sbatch", "--parsable", command, CHECKOUT / "slurm/retrain.sbatch", *flags).strip()
    slurm.wait_until_idle()
    slurm.wait_for_accounting([job_id])
    assert (slurm.rows([job_id], "State"), load_model(site.live).settings.kind) == ([["COMPLETED"]], "forest")


@pytest.mark.skipif(os.geteuid(), reason="only root can give files away")
@pytest.mark.usefixtures("in_process")
def test_what_root_leaves_beside_the_live_model_is_the_services_to_replace(site):
    os.chown(site.folder, 65534, 65534)
    assert site.retrain().status == 0
    left = [path for kept in site.folder.glob("live.*") for path in (kept, *kept.rglob("*")) if not path.is_symlink()]
    assert {"live.candidate", "live.decoys", "live.versions", "model.json"} <= {path.name for path in left}
    assert {path.stat().st_uid for path in left} == {65534}


def test_a_site_with_the_probe_is_told_to_make_a_place_for_the_probes_model(tmp_path):
    aad("model", "retrain", "--source", tmp_path, "--probe", tmp_path).fails_with(2, "probe: {model:")


def test_two_retrains_do_not_run_at_once_and_none_writes_over_the_live_model(site):
    with locked(site.folder / "live.lock"):
        site.retrain().fails_with(1, "being retrained already")
    site.retrain("--out", site.live).fails_with(2, "is the live model")
    aad("model", "retrain").fails_with(2, "has no place yet")


@pytest.mark.usefixtures("in_process")
def test_the_probes_model_is_retrained_in_its_own_place(probed, tmp_path):
    for number in range(10, 34):
        probed.ran(str(number), f"n{number}", T0, 60, SEARCH if number < 19 else FLOAT_LOOP)
    (tmp_path / "decoys.csv").write_text("job_id,label\n" + "".join(f"{job},abuse\n" for job in range(10, 18)))
    probed.configure(probe={"model": str(tmp_path / "live")})
    (row,) = probed.records("model", "retrain", *FOREST, "--labels", tmp_path / "decoys.csv")
    assert (row["live"], row["left_out"]) == (True, 1)
    found = [(one["verdict"], one["model"]) for one in probed.records("score", 18, 19)]
    assert found == [("suspect", row["model"]), ("normal", row["model"])]
    assert probed.aad("model", "rollback").status == 0
    assert load_model(tmp_path / "live").id == load_model(probe_starter()).id


def test_a_dataset_has_jobstats_metrics_and_none_of_the_miners(site):
    flags = ("--labels", site.week.labels, "--unlabelled-normal", "--out", site.folder / "dataset")
    outcome = site.aad("dataset", *flags, *JSON)
    assert outcome.records[1] == {"label": "normal", "jobs": 125, "usable": 125, "left_out": 10}
    assert "10 unlabelled jobs look like the decoys" in outcome.err
    dataset = Dataset(site.folder / "dataset")
    assert {one.job_id for one in dataset.examples} == {*site.week.decoys, *site.ordinary}
    assert dataset.spec.metrics == load_model(JOBSTATS).settings.series.metrics
    assert aad("evaluate", site.folder / "dataset", *JSON).records[0]["model"] == load_model(JOBSTATS).id


def test_a_model_that_catches_nothing_says_so_and_needs_force(site):
    blind, trained = site.train("blind", site.week.decoys, site.ordinary, "--threshold", 0.9999)
    assert "caught none of the abuse" in trained.err
    assert "not fit to go live" in (blind / "card.md").read_text()
    site.aad("model", "use", blind).fails_with(2, "caught none of the abuse", "--force")
    assert not site.live.exists()
    assert "not fit to go live" in site.aad("model", "use", blind, "--force").err
    assert load_model(site.live).id == load_model(blind).id


def test_a_clearly_worse_model_is_refused_and_compare_opens_with_the_losses(site):
    good, _ = site.train("good", site.week.decoys, site.ordinary[:60])
    contrary, _ = site.train("contrary", site.ordinary[60:], site.week.miners + site.week.decoys)
    assert site.aad("model", "use", good).status == 0
    refused = site.aad("model", "use", contrary)
    assert (refused.status, "and the live model" in refused.err) == (2, True)
    assert load_model(site.live).id == load_model(good).id

    assert site.aad("score", site.ordinary[0], *site.week.decoys[:2], "--write").status == 0
    assert site.aad("label", site.week.decoys[1], "abuse", "--why", "confirmed").status == 0
    outcome = site.aad("model", "compare", contrary, *JSON)
    assert [row["change"] for row in outcome.records] == ["lost-abuse", "lost-lead", "new-lead"]
    assert outcome.err.startswith("aad: lost: jobs of confirmed abuse that would not be suspect: 1\n")


def test_a_sample_has_every_kind_of_job_and_does_not_depend_on_their_order():
    jobs = [make_job(job_id=str(number), user="flood", name=f"run{number}") for number in range(500)]
    jobs += [make_job(job_id=str(500 + number), user=f"user{number}") for number in range(12)]
    sample = draw_sample(jobs, 20)
    assert (len(sample.jobs), len({job.user for job in sample.jobs}), sample.of_jobs, sample.of_kinds) == (
        20,
        13,
        512,
        13,
    )
    assert draw_sample(random.Random(0).sample(jobs, len(jobs)), 20) == sample


@pytest.mark.server
def test_recent_jobs_come_from_accounting_once_each_and_get_their_steps(slurm):
    job_id = slurm.submit("sleep 1")
    slurm.wait_for_accounting([job_id])
    site = Site(Config(slurm=slurm.config))
    (job,) = (job for job in ended_in(site, *Period(None, None, days=0.1).bounds(site)) if job.job_id == job_id)
    assert "batch" in [step.name for step in with_steps(site, [job])[0].steps]
