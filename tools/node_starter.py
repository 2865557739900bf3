"""The starter model of nodes. With no argument it rebuilds model/nodes and the figures in its card.

`python -m tools.node_starter NEW_FOLDER [SCALE]` makes its recordings anew, in 24 minutes times SCALE, as root on a
machine that does nothing else.
"""

import itertools
import shutil
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import pandas as pd

from aadhpc import open_source
from aadhpc.diagnosis.intervals import HEALTHY, NO_ANOMALY, read_intervals
from aadhpc.diagnosis.limits import LABELS, SERIES, Limits, LimitsModel
from aadhpc.diagnosis.model import MANIFEST, STARTER, Settings, diagnosis_folder, load_diagnosis_model
from aadhpc.diagnosis.monitor import diagnose
from aadhpc.diagnosis.runs import run_between
from aadhpc.diagnosis.surroundings import Surroundings
from aadhpc.testbed.servers.mpi import build, mpirun
from tools.anomaly_rig import NODE, save_metrics
from tools.live_rig import Schedule, live_rig

FOLDER = diagnosis_folder(STARTER)
BEGIN, END = "<!-- figures -->\n", "<!-- end of figures -->\n"
MIB = 1 << 20
LIMITS = Limits(
    cores=0.3,
    most_cores=2.5,
    memory=40 * MIB,
    held_memory=128 * MIB,
    most_memory=2048 * MIB,
    share_of_level=0.002,
    share_of_busy=0.04,
    faults=2000,
    stalled_share=0.2,
    switches_a_core=30,
    explained_share=0.33,
    orphan_cores=0.5,
)
# A scrape a minute is the coarsest that it takes.
SETTINGS = Settings(SERIES, 6, 3, 15, LABELS, (), dict.fromkeys(SERIES.channel_names, 25), kind="limits")

# Each program, its ranks, and the order of its anomalies.
RUNS = {
    "phased": (1, ("dial", "leak", "linkclog", "dcopy", "memeater")),
    "growing": (1, ("memeater", "dcopy", "leak", "linkclog", "dial")),
    "ring": (2, ("linkclog", "memeater", "dial", "leak", "dcopy")),
}


def record(folder: Path, scale: float) -> None:
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="aad") as scratch, live_rig(work := Path(scratch)) as rig:
        program = build(Path(__file__).with_name("node_programs.c").read_text(), work / "programs")
        began = time.time()
        try:
            for name, (ranks, anomalies) in RUNS.items():
                schedule = Schedule(anomalies, 85 * scale, 65 * scale, 14 * scale)
                rig.run(name, [*mpirun(ranks, work), program, name, schedule.seconds], schedule)
        finally:
            save_metrics(rig.api, began - 2, time.time(), folder / "metrics.parquet")
            shutil.copy(rig.intervals, folder)
            shutil.copytree(rig.identities, folder / "identities", ignore=shutil.ignore_patterns("*.json"))
            for name, webhook in rig.webhooks.items():
                print(name, *(post.body["text"].splitlines()[1] for post in webhook.taken), sep="\n  ")


def build_model(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        LimitsModel(SETTINGS, msgspec.json.format(msgspec.json.encode(LIMITS)) + b"\n").save(Path(scratch, "m"), {})
        for name in (MANIFEST, SETTINGS.file_name):
            shutil.copyfile(Path(scratch, "m", name), folder / name)


def alerts_about(anomalies, windows, scrape_seconds: float) -> tuple[list[set[str]], set[str]]:
    """The names given during each anomaly, and at other times. A name may outlast its anomaly by a little."""
    named, wrong, behind = [set() for _ in anomalies], set(), 10 + scrape_seconds
    for window in (window for window in windows if window.label not in NO_ANOMALY):
        during = [its for one, its in zip(anomalies, named, strict=True) if one.start < window.time]
        is_sick = any(one.start < window.time <= one.end + behind for one in anomalies)
        (during[-1] if is_sick else wrong).add(window.label)
    return named, wrong


def figures(folder: Path) -> str:
    recordings, model = folder / "recordings", load_diagnosis_model(folder)
    table, intervals = (
        pd.read_parquet(recordings / "metrics.parquet"),
        read_intervals(recordings / "intervals.csv", None),
    )
    lines = [
        "| Scraped every | Probe | Noticed | Named rightly | False alerts | Missed or misnamed |",
        "|---" * 6 + "|",
    ]
    for seconds, has_probe in itertools.product((1, 15), (False, True)):
        with tempfile.TemporaryDirectory() as scratch:
            table[::seconds].to_parquet(path := Path(scratch, "metrics.parquet"))
            source, outcomes, false = open_source(path), {}, 0
            for run in (one for one in intervals if one.label == HEALTHY):
                job = run_between(NODE, run.start, run.end).job
                around = Surroundings(job, SERIES, identities=recordings / "identities" if has_probe else None)
                its = sorted((one for one in intervals if one.group == run.group and one != run), key=lambda i: i.start)
                named, wrong = alerts_about(its, diagnose(source, model, job, NODE, around), seconds)
                outcomes |= {(one.label, run.group): names for one, names in zip(its, named, strict=True)}
                false += len(wrong)
        faults = [
            f"`{label}` beside `{program}`" + f" (as {' and '.join(sorted(names))})" * bool(names)
            for (label, program), names in outcomes.items()
            if names != {label}
        ]
        noticed, right = sum(map(bool, outcomes.values())), len(outcomes) - len(faults)
        cells = f"{seconds} s", "yes" if has_probe else "no", f"{noticed} of {len(outcomes)}", right, false
        lines.append(f"| {' | '.join(map(str, cells))} | {', '.join(faults) or 'none'} |")
    return "\n".join([*lines, ""])


def main() -> None:
    build_model(FOLDER)
    before, rest = (card := FOLDER / "README.md").read_text().split(BEGIN)
    card.write_text(before + BEGIN + figures(FOLDER) + END + rest.split(END)[1])


if __name__ == "__main__":
    if sys.argv[1:]:
        record(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1)
    else:
        main()
