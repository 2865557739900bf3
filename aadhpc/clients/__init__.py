"""Reaching servers: addresses and credentials, HTTP and Cassandra."""
