# For `promtool test rules`. Each alert must fire for "bad" at one time only, and never for "good".
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'pgratchet_connected{subscription="bad"}', values: 1x5 stale }
      - { series: 'pgratchet_connected{subscription="good"}', values: 1x20 }
    alert_rule_test:
      - { alertname: PgratchetAbsent, eval_time: 6m }
      - alertname: PgratchetAbsent
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, subscription: bad }
            exp_annotations:
              summary: "No run of bad answers. Unless it was cut over, the source is keeping WAL for it: see pgratchet status."
  - interval: 1m
    input_series:
      - { series: 'pgratchet_connected{subscription="bad"}', values: 0x20 }
      - { series: 'pgratchet_connected{subscription="good"}', values: 1x20 }
      - { series: 'pgratchet_connected{subscription="good", instance="standby"}', values: 0x20 }
    alert_rule_test:
      - { alertname: PgratchetDisconnected, eval_time: 4m }
      - alertname: PgratchetDisconnected
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, subscription: bad }
            exp_annotations:
              summary: "bad is not streaming: see pgratchet status."
  - interval: 1m
    input_series:
      - { series: 'pgratchet_slot_healthy{subscription="bad"}', values: 1x4 0 stale }
      - { series: 'pgratchet_slot_healthy{subscription="good"}', values: 1x20 }
      - { series: 'pgratchet_slot_healthy{subscription="good", instance="before"}', values: 0 stale }
    alert_rule_test:
      - { alertname: PgratchetSlotUnhealthy, eval_time: 4m }
      - alertname: PgratchetSlotUnhealthy
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, subscription: bad }
            exp_annotations:
              summary: "The slot of bad is lost or being recovered, so the target may lack changes."
  - interval: 1m
    input_series:
      - { series: 'pgratchet_slot_safe_bytes{subscription="bad"}', values: 24x20 }
      - { series: 'pgratchet_slot_retained_bytes{subscription="bad"}', values: 76x20 }
      - { series: 'pgratchet_slot_safe_bytes{subscription="good"}', values: 26x20 }
      - { series: 'pgratchet_slot_retained_bytes{subscription="good"}', values: 74x20 }
    alert_rule_test:
      - { alertname: PgratchetSlotNearLimit, eval_time: 0m }
      - alertname: PgratchetSlotNearLimit
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, subscription: bad }
            exp_annotations:
              summary: "The slot of bad has used three quarters of max_slot_wal_keep_size."
  - interval: 1m
    input_series:
      - { series: 'pgratchet_slot_retained_bytes{subscription="bad"}', values: 11000000000x20 }
      - { series: 'pgratchet_slot_retained_bytes{subscription="good"}', values: 10000000000x20 }
    alert_rule_test:
      - { alertname: PgratchetRetainsWAL, eval_time: 14m }
      - alertname: PgratchetRetainsWAL
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, subscription: bad }
            exp_annotations:
              summary: "The slot of bad keeps over 10 GB of WAL on the source."
  - interval: 1m
    input_series:
      - { series: 'pgratchet_lag_seconds{subscription="bad"}', values: 61x20 }
      - { series: 'pgratchet_lag_seconds{subscription="good"}', values: 60x20 }
      - { series: 'pgratchet_lag_seconds{subscription="good", instance="standby"}', values: 900x20 }
    alert_rule_test:
      - { alertname: PgratchetLagging, eval_time: 4m }
      - alertname: PgratchetLagging
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, subscription: bad }
            exp_annotations:
              summary: "bad is over a minute behind."
  - interval: 1m
    input_series:
      - { series: 'pgratchet_reconnects_total{subscription="bad"}', values: 0+2x20 }
      - { series: 'pgratchet_reconnects_total{subscription="good"}', values: 0+1x20 }
    alert_rule_test:
      - { alertname: PgratchetReconnecting, eval_time: 5m }
      - alertname: PgratchetReconnecting
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, subscription: bad }
            exp_annotations:
              summary: "bad keeps losing its connections."
  - interval: 1m
    input_series:
      - { series: 'pgratchet_conflicts_total{subscription="bad"}', values: 0x4 1x20 }
      - { series: 'pgratchet_conflicts_total{subscription="good"}', values: 7x20 }
    alert_rule_test:
      - { alertname: PgratchetConflicts, eval_time: 4m }
      - alertname: PgratchetConflicts
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, subscription: bad }
            exp_annotations:
              summary: "bad resolved conflicts, so something else writes to the target: see the table pgratchet.conflict."
  - interval: 1m
    input_series:
      - { series: 'pgratchet_changes_skipped_total{subscription="bad"}', values: 3x20 }
      - { series: 'pgratchet_changes_skipped_total{subscription="good"}', values: 0x20 }
    alert_rule_test:
      - { alertname: PgratchetSkippedChanges, eval_time: 16m }
      - alertname: PgratchetSkippedChanges
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, subscription: bad }
            exp_annotations:
              summary: "bad passed over changes: run pgratchet verify."
