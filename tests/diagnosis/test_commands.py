import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from aadhpc.core.times import iso
from aadhpc.diagnosis.model import load_diagnosis_model
from aadhpc.testbed.checkout import RECORDED
from aadhpc.testbed.samples import T0
from tests.support import aad


def run_on(lab, frame, folder, *flags):
    frame.to_csv(folder / "new.csv", index=False)
    return aad("diagnose", "run", "--source", folder / "new.csv", "--model", lab.model, "--format", "json", *flags)


def evaluate(lab, *flags):
    return aad("diagnose", "evaluate", *lab.flags, "--format", "json", *flags)


def test_counters_become_rates_and_useless_metrics_go(lab):
    metrics = load_diagnosis_model(lab.model).settings.series.metrics
    assert {metric.name: metric.kind for metric in metrics} == {"cpu": "counter", "memory": "gauge"}


def test_runs_are_found_trimmed_and_labelled(lab, tmp_path):
    found = {record["time"]: record for record in run_on(lab, lab.frame[:600], tmp_path).records}
    assert list(found) == [iso(T0 + start + end) for start in (0, 400) for end in range(50, 271)]
    assert [found[iso(T0 + second)]["label"] for second in (100, 200, 260, 600)] == [
        "healthy",
        "hog",
        "healthy",
        "leak",
    ]
    assert [found[iso(T0 + second)]["metrics"][0] for second in (200, 600)] == ["cpu", "memory"]


def test_a_counter_reset_is_no_anomaly(lab, tmp_path):
    frame = lab.frame[:120].copy()
    frame.loc[60:, "cpu"] -= frame.cpu[60]
    assert {record["label"] for record in run_on(lab, frame, tmp_path).records} == {"healthy"}


def test_a_hole_in_one_metric_is_unknown(lab, tmp_path):
    frame = lab.frame[:300].copy()
    frame.loc[150:170, "cpu"] = np.nan
    outcome = run_on(lab, frame, tmp_path)
    (record,) = (record for record in outcome.records if record["time"] == iso(T0 + 180))
    assert (record["label"], record["metrics"]) == ("unknown", ["cpu"])
    assert "unknown" in outcome.err


def test_only_metrics_that_the_model_uses_are_needed(lab, tmp_path):
    assert run_on(lab, lab.frame[:300].drop(columns="noise"), tmp_path).records
    run_on(lab, lab.frame[:300].drop(columns="cpu"), tmp_path).fails_with(2, "'cpu'")


def test_a_node_that_disappears_is_reported(lab, tmp_path):
    frame = pd.concat([lab.frame[:300], lab.frame[:100].assign(node="n2")])
    assert f"n2 at {iso(T0 + 100)}" in run_on(lab, frame, tmp_path).err
    assert {record["node"] for record in run_on(lab, frame, tmp_path, "--nodes", "n2").records} == {"n2"}


def test_running_needs_no_extra(lab):
    code = "import sys; sys.modules.update(sklearn=None, scipy=None); from aadhpc.cli.main import aad; aad()"
    flags = ["diagnose", "run", "--source", lab.source, "--model", lab.model, "--until", str(T0 + 300)]
    assert b"hog" in subprocess.run([sys.executable, "-c", code, *flags], capture_output=True, check=True).stdout


def test_a_damaged_model_is_refused(lab, tmp_path):
    model = shutil.copytree(lab.model, tmp_path / "model")
    (model / "trees.npz").write_bytes(b"x")
    aad("diagnose", "run", "--source", lab.source, "--model", model).fails_with(2, "damaged")


def test_evaluation_counts_every_window(lab, tmp_path):
    (record,) = evaluate(lab, "--folds", 2, "--plot", tmp_path / "plot.svg").records
    assert (record["left_out_two_labels"], record["windows"]) == (12 * 38, 12 * (221 - 38))
    assert record["macro_f_score"] > 0.98
    assert (record["onsets"], record["undetected"]) == (12, 0)
    assert 5 <= record["delay_s"] <= 25
    assert "hog" in (tmp_path / "plot.svg").read_text()


def test_sweeps_and_baselines(lab):
    records = evaluate(lab, "--folds", 2, "--method", "tree,adaboost,ica-lan,fp-bodik", "--confidence", "1,200").records
    assert [record["miss_rate"] for record in records[1::2]] == [1] * 4
    assert all(record["macro_f_score"] > 0.7 for record in records[::2])


@pytest.mark.parametrize(("held", "runs"), [("application", 12), ("application=a", 6), ("Intensity=20", 4)])
def test_holding_out(lab, held, runs):
    assert evaluate(lab, "--method", "tree", "--hold-out", held).records[0]["onsets"] == runs


def test_overlaps_and_bystanders_are_left_out(lab, tmp_path):
    extra = [f"n1,{T0 + 120},{T0 + 220},LEAK,run0,a,", f"n2,{T0},{T0 + 300},healthy,run0,a,"]
    (tmp_path / "more.csv").write_text("\n".join(lab.lines + extra).replace(",", ";"))
    outcome = evaluate(lab, "--method", "tree", "--intervals", tmp_path / "more.csv")
    assert outcome.records[0]["left_out_two_anomalies"] == 81
    assert list(outcome.records[0]["f_scores"]) == ["healthy", "hog", "leak"]
    assert "1 healthy nodes of anomalous jobs" in outcome.err


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (f"n1,{T0},{T0},hog", "after the start"),
        (f"n1,{T0},,hog", "line 2"),
        (f"n9,{T0},{T0 + 99},hog", "its nodes are 'n1'"),
    ],
)
def test_bad_intervals(lab, tmp_path, row, words):
    (tmp_path / "bad.csv").write_text(f"node,start,end,label\n{row}\n")
    evaluate(lab, "--intervals", tmp_path / "bad.csv").fails_with(2, words)


def test_profiles_go_by_job(recorded_jobs, tmp_path):
    jobs = [job for job in recorded_jobs.values() if len(job.nodes) == 1][:6]
    rows = [f"{job.nodes[0]},{job.start},{job.end},{('healthy', 'odd')[at % 2]}" for at, job in enumerate(jobs)]
    (tmp_path / "intervals.csv").write_text("\n".join(["node,start,end,label", *rows]))
    flags = "--intervals", tmp_path / "intervals.csv", "--window", 5, "--trim", 2, "--method", "tree"
    assert aad("diagnose", "train", *RECORDED, *flags, "--out", tmp_path / "model").status == 0
    span = "--since", jobs[0].start, "--until", max(job.end for job in jobs)
    found = aad("diagnose", "run", *RECORDED, *span, "--model", tmp_path / "model", "--format", "json").records
    assert {"healthy", "odd"} <= {record["label"] for record in found}
