"""`aad init`, with the real systemd-analyze, logrotate and Slurm. end_to_end/test_newcomer.py runs the units."""

import gzip
import json
import os
import pwd
import re
import shutil
import subprocess
import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.admin.init import hook
from aadhpc.admin.init.settings import config_of, with_keys
from aadhpc.core.config import EvidenceConfig, ProbeConfig, SourceConfig, load_config
from aadhpc.core.files import bundled
from aadhpc.core.verdict import Verdict
from aadhpc.store.expiry import expire
from aadhpc.store.verdict_log import flush_to_log
from aadhpc.store.verdicts import Logged, VerdictStore
from aadhpc.testbed.checkout import CHECKOUT, NONCE_SEARCH, RECORDED
from aadhpc.testbed.samples import make_job
from aadhpc.testbed.servers.launch import require_programs
from tests.admin.slurm_stand_in import edited_commands, setting
from tests.support import aad

ME = pwd.getpwuid(os.geteuid()).pw_name
PROMETHEUS = ("--source", "prometheus://monitor.example.org:9090")
CONFIG, HOOK, UNITS, NODE = "etc/aadhpc/aadhpc.yaml", "etc/slurm/aad-epilog", "etc/systemd/system", "etc/aadhpc/node"


def init(prefix, *flags, bin_dir="/nonexistent"):
    outcome = aad("init", "--prefix", prefix, "--slurm-bin", bin_dir, *flags)
    assert outcome.status == 0, outcome.err
    return outcome


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mode(path):
    return path.stat().st_mode & 0o777


def run_hook(prefix):
    subprocess.run([prefix / HOOK], env={"SLURM_JOB_ID": "7"}, check=True, timeout=30)


def test_without_slurm_it_writes_a_site_that_works_whatever_the_umask(tmp_path):
    umask = os.umask(0o077)
    try:
        outcome = init(tmp_path, *PROMETHEUS)
    finally:
        os.umask(umask)
    assert f"EpilogSlurmctld={tmp_path / HOOK}\n" in outcome.out
    assert "AcctGather" not in outcome.out
    assert "taking SlurmUser to be slurm" in outcome.err
    modes = {CONFIG: 0o644, HOOK: 0o755, "etc/slurm": 0o755, "var/spool": 0o755, "etc/cron.d/aadhpc": 0o644}
    modes |= {"var/spool/aadhpc": 0o700, "var/lib/aadhpc": 0o700, "var/log/aadhpc": 0o750}
    assert {name: mode(tmp_path / name) for name in modes} == modes
    config = load_config(tmp_path / CONFIG)
    assert (config.source.location, config.verdicts.comment_field) == (PROMETHEUS[1], "AdminComment")
    run_hook(tmp_path)
    assert aad("status", "--config", tmp_path / CONFIG, "--format", "json").records[0]["oldest_job"] == "7"


def test_every_unit_and_the_cron_line_call_a_command_that_is_installed(tmp_path):
    init(tmp_path, *PROMETHEUS, "--archive", tmp_path / "archive")
    text = "".join(path.read_text() for path in [*(tmp_path / UNITS).iterdir(), tmp_path / "etc/cron.d/aadhpc"])
    commands = re.findall(r"^(?:ExecStart=|30 8 \* \* \* slurm nice )(\S+) (.*)", text, re.MULTILINE)
    assert len(commands) == 7
    for program, arguments in commands:
        assert os.access(program, os.X_OK)
        assert arguments.endswith(f"--config {tmp_path / CONFIG}")
        assert "Example:" in aad(*arguments.removeprefix("-m aadhpc").split(), "--help").out
    assert mode(tmp_path / "archive") == 0o750


def test_without_an_archive_cron_runs_nothing(tmp_path):
    init(tmp_path)
    assert not re.search(r"^\d", (tmp_path / "etc/cron.d/aadhpc").read_text(), re.MULTILINE)


