"""Scaling, windows, splits and quality figures, shared by training and scoring."""
