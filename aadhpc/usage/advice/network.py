"""A small network that weighs the shapes suggested by a job's precedents, fitted by maximum likelihood.

It is written in NumPy so that advice needs no extra: users run it from whatever the site installed on its login nodes.
"""

import numpy as np

from aadhpc.usage.advice.grid import Singles
from aadhpc.usage.advice.precedents import SUGGESTIONS, Evidence

Layers = dict[str, Singles]

UNITS = 32
RATE, DECAY = 4e-3, 0.05
AVERAGING = 0.99


class Network:
    """Each precedent is read alone, the readings are summed up for the job, and each is judged again in that light.

    The last layers start at zero, so that with little to learn from the rule of thumb decides.
    """

    def __init__(self, example: Evidence, random: np.random.Generator) -> None:
        _, precedents, pair_features = example.of_pairs.shape
        job_features = example.of_job.shape[1]
        inner = {
            "pair": (pair_features, UNITS),
            "job": (job_features, UNITS),
            "summary": (UNITS + job_features, UNITS),
            "reading": (UNITS, UNITS),
            "light": (UNITS, UNITS),
        }
        last = {"suggested": SUGGESTIONS, "background": example.shapes.shape[1] - precedents * SUGGESTIONS}
        self._layers: Layers = {
            name: random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for name, shape in inner.items()
        } | {name: np.zeros((UNITS, outputs), dtype=np.float32) for name, outputs in last.items()}
        self._average = {name: layer.copy() for name, layer in self._layers.items()}
        self._momentum = {name: np.zeros_like(layer) for name, layer in self._layers.items()}
        self._energy = {name: np.zeros_like(layer) for name, layer in self._layers.items()}
        self._steps = 0

    @property
    def learnt(self) -> Layers:
        """The layers' running average is steadier than their last value."""
        return self._average

    def learn(self, evidence: Evidence, likelihoods: Singles) -> None:
        """One step of Adam, with weight decay."""
        self._steps += 1
        kept = min(AVERAGING, self._steps / (self._steps + 8))
        rate = RATE * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for name, slope in gradients(self._layers, evidence, likelihoods).items():
            layer, momentum, energy = self._layers[name], self._momentum[name], self._energy[name]
            # The tiny term keeps an idle unit's figures from decaying into denormals, which are slow.
            momentum += 0.1 * (slope + 1e-12 - momentum)
            energy += 0.01 * (slope**2 + 1e-20 - energy)
            layer -= rate * momentum / (np.sqrt(energy) + 1e-6) + RATE * DECAY * layer
            self._average[name] += (1 - kept) * (layer - self._average[name])


def forward(layers: Layers, evidence: Evidence) -> tuple[Singles, Layers]:
    """The weights (jobs × shapes, each row summing to 1), and the values on the way that the gradients need."""
    jobs, precedents, _ = evidence.of_pairs.shape
    pairs = evidence.of_pairs.reshape(jobs * precedents, -1)
    read = (pairs @ layers["pair"]).reshape(jobs, precedents, -1) + (evidence.of_job @ layers["job"])[:, None]
    np.maximum(read, 0, out=read)
    pooled = np.hstack([(evidence.likeness[:, None] @ read)[:, 0], evidence.of_job])
    summary = np.maximum(pooled @ layers["summary"], 0)
    read = read.reshape(jobs * precedents, -1)
    judged = (read @ layers["reading"]).reshape(jobs, precedents, -1) + (summary @ layers["light"])[:, None]
    judged = np.maximum(judged, 0, out=judged).reshape(jobs * precedents, -1)
    scores = np.hstack([(judged @ layers["suggested"]).reshape(jobs, -1), summary @ layers["background"]])
    scores += evidence.priors
    weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -25))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights, {"pairs": pairs, "read": read, "pooled": pooled, "summary": summary, "judged": judged}


def gradients(layers: Layers, evidence: Evidence, likelihoods: Singles) -> Layers:
    """Of the mean of -log(sum of weights × likelihoods)."""
    weights, seen = forward(layers, evidence)
    jobs, precedents, _ = evidence.of_pairs.shape
    credit = weights * likelihoods
    by_score = (weights - credit / credit.sum(axis=1, keepdims=True)) / jobs
    split = precedents * layers["suggested"].shape[1]
    by_suggested, by_background = by_score[:, :split].reshape(jobs * precedents, -1), by_score[:, split:]

    def for_each_job(by_pair: Singles) -> Singles:
        return np.asarray(np.ones(precedents, dtype=by_pair.dtype) @ by_pair.reshape(jobs, precedents, -1))

    by_judged = (by_suggested @ layers["suggested"].T) * (seen["judged"] > 0)
    by_light = for_each_job(by_judged)
    by_summary = (by_light @ layers["light"].T + by_background @ layers["background"].T) * (seen["summary"] > 0)
    by_pooled = by_summary @ layers["summary"][:UNITS].T
    by_read = by_judged @ layers["reading"].T
    by_read += (evidence.likeness[:, :, None] * by_pooled[:, None]).reshape(by_read.shape)
    by_read *= seen["read"] > 0
    return {
        "pair": seen["pairs"].T @ by_read,
        "job": evidence.of_job.T @ for_each_job(by_read),
        "summary": seen["pooled"].T @ by_summary,
        "reading": seen["read"].T @ by_judged,
        "light": seen["summary"].T @ by_light,
        "suggested": seen["judged"].T @ by_suggested,
        "background": seen["summary"].T @ by_background,
    }
