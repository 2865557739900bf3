"""`aad doctor` on the real Slurm and Prometheus, with each link broken once.

The shared cluster is not restarted: where a link is a line of its configuration, the commands' output is edited.
The samples in Prometheus and the probe's counts are generated.
"""

import json
import os
import pwd
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import msgspec
import numpy as np
import pytest
import yaml

from aadhpc.admin.doctor import examination
from aadhpc.core.config import load_config
from aadhpc.core.files import bundled
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.sample import recent_runs
from aadhpc.scoring.model import NETWORK, save_model
from aadhpc.store.attempts import Attempts
from aadhpc.store.journal import Journal
from aadhpc.store.verdicts import VerdictStore
from aadhpc.telemetry.prometheus.api import PrometheusApi
from aadhpc.telemetry.source import Stream
from aadhpc.testbed.checkout import OWN_MODEL
from aadhpc.testbed.generated.counts import FLOAT_LOOP, UNREADABLE, Work, readings, write_folder
from aadhpc.testbed.samples import make_job
from aadhpc.testbed.servers.launch import free_port, wait_for
from aadhpc.testbed.servers.prometheus import start_prometheus
from tests.admin.slurm_stand_in import edited_commands, setting
from tests.support import aad

ME = pwd.getpwuid(os.geteuid()).pw_name
NAMES = ("doctor_a", "doctor_b", "doctor_c", "doctor_d")
OF_COMMENTS = {"comment-privacy": "warn", "comment-history": "warn"}


@dataclass
class Site:
    """What `aad init` wrote, with its hook registered and with signs of life."""

    prefix: Path
    slurm: object
    job_id: str

    @property
    def config(self):
        return self.prefix / "etc/aadhpc/aadhpc.yaml"

    @property
    def hook(self):
        return self.prefix / "etc/slurm/aad-epilog"

    @property
    def spool(self):
        return self.prefix / "var/spool/aadhpc"

    def edit(self, **edits):
        """Other tests' jobs are left out of the sample."""
        own = {"scontrol": setting("EpilogSlurmctld", self.hook), "sacct": f"/^[0-9_+]+$/{{/^{self.job_id}$/!d}};"}
        merged = own | {name: edit and own.get(name, "") + edit for name, edit in edits.items()}
        return edited_commands(self.prefix / "bin", self.slurm, **merged)

    def configure(self, **sections):
        settings = yaml.safe_load(self.config.read_text())
        for name, value in sections.items():
            settings[name] = (settings.get(name) or {}) | value if isinstance(value, dict) else value
        self.config.write_text(yaml.safe_dump(settings))

    def store(self):
        return VerdictStore.of(load_config(self.config).verdicts)

    def seen(self, mark, ago):
        with self.store() as store:
            Journal(store).set_mark(mark, "1a2b3c4d", at=time.time() - ago)

    def hand_to(self, user):
        for folder in ("var/lib/aadhpc", "var/log/aadhpc", "var/lib/aadhpc-metrics", "var/spool/aadhpc"):
            for path in (self.prefix / folder, *(self.prefix / folder).iterdir()):
                shutil.chown(path, user)

    def doctor(self, *checks, flags=()):
        """The findings by name; only of `checks`, if they are given, which spares Slurm's commands."""
        with pytest.MonkeyPatch.context() as patch:
            if checks:
                chosen = [entry for entry in examination._CHECKS if entry[0].__name__.replace("_", "-") in checks]
                patch.setattr(examination, "_CHECKS", chosen)
            outcome = aad("doctor", "--config", self.config, "--format", "json", *flags)
        findings = {record["check"]: record for record in map(json.loads, outcome.out.splitlines())}
        assert outcome.status == any(one["status"] == "fail" for one in findings.values()), outcome.err
        assert all(bool(one["fix"]) == (one["status"] != "ok") for one in findings.values())
        return findings

    def finds(self, check, status, words):
        finding = self.doctor(check)[check]
        assert finding["status"] == status, finding
        assert words in f"{finding['detail']} {finding['fix']}"


