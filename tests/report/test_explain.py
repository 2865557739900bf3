import csv
import json
import re
import shlex
import shutil
import tracemalloc
from collections import Counter
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from aadhpc.core.evidence import Evidence, Executable, Submission
from aadhpc.core.verdict import Finding, Verdict, judgement
from aadhpc.report.terminal import BLOCKS
from aadhpc.review.explainer import Explainer
from aadhpc.scoring.judging import score_job
from aadhpc.scoring.model import model_folder
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.store.verdicts import VerdictStore
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.source import BlindSpot
from aadhpc.testbed.checkout import (
    DETECTED,
    GROMACS,
    LAMMPS,
    NONCE_SEARCH,
    OWN_MODEL,
    PROBED,
    RECORDED,
    RECORDINGS,
    TWO_NODE_BCRYPT,
)
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from tests.report.generated import CHANNELS, generated_work
from tests.report.stitched import recorded_work, write_jobs
from tests.support import aad

JSON = ("--format", "json")


def work(*parts):
    """Generated (label, seconds) parts, one after another. The label None is a gap."""
    return np.concatenate(
        [generated_work(label, seconds) if label else np.full((seconds, 3), np.nan) for label, seconds in parts]
    )


def in_memory(nodes):
    return MemorySource(
        (node, stream(name, np.arange(len(values)), values[:, at]))
        for node, values in nodes.items()
        for at, name in enumerate(CHANNELS)
    )


def stretch_of(record):
    return [datetime.fromisoformat(record[end]).timestamp() - T0 for end in ("start", "end")]


@pytest.fixture
def explain(tmp_path, forest):
    def run(nodes, *flags, model=forest, others=(), **fields):
        inputs = write_jobs(tmp_path, CHANNELS, [{"nodes": nodes, **fields}, *others])
        return aad("explain", 7, *inputs, "--model", model, *flags)

    return run


@pytest.mark.parametrize(("ordinary", "abuse"), [(LAMMPS, TWO_NODE_BCRYPT), (GROMACS, NONCE_SEARCH)])
def test_abuse_stitched_into_the_middle_of_a_recording_is_found_whole(
    tmp_path, detector, recorded_profiles, recorded_jobs, ordinary, abuse
):
    spec, window = detector.settings.series, detector.settings.window

    def recorded(job_id, windows):
        return recorded_work(recorded_profiles, recorded_jobs[job_id], spec, round(windows * window))

    before, hidden, after = recorded(ordinary, 4.3), recorded(abuse, 8), recorded(ordinary, 3)
    nodes = {"n1": recorded(ordinary, 15.3), "n2": np.vstack([before, hidden, after])}
    inputs = write_jobs(tmp_path, spec.channel_names, [{"nodes": nodes}], spec.step)
    (record,) = aad("explain", 7, *inputs, "--model", OWN_MODEL, *JSON).records
    assert (record["verdict"], record["node"]) == ("suspect", "n2")
    truth = spec.step * np.array([len(before), len(before) + len(hidden)])
    np.testing.assert_allclose(stretch_of(record), truth, atol=2 * spec.step)


def test_abuse_that_really_ran_in_the_middle_of_a_job_is_found():
    """The clear case: a decoy inside a program that keeps reading and writing."""
    long = RECORDINGS / "long"
    with (long / "labels.csv").open() as file:
        (row,) = (row for row in csv.DictReader(file) if (row["label"], row["host"]) == ("abuse", "table-sort"))
    inputs = ("--source", long / "profile", "--jobs", long / "sacct.txt", "--timezone", "UTC")
    (record,) = aad("explain", row["job_id"], *inputs, *JSON).records
    found = np.subtract(stretch_of(record), datetime.fromisoformat(record["job_start"]).timestamp() - T0)
    assert found == pytest.approx([float(row["hidden_start"]), float(row["hidden_end"])], abs=3)


