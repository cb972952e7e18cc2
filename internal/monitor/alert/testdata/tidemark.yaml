# Where alerts go.
version: 1
dashboard_url: https://tidemark.example.com
alerts:
  - name: payments
    type: slack
    url_env: SLACK_URL
    groups: [payments-*, "*-billing"]
    exclude_groups: payments-test
    verdicts: [data_lost, at_risk]
    hold: 5m
    blind: false
  - type: alertmanager
    url: http://alertmanager.example.com:9093
    labels:
      team: größe
