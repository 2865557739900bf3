# aadhpc's configuration. Keys that are commented out show their defaults, or an example where they have none.
version: 1

# For times without a zone in job and metric files. Default: the machine's.
# timezone: Europe/Rome

# A folder that aad-train wrote. Default: a starter model, for Slurm's profiles or for jobstats' metrics.
# model: /var/lib/aadhpc/model

# Another such folder. Where one model finds a job suspect and the other normal, the verdict is `unsure`.
# second_model: /var/lib/aadhpc/second-model

# The probe, which counts the kinds of instruction that each job runs. Jobs are scored from its counts first.
probe:
  # Where the nodes write, and where jobs are scored from: a shared folder, or an address with keys as in `source`.
  # source: /shared/aad-probe
  # With a Prometheus as that source, the address on each node that it scrapes.
  # listen: 0.0.0.0:9756
  # model: /var/lib/aadhpc/probe-model  # default: the probe's starter model
  # node: n17  # default: the name that slurmstepd uses
  # rate: 49  # samples a second of each busy core
  # keep_days: 31  # in the shared folder; longer until they are archived; null keeps them for ever
  # archive: /archive/aadhpc-probe  # for the nightly copy of the counts; default: backup.archive with -probe added

# What is kept of what jobs ran. After a change, run `aad init --force` and install the probes again.
evidence:
  # folder: /shared/aad-identities  # private; default: `identities` in the probe's folder; needed with a server
  # command_lines: true  # false keeps no command line, submit line or batch script
  # rules: /etc/aadhpc/rules  # your own YARA rules: a file, or a folder of *.yar
  # cluster_networks: [192.0.2.0/24]  # your public addresses, which are then not noted as peers

# The site's own monitoring, for jobs of which the probe has no counts.
source:
  location: /shared/profile
  # location: kairosdb+https://examon.example.org:8083
  # user: aadhpc
  # password_file: /etc/aadhpc/password
  # token_file: /etc/aadhpc/token
  # ca_file: /etc/pki/tls/certs/site-ca.pem
  # timeout: 60
  # grafana_datasource: kairosdb
  # node_tag: node  # for Prometheus, instance
  # tags: {cluster: davide}
  # queries_a_second: 20  # by default, one query at a time with no pause

# Job records for the commands, if not from sacct. The worker always asks Slurm.
jobs:
  # location: cassandra://examon:9042/e4_slurm/job_info_davide
  # user: aadhpc
  # password_file: /etc/aadhpc/password
  # timezone: Europe/Rome
  # columns: {nodes: vnode_list}
  # header: JobID,User,Start,End,NodeList  # the columns of a file that does not name them, as --columns
  # longest_run_days: 365

# What `aad series` and aad-dataset assemble. Scoring uses the model's own choice.
series:
  # preset: davide  # or slurm-profile, node-exporter, jobstats, or one in docs/gpu.md
  # step: 5
  # max_gap: 45
  # metrics:
  #   - CPU1_Temp
  #   - {name: UTIL_P0, tags: {cmp: CORE}, split: {occ: [1, 2]}, reduce: mean, unit: "%"}

slurm:
  # interface: commands  # or pyslurm
  # bin_dir: /opt/slurm/bin
  # cluster: davide
  # timeout: 60
  # calls_a_second: 50  # of sacct and sacctmgr together
  # writers: 8  # sacctmgr calls at once
  # shared_nodes: true  # false, if every job has its nodes to itself, spares slurmdbd a question

verdicts:
  # AdminComment, SystemComment or Comment. With `none`, verdicts go to the log alone: start with that.
  comment_field: none
  # comment_style: full  # or no-score, or checked, which says only `aad:checked`
  # retention_days: 365  # null keeps verdicts for ever
  # store: /var/lib/aadhpc/verdicts.db
  # log: /var/log/aadhpc/verdicts.jsonl

# Jobs that are not scored. Their verdict is `unscored`, with the reason `exempt`.
exempt:
  # users: [ada]
  # accounts: [crypto-lab]
  # partitions: [debug]
  # qos: [admin]

worker:
  # spool: /var/spool/aadhpc
  # telemetry_wait: 120
  # strikes: 5  # failures, while other jobs succeed, before a job is set aside

sweep:
  # look_back_hours: 2

status:
  # textfile: /var/lib/prometheus/node-exporter/aadhpc.prom

# Who is told of suspect jobs. No channel is on by default. Try them with `aad alerts test`.
alerts:
  # digest_hour: 7  # also send the list of open cases each day, from this hour in `timezone`
  # syslog: {address: /dev/log, facility: daemon}  # or udp://host:514, tcp://host:514
  # mail:
  #   host: smtp.example.org
  #   port: 587
  #   from: aadhpc@example.org
  #   to: [hpc-admins@example.org]
  #   tls: starttls  # or implicit, or none
  #   user: aadhpc
  #   password_file: /etc/aadhpc/mail-password
  # webhook:
  #   url_file: /etc/aadhpc/webhook-url  # or url, if it holds no secret
  #   token_file: /etc/aadhpc/webhook-token
  #   proxy: http://proxy.example.org:3128
  #   format: json  # or teams, which shows only cards
  #   text_only: false
  # command: [/usr/local/sbin/on-aadhpc-alert]
  # quiet: 120  # a user's alerts go as one message, once none has come for this many seconds
  # longest_wait: 900
  # timeout: 10
  # max_age_hours: 72  # a job that is scored later than this after its end raises no alert

watch:
  # period: 60
  # checks: 3  # suspect checks in a row before an alert
  # lag: 30  # how late a sample may reach the source
  # sstat_jobs_a_second: 10  # with profiles as the source

# `aad model retrain`, which replaces `model` and `probe.model`.
retrain:
  # labels: [/var/lib/aadhpc/decoys.csv]  # what `aad campaign` wrote
  # days: 7  # how far back the recent jobs go
  # cases_a_day: 5  # how many the new model may open
  # most_jobs: 4000  # the size of the sample of recent jobs

# Sick nodes, for `aad watch` and for the verdicts of finished jobs.
diagnosis:
  # model: starter  # it reads node_exporter; or a folder that `aad diagnose train` wrote
  # source: {location: "prometheus://monitor:9090"}  # by default, the source above; it takes the same keys
  # idle_nodes: false  # true, if the model was also trained on nodes without a job
  # seconds: 20  # the longest that a finished job's diagnosis may hold up the worker

# `aad advise`, for which cron prepares a model each night.
advice:
  # folder: /shared/aad-advice  # the login nodes must see it too

backup:
  # archive: /archive/aadhpc
  # metrics: ["*"]
  # catch_up_days: 31
  # prune_profiles_after: 30  # days; by default, profile files are never removed
  # copy_store: true  # keep a copy of the verdict store in the archive
