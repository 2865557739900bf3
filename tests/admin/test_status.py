"""`aad status`, its textfile in the real promtool and node_exporter, and the example alert rules."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from aadhpc.admin.decided import FEWEST_JOBS, LOW_SHARE
from aadhpc.core.config import load_config
from aadhpc.core.files import bundled
from aadhpc.core.verdict import Verdict
from aadhpc.store.attempts import Attempts
from aadhpc.store.journal import Journal
from aadhpc.store.search import Search
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.samples import T0, make_job, stream, write_long_csv
from aadhpc.testbed.servers.launch import free_port, require_programs, require_server, running
from aadhpc.testbed.servers.prometheus import Server
from tests.support import aad

RULES = bundled("etc") / "prometheus/aadhpc.rules.yml"


@pytest.fixture
def config(tmp_path):
    settings = {
        "slurm": {"cluster": "lab"},
        "verdicts": {"store": str(tmp_path / "verdicts.db")},
        "worker": {"spool": str(tmp_path / "spool")},
        "status": {"textfile": str(tmp_path / "aadhpc.prom")},
        "backup": {"archive": str(tmp_path / "archive")},
    }
    (tmp_path / "spool").mkdir()
    (tmp_path / "archive").mkdir()
    (tmp_path / "aadhpc.yaml").write_text(yaml.safe_dump(settings))
    return tmp_path / "aadhpc.yaml"


@pytest.fixture
def busy(config, tmp_path):
    now = time.time()
    for name, age in (("v1.11.1.lab", 5), ("v1.10.1.lab", 600), ("v1.9.1.other", 9000)):
        (tmp_path / "spool" / name).touch()
        os.utime(tmp_path / "spool" / name, (now - age,) * 2)
    outcomes = [("normal", None)] * 2 + [("suspect", None), ("unsure", "gpu-job")]
    outcomes += [("unscored", reason) for reason in ("too-short", "exempt", "failed")]
    with VerdictStore.of(load_config(config).verdicts) as store:
        store.add(Verdict(make_job(start=now - 600, job_id="0", user="ada"), "suspect", "old", 0.9))
        for number, (outcome, reason) in enumerate(outcomes):
            job = make_job(start=now - 600, job_id=str(number), user="ada")
            store.supersede(Verdict(job, outcome, "m", reason=reason, detail="ada's \x1b[2Jfile"))
        store.add(Verdict(make_job(start=now - 3 * 86_400, job_id="99"), "suspect", "m", 0.9))
        written = [stored.id for stored in store.find(Search()) if stored.record["job_id"] != "2"]
        store.set_comment_state(written, "written")
        attempts, journal = Attempts(store), Journal(store)
        attempts.begin("lab/10/1", "10")
        attempts.fail("lab/10/1", "cannot read /profile/ada")
        attempts.set_aside("v1.8.1.lab", "8", now - 60, "it is not in accounting")
        journal.set_mark("worker", "1a2b3c4d", at=now - 400)
        journal.note_error("worker", "cannot read /profile/ada\nforged line")
    return config


def figures(path):
    pairs = (line.rsplit(" ", 1) for line in path.read_text().splitlines() if not line.startswith("#"))
    return {re.sub(r'^aadhpc_|slurm_cluster="lab",?', "", name).removesuffix("{}"): float(n) for name, n in pairs}


def test_it_counts_what_the_spool_and_the_store_hold(busy):
    (record,) = aad("status", "--config", busy, "--format", "json").records
    expected = {"backlog": 2, "oldest_job": "10", "failing": 1, "set_aside": 2, "comments_pending": 1, "errors": 1}
    expected |= {"model": "1a2b3c4d", "sweep_finished": None, "suspect": 1, "coverage": 0.8, "suspect_rate": 0.25}
    assert {key: record[key] for key in expected} == expected
    assert record["oldest_waiting_s"] >= 600
    assert record["failing_jobs"] == ["10: cannot read /profile/ada"]


def store_outcomes(config, counts):
    outcomes = [outcome for outcome, count in counts.items() for _ in range(count)]
    with VerdictStore.of(load_config(config).verdicts) as store:
        for number, (verdict, _, reason) in enumerate(outcome.partition(" ") for outcome in outcomes):
            job = make_job(start=time.time() - 600, job_id=str(number))
            store.add(Verdict(job, verdict, "m", reason=reason or None))


def test_a_site_with_full_coverage_and_few_jobs_decided_is_told_why_and_what_to_do(config, tmp_path):
    decided = {"normal": 8, "normal allowed": 1, "suspect signature": 2}
    store_outcomes(config, decided | {"unsure indistinct": 20, "unsure unfamiliar": 10, "unscored too-short": 50})
    (record,) = aad("status", "--config", config, "--format", "json").records
    assert (record["coverage"], record["decided"], record["decided_is_low"]) == (1, pytest.approx(11 / 41), True)
    shown = " ".join(aad("status", "--config", config).out.split())
    assert "26.8%, or 11 of 41 jobs, got normal or suspect; 50 more were too short" in shown
    assert "is indistinct (20 jobs) warning too few jobs are decided; run the probe" in shown
    found = figures(tmp_path / "aadhpc.prom")
    assert (found["decided_ratio"], found['undecided_jobs{reason="unfamiliar"}']) == (0.268293, 10)
    assert found[f'undecided_info{{reason="indistinct",remedy="{record["undecided_remedy"]}"}}'] == 1


@pytest.mark.parametrize(
    ("counts", "share", "is_low"),
    [
        ({"normal": 10, "unsure indistinct": 10}, 0.5, False),
        ({"normal": 7, "unscored no-data": 13}, 0.35, True),
        ({"unsure indistinct": 19}, 0, False),
        ({"normal": 20, "unscored exempt": 40, "unscored never-ran": 40}, 1, False),
        ({"unscored too-short": 30}, None, False),
    ],
)
def test_the_share_is_low_only_among_enough_jobs_that_could_have_been_decided(config, counts, share, is_low):
    store_outcomes(config, counts)
    (record,) = aad("status", "--config", config, "--format", "json").records
    assert (record["decided"], record["decided_is_low"]) == (share, is_low)
    assert ("warning" in aad("status", "--config", config).out) == is_low


def test_the_example_alert_has_the_limits_of_the_status():
    assert f"aadhpc_decided_ratio < {LOW_SHARE} and aadhpc_scorable_jobs >= {FEWEST_JOBS}\n" in RULES.read_text()


@pytest.mark.parametrize("form", ["table", "csv"])
def test_causes_are_shown_as_plain_text(busy, form):
    shown = aad("status", "--config", busy, "--format", form).out
    assert "8: it is not in accounting" in shown
    assert r"\x1b[2Jfile" in shown
    assert "\nforged" not in shown


def test_the_textfile_passes_promtool_names_nobody_and_has_all_that_the_rules_read(busy, tmp_path):
    require_programs(["promtool"], "prometheus")
    assert aad("status", "--config", busy, "--textfile").status == 0
    textfile = tmp_path / "aadhpc.prom"
    subprocess.run(["promtool", "check", "metrics"], input=textfile.read_bytes(), check=True, timeout=60)
    assert not re.search(r"\bada\b", textfile.read_text())
    found = figures(textfile)
    assert set(re.findall(r"aadhpc_(\w+)", RULES.read_text())) <= {name.partition("{")[0] for name in found}
    expected = {"backlog_jobs": 2, "coverage_ratio": 0.8, "suspect_ratio": 0.25, 'verdicts{verdict="normal"}': 2}
    expected |= {"sweep_last_finished_timestamp_seconds": 0, "backup_age_seconds": float("inf"), "set_aside_jobs": 2}
    assert {name: found[name] for name in expected} == expected


@pytest.mark.server
def test_node_exporter_serves_the_textfile_through_a_link(busy, tmp_path):
    require_server(["prometheus-node-exporter"], "prometheus-node-exporter")
    (folder := tmp_path / "exporter").mkdir()
    (folder / "aadhpc.prom").symlink_to(tmp_path / "other.prom")
    umask = os.umask(0o077)
    aad("status", "--config", busy, "--textfile", tmp_path / "other.prom")
    os.umask(umask)
    assert (tmp_path / "other.prom").stat().st_mode & 0o777 == 0o644
    server = Server(free_port())
    command = ["prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{server.port}"]
    command += ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={folder}"]
    with running(command, folder, lambda: server.answers("/metrics")):
        assert b'aadhpc_backlog_jobs{slurm_cluster="lab"} 2\n' in server.call("/metrics").data


def test_the_alert_rules_fire_when_they_should_and_only_then():
    require_programs(["promtool"], "prometheus")
    subprocess.run(["promtool", "check", "rules", RULES], check=True, timeout=60)
    cases = Path(__file__).with_name("rules.test.yml")
    subprocess.run(["promtool", "test", "rules", cases], check=True, timeout=60)
    assert set(re.findall(r"Aadhpc\w+", RULES.read_text())) == set(re.findall(r"Aadhpc\w+", cases.read_text()))


def test_a_worker_that_has_never_started_shows_with_its_backlog(config, tmp_path):
    (tmp_path / "spool/v1.1.1.lab").touch()
    assert "never seen" in aad("status", "--config", config).out
    found = figures(tmp_path / "aadhpc.prom")
    assert (found["backlog_jobs"], found["worker_last_seen_timestamp_seconds"]) == (1, 0)
    assert "coverage_ratio" not in found
    assert not (tmp_path / "verdicts.db").exists()


def test_a_site_without_a_spool_has_no_worker_to_alert_on(busy, tmp_path):
    (tmp_path / "spool").rename(tmp_path / "gone")
    assert "the sweep alone" in aad("status", "--config", busy).out
    assert not [name for name in figures(tmp_path / "aadhpc.prom") if re.search("worker|backlog|waiting", name)]


def test_the_backups_age_counts_from_its_newest_complete_day(config, tmp_path):
    day, midnight, archive = "2026-12-20", T0 + 12 * 3600, tmp_path / "archive"
    source = write_long_csv(tmp_path / "metrics.csv", [("n1", stream("power", range(60), 1))])
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end\n1,n1,{T0},{T0 + 60}\n")
    flags = ["--source", source, "--jobs", tmp_path / "jobs.csv", "--timezone", "UTC", "--day", day]
    assert aad("backup", *flags, "--out", archive).status == 0
    (archive / "2999-01-01").mkdir()
    (record,) = aad("status", "--config", config, "--format", "json").records
    assert record["backup_age_s"] == pytest.approx(time.time() - midnight, abs=600)
    (archive / day / "manifest.json").write_text("{")
    (record,) = aad("status", "--config", config, "--format", "json").records
    assert record["backup_age_s"] is None
    assert "cannot read the archive" in record["recent_errors"][0]


def test_another_stores_figures_leave_the_sites_textfile_alone(config, tmp_path):
    assert aad("status", "--config", config, "--store", tmp_path / "trial.db").status == 0
    assert not (tmp_path / "aadhpc.prom").exists()


def test_bad_paths_are_named(config, tmp_path):
    aad("status", "--store", "/nonexistent/v.db", "--spool", "/nonexistent").fails_with(2, "aad init")
    aad("status", "--textfile").fails_with(2, "status.textfile")
    aad("status", "--config", config, "--textfile", "/nonexistent/a.prom").fails_with(2, "/nonexistent/a.prom")
    (tmp_path / "verdicts.db").write_text("not SQLite, but long enough to be taken for a header" * 9)
    aad("status", "--config", config).fails_with(2, "not a verdict store")
