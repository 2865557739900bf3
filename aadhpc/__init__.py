"""aadhpc tells a Slurm administrator what each job really was.

The names in `__all__` are the public Python API. Everything else may change between releases.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that `aad --help` loads no numerical library.
_HOMES = {
    "AadError": "core.errors",
    "Job": "core.job",
    "Verdict": "core.verdict",
    "load_model": "scoring.model",
    "open_source": "telemetry.sources",
    "read_jobs": "jobs.jobfile",
    "score_job": "scoring.judging",
}
__all__ = ["AadError", "Job", "Verdict", "load_model", "open_source", "read_jobs", "score_job"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
