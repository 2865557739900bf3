# Every key is set, but for alerts.webhook.url_file, which excludes url. No command that sends alerts may be given this.
version: 1
timezone: Europe/Rome
model: models/forest
second_model: models/starter
source:
  location: profile
  user: aadhpc
  password_file: password
  ca_file: ca.pem
  timeout: 30
  token_file: token
  grafana_datasource: kairosdb
  node_tag: node
  tags: {cluster: lab}
  queries_a_second: 20
jobs:
  location: jobs-without-header.txt
  user: aadhpc
  password_file: password
  ca_file: ca.pem
  timeout: 30
  timezone: UTC
  columns: {nodes: vnode_list}
  longest_run_days: 30
  header: JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,State,ExitCode,Submit,Start,End,Elapsed,Timelimit,NNodes,NCPUS,NodeList,ReqMem,AllocTRES,TotalCPU,MaxRSS,JobName
series:
  preset: slurm-profile
  step: 4
  max_gap: 45
  metrics:
    - RSS
    - {name: CPUTime, kind: delta, unit: cores, reduce: sum}
slurm:
  interface: commands
  bin_dir: bin
  cluster: lab
  timeout: 30
  calls_a_second: 100
  writers: 2
  shared_nodes: false
verdicts:
  comment_field: SystemComment
  comment_style: no-score
  store: verdicts.db
  log: verdicts.jsonl
  retention_days: 30
exempt:
  users: [user2, 1001]
  accounts: [chem]
  partitions: [debug]
  qos: [admin]
worker:
  spool: spool
  telemetry_wait: 60
  strikes: 3
sweep:
  look_back_hours: 24
status:
  textfile: aadhpc.prom
backup:
  archive: archive
  metrics:
    - "*"
    - name: UTIL_P0
      kind: counter
      unit: "%"
      tags: {cmp: CORE}
      split: {occ: [1, 2]}
      reduce: max
      job_tag: jobid
    - {name: busy, query: "rate(node_cpu_seconds_total[1m])", query_step: 15}
  catch_up_days: 7
  prune_profiles_after: 30
alerts:
  syslog: {address: "udp://logs.invalid:514", facility: local3}
  mail:
    host: mail.invalid
    port: 587
    from: aadhpc@example.org
    to: [hpc@example.org]
    tls: implicit
    user: aadhpc
    password_file: password
    ca_file: ca.pem
  webhook:
    url: https://chat.invalid/hook
    token_file: token
    ca_file: ca.pem
    proxy: http://proxy.invalid:3128
    text_only: true
  command: [bin/receiver, 1]
  quiet: 60
  longest_wait: 600
  timeout: 5
  max_age_hours: 48
watch:
  period: 30
  checks: 2
  lag: 10
  sstat_jobs_a_second: 5
diagnosis:
  model: models/diagnosis
  source:
    location: nodes.csv.gz
    user: aadhpc
    password_file: password
    ca_file: ca.pem
    timeout: 30
    token_file: token
    grafana_datasource: kairosdb
    node_tag: node
    tags: {cluster: lab}
    queries_a_second: 20
  idle_nodes: true
  seconds: 600
