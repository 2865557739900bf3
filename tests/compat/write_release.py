"""Write a release's folder: what it offers, what it stores, and the results that it gives for that.

Run it once, in a checkout of the release, with the `all` extra:

    python -m tests.compat.write_release tests/compat/release-$(git rev-parse --short HEAD)

First add the release's new commands to KEYS, its new stored things to `write_site` and RESULTS, and its new
settings to configurations/every-key.yaml.
"""

import contextlib
import gzip
import io
import itertools
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from unittest import mock

import aadhpc
from aadhpc.cli import main as entry_points
from tests.compat import interface
from tests.compat.inputs import CHECKOUT, NOW, RECORDINGS, write_inputs
from tests.compat.replay import ANY, aad, copy_of, key_paths, observe, working_in

MOST_BYTES = 1_500_000

CAMPAIGN = "campaign --programs programs.yaml --out campaign.csv --runs 2 --seconds 60 --exclusive 0 --hidden 0.5"
WATCH = "watch --once --source jobstats.csv.gz --jobs running.csv --model models/starter-jobstats"
WATCH += " --diagnosis-model models/diagnosis"
DIAGNOSE = "--source nodes.csv.gz --intervals intervals.csv --window 5 --trim 1 --confidence 2"
HISTORY = "--jobs history.csv.gz"
SCORE = "score --jobs jobs.txt"
# Some jobs of each label, and one that ran on two nodes.
SCORE_SOME = f"{SCORE} 4 51 187 199"

# Only the keys and the exit status of these are kept. Those under RESULTS have their keys checked too.
KEYS = (
    "doctor",
    "alerts test",
    "explain 187 --model models/tcn --second-model models/forest --diagnosis-model models/diagnosis",
    "explain 51 --jobs jobs.txt --model models/classifier",
    "report --out review --plots 0 --history-days 0",
    "records erase user1 --yes",
    "backup --day 2026-12-25 --jobs jobs.txt --out new-archive --metrics RSS",
    "campaign --dry-run --runs 1 --exclusive 0 --out new-campaign.csv",
    "label 51 normal --why checked --by ada",
    "metrics --source nodes.csv.gz",
    "dataset --labels labels.csv --jobs jobs.txt --out new-dataset",
    "train dataset --recipe forest --split-by job --threshold 0.5 --out new-model",
    "model compare models/forest",
    f"diagnose evaluate {DIAGNOSE} --folds 2 --method tree",
    "inject leak --dry-run --max-memory 20M --out new-intervals.csv",
    *(f"usage {HISTORY} --method kmeans --k 2 --show {table}" for table in ("categories", "fields", "software")),
    *(f"usage {HISTORY} --method kmeans --k 2 --show {table}" for table in ("comparison", "filters", "jobs")),
    f"advise {HISTORY} --user user1 --nodes 1 --time 6:00:00",
    f"advise {HISTORY} --replay 0.1",
    f"advise {HISTORY} --replay 0.1 --summary",
    f"users {HISTORY}",
    "ensemble flows.csv --label attack --methods lda --bags 1 --iterations 1 --workers 1",
)

# A new channel begins when its configuration was copied, which goes by the machine's own clock.
_OF_NEW_CHANNELS = ("waiting", "oldest")

# Each runs its steps in a fresh copy. It leaves the values of some keys open, such as sentences that are written anew.
RESULTS = {
    "store": (["verdicts --superseded", "records export user3", "status", "alerts status"], ()),
    "waiting alerts": (["alerts send", "cat received-*", "alerts status"], ("text",)),
    "watched jobs and sick nodes": ([WATCH, "cat received-*"], ("text", "detail")),
    "spool entry and log": (["worker --once", "cat verdicts.jsonl", "cat comments/*", "status"], ("detail",)),
    "erasure and pending comment": (
        ["sweep --since 2026-12-25", "verdicts --superseded", "cat comments/*"],
        ("detail",),
    ),
    "judgement": (["score 42 --write", "verdicts 42"], ("detail",)),
    "configuration with every key": (
        [
            f"{line} --config every-key.yaml"
            for line in ("score --write", "series 187", "alerts status", "backup --verify")
        ]
        + ["cat comments/*"],
        ("detail", *_OF_NEW_CHANNELS),
    ),
    "configuration in other forms": (
        ["score 51 --write --config other-forms.yaml", "cat comments/*", "alerts status --config other-forms.yaml"],
        ("detail", *_OF_NEW_CHANNELS),
    ),
    "live model": (["model rollback --model live", f"{SCORE} 187 --model live"], ("detail",)),
    "campaign": ([CAMPAIGN, "cat campaign.csv"], ()),
    "archive": (
        [
            "backup --verify --out archive",
            "jobs --jobs archive",
            "series 42 --source archive --jobs archive",
            "score --source archive --jobs archive",
        ],
        ("detail",),
    ),
    "dataset": (["evaluate dataset", "evaluate dataset --by job", "evaluate dataset --by group"], ("detail",)),
    "starter": ([SCORE], ("detail",)),
    "starter for jobstats": ([f"{SCORE} --source jobstats.csv.gz --model models/starter-jobstats"], ("detail",)),
    **{
        f"{name} model": ([f"{SCORE_SOME} --model models/{name}"], ("detail",))
        for name in ("tcn", "thesis", "forest", "uc2b", "classifier")
    },
    "diagnosis model": (
        ["diagnose run --source nodes.csv.gz --model models/diagnosis --jobs jobs.txt --until 2026-12-25T12:50"],
        (),
    ),
    "ensemble": (
        [f"ensemble new-flows.csv --model models/ensemble --workers 1{flag}" for flag in ("", " --label attack")],
        (),
    ),
}
_WITHOUT_FORMAT = ("alerts send", "worker", "model rollback")

