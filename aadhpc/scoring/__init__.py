"""Series in, verdict out, and where verdicts are kept."""
