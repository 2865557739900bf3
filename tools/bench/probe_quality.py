"""The probe's starter and the forest, on families of programs that they were not trained on.

python -m tools.bench.probe_quality [--held-back]

Without the flag, the families of model/programs/held-back.yaml play no part, and the others are cross-validated. That
is the run to tune by. With it, models of all the others judge those.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import mean

import msgspec
import numpy as np
from sklearn.metrics import roc_auc_score

from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Series
from aadhpc.core.times import DAY
from aadhpc.core.verdict import Verdict
from aadhpc.learning.mix import MOST_STEPS
from aadhpc.scoring.judging import judge
from aadhpc.scoring.model import Model, build_model
from aadhpc.training.card import markdown_table
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.evaluation import evaluate
from aadhpc.training.fitting import fit_model
from aadhpc.training.folds import FOLDS, deal_folds
from aadhpc.training.train import choose_recipe
from tools.bench.measure import scratch_folder
from tools.programs import held_back_families, programs, runs
from tools.starter import THRESHOLDS, probe_dataset, teachable

SEEDS = (1, 2, 3)
TRIED_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
WIDTH = 100

RUNS = {run["job_id"]: run for run in runs()}
KINDS = {program.name: program.kind for program in programs()}

Judged = list[tuple[Example, Verdict]]


class Joiner:
    """Generated jobs, made of the plain recordings of programs that the model has not seen."""

    def __init__(self, dataset: Dataset, examples: list[Example], model: Model, seed: int) -> None:
        self._model, self._step, self._random = model, dataset.spec.step, np.random.default_rng(seed)
        self.examples = [one for one in examples if RUNS[one.job_id]["variant"] == "plain"]
        self._rows = {one.job_id: next(dataset.pieces(one, one.series[0])).values[:-1] for one in self.examples}
        self._ordinary = [one for one in self.examples if one.label == "normal"]
        names = dataset.spec.channel_names
        self._top, self._rest = ([f"part={part}" in name for name in names] for part in ("top", "rest"))

    def _judge(self, nodes: list[Floats], step: float) -> Verdict:
        channels = np.ones(nodes[0].shape[1], int)
        series = {f"n{at}": [Series(f"n{at}", 0, step, rows, channels, channels)] for at, rows in enumerate(nodes)}
        return judge(Job("1", "1", tuple(series), 0, step * len(nodes[0])), series, self._model)

    def _other(self) -> Floats:
        return self._rows[self._random.choice([one.job_id for one in self._ordinary])]

    def _steady(self, example: Example, count: int) -> Floats:
        """Rows from all over the recording, but for its start."""
        return self._random.choice(self._rows[example.job_id][8:], count)

    def fifth_of_time(self, example: Example) -> Verdict:
        before, after = ([self._other() for _ in range(2)] for _ in range(2))
        return self._judge([np.concatenate([*before, self._rows[example.job_id], *after])], self._step)

    def fifth_of_cores(self, example: Example) -> Verdict:
        """The probe keeps the threads apart, and reads a fifth as many of the program's samples."""
        own, rows = self._rows[example.job_id], np.array(self._other())
        own, rows = (np.resize(one, (240, one.shape[1])) for one in (own, rows))
        rows[:, self._rest] = 0.8 * (rows[:, self._top] + rows[:, self._rest])
        rows[:, self._top] = 0.2 * (own[:, self._top] + own[:, self._rest])
        return self._judge([rows], self._step)

    def a_day(self, example: Example) -> Verdict:
        """Each step is as steady as 32 of the recording's, where a real day's would be steadier still."""
        rows = self._steady(example, 32 * MOST_STEPS).reshape(MOST_STEPS, 32, -1).mean(axis=1)
        return self._judge([rows], DAY / MOST_STEPS)

    def a_day_of_many(self, example: Example) -> Verdict:
        """An hour of the program, and an hour each of 23 ordinary ones."""
        chosen = [example, *(self._ordinary[at] for at in self._random.integers(len(self._ordinary), size=23))]
        rows = np.concatenate([self._steady(one, 32 * 40).reshape(40, 32, -1).mean(axis=1) for one in chosen])
        return self._judge([rows], DAY / len(rows))

    def wide(self, example: Example) -> Verdict:
        return self._judge([self._steady(example, 48) for _ in range(WIDTH)], self._step)