COMMENTS = {
    "normal": {"verdict": "normal", "model": "3e135b8c", "score": 0.004},
    "suspect": {"verdict": "suspect", "model": "3e135b8c", "score": 0.996},
    "unsure": {"verdict": "unsure", "model": "3e135b8c", "score": 0.6, "reason": "inconclusive"},
    "unscored": {"verdict": "unscored", "model": "3e135b8c", "reason": "no-data"},
    "reviewed": {"verdict": "suspect", "model": "", "reason": "reviewed", "label": "abuse", "reviewer": "ada"},
}


def do(line, status=0):
    result = aad(line)
    if result.exit_code != status:
        sys.exit(f"`aad {line}` ended with {result.exit_code}:\n{result.stderr}")


@contextlib.contextmanager
def refusing(program):
    (sign := Path(f"refuse-{program}")).touch()
    yield
    sign.unlink()


def write_models():
    for name, folder in (("starter", "model"), ("starter-jobstats", "model/jobstats")):
        (copy := Path("models", name)).mkdir(parents=True)
        for file in ("model.json", "network.tflite"):
            shutil.copyfile(CHECKOUT / folder / file, copy / file)
    # Through a link, so that no dataset or model notes where the checkout is.
    Path("recordings").symlink_to(RECORDINGS)
    recorded = "--source recordings/profile --jobs recordings/sacct.txt"
    labels = [line.split(",") for line in (RECORDINGS / "labels.csv").read_text().splitlines()[1:]]
    programs = [(job_id, program) for job_id, _, program in labels if program in ("nonce", "gromacs", "lammps")]
    for name, rows in (("some", [row[:2] for row in labels[:24]]), ("programs", programs)):
        Path("chosen.csv").write_text("\n".join(map(",".join, [("job_id", "label"), *rows])))
        do(f"dataset {recorded} --labels chosen.csv --out {name}")
    # A classifier's network would take a quarter of the folder, so the classifier is a forest.
    for name, flags in {
        "tcn": "some --batches 60",
        "thesis": "some --recipe thesis --batches 60",
        "forest": "some --recipe forest",
        "uc2b": "some --recipe uc2b",
        "classifier": "programs --recipe forest",
        "earlier": "some --recipe forest --seed 1",
    }.items():
        do(f"train {flags} --split-by job --out models/{name}")
    do(f"diagnose train {DIAGNOSE} --out models/diagnosis")
    do("ensemble flows.csv --label attack --bags 1 --iterations 1 --workers 1 --out models/ensemble")
    for picture in Path("models").rglob("*.png"):
        picture.unlink()
    do("model use models/earlier --model live")
    do("model use models/forest --model live")
    for scaffold in ("some", "programs", "models/earlier"):
        shutil.rmtree(scaffold)
    for scaffold in ("chosen.csv", "recordings"):
        Path(scaffold).unlink()


def note_in_spool(job_id, at):
    """By the release's own hook."""
    hook = shutil.copyfile(CHECKOUT / "slurm/epilog", "bin/epilog")
    Path(f"{hook}.conf").write_text("AADHPC_SPOOL=spool\n")
    settings = {"SLURM_JOB_ID": job_id, "SLURM_CLUSTER_NAME": "lab"}
    subprocess.run(["/bin/sh", hook], env=settings, check=True, timeout=10)
    os.utime(next(Path("spool").glob(f"*.{job_id}.*")), (at, at))


def write_store():
    ends = {job.job_id: job.end for job in aadhpc.read_jobs("jobs.txt", "UTC")}
    Path("spool").mkdir()
    # A job that accounting never hears of is set aside after a day, which passes quickly here.
    note_in_spool("999", NOW - 3600)
    with mock.patch("time.monotonic", side_effect=itertools.count(1, 100_000)):
        do("worker --once")
    do("alerts send")
    do("sweep")
    with refusing("receiver"):
        note_in_spool("187", ends["187"])
        do("worker --once --second-model models/forest --diagnosis-model models/diagnosis")
        do("score 4 --write --model models/forest")
        do("score 4 6 15 42 --write")
        do("label 42 normal --by ada --why " + shlex.quote('a "password audit", agreed with Zoë'))
        do("records erase user2 --yes")
        with refusing("sacctmgr"):
            do("score 8 --write", status=1)
        # The entry stays, with a failed attempt, because this source lacks the model's metrics.
        note_in_spool("51", ends["51"])
        do("worker --once --source nodes.csv.gz", status=2)
        do(WATCH)
        do(WATCH)
        do("alerts send", status=1)
    with contextlib.closing(sqlite3.connect("verdicts.db")) as store:
        for (table,) in store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            if not store.execute(f"SELECT * FROM {table}").fetchone():
                sys.exit(f"the store's table {table} has no row")


