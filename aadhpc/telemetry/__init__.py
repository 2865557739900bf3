"""The telemetry sources, and the assembly of their samples into series."""