@pytest.mark.parametrize("ordinary", [LAMMPS, GROMACS])
def test_the_stretch_is_finer_than_the_one_window_of_a_short_job(
    tmp_path, detector, recorded_profiles, recorded_jobs, ordinary
):
    spec = detector.settings.series
    values, hidden = (
        recorded_work(recorded_profiles, recorded_jobs[one], spec, 30) for one in (ordinary, NONCE_SEARCH)
    )
    values[7:22] = hidden[7:22]
    inputs = write_jobs(tmp_path, spec.channel_names, [{"nodes": {"n1": values}}], spec.step)
    (record,), (scored,) = (
        aad(command, 7, *inputs, "--model", OWN_MODEL, *JSON).records for command in ("explain", "score")
    )
    assert stretch_of(record) == pytest.approx([7, 22], abs=1)
    assert (scored["window_start"], scored["window_end"]) == (record["start"], record["end"])
    (memory,) = (metric["level"] for metric in record["metrics"] if metric["name"] == "RSS")
    assert memory == pytest.approx(hidden[7:22, 1].mean(), rel=0.05)


@pytest.mark.parametrize("job_id", [NONCE_SEARCH, TWO_NODE_BCRYPT])
def test_abuse_throughout_gives_the_whole_run(job_id):
    (record,) = aad("explain", job_id, *DETECTED, *JSON).records
    assert (record["verdict"], record["start"], record["end"]) == ("suspect", record["job_start"], record["job_end"])


def test_the_stretch_grows_neither_across_a_gap_nor_into_time_on_a_shared_node(explain):
    (record,) = explain({"n1": work(("abuse", 8), (None, 40), ("abuse", 200), ("normal", 100))}, *JSON).records
    assert stretch_of(record) == pytest.approx([48, 248], abs=1)
    neighbour = {"job_id": 8, "nodes": {"n1": work((None, 50))}}
    (record,) = explain({"n1": work(("abuse", 300))}, *JSON, others=[neighbour]).records
    assert (record["verdict"], stretch_of(record)[1]) == ("suspect", 300)
    assert 48 <= stretch_of(record)[0] < 100


@pytest.mark.parametrize("job_id", [TWO_NODE_BCRYPT, LAMMPS])
def test_the_verdict_is_that_of_aad_score(job_id):
    (scored,), (explained,) = (aad(command, job_id, *RECORDED, *JSON).records for command in ("score", "explain"))
    explained |= {"start": explained["job_start"], "end": explained["job_end"], "node": scored["node"]}
    assert scored.items() <= explained.items()


def test_the_metric_that_matters_comes_first_and_is_set_beside_normal_jobs(explain):
    (record,) = explain({"n1": work(("normal", 100), ("abuse", 200), ("normal", 100))}, *JSON).records
    first, *others = record["metrics"]
    assert (first["name"], record["swapped_with"], record["notes"]) == ("cache", ["normal"], [])
    assert first["swapped_score"] < 0.5 < min(other["swapped_score"] for other in others)
    assert (first["level"], first["normal_level_median"]) == pytest.approx((10, 50), abs=1)
    assert [one["label"] for one in record["similar_jobs"]] == ["abuse"] * 5
    assert stretch_of(record) == pytest.approx([100, 300], abs=1)


def test_a_normal_job_is_shown_what_keeps_it_from_looking_like_abuse(explain):
    (record,) = explain({"n1": work(("normal", 100))}, *JSON).records
    assert (record["verdict"], record["swapped_with"], record["metrics"][0]["name"]) == ("normal", ["abuse"], "cache")
    assert record["stretch_score"] < 0.5 < record["metrics"][0]["swapped_score"]


def test_a_suspect_is_not_shown_windows_that_could_not_accuse_it(explain):
    strange = work(("abuse", 400)) * [1000, 1, 1]
    nodes = {"n1": strange, "n2": np.vstack([strange[:250], work(("normal", 50), ("abuse", 100))])}
    (record,) = explain(nodes, *JSON).records
    assert (record["verdict"], record["node"]) == ("suspect", "n2")
    assert stretch_of(record) == pytest.approx([300, 400], abs=1)


def test_a_shared_node_is_unsure_and_still_explained(explain):
    neighbour = {"job_id": 8, "nodes": {"n1": work((None, 100))}}
    (record,) = explain({"n1": work(("abuse", 100))}, *JSON, others=[neighbour]).records
    assert (record["reason"], record["metrics"][0]["name"], stretch_of(record)) == ("shared-node", "cache", [0, 100])


