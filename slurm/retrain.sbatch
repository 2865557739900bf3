#!/bin/sh
# Retrain on a compute node instead of the controller.
#   sbatch retrain.sbatch --config /shared/aadhpc/aadhpc.yaml --store /shared/aadhpc/verdicts.db
# The node must reach the telemetry and the job records, and `model` must be a path that it shares with the worker.
# SQLite cannot be shared between machines, so give it a fresh copy of the verdict store:
#   sqlite3 /var/lib/aadhpc/verdicts.db ".backup /shared/aadhpc/verdicts.db"
# The job fails if the new model is refused, and its output says why.
#SBATCH --job-name=aad-retrain
#SBATCH --dependency=singleton
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=2G
#SBATCH --time=6:00:00
#SBATCH --mail-type=FAIL

exec "${AAD:-/opt/aadhpc/bin/aad}" model retrain "$@"
