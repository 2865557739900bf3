"""A trained model under an application that it has not met. The lab's own use 50 of CPU and 1,000 of memory."""

import numpy as np
import pytest

from aadhpc.diagnosis.model import load_diagnosis_model
from aadhpc.diagnosis.monitor import diagnose
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from tests.support import aad

SECOND = np.arange(900)
SICK = (SECOND >= 200) & (SECOND < 800)


def labels_of(model, cpu, memory):
    random = np.random.default_rng(1)
    columns = {"cpu": np.cumsum(random.normal(cpu, 2, 900)), "memory": random.normal(memory, 1, 900)}
    columns["noise"] = random.normal(size=900)
    source = MemorySource(("n1", stream(name, SECOND, values)) for name, values in columns.items())
    return {one.time - T0: one.label for one in diagnose(source, load_diagnosis_model(model), make_job(900), "n1")}


def test_its_levels_raise_no_alarm(lab):
    assert set(labels_of(lab.model, 90, 7000).values()) == {"healthy"}


def test_an_anomaly_is_named_by_its_change_however_long_it_lasts(lab):
    labels = labels_of(lab.model, 300 + 40 * SICK, 7000)
    assert [labels[second] for second in (190, 250, 790, 860)] == ["healthy", "hog", "hog", "healthy"]


def test_a_change_far_beyond_training_is_unfamiliar_and_then_normal(lab):
    labels = labels_of(lab.model, 300 + 3000 * SICK, 7000)
    assert [labels[second] for second in (190, 230, 400)] == ["healthy", "unfamiliar", "healthy"]
    assert "hog" not in labels.values()


def test_a_known_application_that_is_sick_from_its_start_is_still_found(lab):
    assert set(list(labels_of(lab.model, 90, 1000).values())[5:]) == {"hog"}


@pytest.fixture
def sick_throughout(lab, tmp_path):
    """The lab's intervals, cut so that each run has one label."""
    lines = [lab.lines[0]]
    for run in range(12):
        start, label = T0 + 400 * run, ("hog", "leak")[run % 2]
        lines += [f"n1,{start},{start + 110},healthy,h{run},a,", f"n1,{start + 120},{start + 220},{label},s{run},a,"]
    (tmp_path / "intervals.csv").write_text("\n".join(lines))
    return "--source", lab.source, "--intervals", tmp_path / "intervals.csv", "--window", 20


def test_a_model_that_saw_no_onset_calls_a_new_application_unfamiliar(sick_throughout, tmp_path):
    assert "call new applications unfamiliar" in aad("diagnose", "train", *sick_throughout, "--out", tmp_path / "m").err
    assert set(labels_of(tmp_path / "m", 90, 7000).values()) == {"unfamiliar"}


def test_unfamiliar_windows_are_counted_and_are_not_found(lab, sick_throughout, tmp_path):
    frame, path = lab.frame.copy(), sick_throughout[3]
    frame.loc[frame.timestamp >= T0 + 2400, "memory"] += 50_000
    frame.to_csv(tmp_path / "metrics.csv", index=False)
    lines = path.read_text().splitlines()
    path.write_text("\n".join(lines[:13] + [line.replace(",a,", ",b,") for line in lines[13:]]))
    flags = "--source", tmp_path / "metrics.csv", *sick_throughout[2:], "--hold-out", "application=b"
    (found,) = aad("diagnose", "evaluate", *flags, "--format", "json", "--plot", tmp_path / "runs.png").records
    assert [found[key] for key in ("false_alarm_rate", "miss_rate", "unfamiliar_healthy", "unfamiliar_sick")] == [
        0,
        1,
        1,
        1,
    ]
    assert found["confusion"]["hog"]["unfamiliar"] == sum(found["confusion"]["hog"].values())
