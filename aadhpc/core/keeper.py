"""Work that is done in a process of its own, which can tidy up even after a SIGKILL of the command that asked for it.

The keeper gets SIGTERM when that command is told to stop, or dies. It starts with AWAITED blocked, so it misses none.
"""

import os
import signal
import sys
from collections.abc import Callable
from typing import TypeVar

from msgspec import json

from aadhpc.core import processes
from aadhpc.core.errors import AadError

AWAITED = processes.STOP_SIGNALS | {signal.SIGCHLD}

Request = TypeVar("Request")
Answer = TypeVar("Answer")


class KeeperDiedError(AadError):
    """Its message says how, as the rest of a sentence."""


def ask(module: str, request: object, answer_type: type[Answer]) -> Answer:
    """`module` calls `answer` when it is run as a program."""
    with open(os.memfd_create("keeper"), "w+b", buffering=0) as exchange:  # noqa: PTH123
        answer_starts = exchange.write(json.encode(request))
        command = [sys.executable, "-P", "-m", module, str(exchange.fileno())]
        keeper = processes.start(command, signal.SIGTERM, AWAITED, pass_fds=[exchange.fileno()])
        with processes.on_stop(keeper.terminate):
            if status := keeper.wait():
                raise KeeperDiedError(processes.describe_exit(status))
        exchange.seek(answer_starts)
        return json.decode(exchange.read(), type=answer_type)


def answer(request_type: type[Request], work: Callable[[Request], object]) -> None:
    os.set_inheritable(exchange := int(sys.argv[1]), False)
    request = json.decode(os.pread(exchange, os.fstat(exchange).st_size, 0), type=request_type)
    os.write(exchange, json.encode(work(request)))
