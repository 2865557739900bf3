"""docs/install.md, word for word, on a throw-away controller with a real systemd and a real Slurm.

The administrator is `nobody`, under umask 077.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from packaging.utils import parse_wheel_filename

from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.checkout import BWA, CHECKOUT, GROMACS, NONCE_SEARCH, RECORDED
from aadhpc.testbed.samples import recording_of, write_long_csv
from aadhpc.testbed.servers.host import CLUSTER, HOME, Host, start_host
from aadhpc.testbed.servers.launch import require_programs, wait_for
from aadhpc.training.folds import trained_runs
from tests.compat.replay import differences
from tests.support import aad

pytestmark = pytest.mark.full

RELEASE = "2dc7584"
CLONE, SLURM_CONF = f"{HOME}/aadhpc", "/etc/slurm/slurm.conf"
SITE_EPILOG = f"{CLUSTER}/hooks/ctld-epilog"
# CAP_PERFMON, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH
CAPABILITIES = f"{1 << 38 | 1 << 19 | 1 << 2:016x}"
# Its glibc, and the libstdc++ of its GCC 11.
RHEL_9 = {"GLIBC": (2, 34), "GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13)}
# How pip reaches its index from this machine.
PIP_SETTINGS = {name: value for name, value in os.environ.items() if re.match(r"(?i)PIP_|SSL_CERT|\w+_PROXY$", name)}


@dataclass
class Newcomer:
    host: Host
    page: str

    def blocks(self, heading, language="sh"):
        section = self.page.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
        return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)

    def type(self, block, *, online=False, **variables):
        """In the checkout. As with the real sudo, the user's shell expands a line, and root gets only its words."""
        said, setting = "", f"umask 077; cd {CLONE}\n"
        for line in block.replace("\\\n", "").splitlines():
            options = {"online": online, **PIP_SETTINGS}
            if line.startswith("sudo "):
                words = self.host.run(rf"{setting}printf '%s\0' {line.removeprefix('sudo ')}", "nobody", **variables)
                said += self.host.run(setting + shlex.join(words.split("\0")[:-1]), **options)
            else:
                said += self.host.run(setting + line, "nobody", **options, **variables)
        return said

    def set_epilog(self, line):
        """The one step that takes an editor."""
        conf = self.host.path(SLURM_CONF)
        conf.write_text(re.sub(r"(?m)^EpilogSlurmctld=.*\n", "", conf.read_text()) + line)

    def score_the_recordings(self, demo):
        shown = self.type(command := self.blocks("1. Install")[1])
        verdicts = dict(re.findall(r"^\W*(\d+) .*?\b(suspect|normal|unsure|unscored)\b", shown, re.MULTILINE))
        assert verdicts == {NONCE_SEARCH: "unsure", BWA: "normal"}
        shown = self.type(command.replace(f"{NONCE_SEARCH} {BWA}", f"{' '.join(demo)} --format json"))
        assert outcomes(map(json.loads, shown.splitlines())) == demo

    def verdict_of_a_trial(self, meanwhile=lambda: None):
        submit, look, _ = self.blocks("4. See a verdict")
        wait_until_idle(self.host)
        earlier = self.type(look).count("aad:")
        self.type(submit)
        meanwhile()
        return wait_for(lambda: re.findall(r"aad:.*\S", self.type(look))[earlier:], "a verdict in sacct", 150)[0]

    def doctors_warnings(self):
        return set(re.findall(r"^warn +(\S+)", self.type(self.blocks("4. See a verdict")[2]), re.MULTILINE))


def outcomes(records):
    return {record["job_id"]: (record["verdict"], record["model"]) for record in records}


