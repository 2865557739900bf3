"""Choosing the metrics to train on: what `aad metrics` does."""
