"""Changing the live model safely: checking a new one, and making one from the site's recent jobs."""
