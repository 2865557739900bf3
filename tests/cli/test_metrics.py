import csv
import io
import sys

import numpy as np
import pytest
import yaml

from aadhpc.core.config import SourceConfig
from aadhpc.telemetry.files.table import TableSource
from aadhpc.testbed.checkout import LAMMPS, RECORDED, RECORDINGS
from aadhpc.testbed.samples import T0, stream, write_long_csv
from tests.support import aad

JSON = ("--format", "json")
SECONDS = np.arange(0, 1000, 5)


def generated_node(rng):
    """Four independent factors, seen through 5, 4, 2 and 1 metrics; and metrics that say nothing."""
    heat, air, traffic, stalls = rng.normal(size=(4, len(SECONDS)))

    def sensor(name, factor, level=50, noise=0.2, **tags):
        return stream(name, SECONDS, level + factor + rng.normal(0, noise, len(SECONDS)), **tags)

    sent = np.cumsum(5 * (100 + 10 * traffic))
    sent[120:] -= sent[120]  # a reboot
    return [
        *(sensor(name, heat) for name in ("CPU1_Temp", "PWR_P0", "PWR_VDD0")),
        *(sensor(f"CPU_Core_Temp_{core}", heat, noise=0.1 if core == 3 else 1) for core in range(1, 7)),
        *(sensor("UTIL_P0", heat, cmp="CORE", id=str(core)) for core in range(2)),
        sensor("UTIL_P0", stalls, cmp="PROC"),
        *(sensor(f"Fan_{fan}", 300 * air, level=4000, noise=30) for fan in range(1, 5)),
        stream("bytes: sent", SECONDS, sent),
        stream("packets", SECONDS, np.cumsum(20 + traffic + rng.normal(0, 0.2, len(SECONDS)))),
        stream("MemTotal", SECONDS, rng.integers(1, 10**9)),
        stream("uptime", SECONDS, 1e6 + SECONDS),
        stream("GPU_Power", SECONDS[:40], rng.normal(size=40)),
    ]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("site"), np.random.default_rng(0)
    write_long_csv(folder / "metrics.csv", [(node, one) for node in ("n1", "n2") for one in generated_node(rng)])
    with (folder / "metrics.csv").open("a") as file:
        file.write(f"{T0},n1,state,,,\n")
    (folder / "jobs.csv").write_text(f"job_id,nodes,start,end\n1,n1,{T0},{T0 + 1000}\n2,n2,{T0},{T0 + 1000}\n")
    return ("--source", folder / "metrics.csv", "--jobs", folder / "jobs.csv")


def entries(outcome):
    assert outcome.status == 0, outcome.err
    return {entry["name"]: entry for entry in yaml.safe_load(outcome.out)["series"]["metrics"]}


def test_known_factors_come_out_as_components(site):
    rows = aad("metrics", *site, *JSON, "--components", 4).records
    strong = [{row["metric"] for row in rows if row["component"] == n and row["loading"] > 0.3} for n in (1, 2, 3, 4)]
    assert strong == [
        {"CPU1_Temp", "PWR_P0", "PWR_VDD0", "CPU_Core_Temp_*", "UTIL_P0{cmp=CORE}"},
        {"Fan_1", "Fan_2", "Fan_3", "Fan_4"},
        {"bytes: sent", "packets"},
        {"UTIL_P0{cmp=PROC}"},
    ]
    shares = [row["explained_variance"] for row in rows if row["rank"] == 1]
    assert shares == pytest.approx(np.array([5, 4, 2, 1]) / 12, abs=0.03)
    assert len({row["metric"] for row in rows if row["suggested"]}) == 8


def test_four_suggestions_cover_the_four_factors(site):
    rows = aad("metrics", *site, *JSON, "--components", 4, "--suggest", 4).records
    assert [row["component"] for row in rows if row["suggested"] and row["loading"] > 0.3] == [1, 2, 3, 4]


def test_what_is_left_out_or_changed_is_said(site):
    assert set(aad("metrics", *site).err.splitlines()) == {
        "aad: left out as absent or text: state",
        "aad: left out as constant: MemTotal, uptime",
        "aad: left out as mostly missing: GPU_Power",
        "aad: siblings averaged: CPU_Core_Temp_*",
        "aad: counters read as rates: bytes: sent, packets",
        "aad: compared 12 metrics over 400 steps of 5 s, from 2 stretches",
    }


def test_the_table_is_followed_by_the_block(site):
    table, block = aad("metrics", *site).out.split("\n\n")
    assert table.split()[:3] == ["component", "variance", "cumulative"]
    assert [line.split()[0] for line in table.splitlines()[1:]] == [f"PC{number}" for number in range(1, 11)]
    assert block == aad("metrics", *site, "--block").out
    assert len(list(csv.DictReader(io.StringIO(aad("metrics", *site, "--format", "csv").out)))) == 10 * 12


def test_the_block_is_a_configuration(site, tmp_path):
    outcome = aad("metrics", *site, "--block", "--suggest", 12)
    assert entries(outcome)["packets"] == {"name": "packets", "kind": "counter"}
    assert entries(outcome)["UTIL_P0"]["split"] == {"cmp": ["CORE", "PROC"]}
    (tmp_path / "aadhpc.yaml").write_text(outcome.out)
    row = aad("series", 1, *site, "--config", tmp_path / "aadhpc.yaml", *JSON).records[50]
    assert len(row) == 2 + 12
    assert {"CPU_Core_Temp_3", "UTIL_P0{cmp=PROC}"} < set(row)
    assert row["bytes: sent"] == pytest.approx(100, abs=50)


