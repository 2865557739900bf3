"""Diagnosis of each intensity by a model of the other two, on the recording in tools/bench/anomalies.

It was made with `tools/record-anomalies --seconds 75 --intensities 0.05,0.2,1`.
"""

from aadhpc import open_source
from aadhpc.core.config import SeriesConfig
from aadhpc.diagnosis.evaluation import Sweep, figures, hold_out, trials
from aadhpc.diagnosis.intervals import read_intervals
from aadhpc.diagnosis.recordings import load_recordings
from tools.anomaly_rig import RECORDING, TRIM, WINDOW

intervals = read_intervals(RECORDING / "intervals.csv", None)
recordings = load_recordings(open_source(RECORDING / "metrics.parquet"), SeriesConfig(), intervals, None, TRIM)
for test in hold_out(recordings, "intensity", 0):
    (intensity,) = set().union(*(recordings.runs[run].values_of("intensity") for run in test))
    for trial in trials(recordings, [test], Sweep(["stumps", "forest"], [WINDOW], [5], [1]), 0, lambda: None):
        found = figures(recordings, trial)
        names = "method", "windows", "false_alarm_rate", "miss_rate", "macro_f_score", "f_scores"
        print(f"intensity {intensity}:", *(f"{name} {found[name]}" for name in names))
