import csv
import json
import sys

import numpy as np
import pytest

from tests.support import aad, public_data
from tests.usage.usage_support import GIB, KINDS, columns_of, without, write_sacct

QUICK = ("--method", "upgma")
HOSTILE = r"=$\frac{$ ../<b>漢"


@pytest.fixture
def usage(tmp_path):
    def run(*flags, columns=None):
        path = write_sacct(tmp_path / "sacct.txt", columns or columns_of())
        return aad("usage", "--jobs", path, "--format", "json", *flags)

    return run


def test_known_categories_are_found_by_default(usage):
    rows = usage().records
    assert [(row["category"], row["jobs"]) for row in rows] == [("c1", 60), ("c2", 40), ("c3", 20)]
    for row, kind in zip(rows, KINDS, strict=True):
        assert [row[key] for key in ("nodes", "memory_bytes", "wait_s", "runtime_s")] == pytest.approx(
            kind[3:], rel=0.1
        )
    assert rows[2]["traits"] == "narrow, much memory, prompt, long"
    assert rows[1]["mean_log_nodes"] == pytest.approx(np.log10(64))
    assert rows[1]["cpu_time_share"] > 0.98


def test_the_table_is_in_everyday_units(usage):
    lines = usage(*QUICK, "--format", "table", columns=columns_of(scatter=0)).out.splitlines()
    assert " ".join(lines[2].split()) == "c2 40 33.3% 99.2% 64 1 GiB 11 h 14 h wide, queued, long"


def test_the_comparison_has_every_method_and_marks_what_was_asked_for(usage):
    rows = usage("--show", "comparison", "--method", "diana", "--k", "4").records
    assert {row["method"] for row in rows} == {"kmeans", "pam", "diana", "upgma", "sofm", "sota"}
    assert [row["k"] for row in rows if row["method"] == "pam"] == list(range(2, 11))
    assert [(row["method"], row["k"]) for row in rows if row["chosen"]] == [("diana", 4)]


def test_fields_software_and_jobs(usage):
    fields = usage(*QUICK, "--show", "fields").records
    assert [(row["field"], row["category"], row["share"], row["nodes_p50"]) for row in fields] == [
        ("physics", "c1", 0.6, 1),
        ("physics", "c2", 0.4, 64),
        ("biology", "c3", 1, 1),
    ]
    software = usage(*QUICK, "--show", "software", "--only", "physics").records
    assert [(row["software"], row["jobs"]) for row in software] == [("lammps", 60), ("gadget", 40)]
    assert usage(*QUICK, "--show", "jobs").records[60] == {"job_id": "61", "category": "c2"}
    assert {row["field"] for row in usage(*QUICK, "--show", "fields", "--field", "user").records} == {"ada"}


def test_only_narrows_the_categories_and_the_jobs(usage):
    outcome = usage(*QUICK, "--only", "biology")
    assert [(row["category"], row["share"], row["cpu_time_share"]) for row in outcome.records] == [("c3", 1, 1)]
    assert outcome.records[0]["traits"] == "narrow, much memory, prompt, long"
    assert "--only keeps the 20 jobs of biology" in outcome.err
    columns = columns_of() | {"account": ["physics"] * 118 + [""] * 2}
    jobs = usage(*QUICK, "--show", "jobs", "--only", "(none)", columns=columns).records
    assert jobs == [{"job_id": job_id, "category": "c3"} for job_id in ("119", "120")]


def test_the_cpu_time_that_the_filters_leave_out_is_said(usage):
    columns = columns_of([(40, *KINDS[0][1:])], scatter=0) | {"user": ["root"] * 30 + ["ada"] * 10}
    outcome = usage(columns=columns)
    assert outcome.records[0]["cpu_time_share"] == 1
    assert "those that pass have 25.0% of all CPU time" in outcome.err


def test_jobs_beyond_the_sample_are_counted(usage):
    columns = columns_of([(5 * jobs, *rest) for jobs, *rest in KINDS])
    rows = usage("--method", "kmeans", "--k", 3, "--sample", 100, columns=columns).records
    assert [row["jobs"] for row in rows] == [300, 200, 100]


