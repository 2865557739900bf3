"""What the controller and its workers tell each other. Messages are MessagePack, with arrays as .npy."""

import io
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from aadhpc.core.series import Floats, Ints

# Libraries can take minutes to import from a busy shared file system.
SECONDS_TO_START = 600
_ARRAY = 1

# The most draws for a bag, from the slowest method to the quickest. More would gain little, or slow down scoring.
LARGEST_BAG = {
    "lightgbm": 200_000,
    "extra-trees": 100_000,
    "mlp": 50_000,
    "knn": 5_000,
    "lr": 20_000,
    "qda": 20_000,
    "envelope": 20_000,
    "lda": 20_000,
}
_FEWEST_A_CLASS = 2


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


def draw_bag(work: Work, task: Task) -> Ints:
    """How often each row is drawn. A bag is only its seed and its rows' chances, so whoever needs one draws it again.

    Classes keep their shares, so none is ever missing and the odds stay true.
    """
    random, counts = np.random.default_rng(task.seed), np.zeros(len(work.labels), np.intp)
    for label, share in enumerate(work.class_shares):
        rows = np.flatnonzero((work.labels == label) & (task.chances > 0))
        chances = task.chances[rows].astype(float)
        counts[rows] = random.multinomial(max(round(share * task.size), _FEWEST_A_CLASS), chances / chances.sum())
    return counts
