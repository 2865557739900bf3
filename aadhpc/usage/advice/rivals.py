"""The two simpler methods. Neither takes a risk into account."""

import numpy as np

from aadhpc.core.errors import missing_extra
from aadhpc.core.history import History
from aadhpc.core.series import Floats
from aadhpc.usage.advice.timeline import Past, Rows, Timeline, first_known

_LAST, _HEADROOM = 5, 1.2


def baseline(jobs: Timeline, rows: Rows) -> tuple[Rows, Floats, Floats]:
    """The user's last five jobs that ran, their mean runtime, and 1.2 × the longest. NaN for a user with none."""
    latest = Past(jobs, jobs.user, jobs.end, jobs.runtime > 0).latest(rows, _LAST)
    runtimes, count = np.where(latest < 0, 0, jobs.runtime[latest]), (latest >= 0).sum(axis=1)
    mean = runtimes.sum(axis=1) / np.where(count, count, np.nan)
    return latest, mean, np.where(count, _HEADROOM * runtimes.max(axis=1), np.nan)


def paper_size_columns(history: History) -> tuple[str, str]:
    """The paper's categories are of allocations, so a request is of use only in the same unit."""
    return ("requested_nodes", "node_count") if history.has("node_count") else ("requested_cpus", "cpus")


def paper(past: History, planned: History, field: str) -> tuple[Floats, Floats, Floats]:
    """The wait, the runtime and the safe runtime of Zhang et al., from the nodes and memory that each job asks for."""
    try:
        from aadhpc.usage.paper_predictor import SAFE_BETA, PaperPredictor
    except ModuleNotFoundError as error:
        raise missing_extra("--method paper", "usage", error) from error

    predictor = PaperPredictor.fit(past, field)
    asked, given = paper_size_columns(past)
    codes, names = planned.coded(field)
    job = (
        first_known(planned.numbers(asked), planned.numbers(given)),
        planned.numbers("requested_memory"),
        [names[code] for code in codes],
    )
    return *predictor.predict(*job), predictor.predict(*job, beta=SAFE_BETA)[1]
