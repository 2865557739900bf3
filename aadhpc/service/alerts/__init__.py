"""Telling people and other systems of suspect jobs."""
