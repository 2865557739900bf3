"""The temporal convolutional network, in Keras."""

from typing import Any

from aadhpc.training.recipe import Recipe
from aadhpc.training.tensorflow_setup import TCN, keras, quietly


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
