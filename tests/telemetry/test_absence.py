"""When nothing is found, each command says what it looked for and what the source has."""

import pytest

from aadhpc.testbed.checkout import RECORDINGS
from aadhpc.testbed.samples import T0
from tests.support import aad

HEADER = "timestamp,node,job_id,CPUTime,RSS,ReadMB,WriteMB\n"
SOUGHT = "on n1 from 2026-12-20T12:00:00+00:00 to 2026-12-20T12:01:00+00:00"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "jobs").write_text(f"JobID|User|State|Start|End|NodeList\n1|ann|COMPLETED|{T0}|{T0 + 60}|n1\n")
    (tmp_path / "labels").write_text("job_id,label\n1,normal\n")
    (tmp_path / "intervals").write_text(f"node,start,end,label\nn1,{T0},{T0 + 30},leak\n")

    def run(command, node="n1", job=1, shift=0, seconds=60, source=None):
        rows = (f"{T0 + shift + second},{node},{job},1,{second},0,0\n" for second in range(seconds))
        (tmp_path / "metrics.csv").write_text(HEADER + "".join(rows))
        words = (tmp_path / word[1:] if word[0] == "@" else word for word in command.split())
        return aad(*words, "--source", source or tmp_path / "metrics.csv", "--timezone", "UTC").err

    return run


@pytest.mark.parametrize(
    "command",
    [
        "series 1 --jobs @jobs",
        "series 1 --jobs @jobs --step 1",
        "score --jobs @jobs",
        "explain 1 --jobs @jobs",
        "metrics --jobs @jobs",
        "dataset --jobs @jobs --labels @labels --step 1 --out @dataset",
        "diagnose train --jobs @jobs --intervals @intervals --step 1 --out @model",
    ],
)
def test_every_command_names_the_other_nodes(run, command):
    said = run(command, node="node01")
    assert "on n1 from 2026-12-20T12:00:00" in said
    assert "its nodes are 'node01'" in said
    assert "timezone" not in said


@pytest.mark.parametrize(
    ("how", "instead"),
    [
        ({"job": 2}, "at that time it has job_id '2', and '1' was looked for"),
        ({"shift": -7200}, "to 2026-12-20T10:00:59+00:00, which is 2 h earlier; check --timezone"),
        ({"shift": 19_500, "seconds": 900}, "which is 5.5 h later; check --timezone"),
        ({"shift": 1000}, "the nearest on n1 are from 2026-12-20T12:16:40+00:00 to 2026-12-20T12:17:39+00:00"),
        ({"shift": 86_400 * 3}, "its samples are from 2026-12-23T12:00:00+00:00 to 2026-12-23T12:00:59+00:00"),
        ({"source": RECORDINGS / "profile"}, "1_<step>_n1.h5 was looked for, and the folder has no profiles"),
    ],
)
def test_what_the_source_has_instead(run, how, instead):
    said = run("series 1 --jobs @jobs", **how)
    assert SOUGHT in said
    assert said.rstrip().endswith(instead)


def test_a_lone_sample_shows_no_period(run):
    assert "too few samples early in job 1 to show its period; give --step" in run("series 1 --jobs @jobs", seconds=1)
