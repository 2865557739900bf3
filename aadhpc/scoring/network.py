"""A TFLite network, run by LiteRT."""

from typing import Any

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats


class Network:
    """Takes windows × steps × inputs, of any length, and gives a logit for each window and label."""

    def __init__(self, content: bytes) -> None:
        litert = _interpreter_module()
        self._interpreter = litert.Interpreter(
            model_content=content,
            num_threads=1,
            # The default delegate prints a banner, and is no faster on a network this small.
            experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        (self._input,), (self._output,) = (
            self._interpreter.get_input_details(),
            self._interpreter.get_output_details(),
        )
        self._shape: tuple[int, ...] = ()

    def __call__(self, windows: Floats) -> Floats:
        if windows.shape != self._shape:
            self._interpreter.resize_tensor_input(self._input["index"], windows.shape)
            self._interpreter.allocate_tensors()
            self._shape = windows.shape
        self._interpreter.set_tensor(self._input["index"], np.ascontiguousarray(windows, np.float32))
        self._interpreter.invoke()
        return np.array(self._interpreter.get_tensor(self._output["index"]), float)


def _interpreter_module() -> Any:
    try:
        from ai_edge_litert import interpreter
    except ImportError:
        try:
            from tflite_runtime import interpreter
        except ImportError:
            raise InputError("scoring needs LiteRT; install ai-edge-litert, or tflite_runtime") from None
    return interpreter
