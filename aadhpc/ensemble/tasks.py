"""What the controller and its workers tell each other. Messages are MessagePack, with arrays as .npy."""

import io
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from aadhpc.core.series import Floats
from aadhpc.ensemble.columns import Ints

_ARRAY = 1


class Work(NamedTuple):
    """Sent once. An iteration's bags are tried on `probes`, and the closing round's on `unseen`."""

    rows: Floats
    labels: Ints
    class_shares: Floats
    probes: Floats
    unseen: Floats


class Task(NamedTuple):
    """One method on one bag, which `seed` draws by each row's `chances`."""

    method: str
    bag: int
    seed: int
    size: int
    chances: Floats
    closing: bool


class Outcome(NamedTuple):
    """Only the closing round has a `predictor`, with its largest difference from the library's fit."""

    probabilities: Floats
    predictor: bytes = b""
    export_difference: float = 0
    cpu_seconds: float = 0
    error: str = ""


def failure(error: str) -> Outcome:
    return Outcome(np.empty(0), error=error)


def overdue(seconds: float) -> Outcome:
    return failure(f"a bag took over {seconds:g} s")


class Workers(Protocol):
    def share(self, work: Work) -> None:
        """Comes before any task, and while none is running."""

    def has_room(self) -> bool: ...

    def submit(self, task: Task) -> None: ...

    def collect(self) -> tuple[Task, Outcome]:
        """Wait for any running task to end, fail or run out of time."""


def to_bytes(message: Work | Task | Outcome) -> bytes:
    return msgspec.msgpack.encode([type(message).__name__, *message], enc_hook=_pack_array)


def from_bytes(content: bytes | bytearray) -> Any:
    kind, *fields = msgspec.msgpack.Decoder(ext_hook=_unpack_array).decode(content)
    return {"Work": Work, "Task": Task, "Outcome": Outcome}[kind](*fields)


def _pack_array(array: Any) -> msgspec.msgpack.Ext:
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, content.getvalue())


def _unpack_array(code: int, content: memoryview) -> Any:
    return np.load(io.BytesIO(content), allow_pickle=False)
