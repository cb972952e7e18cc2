# Alert rules for a scrape job named tidemark. See docs/metrics.md.
groups:
  - name: tidemark
    rules:
      # A group keeps its last verdict while it cannot be read, so that an outage
      # resolves no alert. One that tidemark.yaml ignores has none.
      - record: tidemark_group:verdict:held
        expr: |
          ((tidemark_group_verdict and ignoring (verdict) tidemark_group_readable == 1)
          or (tidemark_group:verdict:held and ignoring (verdict) tidemark_group_readable == 0)
          or (tidemark_group_verdict{verdict!="unknown"}))
          unless ignoring (verdict) tidemark_group_ignored

      - alert: TidemarkDown
        expr: up{job="tidemark"} == 0 or absent(up{job="tidemark"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Tidemark cannot be scraped, so no group is watched

      - alert: TidemarkBlind
        expr: tidemark_cluster_reachable == 0 or tidemark_snapshot_age_seconds > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Tidemark cannot read the cluster

      - alert: TidemarkPartlyBlind
        expr: tidemark_snapshot_complete == 0 and tidemark_cluster_reachable == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Tidemark cannot read some groups or partitions

      # The counter still tells of a loss that the consumer has jumped past.
      - alert: TidemarkDataLost
        expr: |
          max without (verdict) (tidemark_group:verdict:held{verdict=~"data_lost"})
          or (increase(tidemark_group_lost_offsets_total[1h]) > 0 unless tidemark_group_ignored)
        labels: {severity: critical}
        annotations:
          summary: Retention deleted records that group {{ $labels.group }} had not read

      # Offsets that were surely lost are left to TidemarkDataLost.
      - alert: TidemarkRecordsSkipped
        expr: |
          (increase(tidemark_group_skipped_offsets_total[1h]) > 0
          or increase(tidemark_group_maybe_skipped_offsets_total[1h]) > 0)
          unless tidemark_group_ignored
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} went past records that it may not have read

      - alert: TidemarkDataAtRisk
        expr: max without (verdict) (tidemark_group:verdict:held{verdict=~"at_risk"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Retention may soon delete records that group {{ $labels.group }} has not read

      - alert: TidemarkGroupNotReading
        expr: max without (verdict) (tidemark_group:verdict:held{verdict=~"stuck|rebalancing|stopped|blocked|past_end|missing"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} is not getting its records

      - alert: TidemarkGroupLate
        expr: max without (verdict) (tidemark_group:verdict:held{verdict=~"behind|falling_behind|stuck"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} has been late for half an hour

      - alert: TidemarkOffsetsExpiring
        expr: max without (verdict) (tidemark_group:verdict:held{verdict=~"expiring"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The broker may soon forget the offsets of group {{ $labels.group }}

      - alert: TidemarkOffsetsExpired
        expr: tidemark_group_offsets_expired == 1
        labels: {severity: critical}
        annotations:
          summary: The offsets of group {{ $labels.group }} expired while it had a backlog

      - alert: TidemarkOffsetsGone
        expr: tidemark_groups_offsets_gone > 0
        labels: {severity: warning}
        annotations:
          summary: Offsets with a backlog expired or were deleted

      - alert: TidemarkAlertsUndelivered
        expr: tidemark_alerts_waiting > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tidemark cannot deliver alerts to route {{ $labels.route }}

      # The second half sees drops that came before the first scrape.
      - alert: TidemarkAlertsDropped
        expr: |
          increase(tidemark_alerts_dropped_total[1h]) > 0
          or (tidemark_alerts_dropped_total > 0 unless last_over_time(tidemark_alerts_dropped_total[1h] offset 1h))
        labels: {severity: warning}
        annotations:
          summary: Tidemark gave up on alerts for route {{ $labels.route }}

      - alert: TidemarkConfigNotReloaded
        expr: tidemark_config_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tidemark cannot reload tidemark.yaml, and runs on older settings

      - alert: TidemarkHistoryNotWritten
        expr: tidemark_history_writable == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tidemark cannot write its history
