"""Datasets, and fitting a network to them."""
