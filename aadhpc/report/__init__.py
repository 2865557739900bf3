"""Explanations and verdicts for people to read: in a terminal, and as static pages."""
