"""The starter model of nodes, live: node_exporter, Prometheus and `aad watch`, beside a program that it has not met.

The program is healthy for ten minutes, and then has each of the five anomalies. It takes 20 minutes, on a machine that
does nothing else. `python -m tools.bench.node_alert HEALTHY SICK REST` gives other durations, in seconds.
"""

import sys

from aadhpc.core.times import parse_time
from aadhpc.diagnosis.culprits import describe_culprit
from aadhpc.diagnosis.intervals import HEALTHY, read_intervals
from aadhpc.testbed.servers.mpi import build, mpirun
from tools.bench.measure import scratch_folder
from tools.live_rig import Schedule, live_rig

ANOMALIES = "leak", "dial", "linkclog", "memeater", "dcopy"
# A window that ends this soon after an anomaly is still mostly of that anomaly.
AFTERMATH_SECONDS = 15

# No limit of the model was chosen on this program. If one ever is, put another here.
UNSEEN = r"""
/* conjugate SECONDS: conjugate gradients on a random sparse matrix, for one right-hand side after another. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 60000
#define ENTRIES 64

static double dot(const double *a, const double *b) {
    double own = 0, sum;
    for (int i = 0; i < ROWS; i++) own += a[i] * b[i];
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double end = MPI_Wtime() + atof(argv[1]), *whole = malloc(ROWS * sizeof *whole);
    int *columns = malloc(ROWS * ENTRIES * sizeof *columns);
    for (int k = 0; k < ENTRIES; k += 2)
        for (int i = 0, offset = 1 + lrand48() % (ROWS - 1); i < ROWS; i++) {
            columns[i * ENTRIES + k] = (i + offset) % ROWS;
            columns[i * ENTRIES + k + 1] = (i + ROWS - offset) % ROWS;
        }
    FILE *solutions = tmpfile();
    while (MPI_Wtime() < end) {
        double *x = calloc(4 * ROWS, sizeof *x), *r = x + ROWS, *p = r + ROWS, *q = p + ROWS;
        for (int i = 0; i < ROWS; i++) p[i] = r[i] = drand48();
        for (double norm = dot(r, r), next; norm > 1e-40 && MPI_Wtime() < end; norm = next) {
            MPI_Allgather(p, ROWS, MPI_DOUBLE, whole, ROWS, MPI_DOUBLE, MPI_COMM_WORLD);
            for (int i = 0; i < ROWS; i++) {
                q[i] = (ENTRIES + 0.01) * p[i];
                for (int k = 0; k < ENTRIES; k++) q[i] -= whole[columns[i * ENTRIES + k]];
            }
            double step = norm / dot(p, q);
            for (int i = 0; i < ROWS; i++) x[i] += step * p[i], r[i] -= step * q[i];
            next = dot(r, r);
            for (int i = 0; i < ROWS; i++) p[i] = r[i] + next / norm * p[i];
        }
        rewind(solutions);
        fwrite(x, sizeof *x, ROWS, solutions);
        free(x);
    }
    return MPI_Finalize();
}
"""


def report(alerts, intervals) -> None:
    """An anomaly is named rightly only if every alert about it has its name."""
    left, noticed, right, culprits = list(alerts), 0, 0, 0
    for one in sorted((one for one in intervals if one.label != HEALTHY), key=lambda one: one.start):
        its = [alert for alert in left if one.start < _time(alert, "window_end") <= one.end + AFTERMATH_SECONDS]
        left = [alert for alert in left if alert not in its]
        noticed += bool(its)
        right += {alert["label"] for alert in its} == {one.label}
        culprits += any(alert["culprit"] and alert["culprit"]["name"] == f"aad-{one.label}" for alert in its)
        print(f"  {one.label}:", "; ".join(_describe(alert, one.start) for alert in its) or "no alert")
    began = min(one.start for one in intervals)
    for alert in left:
        print("  false alert:", _describe(alert, began))
    early = sum(_time(alert, "window_end") < began + schedule.healthy for alert in left)
    print(f"  noticed {noticed} of {len(ANOMALIES)} (target: 5), named rightly {right} (target: 4)")
    print(f"  false alerts: {early} in {schedule.healthy:g} healthy seconds (target: 0), {len(left) - early} later")
    print(f"  culprit named rightly for {culprits} of the 4 anomalies that are processes")


def _time(alert, key: str) -> float:
    return parse_time(alert[key], None)


def _describe(alert, since: float) -> str:
    culprit = f" ({describe_culprit(alert['culprit'])})" * bool(alert["culprit"])
    return f"{alert['label']} after {_time(alert, 'time') - since:.0f} s{culprit}"


schedule = Schedule(ANOMALIES, *map(float, sys.argv[1:] or (600, 80, 40)))
with scratch_folder() as work, live_rig(work) as rig:
    rig.run("conjugate", [*mpirun(1, work), build(UNSEEN, work / "conjugate"), schedule.seconds], schedule)
    for name, webhook in rig.webhooks.items():
        print(f"{name}:")
        report([alert for post in webhook.taken for alert in post.body["alerts"]], read_intervals(rig.intervals, None))
    if len(rig.webhooks) == 1:
        print("the probe was left out, because it takes root")
