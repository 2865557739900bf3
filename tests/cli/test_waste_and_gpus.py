"""From generated series in a table to the lists, the cases and the report, with the starter model and no settings."""

import json
import time

import pytest

from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import Finding, Verdict
from aadhpc.report.pages import user_page
from aadhpc.store.search import Search
from aadhpc.store.verdicts import VerdictStore
from aadhpc.store.waste import waste_by_user
from aadhpc.testbed.generated.cards import IDLE, SEARCH, TRAINING, dcgm_card
from aadhpc.testbed.generated.counts import FLOAT_LOOP, Work
from aadhpc.testbed.samples import T0, make_job, write_long_csv
from tests.probed_site import ProbedSite
from tests.scoring.hosts import host
from tests.support import aad

# Its user, the cores that it used, the work of its card, and the GiB that it asked for.
JOBS = {"1": ("ann", 0, None, 65), "2": ("ann", 0, IDLE, 2), "3": ("bob", 1, TRAINING, 33), "4": ("eve", 1, SEARCH, 2)}


@pytest.fixture
def site(tmp_path):
    recording, lines = [], ["JobID|User|NodeList|Start|End|AllocTRES|ReqMem|Cluster|JobName"]
    for job, (user, cores, load, gibibytes) in JOBS.items():
        recording += host([(HOUR, cores)], job=job, node=f"n{job}")
        recording += [(f"n{job}", one) for one in dcgm_card(job, 0, [(HOUR, load)])] if load else []
        lines.append(f"{job}|{user}|n{job}|{T0}|{T0 + HOUR}|cpu=8,gres/gpu={int(bool(load))}|{gibibytes}G|lab|fold")
    (tmp_path / "jobs").write_text("\n".join(lines) + "\n")
    (tmp_path / "sacct").write_text("#!/bin/sh\n")
    (tmp_path / "sacct").chmod(0o755)
    settings = {
        "source": str(write_long_csv(tmp_path / "metrics.csv", recording)),
        "jobs": str(tmp_path / "jobs"),
        "slurm": {"bin_dir": str(tmp_path)},
        "verdicts": {"store": str(tmp_path / "db"), "log": str(tmp_path / "log"), "comment_field": "none"},
    }
    (tmp_path / "aadhpc.yaml").write_text(json.dumps(settings))

    def run(*words, form="json"):
        return aad(*words, "--config", tmp_path / "aadhpc.yaml", "--format", form)

    assert [one["verdict"] for one in run("score", "--write").records] == ["normal"] * 3 + ["suspect"]
    return run


def totals(site, *flags):
    return [tuple(one.values()) for one in site("verdicts", "--waste", *flags).records]


def test_waste_is_listed_and_added_up_by_user(site):
    assert totals(site) == [("ann", 2, 16, 1, 64), ("bob", 1, 0, 0, 32)]
    assert totals(site, "--user", "bob") == totals(site, "3") == [("bob", 1, 0, 0, 32)]
    assert totals(site, "--finding", "idle-gpu") == [("ann", 1, 8, 1, 0)]
    assert totals(site, "--until", "2026-12-20") == []
    assert [one["job_id"] for one in site("verdicts", "--finding", "idle,gpu-integer").records] == ["1", "2", "4"]
    assert " idle,idle-gpu " in site("verdicts", "2", form="table").out
    site("verdicts", "--finding", "lazy").fails_with(2, "--finding", "idle-gpu")
    site("verdicts", "--waste", "--superseded").fails_with(2, "--superseded")


def test_a_run_counts_once_however_often_it_is_scored_or_judged_and_not_once_it_is_erased(site, tmp_path):
    before = totals(site)
    assert site("label", "1", "normal", "--why", "a notebook").status == site("score", "--write").status == 0
    assert totals(site) == before
    assert site("records", "erase", "ann", "--yes").status == 0
    assert totals(site) == before[1:]


def test_a_search_on_a_card_is_a_case_that_a_rule_can_close(site):
    (case,) = site("cases").records
    assert (case["user"], case["evidence"], case["gpu_hours"]) == ("eve", ["gpu-integer"], 1)
    assert "Its GPU did steady, integer-only work" in site("cases", "show", case["case"], form="table").out
    assert site("cases", "allow", case["case"], "--why", "a sieve").status == 0
    (verdict,) = site("score", "4").records
    assert (verdict["verdict"], verdict["reason"]) == ("normal", "allowed")


def test_verdicts_outlast_the_telemetry_of_their_cards(site, tmp_path):
    lines = (tmp_path / "metrics.csv").read_text().splitlines(keepends=True)
    (tmp_path / "metrics.csv").write_text("".join(line for line in lines if "DCGM" not in line))
    assert [one["reason"] for one in site("score", "3", "4", "--write").records] == ["gpu-job"] * 2
    assert [one["verdict"] for one in site("verdicts", "3", "4").records] == ["normal", "suspect"]


def test_beside_the_probe_a_source_may_have_only_the_cards(tmp_path):
    site, cards = ProbedSite(tmp_path), [("n1", one) for one in dcgm_card("7", 0, [(1200, SEARCH)])]
    site.probe("n1", T0 - 60, T0 + 1260, Work("7", T0, T0 + 1200, FLOAT_LOOP))
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end,gpus\n7,n1,{T0},{T0 + 1200},1\n")
    site.configure(source=str(write_long_csv(tmp_path / "cards.csv", cards)))
    (verdict,) = site.records("score")
    assert (verdict["probed"], verdict["reason"]) == (True, "gpu-integer")


def test_the_report_has_both(site, tmp_path):
    assert site("report", "--out", tmp_path / "report", "--history-days", 0).status == 0
    overview, pages = (tmp_path / "report/index.html").read_text(), tmp_path / "report/pages"
    assert "In all, 3 jobs left 16 core-hours, 1 GPU-hours and 96 GiB-hours of memory unused." in overview
    assert "Of these, 1 job left 32 GiB-hours of memory unused." in (pages / user_page("bob")).read_text()
    assert next(pages.glob("job-4-*")).read_text().count("steady, integer-only work") == 1


def test_the_totals_come_from_their_index_alone(tmp_path):
    with VerdictStore(tmp_path / "db") as store:
        store.add(Verdict(make_job(user="ann"), "normal", "m", findings=(Finding("idle", "it slept", 3),)))
        asked, select = [], store.select_all
        store.select_all = lambda *query: asked.append(query) or select(*query)
        assert waste_by_user(store, Search(T0 - DAY, time.time() + DAY, users=("ann",))) == [("ann", 1, 3, 0, 0)]
        query, values = asked[-1]
        assert "COVERING INDEX wasteful" in str(select(f"EXPLAIN QUERY PLAN {query}", values))
