# A run that waits to take over is not connected, so each rule judges a subscription by its best run.
groups:
  - name: pgratchet
    rules:
      - alert: PgratchetAbsent
        expr: max by (subscription) (last_over_time(pgratchet_connected[1h])) unless on (subscription) pgratchet_connected
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No run of {{ $labels.subscription }} answers. Unless it was cut over, the source is keeping WAL for it: see pgratchet status."
      - alert: PgratchetDisconnected
        expr: max by (subscription) (pgratchet_connected) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.subscription }} is not streaming: see pgratchet status."
      # A run ends when its slot is lost, so its last word stands until another run speaks.
      - alert: PgratchetSlotUnhealthy
        expr: >-
          (max by (subscription) (pgratchet_slot_healthy) or min by (subscription) (last_over_time(pgratchet_slot_healthy[1h]))) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The slot of {{ $labels.subscription }} is lost or being recovered, so the target may lack changes."
      - alert: PgratchetSlotNearLimit
        expr: pgratchet_slot_safe_bytes < pgratchet_slot_retained_bytes / 3
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The slot of {{ $labels.subscription }} has used three quarters of max_slot_wal_keep_size."
      - alert: PgratchetRetainsWAL
        expr: pgratchet_slot_retained_bytes > 10 * 1024 ^ 3
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The slot of {{ $labels.subscription }} keeps over 10 GB of WAL on the source."
      - alert: PgratchetLagging
        expr: min by (subscription) (pgratchet_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subscription }} is over a minute behind."
      - alert: PgratchetReconnecting
        expr: increase(pgratchet_reconnects_total[15m]) > 20
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subscription }} keeps losing its connections."
      - alert: PgratchetConflicts
        expr: increase(pgratchet_conflicts_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subscription }} resolved conflicts, so something else writes to the target: see the table pgratchet.conflict."
      # A skip happens as a run starts, before the first scrape, so a new series counts as an increase.
      - alert: PgratchetSkippedChanges
        expr: pgratchet_changes_skipped_total > 0 unless pgratchet_changes_skipped_total == pgratchet_changes_skipped_total offset 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subscription }} passed over changes: run pgratchet verify."
