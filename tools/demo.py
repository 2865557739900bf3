"""Score the recorded jobs that the starter model was not trained on, beside what they ran, and write a report."""

import os
from pathlib import Path

import click

from aadhpc import load_model, open_source, read_jobs, score_job
from aadhpc.cli.main import root, run
from aadhpc.cli.output import print_records
from aadhpc.training.folds import trained_runs
from aadhpc.training.labels import read_labels

STARTER = Path(__file__).resolve().parents[1] / "model"
RECORDINGS = STARTER / "recordings"
REPORT = STARTER.parent / "build/demo-report"


@click.command()
def demo() -> None:
    model, source, trained_on = load_model(STARTER), open_source(RECORDINGS / "profile"), trained_runs(STARTER)
    labels = read_labels(RECORDINGS / "labels.csv", group_column="program")
    rows = []
    for job in read_jobs(RECORDINGS / "sacct.txt", timezone="UTC"):
        if job.key not in trained_on:
            label = labels[job.job_id]
            verdict = score_job(job, source, model)
            rows.append(
                {
                    "job_id": job.job_id,
                    "program": label.group,
                    "label": label.name,
                    "verdict": verdict.verdict,
                    "score": verdict.score,
                }
            )
    print_records(sorted(rows, key=lambda row: (row["label"], row["program"])), "table")
    print(
        f"\nModel {model.id} was trained on none of these {len(rows)} jobs, but on other runs of the same programs."
        "\nmodel/README.md says how far that carries."
        "\n\nThe review pages are for all the recorded jobs, trained on or not. Open the overview in a browser.",
        flush=True,
    )
    recorded = ["--source", RECORDINGS / "profile", "--jobs", RECORDINGS / "sacct.txt", "--timezone", "UTC"]
    recorded += ["--history-days", 0]  # a few jobs of one user are no history
    run(root, list(map(str, ["report", *recorded, "--no-store", "--config", os.devnull, "--out", REPORT])), "aad")


if __name__ == "__main__":
    run(demo, [], "demo")
