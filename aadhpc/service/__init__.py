"""The spool and the worker that drains it."""
