"""Writing many comments. A call to sacctmgr takes about as long for fifty jobs as for one, and mostly waits."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from aadhpc.core.errors import AadError
from aadhpc.core.job import Job
from aadhpc.slurm.accounting import Accounting

_IDS_A_COMMAND = 100
# With this many more refusals than successes, the fault is not one job's, and the rest would fail too.
_HOPELESS = 9


def write_comments(
    accounting: Accounting, field: str, by_text: Mapping[str, Sequence[Job]], writers: int
) -> list[AadError]:
    """Returns the failures. A refused call is halved, so that one job cannot keep others from their comments."""
    failures: list[AadError] = []
    successes: list[str] = []

    def write(runs: Sequence[Job], text: str) -> None:
        if not runs or len(failures) - len(successes) >= _HOPELESS:
            return
        try:
            accounting.write_comment(runs, field, text)
            successes.append(text)
        except AadError as error:
            failures.append(error)
            if half := len(runs) // 2:
                write(runs[:half], text)
                write(runs[half:], text)

    with ThreadPoolExecutor(writers) as pool:
        calls = [
            pool.submit(write, runs[first : first + _IDS_A_COMMAND], text)
            for text, runs in by_text.items()
            for first in range(0, len(runs), _IDS_A_COMMAND)
        ]
    for call in calls:
        call.result()
    return failures
