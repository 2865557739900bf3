"""Setting a site up, checking it, and saying how it is doing."""
