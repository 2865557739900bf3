"""Running a step in a process of its own, which gives all its memory back when it ends.

A week's job records and TensorFlow each fit a controller's allowance, but not both together.
"""

import logging
import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, ParamSpec, TypeVar, cast

from aadhpc.core.errors import AadError

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

log = logging.getLogger("aadhpc")


def run_apart(step: Callable[Arguments, Answer], *arguments: Arguments.args, **named: Arguments.kwargs) -> Answer:
    """Its messages are logged here, and its error is raised here."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(theirs, step, arguments, named))
    with ours:
        with theirs:
            child.start()
        try:
            while (message := ours.recv())[0] == "log":
                log.log(message[1], "%s", message[2])
        except EOFError:
            child.join()
            hint = "; if memory ran out, allow it more" * (child.exitcode == -signal.SIGKILL)
            raise AadError(f"the process that reads the jobs ended with status {child.exitcode}{hint}") from None
        except BaseException:
            child.kill()
            raise
        finally:
            child.join()
    if message[0] == "error":
        raise message[1]
    return cast(Answer, message[1])


class _Forwarder(logging.Handler):
    def __init__(self, link: Connection) -> None:
        super().__init__()
        self._link = link

    def emit(self, record: logging.LogRecord) -> None:
        self._link.send(("log", record.levelno, record.getMessage()))


def _serve(link: Connection, step: Callable[..., object], arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process
    log.handlers = [_Forwarder(link)]
    log.setLevel(logging.INFO)
    try:
        link.send(("answer", step(*arguments, **named)))
    except (AadError, OSError, MemoryError) as error:
        link.send(("error", error))
