"""From Keras to TFLite. A conversion can succeed and still be wrong, so every one is checked."""

from typing import Any

import numpy as np

from aadhpc.core.errors import AadError
from aadhpc.core.series import Floats
from aadhpc.scoring.network import Network
from aadhpc.training.tensorflow_setup import quietly, tf

_TOLERANCE = 1e-3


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