@pytest.mark.full
def test_a_classifier(explain, classifier):
    (record,) = explain({"n1": work(("copy", 100))}, *JSON, model=classifier).records
    assert (record["label"], record["swapped_with"]) == ("copy", ["abuse", "normal"])
    assert record["metrics"][0]["name"] == "disk"


@pytest.mark.parametrize(
    ("nodes", "reason", "node"),
    [
        ({"n1": work(("normal", 100)), "n2": work(("normal", 30), (None, 70))}, "partial-data", "n2"),
        ({"n1": work(("normal", 100)), "n2": work((None, 100))}, "partial-data", "n2"),
        ({"n1": work(("normal", 5))}, "too-short", None),
    ],
)
def test_an_unscored_job_has_no_stretch_and_shows_the_node_at_fault(explain, nodes, reason, node):
    (record,) = explain(nodes, *JSON).records
    assert [record[key] for key in ("reason", "node", "start", "end")] == [reason, node, None, None]
    assert record["detail"] in " ".join(explain(nodes).out.split())
    assert next(csv.DictReader(explain(nodes, "--format", "csv").out.splitlines()))["reason"] == reason


def test_an_exempt_job_is_not_looked_at(explain, site):
    site.write_text(site.read_text() + "exempt: {users: [ann]}\n")
    (record,) = explain({"n1": work(("abuse", 100))}, *JSON).records
    assert (record["reason"], record["metrics"]) == ("exempt", [])


def test_the_terminal_gets_sparklines_and_plain_text(explain):
    nodes = {"n1": work(("normal", 60), (None, 20), ("normal", 120), ("abuse", 200), ("normal", 200))}
    text = explain(nodes, name="<script>\n\x1b[2Jx").out
    (plot,) = (part for part in text.split("\n\n") if part.startswith("n1, "))
    rows = {line.split()[0]: line[len("  stretch  ") :][:60] for line in plot.splitlines()[1:]}
    assert (rows["cache"][6:8], rows["cache"][25], rows["cache"][50]) == ("  ", BLOCKS[1], BLOCKS[-1])
    assert (rows["stretch"].index("^"), rows["stretch"].rindex("^")) == pytest.approx((20, 39), abs=2)
    assert r"<script>\n\x1b[2Jx" in text
    assert "never proof" in text


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        (lambda job, now: Verdict(job, "normal", "0badc0de", 0.1), "The model was 0badc0de then"),
        (lambda job, now: judgement(job, "normal", "root", "a test"), "root judged the job to be normal"),
        (lambda job, now: Verdict(job, "suspect", now["model"], now["score"]), ""),
    ],
)
def test_a_stored_verdict_that_differs_is_pointed_out(explain, tmp_path, stored, words):
    nodes = {"n1": work(("abuse", 100))}
    (now,) = explain(nodes, *JSON).records
    assert now["stored"] is None
    assert not (tmp_path / "verdicts.db").exists()
    with VerdictStore(tmp_path / "verdicts.db") as store:
        store.add(verdict := stored(make_job(100, job_id="7"), now))
    (record,) = explain(nodes, *JSON).records
    assert record["stored"]["verdict"] == verdict.verdict
    assert [words in note for note in record["notes"]] == [True] * bool(words)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_text(path.read_text()[:99]), "is damaged"),
        (lambda path: path.write_text(path.read_text().replace('"level":[', '"level":[1,')), "is damaged"),
        (lambda path: path.write_text(path.read_text().replace('"model":"', '"model":"x')), "belongs to model"),
        (lambda path: path.write_text('{"version": 2}'), "upgrade aadhpc"),
    ],
)
def test_a_model_without_its_training_jobs_is_explained_with_a_note(explain, forest, tmp_path, spoil, words):
    spoil(shutil.copytree(forest, tmp_path / "model") / "reference.json")
    (record,) = explain({"n1": work(("abuse", 100))}, *JSON, model=tmp_path / "model").records
    assert (stretch_of(record), record["similar_jobs"], record["metrics"][1]["effect"]) == ([0, 100], [], None)
    assert words in record["notes"][0]


