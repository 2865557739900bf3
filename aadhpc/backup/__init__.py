"""The nightly copy of job records and telemetry to Parquet."""
