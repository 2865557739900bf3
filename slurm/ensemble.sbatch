#!/bin/sh
# Train the ensemble over several nodes. The first task is the controller, and each of the others fits one bag at a time.
#   sbatch --nodes=4 --ntasks=41 ensemble.sbatch flows.csv --label attack --out flows.model
# Tasks beyond methods x bags + 1, which is 41 by default, have nothing to do. Only the first task reads the table.
#SBATCH --job-name=aad-ensemble
#SBATCH --nodes=2
#SBATCH --ntasks=9
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=1G
#SBATCH --time=1:00:00

# `srun --mpi=list` shows what this Slurm has. Open MPI takes pmix, and MPICH or Intel MPI pmi2.
exec srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit "${AAD:-/opt/aadhpc/bin/aad}" ensemble "$@"
