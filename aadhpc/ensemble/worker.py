"""What a worker does: fit one method on one bag, hand back the outcome, and keep nothing."""

import time
import warnings
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from aadhpc.core.errors import AadError, first_line
from aadhpc.ensemble.methods import FITTERS, Bag
from aadhpc.ensemble.predictors import open_predictor
from aadhpc.ensemble.tasks import Outcome, Task, Work, draw_bag, failure, from_bytes, to_bytes

_ROWS_COMPARED = 200
_LARGEST_DIFFERENCE = 1e-4


def serve(receive: Callable[[], bytes | bytearray], send: Callable[[bytes], None]) -> None:
    """Until an empty message comes. The work is answered with an empty one, to say that the worker is ready."""
    work = None
    # Sums over several threads come out differently, and the other cores are other workers'.
    with threadpool_limits(1):
        while content := receive():
            message, content = from_bytes(content), b""
            if isinstance(message, Work):
                work = message
                send(b"")
            else:
                assert work
                send(to_bytes(perform(work, message)))


def perform(work: Work, task: Task) -> Outcome:
    began = time.process_time()
    try:
        # Libraries warn of fits that stop short, which here is by design. The vote judges the result.
        with warnings.catch_warnings(action="ignore"):
            outcome = _fit(work, task)
    except Exception as error:  # noqa: BLE001  one method's failure, of whatever kind, must not end the others
        return failure(first_line(error))
    if not np.isfinite(outcome.probabilities).all():
        return failure("it gives no number for some rows")
    return outcome._replace(cpu_seconds=time.process_time() - began)


def _fit(work: Work, task: Task) -> Outcome:
    counts = draw_bag(work, task)
    drawn = np.flatnonzero(counts)
    fitted = FITTERS[task.method](Bag(work.rows[drawn], work.labels[drawn], counts[drawn], task.seed))
    if not task.closing:
        return Outcome(fitted.predict(work.probes).astype(np.float32))
    predictor, trial = fitted.export(), work.probes[:_ROWS_COMPARED]
    exported = open_predictor(task.method, predictor)
    if not (difference := np.abs(exported(trial) - fitted.predict(trial)).max()) < _LARGEST_DIFFERENCE:
        raise AadError(f"its export differs from the library's fit by {difference:.3g}")
    unseen = exported(work.unseen) if len(work.unseen) else np.empty((0, len(work.class_shares)))
    return Outcome(unseen, predictor, float(difference))
