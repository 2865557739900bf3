"""Accounting history as columns. It reads what `jobfile` does, at Arrow's speed, and needs no Job for each row."""

from aadhpc.jobs.history.reading import accounting_history, history_of, read_history

__all__ = ["accounting_history", "history_of", "read_history"]
