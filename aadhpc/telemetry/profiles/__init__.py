"""Slurm's HDF5 profiles, which are parsed only in a confined child process."""