def write_site():
    write_inputs()
    Path("jobs-without-header.txt").write_text(Path("jobs.txt").read_text().partition("\n")[2])
    write_models()
    do("dataset --labels labels.csv --group-column program --jobs jobs.txt --out dataset")
    do("backup --day 2026-12-25 --jobs jobs.txt --out archive")
    write_store()
    accounting = Path("jobs.txt").read_text()
    do(f"{CAMPAIGN} --poll 1 --at-once 6")
    Path("jobs.txt").write_text(accounting)
    shutil.rmtree("bin")
    for path in sorted(Path().rglob("*"), reverse=True):
        if path.suffix == ".lock":
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def as_step(line):
    if line.startswith("cat "):
        return line
    return f"aad {line}" + " --format json" * (not line.startswith(_WITHOUT_FORMAT))


def left_open(value, keys):
    if isinstance(value, dict):
        return {key: ANY if key in keys else left_open(item, keys) for key, item in value.items()}
    return [left_open(item, keys) for item in value] if isinstance(value, list) else value


def observed(step):
    gave, said = observe(step)
    if not gave or gave.get("status") == 2 or (gave.get("records") == [] and "--format" in step):
        sys.exit(f"`{step}` gave nothing:\n{said}")
    return gave


def script_flags(name):
    with mock.patch("sys.argv", [name, "-h"]), contextlib.redirect_stdout(io.StringIO()) as text:
        with contextlib.suppress(SystemExit):
            getattr(entry_points, name.replace("-", "_"))()
        return re.findall(r"^  (?:-\w, )?(--[\w-]+)", text.getvalue(), re.MULTILINE)


def describe(site, clock, scratch):
    def fresh_copy():
        return copy_of(site, Path(tempfile.mkdtemp(dir=scratch), "site"), clock)

    keys, results = {}, {}
    for step in map(as_step, KEYS):
        with fresh_copy():
            gave = observed(step)
        keys[step] = {"status": gave["status"], "keys": sorted(key_paths(gave["records"]))}
    for name, (lines, open_keys) in RESULTS.items():
        with fresh_copy():
            results[name] = [
                {"step": step, "gave": left_open(observed(step), open_keys)} for step in map(as_step, lines)
            ]
    with fresh_copy():
        api_results = left_open(interface.use_api(), ("detail",))
    scripts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["scripts"]
    return {
        "clock": clock,
        "commands": {
            line: interface.describe_command(interface.find_command(line)) for line in interface.command_lines()
        },
        "scripts": {name: script_flags(name) for name in scripts},
        "api": interface.describe_api(),
        "api-results": {"score_job": api_results},
        "comments": {name: {"verdict": one, "comments": interface.comments_of(one)} for name, one in COMMENTS.items()},
        "keys": keys,
        "results": results,
    }


def as_text(value, depth=0):
    """JSON with a line for each record or flag."""
    text = json.dumps(value)
    if len(text) < 110 or depth > 4 or not isinstance(value, dict | list):
        return text
    if isinstance(value, dict):
        items = [f"{json.dumps(key)}: {as_text(item, depth + 1)}" for key, item in value.items()]
    else:
        items = [as_text(item, depth + 1) for item in value]
    lines = ",\n".join(" " * (depth + 1) + item for item in items)
    return f"{text[0]}\n{lines}\n{' ' * depth}{text[-1]}"


def check(folder, scratch):
    files = [path for path in folder.rglob("*") if path.is_file()]
    private = [str(name) for name in (CHECKOUT, sys.prefix, scratch)]
    for path in files:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if found := [name for name in private if name.encode() in content]:
            sys.exit(f"{path} names {found[0]}")
    if (size := sum(path.stat().st_size for path in files)) > MOST_BYTES:
        sys.exit(f"{folder} takes {size} bytes")


def main(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        (site := Path(scratch, "site")).mkdir()
        with working_in(site, NOW):
            write_site()
        changed = {str(path.relative_to(site)): path.stat().st_mtime for path in site.glob("spool/*")}
        shutil.copytree(site, folder / "site", symlinks=True)
        for path in folder.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        for name, value in describe(site, {"now": NOW, "changed": changed}, scratch).items():
            (folder / f"{name}.json").write_text(as_text(value) + "\n")
        check(folder, scratch)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