def test_a_site_names_what_is_left_out(usage):
    columns = columns_of() | {"user": ["root"] + ["ops"] * 2 + ["ada"] * 117}
    columns["partition"] = ["batch"] * 113 + ["move"] * 3 + ["dev"] * 4
    flags = "--admins", "OPS, typo", "--transfer-partitions", "move", "--interactive-partitions", "dev"
    outcome = usage(*QUICK, *flags, "--show", "filters", columns=columns)
    counts = {row["filter"]: row["jobs"] for row in outcome.records if row["jobs"]}
    assert counts == {"administrators'": 2, "transfer": 3, "interactive": 4, "kept": 111}
    assert "--admins: no job has the user typo" in outcome.err


def test_massive_jobs_are_set_apart(usage):
    rows = usage(*QUICK, "--massive", 512).records
    assert [(row["category"], row["jobs"]) for row in rows] == [("c1", 60), ("c2", 20), ("massive", 40)]
    assert [row["category"] for row in usage("--massive", 1).records] == ["massive"]


def test_what_a_history_lacks_is_said(usage):
    outcome = usage(*QUICK, columns=without(columns_of(), "memory", "node_count", "account"))
    assert "cpus" in outcome.records[0]
    assert not {"memory_bytes", "nodes"} & set(outcome.records[0])
    for words in ("memory is left out", "CPUs stand in for nodes", "each user is a field"):
        assert words in outcome.err


@pytest.mark.parametrize("jobs", [1, 50])
def test_too_few_or_identical_jobs_are_one_category(usage, jobs):
    outcome = usage(columns=columns_of([(jobs, *KINDS[0][1:])], scatter=0))
    assert [row["jobs"] for row in outcome.records] == [jobs]
    assert "too few, or too alike" in outcome.err


def test_what_cannot_be_done_is_explained(usage, tmp_path):
    usage("--k", 4, columns=columns_of(scatter=0)).fails_with(2, "4 categories of 3 different jobs")
    usage(columns=columns_of() | {"user": "root"}).fails_with(2, "administrators': 120", "--admins")
    usage("--field", "qos").fails_with(2, "QOS", "sacct")
    too_late = usage("--since", "2040-01-01")
    assert (too_late.status, "no job in that time, only 120 between 2026-12-20" in too_late.err) == (2, True)
    usage(*QUICK, "--only", "phisics").fails_with(2, "Did you mean 'physics'")
    usage("--show", "software", columns=without(columns_of(), "name")).fails_with(2, "JobName")
    usage("--out", tmp_path).fails_with(2, "new or empty folder")


def test_a_missing_extra_is_named(usage, monkeypatch):
    for name in ("analysis", "choice", "prototypes"):
        monkeypatch.delitem(sys.modules, f"aadhpc.usage.categories.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "minisom", None)
    usage().fails_with(2, "`usage` extra", "minisom")


def test_the_folder_keeps_names_as_text_and_drops_an_earlier_runs_plots(usage, tmp_path):
    out = tmp_path / "out"
    columns = columns_of([(8, HOSTILE, "$x^$", 1, GIB, 10, 100), (4, "law", "stata", 9, GIB, 900, 9000)])
    assert "largest 1 of 2 fields" in usage("--out", out, "--plots", 1, columns=columns).err
    plots = {"all-jobs.png", "comparison.png", "dendrogram.png", "field-001-frac-b.png"}
    tables = {f"{name}.csv" for name in ("categories", "comparison", "fields", "filters", "software")}
    assert set(json.loads((out / "aad-usage.json").read_text())["files"]) == plots | tables
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in plots)
    with (out / "fields.csv").open(encoding="utf-8") as file:
        assert [row["field"] for row in csv.DictReader(file)] == [f"'{HOSTILE}", "law"]

    (out / "mine.png").touch()
    assert usage("--out", out, "--plots", 0, columns=columns_of([(1, *KINDS[0][1:])])).status == 0
    assert {path.name for path in out.glob("*.png")} == {"all-jobs.png", "mine.png"}


@pytest.mark.full
@pytest.mark.parametrize("trace", ["KTH-SP2-1996-2.1", "CTC-SP2-1996-3.1", "HPC2N-2002-2.2"])
def test_public_traces(trace):
    outcome = aad("usage", "--jobs", public_data(f"swf/{trace}-cln.swf.gz"), "--format", "json")
    rows = outcome.records
    assert ("memory_bytes" in rows[0]) == trace.startswith("HPC2N") == ("memory is left out" not in outcome.err)
    assert ("memory_bytes" in rows[0]) == ("may include page cache" in outcome.err)
    assert sum(row["share"] for row in rows) == pytest.approx(1, abs=1e-4)
    assert sum(row["share"] > 0.05 for row in rows) >= 2
    assert rows[-1]["category"] == "massive"
