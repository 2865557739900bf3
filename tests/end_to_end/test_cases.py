"""Cases on a real Slurm, with the real probe, a running worker and Debian's John the Ripper under another name."""

import hashlib
import secrets
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from aadhpc.testbed.servers.launch import require_programs, wait_for
from aadhpc.testbed.site import running_worker
from tests.end_to_end.probed import built, probed_site, records
from tests.support import aad

pytestmark = pytest.mark.full

JOHN = Path("/usr/sbin/john")


@pytest.fixture(scope="module")
def site(slurm, tmp_path_factory):
    with probed_site(slurm, tmp_path_factory.mktemp("site"), quiet=5) as site, running_worker(site.config):
        yield site


def verdicts(slurm, site, script, *flags):
    """Of the job, or of each task, once sacct shows them."""
    job_id = slurm.submit(script, "--nodelist=n1", *flags)
    slurm.wait_for_accounting([job_id])
    wait_for(lambda: all(row[0] for row in slurm.rows([job_id], "AdminComment")), "the verdicts", 120)
    return records(site, "verdicts", job_id)


def alerts(site, case):
    assert aad("alerts", "send", "--config", site.config).status == 0
    return [post.body for post in site.webhook.taken if any(one["case"] == case for one in post.body["alerts"])]


def test_a_renamed_john_is_named_in_one_case_and_one_alert(slurm, site):
    require_programs([str(JOHN), "openssl"], "john openssl")
    folder = slurm.folder / "out/md-study"
    folder.mkdir(0o777)
    shutil.copy(JOHN, folder / "md_relax")
    made_up = subprocess.check_output(["openssl", "passwd", "-1", secrets.token_hex(12)], text=True)
    (folder / "input").write_text(f"x:{made_up}")
    script = f"cd {folder}; HOME={folder} timeout 15 ./md_relax --session=./session --incremental input; true"
    found = [one for _ in range(2) for one in verdicts(slurm, site, script, "--job-name=relax")]

    assert [one["verdict"] for one in found] == ["suspect"] * 2
    (case,) = records(site, "cases")
    assert (case["jobs"], "signature" in case["evidence"]) == (2, True)
    sha256 = hashlib.sha256(JOHN.read_bytes()).hexdigest()
    assert (case["program"]["path"], case["program"]["sha256"]) == (str(folder / "md_relax"), sha256)
    (shown,) = records(site, "cases", "show", case["case"])
    assert any(one["kind"] == "signature" and "John the Ripper" in one["text"] for one in shown["findings"])
    submission = shown["ran"]["submission"]
    assert script in submission["script"]
    assert (submission["submit_line"].startswith("sbatch"), submission["work_dir"]) == (True, str(folder.parent))
    (alert,) = alerts(site, case["case"])
    assert "John the Ripper" in alert["text"]

    records(site, "cases", "confirm", case["case"], "--why", "a cracker")
    job_ids = [one["job_id"] for one in found]
    assert slurm.rows(job_ids, "AdminComment") == [["aad:suspect reason=reviewed"]] * 2


def test_an_allowed_look_alike_is_quiet_until_another_takes_its_name_or_the_rule_expires(slurm, site):
    """The look-alike is a benchmark of a hash, which the model cannot tell from a search."""
    out = slurm.folder / "out"
    benchmark = shutil.copy(built("ripemd_search", out), out / "hash-benchmark")
    content = Path(benchmark).read_bytes()

    def run():
        (verdict,) = verdicts(slurm, site, f"timeout 15 {benchmark} {out}/never; true", "--job-name=bench")
        return verdict["verdict"], verdict["reason"], [case["case"] for case in records(site, "cases")]

    *outcome, (first,) = run()
    assert (outcome, len(alerts(site, first))) == (["suspect", None], 1)
    records(site, "cases", "allow", first, "--why", "a benchmark")
    told = len(site.webhook.taken)
    assert run() == ("normal", "allowed", [])
    assert (len(alerts(site, first)), len(site.webhook.taken)) == (1, told)

    Path(benchmark).write_bytes(content + b"another program")
    *outcome, (impostor,) = run()
    assert (outcome, len(alerts(site, impostor))) == (["suspect", None], 1)
    records(site, "cases", "confirm", impostor, "--why", "not the benchmark")

    Path(benchmark).write_bytes(content)
    records(site, "cases", "allow", first, "--why", "until it is done", "--expires", int(time.time()) + 10)
    *outcome, (again,) = run()
    assert (outcome, len(alerts(site, again))) == (["suspect", None], 1)
    assert len({first, impostor, again}) == 3


def test_without_the_probe_a_script_is_enough_and_an_array_is_one_case(slurm, site):
    script = f"false && ./a.out --wordlist=words --format={'raw-' + 'md5'} input; true"
    job_id = slurm.submit(script, "--nodelist=n2", "--array=1-3", "--job-name=array")
    slurm.wait_for_accounting([f"{job_id}_{task}" for task in (1, 2, 3)])
    wait_for(lambda: all(row[0] for row in slurm.rows([job_id], "AdminComment")), "the verdicts", 120)
    assert slurm.rows([job_id], "AdminComment") == [["aad:suspect reason=signature"]] * 3
    (case,) = (case for case in records(site, "cases") if case["program"]["name"] == "array")
    assert (case["jobs"], case["program"]["known_by"], len(alerts(site, case["case"]))) == (3, "batch-script", 1)