@pytest.fixture
def site(slurm, finished_job, open_folder):
    site = Site(open_folder, slurm, finished_job)
    bin_dir = site.edit(scontrol=setting("EpilogSlurmctld", "(null)"))
    assert aad("init", "--prefix", site.prefix, "--slurm-bin", bin_dir).status == 0
    site.edit()
    site.seen("worker", 1)
    site.seen("sweep", 1)
    return site


@pytest.fixture
def counts(site):
    """Makes the site one with only the probe. `until` and `job_seen` are seconds from now and from the job's start."""
    (job,) = site.slurm.accounting.runs_of([site.job_id])
    folder = site.prefix / "counts"
    site.configure(probe={"source": str(folder)}, source=None)

    def write(mix=FLOAT_LOOP, nodes=("n1", "n2", "n3"), until=0, job_seen=0):
        shutil.rmtree(folder, ignore_errors=True)
        works = [Work(job.raw_id, job.start + job_seen, job.end, mix)] * bool(mix)
        span = job.start - 1000, time.time() + until
        return write_folder(folder, *(readings(node, *span, works * (node in job.nodes), period=2) for node in nodes))

    return write


def not_ok(findings):
    return {name: finding["status"] for name, finding in findings.items() if finding["status"] != "ok"}


def write_model(folder, detector, period=30, **of_each_metric):
    """The starter's network under other metric names."""
    series = SeriesSpec(tuple(Metric(name, **of_each_metric) for name in NAMES), period)
    settings = msgspec.structs.replace(detector.settings, series=series, periods=(period,) * 4, coarsest_step=None)
    folder.mkdir(exist_ok=True)
    save_model(folder, settings, (OWN_MODEL / NETWORK).read_bytes(), {})
    return str(folder)


def test_a_sound_site_has_only_the_warnings_that_defaults_deserve(site):
    assert not_ok(site.doctor()) == {"probe": "warn", "starter": "warn"} | OF_COMMENTS
    site.configure(verdicts={"comment_style": "checked"})
    site.finds("comment-privacy", "ok", "checked")
    site.finds("comment-history", "ok", "any that once did stays in `sacctmgr show transactions` for ever")


@pytest.mark.parametrize(
    ("purge", "status", "words"),
    [
        ("12 months", "ok", "for 12 months"),
        ("13 months*", "warn", "PurgeTXNAfter=365days"),
        ("366 days", "warn", "for 366 days"),
        ("400 hours", "ok", "for 400 hours"),
    ],
)
def test_transactions_should_not_outlast_the_stores_verdicts(site, purge, status, words):
    site.edit(sacctmgr=setting("PurgeTXNAfter", purge))
    site.finds("comment-history", status, words)


def test_page_cache_is_a_warning_only_where_a_model_heeds_the_level_of_slurms_rss(site, counts, detector):
    newer = setting("JobAcctGatherType", "jobacct_gather/cgroup") + setting("SLURM_VERSION", "25.11.2")
    (counts() / "identities").mkdir(0o700)
    site.edit(scontrol=newer + setting("CgroupPlugin", "autodetect"))
    site.finds("page-cache", "ok", "inflates the memory in `aad advise`")
    site.configure(source={"location": str(site.slurm.profiles)}, model=str(folder := site.prefix / "model"))
    folder.mkdir()
    for by_shape, *finding in ((True, "ok", "includes page cache"), (False, "warn", "Params=no_file_cache")):
        settings = msgspec.structs.replace(detector.settings, by_shape=by_shape)
        save_model(folder, settings, (OWN_MODEL / NETWORK).read_bytes(), {})
        site.finds("page-cache", *finding)
    site.edit(scontrol=newer + setting("CgroupPlugin", "autodetect") + setting("JobAcctGatherParams", "no_file_cache"))
    site.finds("page-cache", "ok", "leaves page cache out")


