"""Generated telemetry, job records and verdicts."""
