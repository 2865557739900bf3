"""Fitting a Keras network: the steps, early stopping and resuming."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

from aadhpc.training.checkpoint import Checkpoint, Progress
from aadhpc.training.recipe import Recipe
from aadhpc.training.sampler import Batch
from aadhpc.training.tensorflow_setup import keras, quietly, tf

_CHECKS = 20
# Checks without a better validation loss. The learning rate falls all the way, so late gains are common.
_PATIENCE = 8


def fit_network(
    network: Any,
    batches: Iterable[Batch],
    validation: Sequence[Batch],
    recipe: Recipe,
    total: int,
    checkpoint: Checkpoint | None,
    show: Callable[[str, int, int], None],
) -> list[dict[str, Any]]:
    """Returns the losses at each check. The network is left as it was at its best validation loss, if it has any.

    The thesis has no early stopping, so its recipe is only watched.
    """
    step, loss_on, variables = _compile(network, recipe, total)
    progress = checkpoint.load() if checkpoint else Progress()
    for variable, value in zip(variables, progress.variables, strict=False):
        variable.assign(value)
    history, stops_early = progress.history, bool(validation) and recipe.name != "thesis"
    resumed_at, between_checks, losses = history[-1]["batches"] if history else 0, max(total // _CHECKS, 25), []
    # Batches that are done are drawn again, so that a resumed run ends exactly as an unbroken one.
    for done, batch in enumerate(itertools.islice(batches, total), 1):
        show(f"loss {history[-1]['loss']:.3f}" if history else "Training", done, total)
        if done <= resumed_at:
            continue
        if stops_early and _checks_since_best(history) >= _PATIENCE:
            break
        losses.append(step(batch))
        if done % between_checks == 0 or done == total:
            held_out = fmean(map(loss_on, validation)) if validation else None
            history.append(
                {"batches": done, "loss": round(fmean(losses), 5), "validation_loss": held_out and round(held_out, 5)}
            )
            losses.clear()
            if stops_early and not _checks_since_best(history):
                progress.best = network.get_weights()
            if checkpoint:
                checkpoint.save(Progress([variable.numpy() for variable in variables], progress.best, history))
    if progress.best:
        network.set_weights(progress.best)
    return history


def _checks_since_best(history: Sequence[dict[str, Any]]) -> int:
    losses = [check["validation_loss"] for check in reversed(history)]
    return losses.index(min(losses)) if losses else 0


def _compile(
    network: Any, recipe: Recipe, total: int
) -> tuple[Callable[[Batch], float], Callable[[Batch], float], list[Any]]:
    """A training step, the loss without one, and every variable that a step changes."""
    decaying = keras.optimizers.schedules.CosineDecay(recipe.learning_rate, total)
    rate = recipe.learning_rate if recipe.name == "thesis" else decaying
    optimizer = keras.optimizers.AdamW(rate, weight_decay=recipe.weight_decay)
    loss_of = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=recipe.label_smoothing)
    signature = [tf.TensorSpec((None, None, network.input_shape[-1])), tf.TensorSpec((None,), tf.int64)]

    def loss(inputs: Any, labels: Any, training: bool = False) -> Any:
        return loss_of(tf.one_hot(labels, network.output_shape[-1]), network(inputs, training=training))

    def learn(inputs: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            value = loss(inputs, labels, training=True)
        optimizer.apply(tape.gradient(value, network.trainable_weights), network.trainable_weights)
        return value

    def compiled(function: Callable[..., Any]) -> Callable[[Batch], float]:
        graph = tf.function(function, input_signature=signature, autograph=False).get_concrete_function()
        return lambda batch: float(graph(tf.constant(batch[0], tf.float32), tf.constant(batch[1])))

    with quietly():
        optimizer.build(network.trainable_weights)
        return (
            compiled(learn),
            compiled(lambda inputs, labels: loss(inputs, labels)),
            [*network.variables, *optimizer.variables],
        )
