"""Prometheus and VictoriaMetrics."""
