"""Which nodes are sick, and with what: the method of Tuncer et al. (IEEE TPDS 30(4), 2019)."""
