"""Telemetry in files: tables, LDMS's output and archives."""
