"""Stand-ins for sacct, sacctmgr, sbatch and an alert's receiver, which work on the files of the current folder.

Accounting is `jobs.txt`, and each comment is a file in `comments/`. A file `refuse-<program>` makes that program fail.
"""

import argparse
import csv
import json
import sys
from datetime import datetime
from pathlib import Path

JOBS, COMMENTS = Path("jobs.txt"), Path("comments")


def accounting():
    return list(csv.DictReader(JOBS.read_text().splitlines(), delimiter="|"))


def cell(row, field):
    if field.endswith("Comment"):
        comment = COMMENTS / f"{row['JobID']}.{field}"
        return comment.read_text() if comment.exists() else ""
    if field in ("Submit", "Start", "End"):
        return f"{datetime.fromisoformat(row[field] + 'Z').timestamp():.0f}"
    return row.get(field, "")


def sacct(arguments):
    """Times and states select nothing here, because aadhpc checks them again."""
    if arguments == ["--helpformat"]:
        sys.stdout.write(" ".join(accounting()[0]))
        return
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("--format", "--delimiter", "--jobs"):
        parser.add_argument(flag)
    parser.add_argument("--allocations", action="store_true")
    asked, _ = parser.parse_known_args(arguments)
    for row in accounting():
        job_id, _, step = row["JobID"].partition(".")
        if (not asked.jobs or job_id in asked.jobs.split(",")) and not (step and asked.allocations):
            sys.stdout.write("".join(cell(row, field) + asked.delimiter for field in asked.format.split(",")) + "\n")


def sacctmgr(arguments):
    if "modify" not in arguments:
        sys.exit("the stand-in only writes comments")
    job_ids = next(word for word in arguments if word.startswith("jobid=")).removeprefix("jobid=")
    field, _, text = arguments[-1].partition("=")
    COMMENTS.mkdir(exist_ok=True)
    for job_id in job_ids.split(","):
        (COMMENTS / f"{job_id}.{field}").write_text(text)


def sbatch(arguments):
    """Runs nothing. The job is in accounting at once, as one that has just ended well."""
    sys.stdin.read()
    rows = accounting()
    job_id = str(1 + max(int(row["JobID"].partition(".")[0]) for row in rows))
    times = {"Submit": "2026-12-26T00:55:00", "Start": "2026-12-26T00:55:00", "End": "2026-12-26T00:56:00"}
    row = rows[0] | times | {"JobID": job_id, "JobIDRaw": job_id, "Elapsed": "00:01:00"}
    JOBS.write_text(JOBS.read_text() + "|".join(row.values()) + "\n")
    sys.stdout.write(job_id + "\n")


def receiver(arguments):
    """A file for each job or node, because messages may come in any order."""
    line = sys.stdin.read()
    subject = next((alert.get("job_id") or alert["node"] for alert in json.loads(line)["alerts"]), "test")
    with Path(f"received-{subject}.jsonl").open("a") as received:
        received.write(line)


PROGRAMS = {program.__name__: program for program in (sacct, sacctmgr, sbatch, receiver)}

if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    if Path(f"refuse-{name}").exists():
        sys.exit("refused")
    PROGRAMS[name](arguments)
