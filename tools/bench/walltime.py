"""Walltime advice on three public traces, beside the baseline and the paper's predictor.

The default method is asked for the rate of under-estimates that the baseline has on the same jobs; then for the one
that it had on the first 70%; and then, job by job, for that as each one's own risk. With --validate the last 30% of
each trace is cut off first: choose any change to the model that way. --risks shows how closely other rates are met,
--planned how true a single job's stated risk is, and --large the cost of advice from 1.5 million generated jobs.
"""

import argparse
import os
import time
from dataclasses import fields

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from aadhpc.jobs.history import read_history
from aadhpc.usage.advice import rivals
from aadhpc.usage.advice.peers import find_peers
from aadhpc.usage.advice.replay import replay
from aadhpc.usage.advice.runtime_model import RuntimeModel
from aadhpc.usage.advice.timeline import Past, Timeline, by_submission, timeline_of, whole_minutes
from aadhpc.usage.advice.wait import expected_waits
from tools.bench.measure import AAD, cost_of, public_data, scratch_folder

TRACES = ("KTH-SP2", "CTC-SP2", "HPC2N")
SHARE, POINTS_TO_GAIN = 0.3, 3
PLANNED_RISKS, FITS = (0.01, 0.05, 0.2), 4


def trace(name, validate):
    folder = public_data("swf")
    if not (paths := sorted(folder.glob(f"{name}-*"))):
        raise SystemExit(f"{folder} has no {name}")
    history = by_submission(read_history(paths[0], "UTC"))
    return history.take(np.arange(first_replayed(history))) if validate else history


def first_replayed(history):
    return int(len(history) * (1 - SHARE))


def measured(history, label, risk, method="default", per_job=False):
    began = time.process_time()
    figures = replay(history, SHARE, risk, method=method, field="group", per_job=per_job, state_risks=False).figures()
    print(
        f"  {label:<9} accuracy {figures['accuracy']:.1%} at {figures['under_estimate_rate']:6.2%};"
        f" wait off by {figures['wait_median_error_s']:5.0f} s (median), {figures['wait_mean_error_s']:6.0f} s (mean);"
        f" {time.process_time() - began:.0f} s of CPU",
        flush=True,
    )
    return figures


def against_baseline(history):
    baseline = measured(history, "baseline", 0, "baseline")
    measured(history, "paper", 0, "paper")
    default = measured(history, "default", baseline["under_estimate_rate"])
    gain = 100 * (default["accuracy"] - baseline["accuracy"])
    met = gain >= POINTS_TO_GAIN and default["under_estimate_rate"] <= baseline["under_estimate_rate"]
    print(f"  requests {baseline['request_accuracy']:.1%}; gain {gain:+.1f} points: {'met' if met else 'MISSED'}")
    rate = earlier_rate(history)
    print(f"  asked for {rate:.2%}, the baseline's rate on the first 70%:")
    measured(history, "default", rate)
    measured(history, "per job", rate, per_job=True)
    return met


def earlier_rate(history):
    jobs = timeline_of(history, "group")
    rows = np.flatnonzero(jobs.correct[: first_replayed(history)])
    return float(np.mean(jobs.runtime[rows] > np.ceil(rivals.baseline(jobs, rows)[2])))


def waits(history):
    jobs, first = timeline_of(history, "group"), first_replayed(history)
    waited = jobs.wait[first:]
    miss = np.abs(np.nanmedian(jobs.wait[:first]) - waited)
    print(f"  the earlier jobs' median wait is off by {np.nanmedian(miss):.0f} s, {np.nanmean(miss):.0f} s")
    for label, queue_known in (("ended jobs", False), ("the queue too", True)):
        median, long = expected_waits(jobs, first, queue_known=queue_known)
        miss, longer = np.abs(median - waited), (waited > long + 1)[~np.isnan(waited)].mean()
        print(f"  from {label}: {np.nanmedian(miss):.0f} s, {np.nanmean(miss):.0f} s; {longer:.1%} pass the high one")


def planned(history):
    """Over the jobs that neither failed nor were cancelled. One that hit its limit counts as killed."""
    jobs = timeline_of(history, "group")
    has_own = Past(jobs, jobs.user, jobs.end, jobs.ran_its_course).count() > 0
    outcomes = {risk: [] for risk in PLANNED_RISKS}
    for stretch in np.array_split(np.arange(first_replayed(history), len(jobs)), FITS):
        model = RuntimeModel.for_planned_jobs(jobs, jobs.submit[stretch[0]])
        for rows in np.array_split(stretch[(jobs.ran_its_course & has_own)[stretch]], len(stretch) // 256):
            forecast = model.forecast(rows)
            for risk, found in outcomes.items():
                walltime = np.fmin(whole_minutes(forecast.within(risk)), jobs.limit[rows])
                found.append([forecast.risk_at(walltime), killed(jobs, rows, walltime)])
    for risk, found in outcomes.items():
        print_risks(f"risk {risk:.0%}", risk, *np.hstack(found))

    newcomers = np.flatnonzero(jobs.ran_its_course & ~has_own)
    newcomers = newcomers[np.unique(jobs.user[newcomers], return_index=True)[1]]
    print_risks("first jobs", 1, *np.transpose([first_job(jobs, row, 0.05) for row in newcomers if row > 1000]))


def first_job(jobs, row, risk):
    so_far = Timeline(*(getattr(jobs, field.name)[: row + 1] for field in fields(jobs)))
    survival = find_peers(so_far, risk, jobs.submit[row] - 1, named=False, has_field=True)[0].survival
    walltime = np.fmin(whole_minutes(survival.within(risk) or np.inf), jobs.limit[row])
    return survival.risk_at(walltime), killed(jobs, row, walltime)


def killed(jobs, rows, walltime):
    return jobs.hit_limit[rows] | (jobs.runtime[rows] > walltime)


def print_risks(label, risk, stated, real):
    groups = {"within it": stated <= risk + 1e-6, "warned": stated > risk + 1e-6}
    figures = (
        f"{name} {among.sum()} jobs, told {stated[among].mean():.1%}, killed {real[among].mean():.1%}"
        for name, among in groups.items()
        if among.any()
    )
    print(f"  {label:<11}", "; ".join(figures), flush=True)


def large():
    from aadhpc.testbed.generated.history import write_history

    with scratch_folder() as folder:
        write_history(path := folder / "jobs.psv", 1_500_000, 0)
        user = read_history(path, "UTC").table["user"][-1].as_py()
        cost = cost_of(AAD, "advise", "--jobs", path, "--timezone", "UTC", "--user", user, "--time", "4:00:00")
    print(f"one job's advice from 1,500,000 generated jobs: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", default=TRACES)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--per-job", action="store_true", help="with --risks")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--risks", type=float, nargs="+", default=[])
    for flag in ("--planned", "--waits", "--large"):
        instead.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    if arguments.large:
        return large()
    missed = False
    for name in arguments.traces:
        print(name)
        history = trace(name, arguments.validate)
        if arguments.risks:
            for risk in arguments.risks:
                measured(history, f"risk {risk:.0%}", risk, per_job=arguments.per_job)
        elif arguments.planned or arguments.waits:
            (planned if arguments.planned else waits)(history)
        else:
            missed |= not against_baseline(history)
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
