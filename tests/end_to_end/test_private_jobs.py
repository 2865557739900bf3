"""What an ordinary user can learn of another's verdicts, on a real Slurm whose slurmdbd has PrivateData=jobs."""

import json
import os

import pytest

from aadhpc.core.config import load_config
from tests.support import aad

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user takes root")

ORDINARY = "games"


@pytest.fixture(scope="module")
def jobs(slurm):
    job_ids = [slurm.submit("true"), slurm.submit("true")]
    slurm.wait_for_accounting(job_ids)
    with slurm.with_dbd_settings("PrivateData=jobs", "PurgeTXNAfter=400days"):
        assert not slurm.run_as(ORDINARY, "sacct", "--allusers", "--noheader", f"--jobs={','.join(job_ids)}")
        yield job_ids


class Site:
    def __init__(self, slurm, prefix, *flags):
        self.slurm, self.prefix, self.config = slurm, prefix, prefix / "etc/aadhpc/aadhpc.yaml"
        self.told, self._before = self.init(*flags), self._transactions()

    def init(self, *flags):
        # Named, as another test may have left a comment that looks like jobstats'.
        chosen = "--source", self.slurm.profiles, "--field", "AdminComment"
        outcome = aad("init", "--prefix", self.prefix, "--slurm-bin", self.slurm.bin_dir, *chosen, *flags)
        assert outcome.status == 0, outcome.err
        return " ".join(outcome.out.split())

    def run(self, *arguments):
        outcome = aad(*arguments, "--config", self.config)
        assert outcome.status == 0, outcome.err
        return outcome

    def score_and_convict(self, job_id):
        self.run("score", job_id, "--write")
        self.run("label", job_id, "abuse", "--why", "a test")

    def seen_by_a_user(self):
        """The transactions since it was set up."""
        return self._transactions()[len(self._before) :]

    def doctor(self):
        printed = aad("doctor", "--config", self.config, "--format", "json").out
        return {one["check"]: (one["status"], one["detail"]) for one in map(json.loads, printed.splitlines())}

    def _transactions(self):
        listing = "-nP", "show", "transactions", "format=Action,Where,Info"
        return [line for line in self.slurm.run_as(ORDINARY, "sacctmgr", *listing).splitlines() if "aad:" in line]


def test_a_new_installation_gives_nothing_away(slurm, jobs, tmp_path):
    site = Site(slurm, tmp_path)
    assert "will say only `aad:checked`" in site.told
    site.score_and_convict(jobs[0])
    # A second row would show that a person had looked into the job.
    (seen,) = site.seen_by_a_user()
    assert "'aad:checked'" in seen
    assert site.run("verdicts", jobs[0], "--format", "json").records[0]["verdict"] == "suspect"
    assert site.doctor()["comment-privacy"][0] == "ok"


def test_a_site_that_wants_full_comments_is_told_who_reads_them_and_for_how_long(slurm, jobs, tmp_path):
    site = Site(slurm, tmp_path, "--comment-style", "full")
    assert "`sacctmgr show transactions`, despite PrivateData=jobs" in site.init("--force")
    assert load_config(site.config).verdicts.comment_style == "full"
    site.score_and_convict(jobs[1])
    findings = site.doctor()
    assert findings["comment-privacy"][0] == findings["comment-history"][0] == "warn"
    assert "despite PrivateData=jobs" in findings["comment-privacy"][1]
    assert "for 400 days" in findings["comment-history"][1]

    erased = site.run("records", "erase", "root", "--yes")
    assert slurm.rows([jobs[1]], "AdminComment") == [[""]]
    assert "aad:suspect" in site.seen_by_a_user()[-1]
    assert "sacctmgr show transactions" in erased.err