def test_with_a_folder_for_advice_cron_prepares_it(tmp_path):
    outcome = init(tmp_path / "site", "--advice", tmp_path / "advice", "--user", ME)
    (line,) = re.findall(r"^\d.*", (tmp_path / "site/etc/cron.d/aadhpc").read_text(), re.MULTILINE)
    assert re.fullmatch(rf"30 4 \* \* \* {ME} nice .* advise --prepare --config {tmp_path}/site/{CONFIG}", line)
    assert load_config(tmp_path / "site" / CONFIG).advice.folder == str(tmp_path / "advice")
    assert mode(tmp_path / "advice") == 0o755
    assert "cli_filter.lua" in outcome.out


@pytest.mark.parametrize("prefix", ["/", "/srv/aad-test"])
def test_staged_files_name_their_final_paths(tmp_path, monkeypatch, prefix):
    monkeypatch.setenv("DESTDIR", str(tmp_path))
    outcome = init(prefix, *PROMETHEUS)
    staged = tmp_path / prefix.lstrip("/")
    assert not any(str(tmp_path).encode() in text for text in contents(tmp_path).values())
    assert load_config(staged / CONFIG).worker.spool == str(Path(prefix, "var/spool/aadhpc"))
    assert (staged / "var/spool/aadhpc").is_dir()
    assert f"EpilogSlurmctld={Path(prefix, HOOK)}\n" in outcome.out
    assert not Path("/srv/aad-test").exists()


def test_it_is_harmless_to_repeat_and_overwrites_only_when_forced(tmp_path):
    init(tmp_path, *PROMETHEUS)
    pristine = contents(tmp_path)
    assert "created" not in init(tmp_path, *PROMETHEUS).out
    for path in pristine:
        path.write_text("[not ours")
    assert "--force replaces them" in init(tmp_path, *PROMETHEUS).err
    assert set(contents(tmp_path).values()) == {b"[not ours"}
    init(tmp_path, *PROMETHEUS, "--force")
    kept = {tmp_path / f"{name}.old": b"[not ours" for name in (CONFIG, f"{HOOK}.conf")}
    kept |= dict.fromkeys(tmp_path.glob("var/lib/aadhpc/*"), b"[not ours")  # not even force replaces a store
    assert contents(tmp_path) == pristine | kept


def test_forcing_keeps_the_settings_that_no_flag_names_and_the_files_follow_them(tmp_path):
    init(tmp_path, *PROMETHEUS)
    config = tmp_path / CONFIG
    edited = config.read_text().replace("# users: [ada]", "users: [ada]  # ours")
    config.write_text(edited.replace("# retention_days: 365", "retention_days: 30").replace("var/spool/", "shared/"))
    config.chmod(0o640)
    init(tmp_path, "--field", "none", "--force")
    assert "users: [ada]  # ours" in config.read_text()
    assert mode(config) == 0o640
    assert (load_config(config).source.location, load_config(config).verdicts.comment_field) == (PROMETHEUS[1], "none")
    assert "rotate 28\n" in (tmp_path / "etc/logrotate.d/aadhpc").read_text()
    assert f" {tmp_path}/shared/aadhpc\n" in (tmp_path / UNITS / "aadhpc-worker.service").read_text()
    run_hook(tmp_path)
    assert any((tmp_path / "shared/aadhpc").iterdir())


@pytest.mark.parametrize(("right", "wrong"), [("comment_field", "coment_field"), ("source:", "source: [")])
def test_forcing_does_not_replace_a_configuration_that_has_a_typo(tmp_path, right, wrong):
    init(tmp_path, *PROMETHEUS, "--field", "none")
    (tmp_path / CONFIG).write_text((tmp_path / CONFIG).read_text().replace(right, wrong))
    before = contents(tmp_path)
    aad("init", "--prefix", tmp_path, "--force").fails_with(2, str(tmp_path / CONFIG), "mend it")
    assert contents(tmp_path) == before


def test_an_upgrade_keeps_the_user_and_the_sweep_alone_until_a_flag_says_otherwise(tmp_path):
    init(tmp_path, *PROMETHEUS, "--sweep-only", "--user", "daemon")
    before = contents(tmp_path)
    init(tmp_path, "--force")
    assert contents(tmp_path) == before
    init(tmp_path, "--force", "--with-hook")
    assert "User=daemon\n" in (tmp_path / UNITS / "aadhpc-worker.service").read_text()


