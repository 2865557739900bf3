"""Advice on a job that has yet to run: its time limit, its runtime and its wait."""
