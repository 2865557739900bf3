"""Job records in, comments out."""