def test_a_command_that_root_runs_first_does_not_lock_the_services_out(tmp_path, as_root):
    init(tmp_path, "--user", "daemon", "--field", "none")
    assert aad("score", NONCE_SEARCH, *RECORDED, "--write", "--config", tmp_path / CONFIG).status == 0
    files = [*tmp_path.glob("var/lib/aadhpc/*"), tmp_path / "var/log/aadhpc/verdicts.jsonl"]
    assert {file.owner() for file in files} == {"daemon"}


def test_a_package_gets_no_store(tmp_path, monkeypatch):
    monkeypatch.setenv("DESTDIR", str(tmp_path))
    assert aad("init", "--prefix", tmp_path / "final", "--slurm-bin", "/nonexistent").status == 0
    assert not list(tmp_path.rglob("verdicts.db"))


def test_a_password_in_a_closed_configuration_is_not_copied_to_an_open_one(tmp_path):
    (tmp_path / "mine.yaml").write_text("source: kairosdb://me:s3cret@examon:8083\n")
    aad("init", "--prefix", tmp_path / "p", "--config", tmp_path / "mine.yaml").fails_with(2, "password_file")
    assert not (tmp_path / "p").exists()


def test_it_says_when_the_services_user_cannot_run_the_installation(tmp_path, as_root, monkeypatch):
    (python := tmp_path / "python").symlink_to("/bin/sh")  # as in a virtual environment in a closed home
    monkeypatch.setattr("sys.executable", str(python))
    assert f"daemon cannot run {python}," in " ".join(init(tmp_path, "--user", "daemon").out.split())
    assert "cannot run" not in init(tmp_path, "--user", "root").out


