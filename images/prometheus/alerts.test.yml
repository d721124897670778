# `promtool test rules alerts.test.yml`. Each alert is quiet at first, and then fires.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="reax-worker"}'
        values: 1x10 0x10
    alert_rule_test:
      - { eval_time: 14m, alertname: ReaxWorkerDown }
      - eval_time: 17m
        alertname: ReaxWorkerDown
        exp_alerts:
          - exp_labels: { job: reax-worker, severity: critical }
            exp_annotations:
              summary: The worker does not answer. Check its service, and run `reax-worker doctor`.
  - interval: 1m
    input_series:
      - series: 'up{job="another"}'
        values: 1x10
    alert_rule_test:
      - { eval_time: 4m, alertname: ReaxWorkerDown }
      - eval_time: 6m
        alertname: ReaxWorkerDown
        exp_alerts:
          - exp_labels: { job: reax-worker, severity: critical }
            exp_annotations:
              summary: The worker does not answer. Check its service, and run `reax-worker doctor`.
  - interval: 1m
    input_series:
      - series: 'reax_updated_timestamp_seconds'
        values: 0+60x30 1800x30
    alert_rule_test:
      - { eval_time: 44m, alertname: ReaxWorkerStuck }
      - eval_time: 55m
        alertname: ReaxWorkerStuck
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The worker answers, but has ended no cycle for 15 minutes. Read its log, and restart it.
  - interval: 1m
    input_series:
      - series: 'reax_abstaining'
        values: 1x10 0 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: ReaxAbstaining }
      - eval_time: 30m
        alertname: ReaxAbstaining
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The worker leaves work undone. Run `reax-worker status`.
  - interval: 1m
    input_series:
      - series: 'reax_device_working{device="0"}'
        values: 1x40
      - series: 'reax_device_working{device="1"}'
        values: 1x10 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: ReaxDeviceLeftOut }
      - eval_time: 30m
        alertname: ReaxDeviceLeftOut
        exp_alerts:
          - exp_labels: { device: "1", severity: warning }
            exp_annotations:
              summary: A device runs no models. Run `reax-worker status`, and then `reax-worker doctor`.
  - interval: 1m
    input_series:
      - series: 'reax_reviews_overdue'
        values: 0x10 2x10
    alert_rule_test:
      - { eval_time: 10m, alertname: ReaxReviewOverdue }
      - eval_time: 15m
        alertname: ReaxReviewOverdue
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A review is past its deadline. Run `reax-worker review`.
  - interval: 1m
    input_series:
      - series: 'reax_pool_low'
        values: 0x10 1x80
    alert_rule_test:
      - { eval_time: 60m, alertname: ReaxPoolLow }
      - eval_time: 80m
        alertname: ReaxPoolLow
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The pool will be used up within a week. Run `reax-worker pool status`.
