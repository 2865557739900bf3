"""The checkout, and the recordings in it."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
# Other people's data sets, which are not in the checkout.
PUBLIC_DATA = Path(os.environ.get("AADHPC_DATA", CHECKOUT.parent / "shared/data"))
RECORDINGS = CHECKOUT / "model/recordings"
RECORDED = ("--source", RECORDINGS / "profile", "--jobs", RECORDINGS / "sacct.txt", "--timezone", "UTC")
# A detector that was fitted to these recordings, as a site fits its own. Unlike the starter, it says `suspect`.
OWN_MODEL = RECORDINGS / "detector"
DETECTED = (*RECORDED, "--model", OWN_MODEL)
PROBE_RECORDINGS = CHECKOUT / "model/probe/recordings"
PROBED = ("--source", PROBE_RECORDINGS, "--jobs", PROBE_RECORDINGS / "jobs.csv")

# Recorded jobs that no model here was trained on.
NONCE_SEARCH, TWO_NODE_BCRYPT, LAMMPS, GROMACS, BWA = "187", "42", "199", "51", "89"
