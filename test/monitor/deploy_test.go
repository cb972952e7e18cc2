package monitor_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/tidemark/test/harness"
)

func deployed(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", name))
	must(t, err)
	return data
}

// manifest has the fields, of all kinds, that say how the monitor is run and reached.
type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Endpoints []struct{ Path string }
		Triggers  []struct{ Metadata map[string]string }
		Template  struct {
			Spec struct {
				Containers []struct {
					Args      []string
					Startup   probe `yaml:"startupProbe"`
					Liveness  probe `yaml:"livenessProbe"`
					Readiness probe `yaml:"readinessProbe"`
				}
			}
		}
	}
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

func manifestsByKind(t *testing.T) map[string]manifest {
	all := map[string]manifest{}
	for _, name := range []string{"monitor.yaml", "servicemonitor.yaml", "keda-example.yaml"} {
		for documents := yaml.NewDecoder(bytes.NewReader(deployed(t, "kubernetes/"+name))); ; {
			var m manifest
			err := documents.Decode(&m)
			if errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
			all[m.Kind] = m
		}
	}
	return all
}

// getAs sends a request to addr that names another host.
func getAs(addr, host, path string, status int) ([]byte, error) {
	req, err := http.NewRequest(http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return nil, err
	}
	req.Host = host
	resp, err := scraper.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != status {
		err = fmt.Errorf("%s%s gave %d: %s", host, path, resp.StatusCode, body)
	}
	return body, err
}

func TestTheManifestsMonitorAnswersProbesScrapesAndKEDA(t *testing.T) {
	t.Parallel()
	c := harness.StartEmbedded(t, harness.Topic("orders", 1))
	produce(t, c, "orders", 0, 10, 10, time.Now())
	commit(t, c, "billing", "orders", 4)

	manifests, addr := manifestsByKind(t), harness.FreeAddr(t)
	container := manifests["Deployment"].Spec.Template.Spec.Containers[0]
	_, port, err := net.SplitHostPort(addr)
	must(t, err)
	swap := func(s, old, local string) string {
		if !strings.Contains(s, old) {
			t.Fatalf("no %s in %s", old, s)
		}
		return strings.Replace(s, old, local, 1)
	}
	config := harness.WriteFile(t, "tidemark.yaml", swap(manifests["ConfigMap"].Data["tidemark.yaml"], "kafka.kafka.svc:9092", c.Addr()))
	args := strings.Join(container.Args, "\n")
	args = swap(swap(swap(args, "/etc/tidemark/tidemark.yaml", config), "/var/lib/tidemark/monitor", t.TempDir()), ":9380", ":"+port)
	m := harness.Tidemark(t, strings.Split(args, "\n")...).WithArgs("--interval=250ms").Start(t)
	await := func(host, path string, status int) (body []byte) {
		m.Await(t, path, func() (err error) {
			body, err = getAs(addr, host, path, status)
			return err
		})
		return body
	}

	trigger := manifests["ScaledObject"].Spec.Triggers[0].Metadata
	target, err := url.Parse(trigger["url"])
	must(t, err)
	var backlog map[string]int64
	must(t, json.Unmarshal(await(target.Host, target.RequestURI(), http.StatusOK), &backlog))
	if backlog[trigger["valueLocation"]] != 6 {
		t.Errorf("KEDA would look for %s in %v", trigger["valueLocation"], backlog)
	}
	await("other.example.com", "/healthz", http.StatusForbidden)

	c.Node(1).Kill(t)
	await(target.Host, target.RequestURI(), http.StatusServiceUnavailable)
	for _, pod := range []string{"10.244.1.7:9380", "[fd00::7]:9380"} {
		for _, path := range []string{container.Startup.Get.Path, container.Liveness.Get.Path, container.Readiness.Get.Path, manifests["ServiceMonitor"].Spec.Endpoints[0].Path} {
			if _, err := getAs(addr, pod, path, http.StatusOK); err != nil || path == "" {
				t.Errorf("%q while Kafka is down: %v", path, err)
			}
		}
	}
}

// grafanaQueries returns those of the panels, and what the variables' label_values come to.
func grafanaQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	must(t, json.Unmarshal(deployed(t, "grafana/tidemark.json"), &dashboard))
	for i, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Fatalf("panel %d has no query", i)
		}
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if inner, ok := strings.CutPrefix(variable.Query, "label_values("); ok {
			comma := strings.LastIndex(inner, ",")
			queries = append(queries, fmt.Sprintf("count by (%s (%s)", inner[comma+1:], inner[:comma]))
		} else if variable.Type == "query" {
			t.Fatalf("cannot run %s", variable.Query)
		}
	}
	return queries
}

func TestEveryGrafanaQueryFindsSeries(t *testing.T) {
	t.Parallel()
	c := harness.StartEmbedded(t, harness.Topic("orders", 1))
	produce(t, c, "orders", 0, 10, 10, time.Now().Add(-time.Hour))
	commit(t, c, "billing", "orders", 4)
	receiver := startReceiver(t, http.StatusOK)

	// With one cluster, series have no label cluster, and Grafana's choice is All.
	for choice, clusters := range map[string][]string{".*": {"prod"}, "prod": {"prod", "test"}} {
		t.Run(strings.Join(clusters, "+"), func(t *testing.T) {
			t.Parallel()
			config := fmt.Sprintf("alerts: [{type: webhook, url: '%s'}]\nclusters:\n", receiver.URL)
			for _, name := range clusters {
				config += fmt.Sprintf("- {name: %s, bootstrap_servers: '%s'}\n", name, c.Addr())
			}
			addr := harness.FreeAddr(t)
			harness.Tidemark(t, "monitor", "--http", addr, "--data-dir", t.TempDir(), "--interval", "250ms", "--window", "0",
				"--config", harness.WriteFile(t, "tidemark.yaml", config)).Start(t)
			prometheus := startPrometheus(t, addr)
			fillIn := strings.NewReplacer("$cluster", choice, "$group", "billing", "$__rate_interval", "1m").Replace
			for _, query := range grafanaQueries(t) {
				if page := prometheus.awaitSeries(t, fillIn(query)); strings.Contains(query, "$cluster") && strings.Contains(page, `"cluster":"test"`) {
					t.Errorf("%s shows another cluster: %s", query, page)
				}
			}
			if len(clusters) > 1 {
				prometheus.awaitSeries(t, fillIn(`ALERTS{alertname="TidemarkGroupNotReading",cluster="$cluster",group="billing"}`))
			}
		})
	}
}