def test_a_recent_job_is_scored_and_held_against_what_the_services_made_of_it(site, slurm):
    site.finds("scoring", "ok", f"job {site.job_id} gets a score from {slurm.profiles}")
    (job,) = slurm.accounting.runs_of([site.job_id])
    with site.store() as store:
        store.add(Verdict(job, "unscored", "1a2b3c4d", reason="no-data"))
    site.finds("scoring", "warn", "the services found no data")
    site.configure(second_model=str(site.prefix / "no-model"))
    site.finds("scoring", "warn", "there is no second opinion")
    site.configure(exempt={"users": [ME]})
    site.finds("scoring", "warn", "not checked")


def test_the_sample_of_jobs_can_leave_out_the_newest(slurm, finished_job):
    (job,) = slurm.accounting.runs_of([finished_job])
    wait_for(lambda: recent_runs(slurm.config, age=2), "a job that is two seconds old")
    assert job not in recent_runs(slurm.config, age=int(time.time() - job.end) + 600)


def test_series_under_an_id_that_accounting_does_not_give(site, detector, counts, tmp_path):
    """Every metric is there, so only scoring a job shows that none of it is found. The probe must not hide that."""
    counts()
    (job,) = site.slurm.accounting.runs_of([site.job_id])
    times, ids = np.arange(job.start, job.end), {"numbered": job.raw_id, "renamed": "s8FXKTA79XAR00"}
    streams = [Stream(name, {"case": case, "jobid": ids[case]}, times, times * 0) for case in ids for name in NAMES]
    with start_prometheus(tmp_path, [(job.nodes[0], stream) for stream in streams]) as server:
        site.configure(model=write_model(site.prefix / "model", detector, 1, job_tag="jobid"))
        site.configure(source={"location": server.location, "tags": {"case": "numbered"}})
        site.finds("scoring", "ok", f"gets a score from {server.location}")
        site.configure(source={"tags": {"case": "renamed"}}, worker={"telemetry_wait": 86_400})
        site.finds("scoring", "warn", "not checked")
        site.configure(worker={"telemetry_wait": 0})
        site.finds("scoring", "fail", f"`jobid` on {job.nodes[0]} was s8FXKTA79XAR00")


def test_with_nothing_installed_every_check_still_answers(tmp_path):
    (tmp_path / "aadhpc.yaml").write_text("slurm: {bin_dir: /nonexistent}\n")
    outcome = aad(
        "doctor", "--config", tmp_path / "aadhpc.yaml", "--store", "/nonexistent/v", "--spool", "/nonexistent"
    )
    assert outcome.status == 1
    assert sum(not line.startswith(" ") for line in outcome.out.splitlines()) == len(examination._CHECKS)
    assert "fix: set source.location" in outcome.out


def test_each_way_for_the_hook_to_be_broken(site):
    conf = Path(f"{site.hook}.conf")
    site.hook.write_text(site.hook.read_text() + "# older\n")
    site.finds("hook", "warn", "aad init --force")
    conf.write_text(conf.read_text() + "AADHPC_SITE_EPILOG=/nonexistent\n")
    site.finds("hook", "fail", "the site's own epilog")
    conf.write_text(conf.read_text() + "AADHPC_SITE_EPILOG=/bin/true\n")
    site.edit(scontrol=setting("EpilogSlurmctld", "/bin/true", site.hook))
    site.finds("hook", "fail", "twice for a job")
    conf.write_text("AADHPC_SPOOL='/else where'\n")
    site.finds("hook", "fail", "writes to /else where,")
    site.hook.chmod(0o644)
    site.finds("hook", "fail", "chmod 755")
    site.hook.unlink()
    site.finds("hook", "fail", "does not exist")
    site.edit(scontrol=r"s/^(SlurmctldHost\[0\]).*/\1 = elsewhere/")
    site.finds("hook", "warn", "check it on elsewhere")
    site.edit(scontrol=setting("EpilogSlurmctld", "(null)"))
    site.finds("hook", "fail", "is not set")


