"""Telling from the environment whether this process is one of several that mpirun or srun started."""

import os

# Open MPI's mpirun; MPICH's and Intel's, or srun with PMI-2.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


def is_mpi_rank() -> bool:
    for name in _SIZES:
        if name in os.environ:
            return _count(name) > 1
    return slurm_tasks() > 1 and any(name in os.environ for name in ("PMIX_RANK", "PMI_RANK"))


def slurm_tasks() -> int:
    """Of this step. A batch script is no step, however many tasks its job has."""
    return _count("SLURM_STEP_NUM_TASKS")


def _count(name: str) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else 1
