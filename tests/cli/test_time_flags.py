"""Every command with --since and --until reads them in the same way."""

from types import SimpleNamespace

import pytest

from aadhpc.cli import inputs
from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import Verdict
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.samples import T0, make_job
from tests.cli.test_one_tool import EVERY
from tests.support import aad

WITH_TIMES = [name for name, command in EVERY.items() if any(flag.name == "since" for flag in command.params)]
# An hour after midnight in Tokyo, where the day has changed since T0, as it has not in UTC.
NOW, MIDNIGHT = T0 + 4 * HOUR, T0 + 3 * HOUR
ENDS = {"1": MIDNIGHT - DAY - HOUR, "2": MIDNIGHT - DAY + 600, "3": T0, "4": NOW - 60}


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    rows = "".join(f"{job_id},ann,n1,{end - 30},{end - 20},{end}\n" for job_id, end in ENDS.items())
    (tmp_path / "jobs.csv").write_text(f"job_id,user,nodes,submit,start,end\n{rows}")
    (tmp_path / "samples.csv").write_text(
        "time,node,metric,value\n" + "".join(f"{T0},n1,{name},1\n" for name in ("CPUTime", "RSS", "ReadMB", "WriteMB"))
    )
    (tmp_path / "aadhpc.yaml").write_text(
        "{timezone: Asia/Tokyo, verdicts: {store: verdicts.db}, slurm: {bin_dir: .}, "
        "jobs: {location: jobs.csv}, source: {location: samples.csv}}"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AADHPC_CONFIG", "aadhpc.yaml")
    monkeypatch.setattr(inputs, "time", SimpleNamespace(time=lambda: NOW))
    with VerdictStore(tmp_path / "verdicts.db") as store:
        for job_id, end in ENDS.items():
            store.add(Verdict(make_job(20, job_id=job_id, start=end - 20), "normal", "0badc0de", 0.1))


def run(name, *flags):
    required = [word for flag in EVERY[name].params if flag.required for word in (flag.opts[0], "somewhere")]
    return aad(*name.split(), *required, *flags)


@pytest.mark.parametrize("name", WITH_TIMES)
def test_each_command_takes_the_forms_and_lists_them(name):
    run(name, "--since", "soon").fails_with(2, "--since: 'soon' is not a time", "yesterday", "24h", "now-1days")
    run(name, "--since", "yesterday", "--until", "soon").fails_with(2, "--until: 'soon' is not a time")
    backwards = run(name, "--since", "24h", "--until", "now-2days")
    backwards.fails_with(2, "--since")
    assert "not a time" not in backwards.err


@pytest.mark.parametrize("name", ["jobs", "score", "verdicts"])
@pytest.mark.parametrize(
    ("flags", "job_ids"),
    [
        (("--since", "today"), "4"),
        (("--since", "yesterday"), "234"),
        (("--since", "24h"), "34"),
        (("--since", "now-2days", "--until", "midnight"), "123"),
    ],
)
def test_the_jobs_that_they_choose(name, flags, job_ids):
    assert sorted(record["job_id"] for record in run(name, *flags, "--format", "json").records) == list(job_ids)
