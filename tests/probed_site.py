"""A site with the probe and without Slurm. Its counts are generated, and its model is trained on such counts."""

import csv

import yaml

from aadhpc.testbed.generated.counts import FLOAT_LOOP, SEARCH, Work, readings, write_folder
from aadhpc.testbed.samples import T0
from tests.support import aad


class ProbedSite:
    """Its sacct knows no job, and the commands read job records from a file."""

    def __init__(self, folder, model=None):
        self.folder, self.counts, self.config = folder, folder / "counts", folder / "aadhpc.yaml"
        self.counts.mkdir(0o755)
        (folder / "sacct").write_text("#!/bin/sh\n")
        (folder / "sacct").chmod(0o755)
        self._jobs = [["job_id", "user", "nodes", "start", "end", "cluster", "account", "name", "cpus"]]
        self.settings = {
            "probe": {"source": str(self.counts), "model": model and str(model)},
            "jobs": str(folder / "jobs.csv"),
            "timezone": "UTC",
            "slurm": {"bin_dir": str(folder)},
            "verdicts": {"store": str(folder / "db"), "log": str(folder / "log"), "comment_field": "none"},
        }
        self.configure()
        self.job("1", "n0", T0 - 10, T0)

    def configure(self, **sections):
        for name, value in sections.items():
            is_section = isinstance(value, dict)
            self.settings[name] = self.settings.get(name, {}) | value if is_section else value
        self.config.write_text(yaml.safe_dump(self.settings))

    def job(self, job_id, node, start, end="", user="ada", account="bio", name="", cpus=1):
        self._jobs.append([job_id, user, node, start, end, "lab", account, name, cpus])
        with (self.folder / "jobs.csv").open("w", newline="") as file:
            csv.writer(file).writerows(self._jobs)

    def probe(self, node, start, end, *works, period=30):
        write_folder(self.counts, readings(node, start, end, works, period))

    def ran(self, job_id, node, start, seconds, mix, **job):
        """A job, under a probe that ran for a little longer."""
        self.job(job_id, node, start, start + seconds, **job)
        self.probe(node, start - 60, start + seconds + 60, Work(job_id, start, start + seconds, mix))

    def aad(self, *arguments):
        return aad(*arguments, "--config", self.config)

    def records(self, *arguments):
        return self.aad(*arguments, "--format", "json").records


def train_on_generated_counts(folder):
    site, labels = ProbedSite(folder), ["job_id,label"]
    for number in range(10, 30):
        label, mix = ("abuse", SEARCH) if number % 2 else ("normal", FLOAT_LOOP)
        site.ran(str(number), f"n{number}", T0, 60, mix)
        labels.append(f"{number},{label}")
    (folder / "labels.csv").write_text("\n".join(labels))
    site.records("dataset", "--labels", folder / "labels.csv", "--out", folder / "dataset")
    site.records("train", folder / "dataset", "--recipe", "forest", "--threshold", 0.8, "--out", folder / "model")
    return folder / "model"