def test_the_spool_is_tried_as_slurmuser(site, as_root):
    site.edit(scontrol=setting("SlurmUser", "nobody(65534)"))
    site.finds("spool", "fail", "chown nobody")
    shutil.chown(site.spool, "nobody")
    site.finds("spool", "ok", "nobody")
    site.spool.parent.chmod(0o700)
    site.finds("spool", "fail", "folders above")
    site.spool.rmdir()
    site.finds("spool", "fail", "does not exist")


@pytest.mark.parametrize(
    "name", ["var/spool/aadhpc", "var/lib/aadhpc/verdicts.db", "var/log/aadhpc/verdicts.jsonl", "archive"]
)
def test_what_ordinary_users_can_get_at_is_named(site, name):
    (site.prefix / "archive").mkdir(0o750)
    (site.prefix / "var/log/aadhpc/verdicts.jsonl").touch(0o640)
    site.configure(backup={"archive": str(site.prefix / "archive")})
    site.finds("permissions", "ok", "")
    for path in (site.prefix / name, (site.prefix / name).parent):
        path.chmod(0o755)
    site.finds("permissions", "warn", f"chmod go-rwx {site.prefix / name}")


def test_the_worker_and_the_sweep_must_give_signs_of_life(site):
    with site.store() as store:
        Attempts(store).begin("lab/5/1", "5")
        Attempts(store).fail("lab/5/1", "no permission to read its profile")
    site.finds("worker", "warn", "job 5 fails: no permission")
    for ago, status in ((100, "warn"), (3000, "fail")):
        site.seen("worker", ago)
        site.finds("worker", status, "last seen")
    site.seen("sweep", 7200)
    site.finds("sweep", "warn", "2 h ago")


def test_it_warns_when_few_jobs_are_decided(site):
    site.finds("decided", "ok", "no job could be scored")
    with site.store() as store:
        for number in range(30):
            job = make_job(start=time.time() - 600, job_id=str(number))
            store.add(Verdict(job, "unsure", "m", 0.6, "indistinct") if number % 3 else Verdict(job, "normal", "m", 0))
    site.finds("decided", "warn", "10 of 30 jobs, got normal or suspect")
    site.finds("decided", "warn", "is indistinct (20 jobs) run the probe")


def test_sweep_only_needs_a_sweep_and_no_controller(site):
    site.spool.rmdir()
    site.edit(scontrol=None)
    site.seen("worker", 10**6)
    assert not_ok(site.doctor()) == dict.fromkeys(("controller", "probe", "starter"), "warn") | OF_COMMENTS
    site.seen("sweep", 7200)
    site.finds("sweep", "fail", "timer")


def test_the_right_to_comment_is_the_service_users_and_the_fix_works(site, slurm, as_root, monkeypatch):
    site.hand_to("daemon")
    (password := site.prefix / "password").touch(0o600)
    site.configure(source={"password_file": str(password)})
    site.finds("store", "fail", f"daemon cannot read {password}")
    password.chmod(0o644)
    shutil.chown(site.spool, "nobody")
    site.finds("store", "fail", f"chmod g+rwx {site.spool}")
    shutil.chown(site.spool, "daemon")
    (python := site.prefix / "python").touch(0o700)
    monkeypatch.setattr("sys.executable", str(python))
    site.finds("store", "fail", f"daemon cannot run {python}")
    site.edit(sacctmgr=setting("PrivateData", "jobs"))
    site.finds("accounting", "fail", "sees no other user's jobs")
    finding = site.doctor("comment-right")["comment-right"]
    assert finding["status"] == "fail"
    slurm.run("sacctmgr", "-i", *finding["fix"].partition(";")[0].split()[1:])
    try:
        assert not not_ok(site.doctor("comment-right", "accounting"))
    finally:
        slurm.run("sacctmgr", "-i", "delete", "user", "daemon")


