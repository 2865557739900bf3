"""Jobs that are run to be measured: labelled decoys."""