def test_the_hook_and_an_epilog_that_calls_it_do_not_start_each_other_for_ever(tmp_path):
    init(tmp_path)
    ran = tmp_path / "ran"
    (epilog := tmp_path / "epilog").write_text(
        f"#!/bin/sh\necho >>{ran}\n[ $(wc -l <{ran}) -gt 5 ] || {tmp_path / HOOK}\n"
    )
    epilog.chmod(0o755)
    conf = tmp_path / f"{HOOK}.conf"
    conf.write_text(hook.with_setting(conf.read_text(), hook.SITE_EPILOG, str(epilog)))
    run_hook(tmp_path)
    assert (ran.read_text(), len(list((tmp_path / "var/spool/aadhpc").iterdir()))) == ("\n", 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_configuration_in_another_style_is_installed_under_the_prefix(tmp_path, encoding):
    text = "verdicts: {comment_style: checked}\r\nsource: kairosdb://examon:8083\r\n"
    (tmp_path / "mine.yaml").write_text(text, encoding)
    init(tmp_path / "p", "--config", tmp_path / "mine.yaml")
    config = load_config(tmp_path / "p" / CONFIG)
    assert (config.source.location, config.verdicts.comment_style) == ("kairosdb://examon:8083", "checked")
    assert config.verdicts.store == str(tmp_path / "p/var/lib/aadhpc/verdicts.db")


def test_sweep_only_has_no_hook_spool_or_worker(tmp_path):
    outcome = init(tmp_path, *PROMETHEUS, "--sweep-only")
    assert "slurm.conf" not in outcome.out
    assert "AdminLevel=Operator" in outcome.out
    assert not [path for path in tmp_path.rglob("*") if re.search("epilog|spool|worker", path.name)]
    assert not any("spool" in path.read_text() for path in (tmp_path / UNITS).iterdir())
    assert "User=aadhpc\n" in (tmp_path / UNITS / "aadhpc-sweep.service").read_text()


def test_clusters_on_one_host_have_units_of_their_own(tmp_path):
    for name in ("east", "west"):
        init(tmp_path / name, "--cluster", name)
        assert load_config(tmp_path / name / CONFIG).slurm.cluster == name
    east, west = ({path.name for path in (tmp_path / name / UNITS).iterdir()} for name in ("east", "west"))
    assert "aadhpc-east-worker.service" in east - west


def test_profiling_lines_come_on_request_with_the_warning(tmp_path):
    assert "AcctGather" not in init(tmp_path, "--source", "/scratch/profiles").out
    said = " ".join(init(tmp_path, "--profiling").out.split())
    for words in ("AcctGatherProfileType=", "ProfileHDF5Dir=/scratch/profiles", "job steps cannot start"):
        assert words in said


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--source", "promtheus://monitor"], "Did you mean 'prometheus'"),
        (["--source", "prometheus://me:s3cret@monitor"], "password_file"),
        ([*PROMETHEUS, "--profiling"], "needs a folder"),
        (["--user", "a\nExecStartPre=x"], "cannot be named"),
        (["--archive", "/two words"], "cannot be named"),
        (["--config", "/nonexistent.yaml"], "cannot read"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(tmp_path, flags, words):
    outcome = aad("init", "--prefix", tmp_path, "--slurm-bin", "/nonexistent", *flags)
    assert outcome.status == 2
    assert words in outcome.err
    assert "s3cret" not in outcome.err
    assert not any(tmp_path.iterdir())


def test_without_root_it_says_what_root_must_do(open_folder, as_root):
    init(open_folder / "loads-the-modules")
    (open_folder / "mine").mkdir()
    shutil.chown(open_folder / "mine", "nobody")
    os.seteuid(pwd.getpwnam("nobody").pw_uid)
    try:
        outcome = init(open_folder / "mine", "--user", "daemon")
        refused = aad("init", "--prefix", open_folder, "--slurm-bin", "/nonexistent")
    finally:
        os.seteuid(0)
    assert f"chown daemon:daemon {open_folder}/mine/var/lib/aadhpc\n" in outcome.out
    assert refused.status == 2
    assert "run as root, or use --prefix" in refused.err


@pytest.mark.parametrize(("source", "switches_user"), [(PROMETHEUS[1], False), ("/scratch/profiles", True)])
def test_the_units_are_valid_and_hardened(tmp_path, source, switches_user):
    require_programs(["systemd-analyze"], "systemd")
    init(tmp_path, "--source", source)
    units = sorted((tmp_path / UNITS).iterdir())
    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True, timeout=60)
    assert verified.returncode == 0
    assert "aadhpc" not in verified.stderr
    for unit in (unit for unit in units if unit.suffix == ".service"):
        capable = switches_user and unit.stem in ("aadhpc-worker", "aadhpc-sweep", "aadhpc-retrain")
        assert ("AmbientCapabilities=CAP_SETUID CAP_SETGID\n" in unit.read_text()) == capable
        assert ("~@setuid" in unit.read_text()) != capable
        command = ["systemd-analyze", "security", "--offline=true", f"--threshold={25 if capable else 20}", unit]
        assert subprocess.run(command, capture_output=True, timeout=60).returncode == 0


@pytest.mark.parametrize("location", ["counts", "kairosdb://examon.example.org:8083", PROMETHEUS[1]])
def test_the_probes_unit_is_valid_and_has_only_what_its_store_needs(tmp_path, location):
    require_programs(["systemd-analyze"], "systemd")
    is_folder = "://" not in location
    init(tmp_path, "--probe", tmp_path / location if is_folder else location, "--user", "daemon")
    unit = tmp_path / NODE / "aadhpc-probe.service"
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", unit.read_text()))
    capabilities = "CAP_PERFMON CAP_SYS_PTRACE CAP_DAC_READ_SEARCH"
    assert (settings["User"], settings["CapabilityBoundingSet"]) == ("daemon", capabilities)
    assert settings.get("ReadWritePaths") == (str(tmp_path / location) if is_folder else None)
    assert ("AF_INET" in settings["RestrictAddressFamilies"]) != is_folder
    assert (
        f"ReadWritePaths=-{tmp_path}/counts\n" in (tmp_path / UNITS / "aadhpc-sweep.service").read_text()
    ) == is_folder
    unit.write_text(unit.read_text().replace("/opt/aadhpc/bin/aad", "/bin/true"))  # only a node has that
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, timeout=60)
    assert (verified.returncode, "aadhpc" in verified.stderr) == (0, False)
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=32", unit]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == 0