def test_jobstats_is_seen_by_doctor_and_by_init(site, slurm, tmp_path):
    def comment(text):
        slurm.run("sacctmgr", "-i", "modify", "job", "where", f"jobid={site.job_id}", "set", f"AdminComment={text}")

    try:
        comment("ticket 5")
        site.finds("comment-field", "warn", "holds other text")
        comment("JS1:H4sI")
        site.finds("comment-field", "fail", "SystemComment")
        assert aad("init", "--prefix", tmp_path, "--slurm-bin", site.prefix / "bin").status == 0
        assert load_config(tmp_path / "etc/aadhpc/aadhpc.yaml").verdicts.comment_field == "SystemComment"
        site.configure(verdicts={"comment_field": "SystemComment"})
        site.finds("comment-field", "ok", "SystemComment")
    finally:
        comment("aad:checked")


@pytest.mark.parametrize(("program", "failing"), [("scontrol", "controller"), ("sacctmgr", "accounting")])
def test_a_daemon_that_is_down_fails_one_check_and_the_others_go_on(site, program, failing):
    site.edit(**{program: None})
    findings = site.doctor()
    assert [name for name, status in not_ok(findings).items() if status == "fail"] == [failing]
    assert {findings[name]["status"] for name in ("worker", "source", "model", "clock")} == {"ok"}


def test_the_controllers_clock(site):
    site.edit(scontrol=f"s/as of .*/as of {time.time() + 600:.0f}/")
    site.finds("clock", "warn", "controller's clock is 10 min ahead")


def test_a_profile_that_is_skewed_or_missing(site, slurm):
    (original,) = slurm.profiles.glob(f"*/{site.job_id}_batch_*")
    (folder := site.prefix / "profiles" / ME).mkdir(parents=True)
    site.configure(source={"location": str(folder.parent)})
    site.finds("nodes", "fail", f"job {site.job_id} on n")
    with h5py.File(shutil.copy(original, folder), "r+") as profile:
        (node,) = profile.values()
        rows = node["Tasks/0"][:]
        rows["EpochTime"] += 60
        node["Tasks/0"][:] = rows
    site.finds("clock", "warn", f"ahead of the end of job {site.job_id}")


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """A sample every 30 s, until a while from now, under a `case` label for each way of being wrong."""
    now, recording = time.time(), []
    for case, nodes, until in (("whole", "123", 0), ("gap", "12", 0), ("ahead", "123", 3600), ("late", "123", -400)):
        times = now + np.arange(until - 300, until + 1, 30.0)
        for name in NAMES:
            on = nodes if name == "doctor_b" else "123"
            recording += [(f"n{n}.example.org:9100", Stream(name, {"case": case}, times, times * 0)) for n in on]
    with start_prometheus(tmp_path_factory.mktemp("prometheus"), recording) as server:
        yield server, now


@pytest.fixture
def monitored(site, prometheus, detector, monkeypatch):
    """With the clock of the glimpses held at the newest samples, however long the tests take."""
    server, now = prometheus
    held = type("Clock", (), {"time": staticmethod(lambda: now + 1)})
    for module in ("glimpses", "telemetry_checks"):
        monkeypatch.setattr(f"aadhpc.admin.doctor.{module}.time", held)
    model = write_model(site.prefix / "model", detector)
    site.configure(source={"location": server.location, "tags": {"case": "whole"}}, model=model)
    return site


def test_each_way_for_prometheus_to_be_wrong(monitored, detector):
    site = monitored
    assert not_ok(site.doctor()) == {"probe": "warn", "scoring": "warn"} | OF_COMMENTS  # the job is too short
    for case, *finding in (
        ("gap", "nodes", "warn", "no recent samples of doctor_b on n3 "),
        ("absent", "nodes", "fail", "on n[1-3]"),
        ("ahead", "clock", "warn", "60 min ahead of"),
        ("late", "clock", "warn", "7 min behind"),
    ):
        site.configure(source={"tags": {"case": case}})
        site.finds(*finding)
    for period, status in ((20, "warn"), (5, "fail")):
        write_model(site.prefix / "model", detector, period)
        site.finds("period", status, "a sample every 30 s")
    site.configure(model=None)
    site.finds("model", "fail", "has no metric")
    site.configure(source={"location": f"prometheus://127.0.0.1:{free_port()}"})
    findings = site.doctor("source", "model")
    assert not_ok(findings) == {"source": "fail", "model": "warn"}


