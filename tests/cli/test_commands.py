import csv
import io
import subprocess
import sys

import pytest

from aadhpc.testbed.checkout import CHECKOUT, DETECTED, LAMMPS, NONCE_SEARCH, RECORDED, RECORDINGS, TWO_NODE_BCRYPT
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port
from tests.support import aad

JSON = ("--format", "json")
JOBS = RECORDED[2:]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120, check=False)


def modules_loaded_by(*arguments):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    done = python(code + f"from aadhpc.cli.main import root, run; run(root, {list(map(str, arguments))})")
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_jobs():
    (job,) = aad("jobs", TWO_NODE_BCRYPT, *JOBS, *JSON).records
    assert {key: job[key] for key in ("job_id", "user", "nodes", "state")} == {
        "job_id": "42",
        "user": "user1",
        "nodes": ["n1", "n2"],
        "state": "COMPLETED",
    }
    assert job["start"] == "2026-12-25T13:06:09+00:00"
    assert [job["job_id"] for job in aad("jobs", *JOBS, "--until", "2026-12-25T12:04:15", *JSON).records] == ["4", "6"]


def test_series():
    rows = aad("series", TWO_NODE_BCRYPT, *RECORDED, "--metrics", "CPUTime,RSS", "--step", 10, *JSON).records
    assert [row["node"] for row in rows] == ["n1"] * 4 + ["n2"] * 4
    assert list(rows[1]) == ["node", "time", "CPUTime", "RSS"]
    assert (rows[1]["time"], rows[1]["CPUTime"]) == ("2026-12-25T13:06:19+00:00", pytest.approx(1, abs=0.05))


def test_a_printed_series_is_itself_a_source(tmp_path):
    (tmp_path / "series.csv").write_text(aad("series", LAMMPS, *RECORDED, "--format", "csv").out)
    again = aad("series", LAMMPS, "--source", tmp_path / "series.csv", *JOBS, *JSON)
    assert again.records == aad("series", LAMMPS, *RECORDED, *JSON).records


def test_series_reports_what_is_missing(tmp_path):
    outcome = aad("series", LAMMPS, "--source", tmp_path, *JOBS, "--step", 10, *JSON)
    assert outcome.records[0]["RSS"] is None
    assert "n1 has no samples" in outcome.err


def test_score_changes_nothing_without_write(tmp_path):
    flags = (NONCE_SEARCH, LAMMPS, *DETECTED, "--store", tmp_path / "db", "--log", tmp_path / "log", "--field", "none")
    verdicts = aad("score", *flags, *JSON).records
    assert [(row["job_id"], row["verdict"], row["reason"]) for row in verdicts] == [
        (NONCE_SEARCH, "suspect", None),
        (LAMMPS, "normal", None),
    ]
    assert not any(tmp_path.iterdir())
    for _ in range(2):
        assert aad("score", *flags, "--write", *JSON).records == verdicts
    assert len((tmp_path / "log").read_text().splitlines()) == 2


def test_the_configuration_supplies_defaults(tmp_path):
    config = tmp_path / "aadhpc.yaml"
    config.write_text(f"source: {RECORDINGS}/profile\njobs: {RECORDINGS}/sacct.txt\ntimezone: UTC\n")
    assert aad("score", LAMMPS, "--config", config).out == aad("score", LAMMPS, *RECORDED).out != ""


def test_one_stores_token_is_not_sent_to_another(tmp_path):
    (tmp_path / "token").write_text("t0ken")
    (tmp_path / "aadhpc.yaml").write_text(
        f"source: {{location: 'kairosdb://127.0.0.1:{free_port()}', token_file: {tmp_path}/token}}"
    )
    seen = []
    with serving(lambda request: seen.append(request.headers["Authorization"]) or request.reply(401)) as port:
        aad("score", LAMMPS, *JOBS, "--config", tmp_path / "aadhpc.yaml", "--source", f"kairosdb://127.0.0.1:{port}")
    assert seen == [None]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("score", "4", *RECORDED, "--model", "/no/model"), 2, ["no model in /no/model", "aad-train"]),
        (("score", "5", *RECORDED), 2, ["job 5 is not in", "aad jobs"]),
        (("score", "4", *JOBS), 2, ["--source"]),
        (("score", "4", *JOBS, "--source", "/no/source"), 2, ["/no/source does not exist"]),
        (("score", "4", *JOBS, "--source", "kairos://x"), 2, ["Did you mean 'kairosdb'"]),
        (("score", "4", *JOBS, "--source", RECORDINGS / "labels.csv"), 2, ["no timestamp or node column"]),
        (("score", "4", *RECORDED[:2], "--jobs", RECORDINGS / "labels.csv"), 2, ["no nodes or start or end column"]),
        (("score", "4", *RECORDED, "--config", "/no/config"), 2, ["cannot read the configuration"]),
        (("series", "4", *RECORDED, "--metrics", "CPUtime"), 2, ["Did you mean 'CPUTime'"]),
        (("worker", *RECORDED[:2], "--spool", "/no/spool"), 2, ["/no/spool does not exist", "worker.spool"]),
    ],
)
def test_bad_input_gives_one_line(arguments, status, words):
    aad(*arguments).fails_with(status, *words)


def test_an_unreachable_store_gives_one_line():
    aad("score", "4", *JOBS, "--source", f"kairosdb://127.0.0.1:{free_port()}").fails_with(1, "cannot reach", "running")


def test_a_source_without_the_models_metrics(tmp_path):
    (tmp_path / "metrics.csv").write_text("timestamp,node,power\n1,n1,1\n")
    aad("score", "4", *JOBS, "--source", tmp_path / "metrics.csv").fails_with(2, "no metric 'CPUTime'", "aad-train")


def test_a_job_name_stays_text(tmp_path):
    name = "=cmd|x\n\x1b[2Jforged"
    (tmp_path / "jobs.csv").write_text(f'job_id,name\n1,"{name}"\n')
    printed = {
        form: aad("jobs", "--jobs", tmp_path / "jobs.csv", "--format", form) for form in ("table", "csv", "json")
    }
    assert all("\x1b" not in outcome.out and len(outcome.out.splitlines()) <= 2 for outcome in printed.values())
    assert next(csv.DictReader(io.StringIO(printed["csv"].out)))["name"].startswith("'=cmd")
    assert printed["json"].records[0]["name"] == name


def test_help_and_scoring_load_only_what_they_need():
    assert "numpy" not in modules_loaded_by("--help")
    assert not {"tensorflow", "keras", "pandas", "pyarrow"} & modules_loaded_by("score", LAMMPS, *RECORDED)


def test_training_without_its_extra_says_which_to_install():
    done = python("import sys; sys.modules['keras'] = None; import aadhpc.training.tensorflow_setup")
    assert "InputError: training needs the `train` extra" in done.stderr


def test_the_demo():
    done = subprocess.run(
        [sys.executable, "-m", "tools.demo"], cwd=CHECKOUT, capture_output=True, text=True, check=True
    )
    header, *rows = (line.split() for line in done.stdout.splitlines())
    assert header == ["job_id", "program", "run", "label", "verdict", "score"]
    shown = [row[1:5] for row in rows]
    assert ["ruby-ripemd160", "disguised", "abuse"] in [row[:3] for row in shown]
    assert ["hashcat-ripemd160", "plain", "abuse", "suspect"] in shown
    assert ["lorenz", "plain", "normal", "normal"] in shown
    assert (CHECKOUT / "build/demo-report/index.html").exists()