def test_one_part_of_a_metric_becomes_a_filter(site):
    found = entries(aad("metrics", *site, "--block", "--metrics", "UTIL_P0,PWR_P0,CPU1_Temp", "--suggest", 4))
    assert set(found) == {"UTIL_P0", "PWR_P0", "CPU1_Temp"}
    (only,) = entries(aad("metrics", *site, "--block", "--metrics", "UTIL_P0", "--suggest", 1)).values()
    assert only in [{"name": "UTIL_P0", "tags": {"cmp": part}} for part in ("CORE", "PROC")]


def test_a_stated_kind_is_kept(site):
    found = entries(aad("metrics", *site, "--block", "--metrics", "packets:gauge,Fan_1"))
    assert found["packets"] == {"name": "packets"}


def test_a_growing_page_cache_is_no_counter(tmp_path):
    growing = np.cumsum(np.random.default_rng(0).random((2, len(SECONDS))), axis=1)
    names = "vmstat.nr_file_pages", "vmstat.nr_written"
    recording = [("n1", stream(name, SECONDS, values)) for name, values in zip(names, growing, strict=True)]
    found = entries(aad("metrics", "--source", write_long_csv(tmp_path / "metrics.csv", recording), "--block"))
    assert [found[name].get("kind") for name in names] == [None, "counter"]


def test_a_configured_choice_gives_details_but_does_not_narrow(site, tmp_path):
    (tmp_path / "aadhpc.yaml").write_text("series: {metrics: [{name: Fan_1, unit: RPM}]}")
    found = entries(aad("metrics", *site, "--block", "--suggest", 12, "--config", tmp_path / "aadhpc.yaml"))
    assert (found["Fan_1"]["unit"], len(found)) == ("RPM", 11)


def test_a_file_needs_no_job_records(site):
    assert "compared 12 metrics" in aad("metrics", *site[:2]).err
    assert "over 200 steps" in aad("metrics", *site[:2], "--since", T0 + 300, "--until", T0 + 800).err


def test_a_server_is_sampled_over_the_day_before_until(site, monkeypatch):
    monkeypatch.setattr(TableSource, "is_server", True)
    monkeypatch.setattr("aadhpc.telemetry.sources._open_store", lambda *_: TableSource(site[1], SourceConfig(), None))
    server = ("metrics", "--source", "kairosdb://stand-in")
    assert "over 400 steps of 5 s, from 2 stretches" in aad(*server, "--until", T0 + 1000).err
    aad(*server, "--until", T0 + 1000 + 86_400).fails_with(2, "no samples")


def test_recorded_profiles_give_a_block_that_makes_a_dataset(tmp_path):
    outcome = aad("metrics", *RECORDED, "--sample", 12, "--block")
    assert entries(outcome)["CPUTime"] == {"name": "CPUTime", "kind": "delta", "unit": "cores", "reduce": "sum"}
    (tmp_path / "aadhpc.yaml").write_text(outcome.out)
    (tmp_path / "labels.csv").write_text(f"job_id,label\n{LAMMPS},normal\n187,abuse\n")
    files = ("--config", tmp_path / "aadhpc.yaml", "--labels", tmp_path / "labels.csv", "--out", tmp_path / "dataset")
    made = aad("dataset", *RECORDED, *files, *JSON)
    assert [row["usable"] for row in made.records] == [1, 1]
    assert f"has {len(entries(outcome))} channels" in made.err


def test_the_plot_names_the_metrics(site, tmp_path):
    assert aad("metrics", *site, "--plot", tmp_path / "plot.svg").status == 0
    assert all(word in (tmp_path / "plot.svg").read_text() for word in ("<svg", "PC10", "CPU_Core_Temp_*"))


def test_a_plot_without_its_extra_says_which_to_install(site, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    aad("metrics", *site, "--plot", tmp_path / "plot.png").fails_with(2, "`report` extra")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--metrics", "Fan_1"), ["two or more metrics", "only Fan_1"]),
        (("--metrics", "MemTotal,uptime"), ["none does", "constant: MemTotal, uptime"]),
        (("--metrics", "Fan_1,Fan1"), ["Did you mean 'Fan_1'"]),
        (("--until", T0 + 30), ["too little data: 12 steps"]),
        (("--since", T0 + 9, "--until", T0), ["--since must be before"]),
        (("--jobs", RECORDINGS / "sacct.txt"), ["no samples of CPU1_Temp", "its samples are from 2026-12-20T12:00"]),
        (("--plot", "plot.txt"), [".png"]),
        (("--plot", "/no/folder/plot.png"), ["folder that exists"]),
        (("--block", *JSON), ["either --block or --format"]),
    ],
)
def test_bad_input_gives_one_line(site, flags, words):
    aad("metrics", *site, *flags).fails_with(2, *words)


def test_a_time_without_jobs_says_when_there_are_some(site):
    outcome = aad("metrics", *site, "--since", T0 + 5000)
    what_it_has, error = outcome.err.splitlines()
    assert (outcome.status, "no finished job" in error) == (2, True)
    assert "has 2 jobs with ids from 1 to 2, between 2026-12-20T12:00:00" in what_it_has
