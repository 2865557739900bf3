"""Checking each link from a job's end to its comment. No check changes anything."""
