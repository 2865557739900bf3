"""How well the stretch of `aad explain` matches the truth, in recorded jobs that hid a decoy in ordinary work.

Its arguments are a folder of recordings and a model's folder. The defaults are the starter model's.
"""

import sys
from pathlib import Path
from statistics import median

from aadhpc import open_source, read_jobs
from aadhpc.review.explainer import Explainer
from aadhpc.scoring.model import model_folder
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.testbed.checkout import RECORDINGS
from aadhpc.training.folds import trained_runs
from aadhpc.training.labels import read_labels


def main(recordings: Path = RECORDINGS / "long", model: Path | None = None) -> None:
    explainer = Explainer(Scorer([Pair(open_source(recordings / "profile"), model_folder(model))]))
    labels, trained_on = read_labels(recordings / "labels.csv"), trained_runs(model_folder(model))
    overlaps: dict[str, list[float]] = {}
    for job in read_jobs(recordings / "sacct.txt", "UTC"):
        if (label := labels.get(job.job_id)) and label.name == "abuse" and (hidden := label.stretch):
            explanation = explainer.explain(job)
            stretch = explanation.stretch
            starts, ends = zip(
                hidden, (stretch.start - job.start, stretch.end - job.start) if stretch else (0, 0), strict=True
            )
            kind = f"{explanation.verdict.verdict}, {'trained on' if job.key in trained_on else 'not trained on'}"
            overlaps.setdefault(kind, []).append(max(min(ends) - max(starts), 0) / (max(ends) - min(starts)))
    if not overlaps:
        sys.exit(f"no job in {recordings} is labelled abuse with a hidden_start and a hidden_end")
    for kind, found in sorted(overlaps.items()):
        print(f"{len(found)} {kind}: intersection over union has median {median(found):.2f} and least {min(found):.2f}")


main(*map(Path, sys.argv[1:]))