def test_changes_over_steps_of_different_lengths_are_not_compared(explain, forest, tmp_path):
    path = shutil.copytree(forest, tmp_path / "model") / "reference.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"step": 0.5}))
    (record,) = explain({"n1": work(("abuse", 100))}, *JSON, model=path.parent).records
    assert (record["metrics"][0]["normal_level_low"] > 40, record["metrics"][0]["normal_change_low"]) == (True, None)
    assert "only their levels are compared" in record["notes"][0]


def test_the_summaries_are_of_the_training_jobs_alone_and_name_nobody(forest):
    text, split = (forest / "reference.json").read_text(), (forest / "split.csv").read_text().splitlines()
    jobs, trained = json.loads(text)["jobs"], [row["run"] for row in csv.DictReader(split) if row["side"] == "train"]
    assert sorted(job["run"] for job in jobs) == sorted(trained)
    assert ("person" in text, "program" in text) == (False, True)
    inputs = ("--source", forest.with_name("samples.csv"), "--jobs", forest.with_name("jobs.csv"), "--model", forest)
    (record,) = aad("explain", jobs[0]["job_id"], *inputs, *JSON).records
    assert "trained on this very job" in record["notes"][0]
    assert jobs[0]["job_id"] not in [one["job_id"] for one in record["similar_jobs"]]


def test_it_opens_with_what_ran_and_why_and_gives_sizes_their_units():
    text = aad("explain", NONCE_SEARCH, *DETECTED).out
    order = ["1 CPU for 20 s", "It kept 1 core busy at a steady rate, held a steady 12 MiB of memory", "log odds"]
    assert sorted(order, key=" ".join(text.split()).index) == order
    assert re.search(r"RSS +12 MiB low +13 MiB to 235 MiB", text)
    assert re.search(r"WriteMB +13 B/s +0 B/s to 8.2 MiB/s", text)
    (record,) = aad("explain", NONCE_SEARCH, *DETECTED, *JSON).records
    assert (record["ran"]["submission"]["cpus"], record["ran"]["executables"], record["case"]) == (1, [], None)
    assert record["why"].startswith(order[1])
    assert [round(one["level"], -3) for one in record["metrics"] if one["name"] == "RSS"] == [12_000]


