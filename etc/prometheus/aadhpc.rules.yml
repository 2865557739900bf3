# Example alerts on what `aad status --textfile` writes. Fit the limits to the site.
groups:
  - name: aadhpc
    rules:
      - alert: AadhpcStatusStale
        expr: time() - aadhpc_status_timestamp_seconds > 600 or absent(aadhpc_status_timestamp_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: aadhpc's figures are old or missing, so its other alerts cannot fire. Check aadhpc-status.timer.

      - alert: AadhpcWorkerDown
        expr: aadhpc_status_timestamp_seconds - aadhpc_worker_last_seen_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: aadhpc's worker gives no sign of life. Check aadhpc-worker.service.

      - alert: AadhpcSweepStalled
        expr: aadhpc_status_timestamp_seconds - aadhpc_sweep_last_finished_timestamp_seconds > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No aadhpc sweep has finished for half an hour. Check aadhpc-sweep.service.

      - alert: AadhpcBacklog
        expr: aadhpc_oldest_waiting_seconds > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A job has waited over half an hour in aadhpc's spool. Run aad status.

      - alert: AadhpcJobsFailing
        expr: aadhpc_failing_jobs > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: aadhpc keeps failing to score some jobs. Run aad status.

      - alert: AadhpcJobsSetAside
        expr: aadhpc_set_aside_jobs > aadhpc_set_aside_jobs offset 1h
        labels: {severity: info}
        annotations:
          summary: aadhpc has given up on a job. Run aad status.

      - alert: AadhpcCommentsPending
        expr: aadhpc_pending_comments > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Verdicts are not reaching sacct. Run aad doctor.

      - alert: AadhpcCoverageLow
        expr: aadhpc_coverage_ratio < 0.9 and aadhpc_scorable_jobs >= 20
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the last day's jobs could be scored. Run aad doctor.

      # Without the probe, about half is usual. With it on every node, raise the limit.
      - alert: AadhpcFewJobsDecided
        expr: aadhpc_decided_ratio < 0.4 and aadhpc_scorable_jobs >= 20
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the last day's jobs got the verdict normal or suspect.
          # The reason is no label of the alert, whose hour would begin anew each time that two reasons changed places.
          description: >-
            {{ range printf "aadhpc_undecided_info{instance=%q, slurm_cluster=%q}" $labels.instance $labels.slurm_cluster | query -}}
            The commonest reason for the rest is {{ .Labels.reason }}; {{ .Labels.remedy }}.
            {{- end }}

      - alert: AadhpcSuspectRateHigh
        expr: aadhpc_suspect_ratio > 0.05 and aadhpc_scorable_jobs >= 20
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the last day's scored jobs are suspect. That is an incident, or a model that does not fit.

      - alert: AadhpcBackupStale
        expr: aadhpc_backup_age_seconds > 36 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: aadhpc's archive lacks a day that it should have by now. Run aad backup.
