"""The ensemble on UNSW-NB15, beside the method that is best on validation, LightGBM alone and the paper's figure.

    python -m tools.bench.ensemble [--seeds 0,1,2] [--label attack_cat] [--validate] [--small]

With --validate, the test rows are put away and a fifth of the others stands in: choose any change that way. --small
takes scikit-learn's four bundled tables instead. Set AADHPC_DATA to the folder that holds `unsw-nb15`.
"""

import argparse
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import lightgbm
import numpy as np
from sklearn import datasets

from aadhpc.ensemble.columns import Words, repeat_groups
from aadhpc.ensemble.fitting import Examples
from aadhpc.ensemble.local import LocalWorkers, default_count
from aadhpc.ensemble.plan import BAG_SECONDS, Plan
from aadhpc.ensemble.study import Sides, part_of, read_sides, study
from aadhpc.learning.quality import grouped_wilson
from aadhpc.learning.splits import hold_out
from tools.bench.measure import public_data

UNSW = "unsw-nb15/UNSW_NB15_training-set.zip"
SMALL = ("iris", "wine", "breast_cancer", "digits")
PAPER = 0.994


def unsw_sides(seed, label="label"):
    return read_sides(public_data(UNSW), label, sorted({"id", "attack_cat", "label"} - {label}), None, seed)


def split(examples, labels, seed):
    held = hold_out(examples.groups, examples.labels, 0.2, np.random.default_rng([seed, 2]))
    return Sides("label", labels, *(part_of(examples, np.flatnonzero(side)) for side in (~held, held)))


def lightgbm_alone(sides, rounds):
    """One model with the library's defaults, on all the rows that the ensemble learns from, as they are."""
    learning, test = (
        np.column_stack([one.codes if isinstance(one, Words) else one for one in side.columns.values()])
        for side in (sides.learning, sides.test)
    )
    words = [at for at, one in enumerate(sides.learning.columns.values()) if isinstance(one, Words)]
    model = lightgbm.LGBMClassifier(n_estimators=rounds, n_jobs=1, verbosity=-1)
    return model.fit(learning, sides.learning.labels, categorical_feature=words).predict(test) == sides.test.labels


def compared(sides, seed, workers):
    """The study, its method that is best on validation, and which test rows each contender gets right."""
    done = study(sides, Plan(seed=seed), workers)
    best = max(done.results[:-1], key=lambda result: result["validation"])["method"]
    right = {name: given.argmax(axis=1) == sides.test.labels for name, given in done.fit.on_unseen().items()}
    alone = {f"LightGBM alone, {rounds} rounds": lightgbm_alone(sides, rounds) for rounds in (100, 500)}
    return done, best, {"ensemble": right["ensemble"], "best on validation": right[best]} | alone


def lead(ours, theirs, groups):
    """In points, with half the width of its 95% interval. Both are tested on the same rows, so those are paired."""
    gains = ours.astype(float) - theirs
    return 100 * gains.mean(), 196 * np.linalg.norm(np.bincount(groups, gains - gains.mean())) / len(gains)


def on_unsw(seed, label, validate, workers):
    sides = unsw_sides(seed, label)
    sides = split(sides.learning, sides.labels, seed) if validate else sides
    done, best, right = compared(sides, seed, workers)
    groups = sides.test.groups
    print(f"seed {seed}: {len(groups)} test rows; {best} is best on validation; {len(done.content) / 1e6:.1f} MB")
    for course, result in zip(done.fit.courses, done.results, strict=False):
        figures = "weight {weight:.2f}, validation {validation:.2%}, test {accuracy:.2%}".format_map(result)
        print(f"  {course.method:<12} {figures}, {course.cpu_seconds:.0f} s of CPU")
    print("  the vote by iteration, on validation:", *done.history.votes[max(done.history.votes)])
    for name, of_rows in right.items():
        low, high = grouped_wilson(of_rows, groups)
        behind = "; the ensemble leads by {:+.2f} ± {:.2f}".format(*lead(right["ensemble"], of_rows, groups))
        print(f"  {name:<28} {of_rows.mean():.2%} ({low:.2%} to {high:.2%}){behind * (name != 'ensemble')}")
    met = grouped_wilson(right["ensemble"], groups)[1] >= right["best on validation"].mean()
    print(f"  the paper, on another split  {PAPER:.1%}\n  target {'met' if met else 'MISSED'}", flush=True)
    return met


def on_small(name, seeds, workers):
    rows, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    columns = {str(at): column for at, column in enumerate(rows.T)}
    examples = Examples(columns, labels, repeat_groups(columns), np.ones(len(labels)))
    runs = [compared(split(examples, tuple(map(str, range(labels.max() + 1))), seed), seed, workers) for seed in seeds]
    means = (f"{one} {np.mean([right[one].mean() for *_, right in runs]):.1%}" for one in runs[0][-1])
    print(f"{name}, {len(labels)} rows:", "; ".join(means), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default=[0], type=lambda text: list(map(int, text.split(","))))
    parser.add_argument("--label", choices=["label", "attack_cat"], default="label")
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--workers", type=int, default=default_count())
    chosen = parser.parse_args()
    with LocalWorkers(chosen.workers, BAG_SECONDS) as workers:
        if chosen.small:
            for name in SMALL:
                on_small(name, chosen.seeds, workers)
        elif not all([on_unsw(seed, chosen.label, chosen.validate, workers) for seed in chosen.seeds]):  # noqa: C419
            raise SystemExit(1)


if __name__ == "__main__":
    main()
