"""The service on each node that samples what the cores run. It imports neither NumPy nor PyArrow."""
