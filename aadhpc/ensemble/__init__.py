"""The UC2B ensemble: eight methods, each on its own bags, and their weighted vote."""