JOINED: dict[str, tuple[Callable[[Joiner, Example], Verdict], tuple[str, ...]]] = {
    "a fifth of the time": (Joiner.fifth_of_time, ("normal", "abuse")),
    "a fifth of the cores": (Joiner.fifth_of_cores, ("normal", "abuse")),
    "24 hours": (Joiner.a_day, ("normal", "abuse")),
    "24 programs, an hour each": (Joiner.a_day_of_many, ("normal",)),
    f"{WIDTH} nodes": (Joiner.wide, ("normal", "abuse")),
}


def splits(dataset: Dataset, seed: int, held_back: bool) -> Iterator[tuple[list[Example], list[Example]]]:
    apart = held_back_families()
    others = [example for example in dataset.examples if example.group not in apart]
    if held_back:
        yield others, [example for example in dataset.examples if example.group in apart]
        return
    dealt = list(zip(others, deal_folds(others, "group", seed), strict=True))
    for fold in range(FOLDS):
        yield [one for one, its in dealt if its != fold], [one for one, its in dealt if its == fold]


def judged_by(dataset: Dataset, recipe: str, seed: int, held_back: bool, joined: dict = JOINED) -> dict[str, Judged]:
    found: dict[str, Judged] = defaultdict(list)
    for training, test in splits(dataset, seed, held_back):
        fitted = fit_model(dataset, teachable(dataset, training), choose_recipe(dataset, recipe), seed)
        model = build_model(msgspec.structs.replace(fitted.settings, threshold=THRESHOLDS["probe"]), fitted.predictor)
        for example, verdict in evaluate(dataset, test, model):
            found[RUNS[example.job_id]["variant"]].append((example, verdict))
        joiner = Joiner(dataset, test, model, seed)
        for name, (join, labels) in joined.items() if recipe == "default" else ():
            found[name] += [(one, join(joiner, one)) for one in joiner.examples if one.label in labels]
    return found


def figures(judged: Judged) -> dict[str, float | None]:
    abuse = np.array([example.label == "abuse" for example, _ in judged])
    verdicts = np.array([verdict.verdict for _, verdict in judged])
    alike = np.array([KINDS[RUNS[example.job_id]["name"]] == "look-alikes" for example, _ in judged])
    return {
        "AUC": roc_auc_score(abuse, [verdict.score or 0 for _, verdict in judged]) if abuse.any() else None,
        "abuse suspect": np.mean(verdicts[abuse] == "suspect") if abuse.any() else None,
        "abuse normal": np.mean(verdicts[abuse] == "normal") if abuse.any() else None,
        "ordinary suspect": np.mean(verdicts[~abuse] == "suspect"),
        "ordinary normal": np.mean(verdicts[~abuse] == "normal"),
        "look-alikes suspect": np.mean(verdicts[alike] == "suspect"),
    }


def averaged(seeds: list[Judged]) -> dict[str, float | None]:
    rows = [figures(judged) for judged in seeds]
    return {name: None if value is None else float(mean(row[name] for row in rows)) for name, value in rows[0].items()}


def at_threshold(judged: Judged, threshold: float) -> Judged:
    def again(verdict: Verdict) -> Verdict:
        if (verdict.score or 0) >= threshold:
            return replace(verdict, verdict="suspect")
        return replace(verdict, verdict="unsure") if verdict.verdict == "suspect" else verdict

    return [(example, again(verdict)) for example, verdict in judged]


def mistakes(seeds: list[Judged]) -> None:
    for label, title in (("abuse", "Not suspect"), ("normal", "Suspect")):
        wrong = Counter(
            RUNS[example.job_id]["name"]
            for judged in seeds
            for example, verdict in judged
            if example.label == label and (verdict.verdict == "suspect") != (label == "abuse")
        )
        print(f"{title}, and in how many seeds: {', '.join(f'{name} {n}' for name, n in wrong.most_common())}\n")


def main(held_back: bool) -> None:
    with scratch_folder() as folder:
        dataset = probe_dataset(folder)
        for recipe in ("default", "forest"):
            seeds = [judged_by(dataset, recipe, seed, held_back) for seed in SEEDS]
            plain = [found["plain"] for found in seeds]
            counts = Counter(example.label for example, _ in plain[0])
            print(f"## {recipe}: {counts['abuse']} searches and {counts['normal']} ordinary programs\n")
            print(markdown_table([{"jobs": name} | averaged([one[name] for one in seeds]) for name in seeds[0]]))
            rows = ({"threshold": at} | averaged([at_threshold(one, at) for one in plain]) for at in TRIED_THRESHOLDS)
            print(markdown_table(list(rows)))
            mistakes(plain)


if __name__ == "__main__":
    main("--held-back" in sys.argv)
