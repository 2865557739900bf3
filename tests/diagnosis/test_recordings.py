import numpy as np
import pandas as pd

from aadhpc import open_source
from aadhpc.core.config import SeriesConfig
from aadhpc.core.job import Job
from aadhpc.diagnosis.intervals import read_intervals
from aadhpc.diagnosis.recordings import load_recordings
from aadhpc.diagnosis.training import examples_of
from aadhpc.testbed.samples import T0


def recordings_of(folder, frame, intervals, jobs=None):
    frame.to_parquet(folder / "metrics.parquet")
    rows = [f"{node},{T0 + start},{T0 + end},{label},{group}" for node, start, end, label, group in intervals]
    (folder / "intervals.csv").write_text("\n".join(["node,start,end,label,group", *rows]))
    source, intervals = open_source(folder / "metrics.parquet"), read_intervals(folder / "intervals.csv", None)
    return load_recordings(source, SeriesConfig(step=1), intervals, jobs, 0)


def noise(seconds, node="n1"):
    load = np.random.default_rng(0).normal(size=seconds)
    return pd.DataFrame({"timestamp": T0 + np.arange(seconds), "node": node, "load": load})


def test_a_brief_anomaly_in_a_long_run_keeps_its_windows_and_its_metric(tmp_path):
    frame = noise(40_000).assign(swap=0.0)
    frame.loc[30_000:30_099, "swap"] = np.arange(100) % 7
    intervals = [("n1", 0, 40_000, "healthy", ""), ("n1", 30_000, 30_100, "swapping", "")]
    recordings = recordings_of(tmp_path, frame, intervals)
    examples = examples_of(recordings, 20)
    assert "swap" in recordings.spec.channel_names
    assert (examples.labels == 1).sum() == 81
    assert (examples.labels == 0).sum() <= 6000
    assert np.diff(examples.places[examples.apart]).min() >= 20


def test_the_nodes_of_a_job_stay_together_whatever_their_groups(tmp_path):
    frame = pd.concat([noise(300, node) for node in ("n1", "n2")])
    jobs = [
        Job(str(number), str(number), ("n1", "n2"), T0 + 100 * number, T0 + 100 * number + 100) for number in range(3)
    ]
    intervals = [("n1", 0, 100, "leak", "a"), ("n2", 0, 100, "leak", "b"), ("n2", 100, 200, "leak", "b")]
    intervals += [("n1", 200, 300, "healthy", "c")]
    units = [run.unit for run in recordings_of(tmp_path, frame, intervals, jobs).runs]
    assert units == ["group a", "group a", "group a", "group c"]


def test_a_metric_that_is_sampled_rarely_is_known_to_be(tmp_path):
    frame = noise(300)
    frame["slow"] = frame.load[::10]
    recordings = recordings_of(tmp_path, frame, [("n1", 0, 150, "healthy", "a"), ("n1", 150, 300, "leak", "b")])
    assert recordings.periods == {"slow": 10}
