"""Who the workers are: the ranks that mpirun or srun started, or else processes on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from aadhpc.core.errors import AadError, InputError, first_line, missing_extra
from aadhpc.ensemble.plan import require_libraries
from aadhpc.ensemble.tasks import Workers

# How many ranks there are, as told by Open MPI's mpirun; and by MPICH's and Intel's, or srun with PMI-2.
_MPI_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")

log = logging.getLogger(__name__)


def served_as_worker() -> bool:
    """Join MPI, if a launcher started this process. Any rank but the first then works until the run is over."""
    if not _is_mpi_rank():
        return False
    require_libraries()
    try:
        from aadhpc.ensemble import mpi
    except ModuleNotFoundError as error:
        raise missing_extra("running under MPI", "mpi", error) from error
    except (ImportError, RuntimeError) as error:
        raise AadError(f"mpi4py cannot start ({first_line(error)}); load the launcher's MPI library") from error
    if mpi.is_alone():
        raise InputError("the ranks cannot see each other; use the mpirun, or the srun --mpi, of mpi4py's MPI library")
    if not mpi.is_controller():
        mpi.serve_controller()
    return not mpi.is_controller()


@contextmanager
def open_workers(count: int | None, bag_seconds: float) -> Iterator[Workers]:
    if _is_mpi_rank():
        from aadhpc.ensemble.mpi import MpiWorkers

        if count:
            log.warning("--workers is ignored under MPI, where every rank but the first is a worker")
        with MpiWorkers(bag_seconds) as ranks:
            yield ranks
        return
    if _slurm_tasks() > 1 and not count:
        raise InputError(
            f"srun started {_slurm_tasks()} tasks without MPI, so each would do all the work; "
            "give srun --mpi=pmix, or give --workers to run alone"
        )
    from aadhpc.ensemble.local import LocalWorkers, default_count

    with LocalWorkers(count or default_count(), bag_seconds) as processes:
        yield processes


def _is_mpi_rank() -> bool:
    """Whether this process is one of several that mpirun or srun started."""
    for name in _MPI_SIZES:
        if name in os.environ:
            return _count_in(name) > 1
    return _slurm_tasks() > 1 and any(name in os.environ for name in ("PMIX_RANK", "PMI_RANK"))


def _slurm_tasks() -> int:
    """Of this step. A batch script is no step, however many tasks its job has."""
    return _count_in("SLURM_STEP_NUM_TASKS")


def _count_in(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 1
