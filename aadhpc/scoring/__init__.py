"""Series in, verdict out."""
