"""The checkout, and the recordings in it."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
RECORDINGS = CHECKOUT / "model/recordings"
RECORDED = ("--source", RECORDINGS / "profile", "--jobs", RECORDINGS / "sacct.txt", "--timezone", "UTC")
PROBE_RECORDINGS = CHECKOUT / "model/probe/recordings"
PROBED = ("--source", PROBE_RECORDINGS, "--jobs", PROBE_RECORDINGS / "jobs.csv")

# Recorded jobs that the starter model was not trained on.
NONCE_SEARCH, TWO_NODE_BCRYPT, LAMMPS, GROMACS = "187", "42", "199", "51"
