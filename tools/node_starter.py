"""The starter model of nodes. With no argument it rebuilds model/nodes and the figures in its card.

`python -m tools.node_starter NEW_FOLDER [SCALE]` makes its recordings anew, in 24 minutes times SCALE, as root on a
machine that does nothing else.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from aadhpc.diagnosis.limits import LABELS, SERIES, Limits, LimitsModel
from aadhpc.diagnosis.model import MANIFEST, STARTER, Settings, diagnosis_folder

FOLDER = diagnosis_folder(STARTER)
MIB = 1 << 20
LIMITS = Limits(
    cores=0.3,
    most_cores=2.5,
    memory=40 * MIB,
    held_memory=128 * MIB,
    most_memory=2048 * MIB,
    share_of_level=0.002,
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
    from aadhpc.testbed.servers.mpi import build, mpirun
    from tools.anomaly_rig import save_metrics
    from tools.live_rig import Schedule, live_rig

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


if __name__ == "__main__":
    if sys.argv[1:]:
        record(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1)
    else:
        build_model(FOLDER)
