#!/bin/sh
# Spread a large site's backup over Slurm itself. The task that finishes last writes the day's manifest.
#   sbatch --array=1-16 backup.sbatch [flags of aad-backup]
# Each task queries the store, so limit them with --array=1-16%4 if it also serves dashboards.
#SBATCH --job-name=aad-backup
#SBATCH --array=1-4
#SBATCH --ntasks=1
#SBATCH --mem=1G

exec "${AAD_BACKUP:-/opt/aadhpc/bin/aad-backup}" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" "$@"
