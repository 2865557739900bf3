rule_files: [../../etc/prometheus/aadhpc.rules.yml]
evaluation_interval: 1m
tests:
  - name: a healthy site, with a short hiccup
    interval: 1m
    input_series:
      - {series: aadhpc_status_timestamp_seconds, values: 0+60x180}
      - {series: aadhpc_worker_last_seen_timestamp_seconds, values: 0+60x180}
      - {series: aadhpc_sweep_last_finished_timestamp_seconds, values: 0+60x180}
      - {series: aadhpc_oldest_waiting_seconds, values: 100x180}
      - {series: aadhpc_failing_jobs, values: 0x100 1x10 0x70}
      - {series: aadhpc_set_aside_jobs, values: 2x180}
      - {series: aadhpc_pending_comments, values: 0x100 5x10 0x70}
      - {series: aadhpc_scorable_jobs, values: 100x180}
      - {series: aadhpc_coverage_ratio, values: 0.95x180}
      - {series: aadhpc_decided_ratio, values: 0.5x180}
      - {series: aadhpc_suspect_ratio, values: 0.01x180}
      - {series: aadhpc_backup_age_seconds, values: 117000x180}
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 110m
        exp_samples: []

  - name: too few jobs to judge by
    interval: 1m
    input_series:
      - {series: aadhpc_scorable_jobs, values: 3x180}
      - {series: aadhpc_coverage_ratio, values: 0.5x180}
      - {series: aadhpc_decided_ratio, values: 0x180}
      - {series: aadhpc_suspect_ratio, values: 0.5x180}
      - {series: aadhpc_status_timestamp_seconds, values: 0+60x180}
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 110m
        exp_samples: []

  - name: everything wrong
    interval: 1m
    input_series:
      - {series: aadhpc_status_timestamp_seconds, values: 0+60x180}
      - {series: aadhpc_worker_last_seen_timestamp_seconds, values: 0x180}
      - {series: aadhpc_sweep_last_finished_timestamp_seconds, values: 0x180}
      - {series: aadhpc_oldest_waiting_seconds, values: 0+60x180}
      - {series: aadhpc_failing_jobs, values: 1x180}
      - {series: aadhpc_set_aside_jobs, values: 2x100 3x80}
      - {series: aadhpc_pending_comments, values: 5x180}
      - {series: aadhpc_scorable_jobs, values: 100x180}
      - {series: aadhpc_coverage_ratio, values: 0.5x180}
      - {series: aadhpc_suspect_ratio, values: 0.2x180}
      - {series: aadhpc_backup_age_seconds, values: 200000x180}
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="AadhpcWorkerDown"}', value: 1}
          - {labels: '{alertname="AadhpcSweepStalled"}', value: 1}
          - {labels: '{alertname="AadhpcBacklog"}', value: 1}
          - {labels: '{alertname="AadhpcJobsFailing"}', value: 1}
          - {labels: '{alertname="AadhpcJobsSetAside"}', value: 1}
          - {labels: '{alertname="AadhpcCommentsPending"}', value: 1}
          - {labels: '{alertname="AadhpcCoverageLow"}', value: 1}
          - {labels: '{alertname="AadhpcSuspectRateHigh"}', value: 1}
          - {labels: '{alertname="AadhpcBackupStale"}', value: 1}

  - name: full coverage and few decided, on one of two clusters, while two reasons change places
    interval: 1m
    input_series:
      - {series: 'aadhpc_scorable_jobs{instance="ctl", slurm_cluster="a"}', values: 410x180}
      - {series: 'aadhpc_decided_ratio{instance="ctl", slurm_cluster="a"}', values: 0.27x180}
      - {series: 'aadhpc_undecided_info{instance="ctl", slurm_cluster="a", reason="unfamiliar", remedy="train"}', values: 1x49 stale}
      - {series: 'aadhpc_undecided_info{instance="ctl", slurm_cluster="a", reason="indistinct", remedy="run the probe"}', values: _x50 1x130}
      - {series: 'aadhpc_scorable_jobs{instance="ctl", slurm_cluster="b"}', values: 410x180}
      - {series: 'aadhpc_decided_ratio{instance="ctl", slurm_cluster="b"}', values: 0.9x180}
      - {series: 'aadhpc_undecided_info{instance="ctl", slurm_cluster="b", reason="no-data", remedy="look"}', values: 1x180}
    alert_rule_test:
      - alertname: AadhpcFewJobsDecided
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: ctl, slurm_cluster: a, severity: warning}
            exp_annotations:
              summary: Only 27% of the last day's jobs got the verdict normal or suspect.
              description: The commonest reason for the rest is indistinct; run the probe.

  - name: few decided, at a site that names no cluster
    interval: 1m
    input_series:
      - {series: 'aadhpc_scorable_jobs{instance="ctl"}', values: 20x180}
      - {series: 'aadhpc_decided_ratio{instance="ctl"}', values: 0x180}
      - {series: 'aadhpc_undecided_info{instance="ctl", reason="no-data", remedy="look"}', values: 1x180}
    alert_rule_test:
      - alertname: AadhpcFewJobsDecided
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: ctl, severity: warning}
            exp_annotations:
              summary: Only 0% of the last day's jobs got the verdict normal or suspect.
              description: The commonest reason for the rest is no-data; look.

  - name: the timer has stopped, and the worker is not blamed
    interval: 1m
    input_series:
      - {series: aadhpc_status_timestamp_seconds, values: 0x180}
      - {series: aadhpc_worker_last_seen_timestamp_seconds, values: 0x180}
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="AadhpcStatusStale"}', value: 1}

  - name: no textfile
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="AadhpcStatusStale"}', value: 1}
