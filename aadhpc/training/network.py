"""The temporal convolutional network in Keras: building it, fitting it, and exporting it to TFLite."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from aadhpc.core.errors import AadError
from aadhpc.core.progress import Show
from aadhpc.core.series import Floats
from aadhpc.scoring.network import Network
from aadhpc.training.checkpoint import Checkpoint, Progress
from aadhpc.training.recipe import Recipe
from aadhpc.training.sampler import Batch
from aadhpc.training.tensorflow_setup import TCN, keras, quietly, tf

_CHECKS = 20
# Checks without a better validation loss. The learning rate falls all the way, so late gains are common.
_PATIENCE = 8
# A conversion can succeed and still be wrong, so every one is checked against Keras.
_TOLERANCE = 1e-3


def build_network(recipe: Recipe, inputs: int, labels: int, window: int, seed: int) -> Any:
    """The head sees the TCN's output pooled over all steps, beside plain statistics of the inputs.

    The thesis reads only the last step, and so misses whatever happens earlier.
    """
    keras.utils.clear_session()  # layers are numbered, and their names end up in the exported file
    keras.utils.set_random_seed(seed)
    ops, layers = keras.ops, keras.layers
    with quietly():
        series = keras.Input((None, inputs))
        # A series' shape without its level is the same on larger or faster hardware.
        shape = series - ops.mean(series, axis=1, keepdims=True)
        steps = TCN(
            nb_filters=recipe.filters,
            kernel_size=recipe.kernel_size,
            dilations=recipe.dilations(window),
            dropout_rate=recipe.dropout,
            use_layer_norm=True,
            return_sequences=recipe.name != "thesis",
        )(series if recipe.name == "thesis" else layers.concatenate([series, shape]))
        if recipe.name == "thesis":
            return keras.Model(series, layers.Dense(labels)(steps))
        summary = layers.concatenate(
            [
                ops.mean(steps, axis=1),
                ops.max(steps, axis=1),
                ops.mean(series, axis=1),
                ops.mean(ops.abs(shape), axis=1),
                ops.min(series, axis=1),
                ops.max(series, axis=1),
            ]
        )
        hidden = layers.Dense(recipe.head_units, activation="relu")(summary)
        return keras.Model(series, layers.Dense(labels)(hidden))


def fit_network(
    network: Any,
    batches: Iterable[Batch],
    validation: Sequence[Batch],
    recipe: Recipe,
    total: int,
    checkpoint: Checkpoint | None,
    show: Show,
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


def export_network(network: Any, inputs: Floats) -> tuple[bytes, float]:
    """The TFLite file, with dynamic batch and time axes, and its largest difference from Keras on `inputs`."""
    with quietly():
        content = bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())
    return content, check_parity(network, content, inputs)


def check_parity(network: Any, content: bytes, inputs: Floats) -> float:
    """Also at lengths other than the window's, where a time axis that had been fixed would show."""
    exported = Network(content)
    trials = [
        inputs,
        inputs[:1, :1],
        inputs[:3, : max(inputs.shape[1] - 3, 1)],
        np.tile(inputs[:1], (1, 7, 1)),
    ]
    difference = float(np.max([np.abs(exported(trial) - np.asarray(network(trial))).max() for trial in trials]))
    if not difference <= _TOLERANCE:
        raise AadError(
            f"the exported network differs from Keras's by {difference:.3g}, so it was not saved; "
            "try another release of TensorFlow"
        )
    return difference
