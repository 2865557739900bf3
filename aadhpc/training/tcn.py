"""The temporal convolutional network, in Keras."""

from collections.abc import Callable, Iterable
from typing import Any

from aadhpc.training.recipe import Recipe
from aadhpc.training.sampler import Batch
from aadhpc.training.tensorflow_setup import TCN, keras, quietly, tf


def build_network(recipe: Recipe, inputs: int, labels: int, window: int, seed: int) -> Any:
    """The head sees the TCN's output pooled over all steps, beside plain statistics of the inputs.

    The thesis reads only the last step, and so misses whatever happens earlier.
    """
    keras.utils.clear_session()  # layers are numbered, and their names end up in the exported file
    keras.utils.set_random_seed(seed)
    ops, layers = keras.ops, keras.layers
    with quietly():
        series = keras.Input((None, inputs))
        steps = TCN(
            nb_filters=recipe.filters,
            kernel_size=recipe.kernel_size,
            dilations=recipe.dilations(window),
            dropout_rate=recipe.dropout,
            use_layer_norm=True,
            return_sequences=recipe.name != "thesis",
        )(series)
        if recipe.name == "thesis":
            return keras.Model(series, layers.Dense(labels)(steps))
        mean = ops.mean(series, axis=1, keepdims=True)
        summary = layers.concatenate(
            [
                ops.mean(steps, axis=1),
                ops.max(steps, axis=1),
                ops.mean(series, axis=1),
                ops.mean(ops.abs(series - mean), axis=1),
                ops.min(series, axis=1),
                ops.max(series, axis=1),
            ]
        )
        hidden = layers.Dense(recipe.head_units, activation="relu")(summary)
        return keras.Model(series, layers.Dense(labels)(hidden))


def fit_network(network: Any, batches: Iterable[Batch], recipe: Recipe, progress: Callable[[float], None]) -> None:
    """One pass over `recipe.batches` batches. `progress` gets each one's loss."""
    decaying = keras.optimizers.schedules.CosineDecay(recipe.learning_rate, recipe.batches)
    rate = recipe.learning_rate if recipe.name == "thesis" else decaying
    optimizer = keras.optimizers.AdamW(rate, weight_decay=recipe.weight_decay)
    loss_of = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=recipe.label_smoothing)
    signature = [tf.TensorSpec((None, None, network.input_shape[-1])), tf.TensorSpec((None,), tf.int64)]

    def learn(inputs: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(tf.one_hot(labels, network.output_shape[-1]), network(inputs, training=True))
        optimizer.apply(tape.gradient(loss, network.trainable_weights), network.trainable_weights)
        return loss

    with quietly():
        optimizer.build(network.trainable_weights)
        step = tf.function(learn, input_signature=signature, autograph=False).get_concrete_function()
    for inputs, labels in batches:
        progress(float(step(tf.constant(inputs, tf.float32), tf.constant(labels))))
