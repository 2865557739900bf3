"""The synthetic anomalies of Tuncer et al. (2019), run on this node and noted in an intervals file."""