def copy_checkout(target):
    """With the changes that are not committed yet."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True, timeout=60).split("\0"):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, target / name)


def unpacked(commit, target):
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True, timeout=120)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {commit}")
    target.mkdir()
    subprocess.run(["tar", "-x", "-C", target], input=archive.stdout, check=True, timeout=120)
    return target


def wait_until_idle(host):
    wait_for(lambda: host.attempt("sinfo -h -p main -o %D,%t").stdout == "3,idle\n", "idle nodes")


def state_of(host):
    """Slurm's settings and users, the units, and the name of every file that is not this machine's own."""
    wait_until_idle(host)
    settings = host.run("scontrol show config; sacctmgr -P show user withassoc")
    settings = re.sub(r"(?m)^(Configuration data|BOOT_TIME|NEXT_JOB_ID|HASH_VAL).*", "", settings)
    folders = "/changes/{etc,opt,usr,var} /etc/slurm /etc/systemd/system"
    changed = host.attempt(f"find {folders} -name __pycache__ -prune -o -name '*.wants' -o -print").stdout
    files = {name for name in changed.splitlines() if not Path(name.removeprefix("/changes")).is_dir()}
    return settings, files, host.run("systemctl list-units --all --no-legend 'aadhpc*'")


@pytest.fixture(scope="module")
def host():
    require_programs(["git", "/usr/bin/python3.11"], "git python3-venv")
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is no git checkout")
    with start_host() as host:
        copy_checkout(host.home / "aadhpc")
        host.run(f"chown -R nobody: {CLONE}")
        commit = "git -c user.name=admin -c user.email=admin@localhost commit -qm Copy"
        host.run(f"cd {CLONE}; git init -q; git add -A; {commit}", "nobody")
        yield host


@pytest.fixture(scope="module")
def demo(recorded_jobs):
    """The verdicts that this checkout gives the recorded jobs that the starter was not trained on."""
    trained_on = trained_runs(CHECKOUT / "model")
    jobs = [job.job_id for job in recorded_jobs.values() if job.key not in trained_on]
    return outcomes(aad("score", *jobs, *RECORDED, "--format", "json").records)


@pytest.fixture
def newcomer(host):
    yield Newcomer(host, (host.home / "aadhpc/docs/install.md").read_text())
    print(host.run("journalctl --no-pager --lines=100"))  # noqa: T201 - shown if the test fails


@pytest.fixture(scope="module")
def wheels(host):
    """The page's folder for RHEL 9, which has aadhpc's own wheel in it too."""
    newcomer = Newcomer(host, (host.home / "aadhpc/docs/install.md").read_text())
    newcomer.type(newcomer.blocks("Without a network")[0], online=True)
    return host.home / "aadhpc/wheels"


@pytest.mark.parametrize(("origin", "site_epilog"), [("wheel", SITE_EPILOG), ("git", None)])
def test_from_nothing_to_a_verdict_and_back(host, newcomer, wheels, demo, origin, site_epilog):
    (wheel,) = wheels.glob("aadhpc-*.whl")
    package = f"{CLONE}/wheels/{wheel.name}" if origin == "wheel" else f"git+file://{CLONE}"
    host.path(SITE_EPILOG).write_text(f"#!/bin/sh\necho $SLURM_JOB_NAME >>{CLUSTER}/out/{origin}\n")
    newcomer.set_epilog(f"EpilogSlurmctld={site_epilog}\n" if site_epilog else "")
    host.run("systemctl restart slurmctld")
    before = state_of(host)

    install = newcomer.blocks("1. Install")[0]
    newcomer.type(install, online=True, PACKAGE=package)
    newcomer.score_the_recordings(demo)
    extras, completion = newcomer.blocks("Extras and completion")
    if origin == "git":
        newcomer.type(extras, online=True)
        host.run("/opt/aadhpc/bin/python -c 'import matplotlib.pyplot'", "nobody")
    assert "aad" in newcomer.type(f"{completion.strip()}; complete -p")

    told = newcomer.type(*newcomer.blocks("2. Write the site's files"), SOURCE=f"{CLUSTER}/profile")
    (line,), (start,) = newcomer.blocks("3. Start it", "ini"), newcomer.blocks("3. Start it")
    assert line in told
    assert start.splitlines()[-1].removeprefix("sudo ") in told
    host.run("/opt/aadhpc/bin/aad sweep")  # an impatient root must not lock the services out
    newcomer.set_epilog(line)
    newcomer.type(start)
    spool = host.path("/var/spool/aadhpc")
    untouched = spool.stat().st_mtime
    assert re.fullmatch(r"aad:(normal|unsure|suspect) score=\S+ model=\w+", newcomer.verdict_of_a_trial())
    wait_for(lambda: spool.stat().st_mtime > untouched and not any(spool.iterdir()), "the hook and the worker")
    wait_for(lambda: host.path("/var/lib/aadhpc-metrics/aadhpc.prom").exists(), "the status timer")
    host.run("systemctl start aadhpc-sweep.service")
    assert newcomer.doctors_warnings() == {"probe", "starter", "comment-privacy", "comment-history"}
    without_sudo = host.attempt("aad doctor", "nobody").stdout
    assert "is closed to you" in without_sudo
    assert "add user nobody" not in without_sudo
    if site_epilog:
        assert host.path(f"{CLUSTER}/out/{origin}").read_text() == "aad-trial\n"
        newcomer.type(install.join(newcomer.blocks("Upgrading")), online=True, PACKAGE=package)
        host.run("for unit in worker.service sweep.timer status.timer; do systemctl is-active aadhpc-$unit; done")

    noted = re.search(r"(?m)^AADHPC_SITE_EPILOG=(.*)", host.path("/etc/slurm/aad-epilog.conf").read_text())[1]
    newcomer.set_epilog(f"EpilogSlurmctld={noted}\n" if noted else "")
    newcomer.type("".join(newcomer.blocks("Uninstalling")))
    assert state_of(host) == before
    assert host.run("srun echo still works", "nobody") == "still works\n"


def test_an_upgrade_from_the_release_keeps_every_verdict_and_so_does_going_back(host, newcomer):
    old = Newcomer(host, (unpacked(RELEASE, host.home / "release") / "docs/install.md").read_text())
    host.run(f"chown -R nobody: {HOME}/release")
    old.type(old.blocks("1. Install")[0], online=True, PACKAGE=f"{HOME}/release")
    old.type(*old.blocks("2. Write the site's files"), SOURCE=f"{CLUSTER}/profile")
    old.set_epilog(*old.blocks("3. Start it", "ini"))
    old.type(*old.blocks("3. Start it"))

    def stored():
        listed = host.run("/opt/aadhpc/bin/aad verdicts --superseded --format json")
        return [json.loads(line) for line in listed.splitlines()]

    def comments():
        return set(host.run("sacct -aXnP -o JobID,AdminComment").splitlines())

    def short_job():
        return host.run("cd /; srun sh -c 'echo $SLURM_JOB_ID'", "nobody").strip()

    def wait_for_verdict(job_id):
        wait_for(lambda: any(line.startswith(f"{job_id}|aad:") for line in comments()), f"job {job_id}'s verdict", 150)

    assert "score=" in old.verdict_of_a_trial()
    wait_for_verdict(judged := short_job())
    host.run(f"/opt/aadhpc/bin/aad label {judged} abuse --why 'its owner said so' --by ada")
    host.run("systemctl start aadhpc-sweep.service")  # which also scores what earlier tests ran
    log, settings = host.path("/var/log/aadhpc/verdicts.jsonl"), host.path("/etc/aadhpc/aadhpc.yaml")
    verdicts, commented, logged, configured = stored(), comments(), log.read_text(), settings.read_text()
    assert [one["reason"] for one in verdicts if one["job_id"] == judged] == ["too-short", "reviewed"]

    set_aside, renew = newcomer.blocks("Upgrading")
    newcomer.type(set_aside)
    meanwhile = short_job()
    newcomer.type(newcomer.blocks("1. Install")[0], online=True, PACKAGE=f"git+file://{CLONE}")
    newcomer.type(renew)
    wait_for_verdict(meanwhile)
    host.run("systemctl start aadhpc-sweep.service; /opt/aadhpc/bin/aad cases")
    *kept, new = stored()
    assert not list(differences(verdicts, kept))
    assert new["job_id"] == meanwhile
    assert commented < comments()
    assert log.read_text().startswith(logged)
    assert log.read_text().count("\n") == logged.count("\n") + 1
    assert settings.read_text() == configured
    assert not newcomer.doctors_warnings() & {"hook", "store", "worker", "permissions", "scoring"}

    newcomer.type(*newcomer.blocks("Going back"))
    wait_for_verdict(short_job())
    assert [one for one in stored() if int(one["job_id"]) < int(meanwhile)] == verdicts

    newcomer.set_epilog("")
    newcomer.type("".join(newcomer.blocks("Uninstalling")))
    assert not host.run("find /etc /opt /usr/local/bin /var/{lib,log,spool} -maxdepth 4 -name 'aad*'")


def test_the_probe_on_a_node_under_its_own_unit(host, newcomer, wheels):
    """Its unit is made to sample only a cgroup with n1's slurmd. The node has only what the page's script installs."""
    (wheel,) = wheels.glob("aadhpc-*.whl")
    package, page = f"{CLONE}/wheels/{wheel.name}", Newcomer(host, (host.home / "aadhpc/docs/probe.md").read_text())
    install, (init, gather), unit = newcomer.blocks("1. Install")[0], page.blocks("Installing")[:2], "aadhpc-probe"
    newcomer.type(install, online=True, PACKAGE=package)
    rule = 'rule ours { strings: $ = "/none" condition: all of them }'
    host.run(f"mkdir /etc/aadhpc; echo '{rule}' >/etc/aadhpc/ours.yar")
    host.run("echo 'evidence: {rules: /etc/aadhpc/ours.yar}' >/etc/aadhpc/aadhpc.yaml")
    told = page.type(init, COUNTS="/srv/counts")
    assert all(line.removeprefix("sudo ") in told for line in gather.splitlines())
    page.type(gather, online=True, PACKAGE=package)
    kit, cgroup = host.home / "aadhpc/aadhpc-node", "/sys/fs/cgroup/probed"
    limited, count = re.subn(r"(?m)^ExecStart=.*", rf"\g<0> --cgroup {cgroup}", (kit / f"{unit}.service").read_text())
    assert count == 1
    (kit / f"{unit}.service").write_text(limited)
    host.run(f"mkdir {cgroup}; cat {CLUSTER}/run/slurmd-n1.pid >{cgroup}/cgroup.procs")
    host.run("mv /opt/aadhpc /opt/aadhpc.old")

    def rights():
        pid = host.run(f"systemctl show --value -p MainPID {unit}").strip()
        wait_for(lambda: "sampling" in host.run(f"journalctl _PID={pid}") and host.run("ls /srv/counts"), "the probe")
        return set(re.findall(r"(?m)^(?:Uid|CapPrm|CapAmb):\t(\w+)", host.run(f"cat /proc/{pid}/status")))

    # As on Debian's own kernel, where the unit gets CAP_SYS_ADMIN too.
    paranoid, expected = (
        "/proc/sys/kernel/perf_event_paranoid",
        {host.run("id -u slurm").strip(), "0" * 16, CAPABILITIES},
    )
    for level in (3, 2):
        host.run(f"echo {level} >/run/level; mount --bind /run/level {paranoid}")
        page.type(page.blocks("Installing")[2])
        assert ("cap_sys_admin" in host.run(f"systemctl show -p AmbientCapabilities {unit}")) == (level == 3)
        assert rights() == expected
        host.run(f"umount {paranoid}")
    assert not host.run("find /opt/aadhpc -name numpy -o -name pyarrow")
    host.run("gcc -O2 -o /srv/search aadhpc/tests/end_to_end/programs/ripemd_search.c")
    job_id = host.run("cd /; srun --nodelist=n1 sh -c 'echo $SLURM_JOB_ID; timeout 20 /srv/search /none; :'", "nobody")
    wait_for(lambda: "RUNNING" not in host.run("sacct -aXn -o State"), "accounting")
    assert host.run(f"systemctl show --value -p NRestarts {unit}") == "0\n"
    assert "cannot" not in host.run(f"journalctl -u {unit}")
    host.run(f"systemctl stop {unit}; rm -r /opt/aadhpc; mv /opt/aadhpc.old /opt/aadhpc")
    host.run("systemctl start aadhpc-sweep.service")
    assert host.run(f"sacct -XnP -j {job_id.strip()} -o AdminComment").startswith("aad:suspect ")
    ran = host.run(f"cat /srv/counts/identities/*/n1/{job_id.strip()}.json")
    assert host.run("sha256sum /srv/search").split()[0] in ran
    assert '"rule":"ours"' in ran

    newcomer.type(newcomer.blocks("Uninstalling")[1])
    assert not host.run("find /etc /opt -maxdepth 4 -name 'aad*'")


def test_every_wheel_suits_rhel_9(wheels):
    """By its name, and by the versions of symbols that its libraries ask for, since a name can be wrong."""
    asked = {name: set() for name in RHEL_9}
    for wheel in wheels.glob("*.whl"):
        assert any(map(suits_rhel_9, parse_wheel_filename(wheel.name)[3])), wheel.name
        with zipfile.ZipFile(wheel) as archive:
            libraries = filter(re.compile(r"\.so(\.|$)").search, archive.namelist())
            for content in map(archive.read, libraries):
                for name, version in re.findall(rb"\0(GLIBC|GLIBCXX|CXXABI)_(\d[\d.]*)(?=\0)", content):
                    asked[name.decode()].add((tuple(map(int, version.split(b"."))), wheel.name))
    for name, newest in RHEL_9.items():
        assert max(asked[name])[0] <= newest, max(asked[name])


def suits_rhel_9(tag):
    glibc = re.fullmatch(r"any|manylinux(?:1|2010|2014|_2_(\d+))_x86_64", tag.platform)
    stable = tag.abi == "abi3" and int(tag.interpreter.removeprefix("cp3")) <= 11
    return glibc and (2, int(glibc[1] or 0)) <= RHEL_9["GLIBC"] and (stable or tag.interpreter in ("py3", "cp311"))


def test_with_no_network_and_the_sweep_alone(host, newcomer, wheels, demo, recorded_jobs, recorded_profiles):
    """The source is no folder of profiles, so these units have no capabilities."""
    offline = newcomer.blocks("Without a network")[1]
    newcomer.type(re.sub(r".*/pip install .*\n", offline, newcomer.blocks("1. Install")[0]))
    newcomer.score_the_recordings(demo)

    recording = recording_of(recorded_profiles, recorded_jobs[GROMACS], PROFILE_METRICS)
    write_long_csv(host.path("/srv/metrics.csv"), recording).chmod(0o644)
    newcomer.type(*newcomer.blocks("With the sweep alone"), SOURCE="/srv/metrics.csv")
    config = host.path("/etc/aadhpc/aadhpc.yaml")
    config.write_text(
        config.read_text().replace("# telemetry_wait: 120", "telemetry_wait: 0").replace("# syslog:", "syslog:")
    )
    optional = ["aadhpc-watch.service", "aadhpc-alerts.service"]
    host.run(f"systemctl start {shlex.join(optional)}")

    def sweep_now():
        wait_for(lambda: "RUNNING" not in host.run("sacct -aXn -o State"), "accounting")
        host.run("systemctl start aadhpc-sweep.service")

    assert newcomer.verdict_of_a_trial(sweep_now).startswith("aad:unscored reason=")
    for unit in optional:
        assert host.run(f"systemctl show --value -p NRestarts -p SubState {unit}").split() == ["0", "running"]

    newcomer.type(newcomer.blocks("Uninstalling")[1])
    assert not host.run("find /etc /opt /usr/local/bin /var/{lib,log,spool} -maxdepth 4 -name 'aad*'")
