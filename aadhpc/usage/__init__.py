"""What accounting history alone can tell: categories of jobs, walltime advice and profiles of users."""
