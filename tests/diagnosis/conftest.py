"""Generated recordings: twelve runs of 300 s, in which a hog or a leak starts after 120 s and lasts for 100 s."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from aadhpc.testbed.samples import T0
from tests.support import aad


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("lab"), np.random.default_rng(0)
    frames, lines = [], ["node,start,end,label,group,application,intensity"]
    for run in range(12):
        start, second = T0 + 400 * run, np.arange(300)
        sick, label, application = (second >= 120) & (second < 220), ("hog", "leak")[run % 2], "ab"[run // 6]
        columns = {
            "cpu": np.cumsum(random.normal(50, 2, 300) + 40 * sick * (label == "hog")) + 1e6,
            "memory": random.normal(1000, 1, 300) + 20 * sick * (second - 119) * (label == "leak"),
            "noise": random.normal(size=300),
            "cores": 8,
        }
        frames.append(pd.DataFrame({"timestamp": start + second, "node": "n1", **columns}))
        lines.append(f"n1,{start},{start + 300},healthy,run{run},{application},")
        lines.append(f"n1,{start + 120},{start + 220},{label},run{run},{application},{(20, 50, 100)[run % 3]}")
    made = SimpleNamespace(frame=pd.concat(frames, ignore_index=True), lines=lines, model=folder / "model")
    made.source, made.intervals = folder / "metrics.csv", folder / "intervals.csv"
    made.frame.to_csv(made.source, index=False)
    made.intervals.write_text("\n".join(lines))
    made.flags = ("--source", made.source, "--intervals", made.intervals, "--window", 20)
    outcome = aad("diagnose", "train", *made.flags, "--out", made.model)
    assert outcome.status == 0, outcome.err
    return made