def test_the_nodes_get_the_probes_settings_and_no_others(tmp_path):
    store = {"location": "kairosdb://examon.example.org:8083", "user": "probe", "password_file": "/etc/probe-password"}
    (start := tmp_path / "start.yaml").write_text(json.dumps({"probe": {"source": store, "rate": 19, "keep_days": 3}}))
    assert "/etc/probe-password" in init(tmp_path, "--config", start).out
    on_nodes = tmp_path / NODE / "probe.yaml"
    assert load_config(on_nodes).probe == ProbeConfig(SourceConfig(**store), rate=19)
    assert "scrape port 9756" in " ".join(init(tmp_path, "--force", "--probe", PROMETHEUS[1]).out.split())
    assert load_config(on_nodes).probe == ProbeConfig(listen="0.0.0.0:9756", rate=19)
    assert load_config(tmp_path / CONFIG).probe.source == SourceConfig(PROMETHEUS[1])
    init(tmp_path, "--force", "--probe", tmp_path / "counts")
    assert load_config(on_nodes).probe == ProbeConfig(SourceConfig(str(tmp_path / "counts")), rate=19)


def test_the_nodes_get_the_sites_rules_and_a_private_folder_for_what_jobs_ran(tmp_path):
    assert "set evidence.folder" in " ".join(init(tmp_path / "bare", "--probe", PROMETHEUS[1]).out.split())
    (rules := tmp_path / "rules").mkdir()
    for name in ("a b.yar", "old.yar", "notes.txt"):
        (rules / name).write_text(f"// {name}")
    evidence = {"folder": str(tmp_path / "ran"), "command_lines": False, "cluster_networks": ("192.0.2.0/24",)}
    (start := tmp_path / "start.yaml").write_text(json.dumps({"evidence": evidence | {"rules": str(rules)}}))
    init(tmp_path, "--config", start, "--probe", PROMETHEUS[1])
    (rules / "old.yar").unlink()
    init(tmp_path, "--force")
    kit = tmp_path / NODE
    assert load_config(kit / "probe.yaml").evidence == EvidenceConfig(**evidence, rules="/etc/aadhpc/probe-rules")
    assert [(kit / "rules" / name).read_text() for name in (kit / "rules.txt").read_text().split()] == ["// a b.yar"]
    assert mode(tmp_path / "ran") == 0o700
    for unit in (kit / "aadhpc-probe.service", tmp_path / UNITS / "aadhpc-sweep.service"):
        assert f"ReadWritePaths=-{tmp_path}/ran\n" in unit.read_text()
    shutil.rmtree(rules)
    refused = aad("init", "--prefix", tmp_path, "--slurm-bin", "/nonexistent", "--force")
    assert (refused.status, "check evidence.rules" in refused.err) == (2, True)


def test_the_counts_get_a_folder_that_only_the_services_can_write_and_an_archive(tmp_path):
    init(tmp_path, "--probe", tmp_path / "counts", *PROMETHEUS, "--archive", tmp_path / "archive")
    assert [mode(tmp_path / name) for name in ("counts", "archive", "archive-probe")] == [0o755, 0o750, 0o750]


def test_where_root_may_not_make_the_probes_folder_it_says_how_to(tmp_path, monkeypatch):
    """As on NFS with root squashed."""
    counts, mkdir = tmp_path / "counts", Path.mkdir

    def refusing(path, *arguments, **options):
        if path == counts:
            raise PermissionError
        mkdir(path, *arguments, **options)

    monkeypatch.setattr(Path, "mkdir", refusing)
    assert f"install -d -m 755 -o daemon -g daemon {counts}\n" in init(tmp_path, "--probe", counts, "--user=daemon").out
    assert (tmp_path / NODE / "probe.yaml").exists()


@pytest.mark.parametrize(
    ("location", "words"), [("cassandra://db.example.org", "cannot begin"), ("kairosdb://a:b@example.org", "password")]
)
def test_a_place_that_the_probe_must_not_write_to_is_refused(tmp_path, location, words):
    aad("init", "--prefix", tmp_path, "--probe", location).fails_with(2, words)


def test_the_nodes_requirements_are_among_the_packages_own():
    own = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    _, *of_nodes = (bundled("etc") / "node/requirements.txt").read_text().splitlines()
    assert set(of_nodes) < set(own)