def test_a_case_lends_what_ran_and_its_commands_work_as_printed(explain, tmp_path):
    ran = Evidence(Submission("x", "sbatch a.sh"), (Executable("/tmp/a\n\x1b[2J", "ab" * 32),))
    found = (Finding("signature", "John the Ripper: the rule john matches /tmp/a"),)
    with VerdictStore(path := tmp_path / "my store.db") as store:
        job = make_job(100, job_id="7", user="ann")
        store.add(Verdict(job, "suspect", "0badc0de", 0.1, "signature", findings=found, evidence=ran))
    nodes = {"n1": work(("normal", 100))}
    (record,) = explain(nodes, "--store", path, *JSON).records
    assert (record["verdict"], record["case"]) == ("normal", 1)
    assert record["ran"]["executables"][0]["sha256"] == "ab" * 32
    text = explain(nodes, "--store", path).out
    assert r"/tmp/a\n\x1b[2J" in text
    assert "Its stored verdict is suspect. A signature found John the Ripper" in text
    show, allow, confirm = (shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  aad cases"))
    assert (aad(*show).status, confirm[1]) == (0, "confirm")
    assert (
        aad(*allow[:-1], "a class", "--log", tmp_path / "log", "--field", "none", *JSON).records[0]["state"]
        == "allowed"
    )
    text = explain(nodes, "--store", path).out
    assert ("case 1, which is allowed" in text, "aad cases allow" in text) == (True, False)


def test_similar_jobs_say_what_they_were_and_where_they_are_from(explain):
    for job_id, inputs, program in ((NONCE_SEARCH, DETECTED, "nonce"), (1, PROBED, "md5sum")):
        (record,) = aad("explain", job_id, *inputs, *JSON).records
        assert {one["origin"] for one in record["similar_jobs"]} == {"shipped"}
        assert program in [one["program"] for one in record["similar_jobs"]]
        assert re.search(rf"\n  {program} +a recording shipped with aadhpc", aad("explain", job_id, *inputs).out)
    nodes = {"n1": work(("abuse", 100))}
    (record,) = explain(nodes, *JSON).records
    assert {(one["origin"], one["program"], one["cluster"]) for one in record["similar_jobs"]} == {
        ("site", None, "lab")
    }
    assert re.search(r"\n  job 1\d\d +this cluster +abuse", explain(nodes).out)
    assert re.search(r"\n  job 1\d\d +cluster lab +abuse", explain(nodes, cluster="other").out)


@pytest.mark.parametrize("starter_folder", [".", "jobstats", "probe"])
def test_every_job_that_a_starter_knows_is_a_named_recording(starter_folder):
    with (model_folder(None) / "recorded.csv").open() as file:
        named = {row["run"] for row in csv.DictReader(file) if row["program"]}
    jobs = json.loads((model_folder(None) / starter_folder / "reference.json").read_text())["jobs"]
    assert {job["run"] for job in jobs} <= named


def test_bad_requests(explain, tmp_path):
    nodes = {"n1": work(("normal", 30))}
    explain(nodes, job_id=8).fails_with(2, "job 7 is not in")
    explain(nodes, end="", state="RUNNING").fails_with(2, "has not ended")
    explain(nodes, "--store", tmp_path / "typo.db").fails_with(2, "no verdict store")
    aad("explain", "", *RECORDED).fails_with(2, "JOB is blank")


@pytest.mark.parametrize(
    ("label", "method", "answer"),
    [
        ("normal", "disagreement", "accounting has ten times the CPU time"),
        ("abuse", "disagreement", "accounting has ten times the CPU time"),
        ("normal", "blind_spots", [BlindSpot(T0 + 20, T0 + 90, "a step has no profile")]),
    ],
)
def test_what_the_source_knows_counts_as_it_does_in_scoring(forest, label, method, answer):
    source, job = in_memory({"n1": work((label, 100))}), make_job(100)
    setattr(source, method, lambda *_: answer)
    explainer = Explainer(Scorer([Pair(source, forest)]))
    assert replace(explainer.explain(job).verdict, subject=None) == score_job(job, source, Pair(source, forest).model)


@pytest.mark.full
def test_a_wide_job_is_read_once_and_not_kept(forest):
    def peak_bytes_and_reads(count):
        source, reads = in_memory({"n": work(("normal", 3000))}), Counter()
        read = source.read
        source.read = lambda job, node, *rest: reads.update([node]) or read(job, "n", *rest)
        explainer = Explainer(Scorer([Pair(source, forest)]))
        tracemalloc.start()
        explainer.explain(make_job(3000, nodes=map(str, range(count))))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak, set(reads.values())

    (few, _), (many, reads) = peak_bytes_and_reads(4), peak_bytes_and_reads(40)
    one_node = 3000 * len(CHANNELS) * 4
    assert (many - few < 10 * one_node, reads) == (True, {1})


def test_a_stretch_across_the_pieces_of_a_long_job_is_also_shown_from_close_by(forest):
    source = in_memory({"n1": work(("normal", 16_000), ("abuse", 1000), ("normal", 3000))})
    explanation = Explainer(Scorer([Pair(source, forest)])).explain(make_job(20_000))
    stretch, (_, close_up) = explanation.stretch, explanation.sketches
    assert (stretch.start - T0, stretch.end - T0) == pytest.approx((16_000, 17_000), abs=1)
    thirds = close_up.mean[:, CHANNELS.index("cache")].reshape(3, -1).mean(axis=1)
    assert thirds == pytest.approx([50, 10, 50], abs=2)


def test_a_run_that_ends_within_a_step_shows_no_gap():
    job = make_job(335)
    streams = [("n1", stream(metric.name, range(0, 335, 30), 9000)) for metric in PROFILE_METRICS]
    explanation = Explainer(Scorer([Pair(MemorySource(streams))])).explain(job)
    assert not np.isnan(explanation.sketches[0].mean).any()
