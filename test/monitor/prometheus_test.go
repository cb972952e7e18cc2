package monitor_test

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/test/harness"
)

func rulesFile(t *testing.T, name string) string {
	return filepath.Join(harness.Root(t), "deploy", "prometheus", name)
}

func startAlertmanager(t *testing.T) (manager *harness.Process, addr string) {
	addr = harness.FreeAddr(t)
	manager = harness.Program("prometheus-alertmanager", "--web.listen-address="+addr, "--cluster.listen-address=", "--storage.path="+t.TempDir(),
		"--config.file="+harness.WriteFile(t, "alertmanager.yml", "{route: {receiver: nobody}, receivers: [{name: nobody}]}")).Start(t)
	return manager, addr
}

// prometheus scrapes one monitor, and runs the rules.
type prometheus struct {
	*harness.Process
	addr string
}

func startPrometheus(t *testing.T, target string) prometheus {
	addr := harness.FreeAddr(t)
	server := harness.Program("prometheus", "--web.listen-address="+addr, "--storage.tsdb.path="+t.TempDir(),
		"--config.file="+harness.WriteFile(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: tidemark, static_configs: [{targets: [%q]}]}]`, rulesFile(t, "tidemark.rules.yml"), target))).Start(t)
	return prometheus{server, addr}
}

// awaitSeries waits until a query finds any, and returns the answer.
func (p prometheus) awaitSeries(t *testing.T, query string) string {
	t.Helper()
	return awaitText(t, p.Process, "http://"+p.addr+"/api/v1/query?query="+url.QueryEscape(query), `"result":[{"metric"`)
}

func TestRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	harness.Program("promtool", "check", "rules", rulesFile(t, "tidemark.rules.yml")).Output(t)
	harness.Program("promtool", "test", "rules", rulesFile(t, "tidemark.rules.test.yml")).Output(t)
}

func TestPrometheusScrapesAndAlertmanagerIsTold(t *testing.T) {
	t.Parallel()
	c := harness.StartEmbedded(t, harness.Topic("orders", 2))
	const odd = "a,\"b\"\\ größe\n"
	produce(t, c, "orders", 0, 10, 10, time.Now().Add(-time.Hour))
	commit(t, c, "billing", "orders", 4)
	commit(t, c, odd, "orders", 10)

	manager, managerAddr := startAlertmanager(t)
	config := harness.WriteFile(t, "tidemark.yaml", fmt.Sprintf("alerts: [{type: alertmanager, url: 'http://%s', hold: 0, labels: {team: data}}]", managerAddr))
	m := startMonitor(t, c, "--config", config, "--cluster-name", "prod", "--window", "0",
		"--metrics-compat", "kafka_exporter", "--metrics-compat", "kafka-lag-exporter")

	scrape := m.awaitSeries(t, verdict("billing", "stopped"), `tidemark_group_consume_rate{group="billing"} 0`)
	// The other exporters' names are theirs to answer for.
	var own strings.Builder
	for line := range strings.Lines(scrape) {
		if !strings.Contains(line, "kafka_") {
			own.WriteString(line)
		}
	}
	harness.Program("promtool", "check", "metrics").WithStdin(own.String()).Output(t)

	server := startPrometheus(t, m.addr)
	for _, query := range []string{
		`tidemark_group_lag_offsets{group="billing"} == 6`,
		fmt.Sprintf(`tidemark_group_lag_offsets{group=%q} == 0`, odd),
		`kafka_consumergroup_lag_sum{consumergroup="billing"} == 6`,
		`kafka_consumergroup_group_max_lag_seconds{cluster_name="prod",group="billing"} > 3599`,
		`ALERTS{alertname="TidemarkGroupNotReading",group="billing"}`,
	} {
		server.awaitSeries(t, query)
	}

	alerts := "http://" + managerAddr + "/api/v2/alerts"
	awaitText(t, manager, alerts, `"alertname":"TidemarkGroupInTrouble"`, `"cluster":"prod"`, `"group":"billing"`, `"verdict":"stopped"`, `"team":"data"`, "6 unread records")
	commit(t, c, "billing", "orders", 10)
	awaitNoAlert(t, managerAddr, "TidemarkGroupInTrouble")
	awaitText(t, manager, alerts, `"alertname":"TidemarkRecordsSkipped"`) // no member made that commit
	c.Node(1).Kill(t)
	awaitText(t, manager, alerts, `"alertname":"TidemarkBlind"`)
}
