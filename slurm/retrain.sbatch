#!/bin/sh
# Retrain on a compute node instead of the controller.
#   sbatch retrain.sbatch --config /shared/aadhpc/aadhpc.yaml --store /archive/aadhpc/store/verdicts.db
# The node must reach the telemetry and the job records, and `model` must be a path that it shares with the worker.
# SQLite cannot be shared between machines, so give it the archive's nightly copy of the verdict store.
# Submit it as the services' user. The job fails if the new model is refused, and its output says why.
#SBATCH --job-name=aad-retrain
#SBATCH --dependency=singleton
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=2G
#SBATCH --time=6:00:00
#SBATCH --mail-type=FAIL

exec "${AAD:-/opt/aadhpc/bin/aad}" model retrain "$@"
