# The keys and the forms of values that every-key.yaml cannot have as well.
timezone: UTC
model: live
source: profile
jobs: jobs.txt
series:
slurm: {bin_dir: bin}
verdicts: {store: verdicts.db, log: verdicts.jsonl, comment_field: Comment, comment_style: checked, retention_days: null}
alerts:
  mail: {host: mail.invalid, port: 25, from: aadhpc, to: root, tls: none}
  webhook: {url_file: webhook-url}
