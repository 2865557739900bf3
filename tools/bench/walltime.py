"""Advice on three public traces, by the policy that a planned job gets, beside the baseline and the paper's method.

Each trace's last 30% is replayed at each risk. With --validate that part is cut off first: choose any change to the
policy that way. --waits shows the error of the wait instead.
"""

import argparse
import os
import time

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from aadhpc.jobs.history import read_history
from aadhpc.usage.advice.replay import replay
from aadhpc.usage.advice.runtime_model import Learner
from aadhpc.usage.advice.timeline import by_submission, timeline_of
from aadhpc.usage.advice.wait import expected_waits
from tools.bench.measure import public_data

# Each trace, and the risk that was chosen with --validate to stay under the baseline's rate of under-estimates.
TRACES = {"KTH-SP2": 0.5, "CTC-SP2": 0.4, "HPC2N": 0.5}
SHARE, POINTS_TO_GAIN = 0.3, 3
DEFAULT_RISK = 0.05


def trace(name, validate):
    folder = public_data("swf")
    if not (paths := sorted(folder.glob(f"{name}-*"))):
        raise SystemExit(f"{folder} has no {name}")
    history = by_submission(read_history(paths[0], "UTC"))
    return history.take(np.arange(first_replayed(history))) if validate else history


def first_replayed(history):
    return int(len(history) * (1 - SHARE))


def measured(history, label, risk, method="default", learn=Learner):
    began = time.process_time()
    done = replay(history, SHARE, risk, method=method, field="group", learn=learn)
    figures = done.figures()
    print(
        f"  {label:<9} accuracy {figures['accuracy']:.1%} at {figures['under_estimate_rate']:6.2%};"
        f" wait off by {figures['wait_median_error_s']:5.0f} s (median), {figures['wait_mean_error_s']:6.0f} s (mean);"
        f" {time.process_time() - began:.0f} s of CPU",
        flush=True,
    )
    if method == "default":
        jobs, later = done.jobs, slice(done.first, None)
        killed, counted = jobs.hit_limit[later] | (jobs.runtime[later] > done.walltime), jobs.ran_its_course[later]
        print_risks(risk, done.risk[counted], killed[counted])
    return figures


def against_baseline(history, risks, chosen):
    learnt = {}

    def learn_once(history, now):
        return learnt.setdefault(now, Learner(history, now))

    baseline = measured(history, "baseline", 0, "baseline")
    measured(history, "paper", 0, "paper")
    by_risk = {risk: measured(history, f"risk {risk:.0%}", risk, learn=learn_once) for risk in (*risks, chosen)}
    rival = by_risk[chosen]
    gain = 100 * (rival["accuracy"] - baseline["accuracy"])
    met = gain >= POINTS_TO_GAIN and rival["under_estimate_rate"] <= baseline["under_estimate_rate"]
    print(f"  requests {baseline['request_accuracy']:.1%}; gain {gain:+.1f} points: {'met' if met else 'MISSED'}")
    return met


def waits(history):
    jobs, first = timeline_of(history, "group"), first_replayed(history)
    waited = jobs.wait[first:]
    miss = np.abs(np.nanmedian(jobs.wait[:first]) - waited)
    print(f"  the earlier jobs' median wait is off by {np.nanmedian(miss):.0f} s, {np.nanmean(miss):.0f} s")
    for label, queue_known in (("ended jobs", False), ("the queue too", True)):
        median, long = expected_waits(jobs, first, queue_known=queue_known)
        miss, longer = np.abs(median - waited), (waited > long + 1)[~np.isnan(waited)].mean()
        print(f"  from {label}: {np.nanmedian(miss):.0f} s, {np.nanmean(miss):.0f} s; {longer:.1%} pass the high one")


def print_risks(risk, stated, killed):
    groups = {"within it": stated <= risk + 1e-6, "warned": stated > risk + 1e-6, "risk unknown": np.isnan(stated)}
    figures = (
        f"{name} {among.mean():.1%} of jobs, told {stated[among].mean():.1%}, killed {killed[among].mean():.1%}"
        for name, among in groups.items()
        if among.any()
    )
    print(" " * 11, "; ".join(figures).replace(" told nan%,", ""), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", default=list(TRACES))
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--risks", type=float, nargs="*", default=[DEFAULT_RISK])
    parser.add_argument("--waits", action="store_true")
    arguments = parser.parse_args()
    missed = False
    for name in arguments.traces:
        print(name)
        history = trace(name, arguments.validate)
        if arguments.waits:
            waits(history)
        else:
            missed |= not against_baseline(history, arguments.risks, TRACES[name])
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
