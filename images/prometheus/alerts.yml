# Alert rules for a Prometheus that scrapes the worker's /metrics under the job name reax-worker.
groups:
  - name: reax-worker
    rules:
      - alert: ReaxWorkerDown
        expr: up{job="reax-worker"} == 0 or absent(up{job="reax-worker"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The worker does not answer. Check its service, and run `reax-worker doctor`.
      - alert: ReaxWorkerStuck
        expr: time() - reax_updated_timestamp_seconds > 900
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The worker answers, but has ended no cycle for 15 minutes. Read its log, and restart it.
      - alert: ReaxAbstaining
        expr: reax_abstaining == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The worker leaves work undone. Run `reax-worker status`.
      - alert: ReaxDeviceLeftOut
        expr: reax_device_working == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A device runs no models. Run `reax-worker status`, and then `reax-worker doctor`.
      - alert: ReaxReviewOverdue
        expr: reax_reviews_overdue > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A review is past its deadline. Run `reax-worker review`.
      - alert: ReaxPoolLow
        expr: reax_pool_low == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The pool will be used up within a week. Run `reax-worker pool status`.
