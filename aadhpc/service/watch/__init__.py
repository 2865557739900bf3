"""Scoring jobs while they run."""
