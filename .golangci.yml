version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # The layers of docs/architecture.md.
    depguard:
      rules:
        # The broker shares only the readers of settings with the tools.
        broker:
          list-mode: lax
          files: ["${config-path}/broker/**", "!$test"]
          allow:
            - example.com/tidemark/internal/kafkaconf
            - example.com/tidemark/internal/files
          deny:
            - pkg: example.com/tidemark/internal
            - pkg: example.com/tidemark/consumer
        # The tools reach the broker only over the Kafka protocol, and only cli joins the two.
        tools:
          list-mode: lax
          files: ["${config-path}/internal/**", "!$test", "!**/*test/*.go", "!${config-path}/internal/cli/*.go"]
          deny:
            - pkg: example.com/tidemark/broker
            - pkg: example.com/tidemark/internal/cli
        # Only cli starts a monitor.
        below-monitor:
          list-mode: lax
          files: ["${config-path}/internal/**", "!$test", "!**/*test/*.go", "!**/internal/cli/**", "!**/internal/monitor/**"]
          deny:
            - pkg: example.com/tidemark/internal/monitor
        # The rules know nothing of how they are shown.
        below-present:
          list-mode: lax
          files: ["${config-path}/internal/change/**", "${config-path}/internal/lag/**", "${config-path}/internal/timeline/**", "!$test", "!**/*test/*.go"]
          deny:
            - pkg: example.com/tidemark/internal/present
        # The judge and the timeline do no I/O.
        pure:
          list-mode: lax
          files: ["${config-path}/internal/lag/*.go", "${config-path}/internal/timeline/*.go", "!$test", "!**/*test/*.go"]
          deny:
            - pkg: os
            - pkg: net
            - pkg: io
            - pkg: github.com/twmb/franz-go
            - pkg: example.com/tidemark/internal/lag/collect
            - pkg: example.com/tidemark/internal/change
            - pkg: example.com/tidemark/internal/connect
            - pkg: example.com/tidemark/internal/config
            - pkg: example.com/tidemark/internal/files
        # The foundations know nothing of the rules.
        foundations:
          list-mode: lax
          files: ["${config-path}/internal/cluster/**", "${config-path}/internal/connect/**", "${config-path}/internal/config/**", "${config-path}/internal/kafkaconf/**", "${config-path}/internal/text/**", "${config-path}/internal/when/**", "${config-path}/internal/pattern/**", "${config-path}/internal/files/**", "!$test", "!**/*test/*.go"]
          deny:
            - pkg: example.com/tidemark/internal/lag
            - pkg: example.com/tidemark/internal/timeline
            - pkg: example.com/tidemark/internal/change
            - pkg: example.com/tidemark/internal/present
        # Requests to Kafka are made in cluster.
        requests:
          list-mode: lax
          files: ["${config-path}/internal/cli/**", "${config-path}/internal/monitor/**", "${config-path}/internal/present/**", "${config-path}/internal/change/**", "${config-path}/internal/lag/**", "!$test", "!**/*test/*.go"]
          deny:
            - pkg: github.com/twmb/franz-go/pkg/kadm
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [example.com/tidemark]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
