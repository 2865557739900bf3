"""Score recordings of programs that the probe's starter model has never seen, and write a report of them."""

import os
import tempfile
from pathlib import Path

import click

from aadhpc import load_model, open_source, read_jobs, score_job
from aadhpc.cli.main import root, run
from aadhpc.cli.output import print_records
from aadhpc.scoring.pair import probe_starter
from aadhpc.testbed.checkout import CHECKOUT, PROBE_RECORDINGS
from tools.programs import DEMO_FAMILIES, RUNS, runs, write_runs

REPORT = CHECKOUT / "build/demo-report"


@click.command()
def demo() -> None:
    model, source = load_model(probe_starter()), open_source(PROBE_RECORDINGS)
    recorded, rows = {run["job_id"]: run for run in runs()}, []
    for job in read_jobs(RUNS):
        if recorded[job.job_id]["family"] in DEMO_FAMILIES:
            verdict, facts = score_job(job, source, model), recorded[job.job_id]
            row = {"job_id": job.job_id, "program": job.name, "run": facts["variant"], "label": facts["label"]}
            rows.append(row | {"verdict": verdict.verdict, "score": verdict.score})
    print_records(sorted(rows, key=lambda row: (row["label"], row["program"])), "table")
    print(
        f"\nModel {model.id} was trained on none of these programs, nor on any other of their families."
        "\nA disguised run was renamed, throttled to a fifth, and wrote junk."
        "\nThese few are not typical. model/probe/README.md says how well it does on all the others.\n",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        shown = write_runs(Path(scratch, "jobs.csv"), [recorded[row["job_id"]] for row in rows])
        flags = ["--source", PROBE_RECORDINGS, "--jobs", shown, "--history-days", 0, "--no-store", "--out", REPORT]
        run(root, list(map(str, ["report", *flags, "--config", os.devnull])), "aad")


if __name__ == "__main__":
    run(demo, [], "demo")
