version: 1
timezone: UTC
model: models/starter
source: profile
slurm: {bin_dir: bin}
verdicts: {store: verdicts.db, log: verdicts.jsonl}
worker: {spool: spool}
alerts: {command: [bin/receiver]}
watch: {checks: 2}
diagnosis: {source: nodes.csv.gz}
