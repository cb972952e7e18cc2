# Run with: promtool test rules tidemark.rules.test.yml
rule_files: [tidemark.rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy monitor raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark"}', values: 1x60}
      - {series: tidemark_cluster_reachable, values: 1x60}
      - {series: tidemark_snapshot_complete, values: 1x60}
      - {series: tidemark_snapshot_age_seconds, values: 5x60}
      - {series: 'tidemark_group_readable{group="a"}', values: 1x60}
      - {series: 'tidemark_group_verdict{group="a",verdict="ok"}', values: 1x60}
      - {series: 'tidemark_group_lost_offsets_total{group="a"}', values: 7x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}

  - name: an outage is an alert, and resolves none until the group is read again
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark"}', values: 1x60}
      - {series: tidemark_cluster_reachable, values: 1x9 0x29 1x20}
      - {series: tidemark_snapshot_complete, values: 1x9 0x29 1x20}
      - {series: 'tidemark_group_readable{group="a"}', values: 1x9 0x29 1x20}
      - {series: 'tidemark_group_verdict{group="a",verdict="stopped"}', values: 1x9 stale}
      - {series: 'tidemark_group_verdict{group="a",verdict="unknown"}', values: _x10 1x29 stale}
      - {series: 'tidemark_group_verdict{group="a",verdict="ok"}', values: _x40 1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="TidemarkBlind"}', value: 1}
          - {labels: '{alertname="TidemarkGroupNotReading"}', value: 1}
      - {expr: ALERTS, eval_time: 41m, exp_samples: []}

  - name: an ignored group raises nothing, and a refused configuration does
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark"}', values: 1x60}
      - {series: tidemark_config_last_reload_successful, values: 0x60}
      - {series: 'tidemark_group_readable{group="a"}', values: 1x60}
      - {series: 'tidemark_group_ignored{group="a"}', values: 1x60}
      - {series: 'tidemark_group_verdict{group="a",verdict="data_lost"}', values: 1x60}
      - {series: 'tidemark_group_lost_offsets_total{group="a"}', values: 0+5x60}
      - {series: 'tidemark_group_skipped_offsets_total{group="a"}', values: 0+5x60}
      - {series: 'tidemark_group_maybe_skipped_offsets_total{group="a"}', values: 0+5x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="TidemarkConfigNotReloaded"}', value: 1}

  - name: a loss is told even if no scrape saw the verdict
    interval: 1m
    input_series:
      - {series: 'tidemark_group_lost_offsets_total{group="a"}', values: 0x4 500x90}
    alert_rule_test:
      - alertname: TidemarkDataLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: a, severity: critical}
            exp_annotations: {summary: Retention deleted records that group a had not read}
      - {alertname: TidemarkDataLost, eval_time: 70m, exp_alerts: []}

  - name: a skip fires for an hour, and so does one that may have been
    interval: 1m
    input_series:
      - {series: 'tidemark_group_skipped_offsets_total{group="reset"}', values: 0x5 607x70}
      - {series: 'tidemark_group_maybe_skipped_offsets_total{group="reset"}', values: 0x76}
      - {series: 'tidemark_group_skipped_offsets_total{group="overtaken"}', values: 0x76}
      - {series: 'tidemark_group_maybe_skipped_offsets_total{group="overtaken"}', values: 0x5 860x70}
      - {series: 'tidemark_group_skipped_offsets_total{group="long ago"}', values: 90x76}
    promql_expr_test:
      - expr: count by (group) (ALERTS{alertname="TidemarkRecordsSkipped"})
        eval_time: 7m
        exp_samples:
          - {labels: '{group="reset"}', value: 1}
          - {labels: '{group="overtaken"}', value: 1}
    alert_rule_test:
      - alertname: TidemarkRecordsSkipped
        eval_time: 60m
        exp_alerts:
          - exp_labels: {group: reset, severity: warning}
            exp_annotations: {summary: Group reset went past records that it may not have read}
          - exp_labels: {group: overtaken, severity: warning}
            exp_annotations: {summary: Group overtaken went past records that it may not have read}
      - {alertname: TidemarkRecordsSkipped, eval_time: 70m, exp_alerts: []}

  - name: a missing group and a rebalancing one are not reading
    interval: 1m
    input_series:
      - {series: 'tidemark_group_verdict{group="required",verdict="missing"}', values: 1x10}
      - {series: 'tidemark_group_verdict{group="restless",verdict="stuck"}', values: 1x2 stale}
      - {series: 'tidemark_group_verdict{group="restless",verdict="rebalancing"}', values: _x3 1x7}
    promql_expr_test:
      - expr: count by (group) (ALERTS{alertname="TidemarkGroupNotReading",alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{group="required"}', value: 1}
          - {labels: '{group="restless"}', value: 1}

  - name: a group of the same name in another cluster is another group
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark"}', values: 1x20}
      - {series: 'tidemark_cluster_reachable{cluster="prod"}', values: 1x9 0x10}
      - {series: 'tidemark_snapshot_complete{cluster="prod"}', values: 1x9 0x10}
      - {series: 'tidemark_group_readable{cluster="prod",group="a"}', values: 1x9 0x10}
      - {series: 'tidemark_group_verdict{cluster="prod",group="a",verdict="stopped"}', values: 1x9 stale}
      - {series: 'tidemark_group_skipped_offsets_total{cluster="prod",group="a"}', values: 0x4 9x15}
      - {series: 'tidemark_cluster_reachable{cluster="test"}', values: 1x20}
      - {series: 'tidemark_group_readable{cluster="test",group="a"}', values: 1x20}
      - {series: 'tidemark_group_ignored{cluster="test",group="a"}', values: 1x20}
      - {series: 'tidemark_group_verdict{cluster="test",group="a",verdict="stopped"}', values: 1x20}
      - {series: 'tidemark_group_skipped_offsets_total{cluster="test",group="a"}', values: 0x4 9x15}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS)
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TidemarkBlind",cluster="prod"}', value: 1}
          - {labels: '{alertname="TidemarkGroupNotReading",cluster="prod"}', value: 1}
          - {labels: '{alertname="TidemarkRecordsSkipped",cluster="prod"}', value: 1}

  - name: dropped alerts fire for an hour, even those from before the first scrape
    interval: 1m
    input_series:
      - {series: 'tidemark_alerts_dropped_total{route="later"}', values: 0x4 3x70}
      - {series: 'tidemark_alerts_dropped_total{route="at once"}', values: 3x75}
      - {series: 'tidemark_alerts_dropped_total{route="healthy"}', values: 0x75}
    promql_expr_test:
      - expr: count by (route) (ALERTS{alertname="TidemarkAlertsDropped"})
        eval_time: 30m
        exp_samples:
          - {labels: '{route="later"}', value: 1}
          - {labels: '{route="at once"}', value: 1}
    alert_rule_test:
      - {alertname: TidemarkAlertsDropped, eval_time: 70m, exp_alerts: []}

  - name: each other trouble raises its own alert
    interval: 1m
    input_series:
      - {series: tidemark_cluster_reachable, values: 1x40}
      - {series: tidemark_snapshot_complete, values: 0x40}
      - {series: tidemark_history_writable, values: 0x40}
      - {series: tidemark_groups_offsets_gone, values: 1x40}
      - {series: 'tidemark_alerts_waiting{route="slack"}', values: 3x40}
      - {series: 'tidemark_group_offsets_expired{group="gone"}', values: 1x40}
      - {series: 'tidemark_group_verdict{group="lost",verdict="data_lost"}', values: 1x40}
      - {series: 'tidemark_group_verdict{group="risk",verdict="at_risk"}', values: 1x40}
      - {series: 'tidemark_group_verdict{group="old",verdict="expiring"}', values: 1x40}
      - {series: 'tidemark_group_verdict{group="slow",verdict="behind"}', values: 1x19 stale}
      - {series: 'tidemark_group_verdict{group="slow",verdict="falling_behind"}', values: _x20 1x20}
    promql_expr_test:
      - expr: count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="TidemarkDown"}', value: 1}
          - {labels: '{alertname="TidemarkPartlyBlind"}', value: 1}
          - {labels: '{alertname="TidemarkHistoryNotWritten"}', value: 1}
          - {labels: '{alertname="TidemarkOffsetsGone"}', value: 1}
          - {labels: '{alertname="TidemarkAlertsUndelivered"}', value: 1}
          - {labels: '{alertname="TidemarkOffsetsExpired",group="gone"}', value: 1}
          - {labels: '{alertname="TidemarkDataLost",group="lost"}', value: 1}
          - {labels: '{alertname="TidemarkDataAtRisk",group="risk"}', value: 1}
          - {labels: '{alertname="TidemarkOffsetsExpiring",group="old"}', value: 1}
          - {labels: '{alertname="TidemarkGroupLate",group="slow"}', value: 1}
