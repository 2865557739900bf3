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
