"""Diagnosis on the LDMS recordings in $AADHPC_DATA: quality on runs that were not trained on, and speed.

Runs whose number leaves 2 when divided by 4 are the test set. No setting was chosen on them.
"""

import sys

import numpy as np
from scipy import stats

from aadhpc import open_source
from aadhpc.core.config import SeriesConfig
from aadhpc.diagnosis.evaluation import Sweep, figures, hold_out, trials
from aadhpc.diagnosis.intervals import read_intervals
from aadhpc.diagnosis.recordings import load_recordings
from aadhpc.diagnosis.training import application_of, examples_of, fit_model, select_features
from aadhpc.learning.features import OF_NODES
from aadhpc.learning.windows import every_window
from tools.bench.measure import cpu_seconds_of, public_data

DATA = public_data("ldms")
METRICS, WINDOW = 563, 45
METHODS = "stumps", "forest", "adaboost", "tree", "fp-bodik", "ica-lan"


def metric_by_metric(window: np.ndarray) -> list[list[float]]:
    return [
        [*np.percentile(row, [0, 5, 25, 50, 75, 95, 100]), row.mean(), row.var(), stats.skew(row), stats.kurtosis(row)]
        for row in window
    ]


intervals = read_intervals(DATA / "intervals.csv", None)
recordings = load_recordings(open_source(DATA / "metrics.parquet"), SeriesConfig(), intervals, None, 30)
test = [at for at, run in enumerate(recordings.runs) if int(run.unit.removeprefix("group run")) % 4 == 2]

examples = examples_of(recordings, WINDOW).of_runs([at for at in range(len(recordings.runs)) if at not in test])
model = fit_model(recordings, examples, select_features(examples, 0.01), "stumps", 5, 0)
channels = np.isin(recordings.spec.channel_names, model.channel_names)
nodes = np.concatenate([every_window(recordings.runs[at].rows[:, channels], WINDOW)[::20] for at in test])
together = cpu_seconds_of(lambda: model.levels.predict(model.levels.features(nodes)), 3) / len(nodes)
print(f"{len(model.settings.features)} features: {1 / together:,.0f} nodes a second (target: 2,000)")

# The recordings have fewer metrics that vary, so these values are generated.
wide = np.random.default_rng(0).normal(size=(1, METRICS, WINDOW)).astype(np.float32)
every, one = np.arange(METRICS * len(OF_NODES.statistics)), model.levels.features(nodes[:1])
ours = cpu_seconds_of(lambda: (OF_NODES.features(wide, every), model.levels.predict(one)), 100)
baseline = cpu_seconds_of(lambda: metric_by_metric(wide[0]), 2)
print(
    f"{METRICS} metrics: {ours * 1e3:.2f} ms, one by one {baseline * 1e3:.0f} ms: {baseline / ours:.0f}× (target: 25×)"
)

print("targets: false alarms 0.0008, misses 0.017, macro F-score 0.97")
for trial in trials(recordings, [test], Sweep(sys.argv[1:] or METHODS, [WINDOW], [5], [0.01]), 0, lambda: None):
    print(figures(recordings, trial), flush=True)

print("targets with a model of the other application alone: false alarms 0.05, misses 0.3")
for unseen in hold_out(recordings, "application", 0):
    trial = next(trials(recordings, [unseen], Sweep(["stumps"], [WINDOW], [5], [0.01]), 0, lambda: None))
    print(application_of(recordings.runs[unseen[0]]), figures(recordings, trial), flush=True)