def test_a_jobs_own_metrics_are_expected_only_on_busy_nodes(monitored, detector):
    write_model(monitored.prefix / "model", detector, job_tag="jobid")
    monitored.configure(source={"tags": {"case": "gap"}})
    monitored.edit(sinfo=r"s/.*/mix n[1-2]\nidle n3/")
    monitored.finds("nodes", "ok", "all 2 nodes")


def test_ten_thousand_nodes_take_no_more_queries_and_one_line(monitored, monkeypatch):
    queries, get = [], PrometheusApi._get
    monkeypatch.setattr(PrometheusApi, "_get", lambda *given, **more: queries.append(1) or get(*given, **more))
    monitored.finds("nodes", "ok", "all 3 nodes")
    for_three = len(queries)
    monitored.edit(sinfo=r"s/.*/idle n[1-10000]\nidle~ n10001\ndown* n10002/")
    monitored.finds("nodes", "warn", "on n[4-10000] ")
    assert len(queries) == 2 * for_three


@pytest.mark.full
def test_nodes_period_and_clock_on_kairosdb(site, detector, kairosdb):
    times = time.time() + 3600 + np.arange(-3900, 1, 30.0)
    tags = {"case": "doctor"}
    kairosdb.load([(node, Stream(name, tags, times, times * 0)) for node in ("n1", "n2") for name in NAMES])
    site.configure(source={"location": kairosdb.location, "tags": tags}, model=write_model(site.prefix / "m", detector))
    site.finds("nodes", "warn", "on n3 ")
    site.finds("period", "ok", "every 30 s")
    site.finds("clock", "warn", "ahead of")


def test_a_sound_site_with_only_the_probe(site, counts):
    (counts() / "identities").mkdir(0o700)
    assert not_ok(site.doctor()) == OF_COMMENTS


def test_what_jobs_ran_is_private_and_bad_rules_are_named(site, counts):
    folder = counts() / "identities"
    site.finds("identities", "warn", "no probe has made")
    folder.mkdir()
    folder.chmod(0o755)
    site.finds("identities", "fail", f"chmod go-rwx {folder}")
    (rules := site.prefix / "rules.yar").write_text("rule good { condition: false }\nrule bad { condition: $x }")
    site.configure(evidence={"rules": str(rules)})
    site.finds("signatures", "warn", "line 2: the rule bad")
    for flags, words in [("job_comment", "add job_script"), ("job_comment,job_script", "Slurm stores")]:
        site.edit(scontrol=setting("AccountingStoreFlags", flags))
        site.finds("batch-scripts", "ok", words)


@pytest.mark.parametrize(
    ("written", "check", "status", "words"),
    [
        ({"nodes": ()}, "probe-nodes", "fail", "no probe has reported from n[1-3]"),
        ({"nodes": ("n1", "n3")}, "probe-nodes", "warn", "no probe has reported from n2 "),
        ({"nodes": ("n1", "n3", "host2")}, "probe-nodes", "warn", "host2 reported"),
        ({"until": -400}, "probe-nodes", "fail", "in the last 5 min"),
        ({"mix": None}, "probe-jobs", "fail", "did not see job"),
        ({"mix": UNREADABLE}, "probe-jobs", "warn", "CAP_SYS_PTRACE"),
        ({"until": 200}, "probe-clock", "warn", "is ahead of this host's"),
        ({"job_seen": -60}, "probe-clock", "warn", "is behind"),
    ],
)
def test_what_the_probes_report(site, counts, written, check, status, words):
    counts(**written)
    site.finds(check, status, words)


def test_the_probes_folder_and_model(site, counts):
    site.finds("probe", "fail", "check that it is mounted")
    counts().chmod(0o777)
    site.finds("probe-folder", "fail", "forge or remove counts")
    site.configure(probe={"model": str(bundled("model"))})
    site.finds("probe-model", "fail", "does not read the probe's counts")