def test_logrotate_keeps_each_verdict_once_and_none_past_its_retention(tmp_path):
    require_programs(["logrotate"], "logrotate")
    init(tmp_path, "--user", ME)
    verdicts, site_wide = load_config(tmp_path / CONFIG).verdicts, tmp_path / "logrotate.conf"
    log = Path(verdicts.log)
    site_wide.write_text(f"dateext\ncreate\ninclude {tmp_path}/etc/logrotate.d\n")
    site_wide.chmod(0o644)

    def rotate():
        program = shutil.which("logrotate", path=f"{os.environ['PATH']}:/usr/sbin")
        subprocess.run([program, "--force", f"--state={tmp_path}/state", site_wide], check=True, timeout=60)

    def logged():
        texts = [
            (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()) for path in log.parent.iterdir()
        ]
        return sorted(json.loads(line)["job_id"] for text in texts for line in text.splitlines())

    with VerdictStore.of(verdicts) as store:
        for job_id in "123":
            store.add(Verdict(make_job(job_id=job_id), "normal", "m", 0.1))
            (stored,) = flush_to_log(store, log)
            rotate()
            store.set_logged([stored.id], Logged.MAYBE)  # as a crash just after the append leaves it
            flush_to_log(store, log)
        assert logged() == ["1", "2", "3"]
        for name, days in (("3.gz", 365.5), ("2.gz", 362)):
            os.utime(f"{log}.{name}", (time.time() - days * 86_400,) * 2)
        rotate()
        assert logged() == ["1", "2", "3"], "logrotate must not go by the clock"
        expire(store, load_config(tmp_path / CONFIG))
        assert logged() == ["2", "3"]


def test_the_sites_epilog_is_chained_and_stays_so_once_the_hook_is_registered(slurm, tmp_path):
    epilog, prefix = tmp_path / "site's epilog", tmp_path / "p"
    epilog.write_text(f"#!/bin/sh\necho $SLURM_JOB_ID >>{tmp_path}/ran\n")
    epilog.chmod(0o755)
    bin_dir = edited_commands(tmp_path / "bin", slurm, scontrol=setting("EpilogSlurmctld", epilog), sacct="d")
    assert "in place of" in init(prefix, bin_dir=bin_dir).out
    assert load_config(prefix / CONFIG).source.location == str(slurm.profiles)
    assert f"User={ME}\n" in (prefix / UNITS / "aadhpc-worker.service").read_text()
    edited_commands(bin_dir, slurm, scontrol=setting("EpilogSlurmctld", prefix / HOOK))
    assert "EpilogSlurmctld" not in init(prefix, "--force", bin_dir=bin_dir).out
    run_hook(prefix)
    assert (tmp_path / "ran").read_text() == "7\n"


@pytest.mark.parametrize("kind", ["calls the hook", "one of several"])
def test_some_epilogs_are_not_chained(slurm, tmp_path, kind):
    (epilog := tmp_path / "epilog").write_text(f"#!/bin/sh\n{tmp_path / HOOK}\n" * (kind == "calls the hook"))
    epilogs = [epilog] if kind == "calls the hook" else [epilog, "/etc/slurm/other"]
    init(tmp_path, bin_dir=edited_commands(tmp_path / "bin", slurm, scontrol=setting("EpilogSlurmctld", *epilogs)))
    assert hook.settings_in((tmp_path / f"{HOOK}.conf").read_text())[hook.SITE_EPILOG] == ""


def test_slurms_commands_are_named_if_a_service_would_not_find_them(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{slurm.bin_dir}:{os.environ['PATH']}")
    assert aad("init", "--prefix", tmp_path).status == 0
    assert load_config(tmp_path / CONFIG).slurm.bin_dir == str(slurm.bin_dir)


TEXT = st.text(st.characters(exclude_categories=("Cc", "Cs", "Zl", "Zp")), min_size=1, max_size=20)


@given(value=TEXT, start=st.sampled_from([(bundled("etc") / "aadhpc.yaml").read_text(), "", "slurm:\n    timeout: 5"]))
def test_any_text_comes_back_from_the_configuration_and_the_hooks_settings(value, start):
    config = config_of(with_keys(start, {"slurm.cluster": value}))
    assert (config.slurm.cluster, config.slurm.timeout) == (value, config_of(start).slurm.timeout)
    assert hook.settings_in(hook.with_setting("AADHPC_SPOOL=/old # ours", hook.SPOOL, value)) == {hook.SPOOL: value}
