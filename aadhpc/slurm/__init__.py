"""Slurm's commands, comments, host lists and batch scripts."""
