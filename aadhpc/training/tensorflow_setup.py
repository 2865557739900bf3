"""Importing TensorFlow without its chatter, or saying how to get it."""

import contextlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator

from aadhpc.core.errors import missing_extra

__all__ = ["TCN", "keras", "quietly", "tf"]


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """TensorFlow's C++ writes straight to the descriptors, whatever the log level. Failures still show it."""
    sys.stdout.flush()
    sys.stderr.flush()
    handlers = logging.root.handlers[:]
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as sink,
        contextlib.redirect_stdout(sink),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            for descriptor in saved:
                os.dup2(sink.fileno(), descriptor)
            yield
        except Exception as error:
            sink.seek(0)
            error.add_note(sink.read()[-2000:])
            raise
        finally:
            sys.stderr.flush()
            logging.root.handlers = handlers  # it adds one, which would print our messages twice
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
try:
    with quietly():
        import keras
        import tensorflow as tf
        from tcn import TCN

        tf.config.list_physical_devices()  # the search for a GPU complains too
except ModuleNotFoundError as error:
    raise missing_extra("training", "train", error) from error
tf.get_logger().setLevel("ERROR")
