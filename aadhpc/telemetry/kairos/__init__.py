"""KairosDB: over REST, behind Grafana, or straight from Cassandra."""
