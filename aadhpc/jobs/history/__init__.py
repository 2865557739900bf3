"""Accounting history as columns: the runs that `read_jobs` gives, at Arrow's speed and with no Job for each."""

from aadhpc.jobs.history.reading import accounting_history, history_of, read_history

__all__ = ["accounting_history", "history_of", "read_history"]
