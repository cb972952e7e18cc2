package service_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/monitor/metrics"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/service"
	"example.com/tidemark/internal/monitor/web/webtest"
)

// lines collects what is written to it, a write at a time.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

// await skips lines until one holds every part.
func (l lines) await(t *testing.T, parts ...string) {
	t.Helper()
	var skipped []string
	for deadline := time.After(2 * time.Minute); ; {
		select {
		case line := <-l:
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				return
			}
			skipped = append(skipped, line)
		case <-deadline:
			t.Fatalf("no line holds %q among %q", parts, skipped)
		}
	}
}

func writeConfig(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "tidemark.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOneTroubleReachesThePageTheMetricsAndTheAlerts(t *testing.T) {
	t.Parallel()
	kafka, alerts := monitortest.Embedded(t), make(lines, 100)
	kafka.Produce(0, 10)
	kafka.Commit("billing", 4)
	kafka.Advance(time.Hour)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the wait below
		alerts <- string(body)
	}))
	t.Cleanup(receiver.Close)

	opts := webtest.Options(kafka)
	opts.Clusters[0].Name, opts.Clusters[0].Monitor.Window = "prod", 0
	opts.Dialects = []metrics.Dialect{metrics.KafkaExporter, metrics.KafkaLagExporter}
	opts.ConfigFile = writeConfig(t, "alerts:\n- {name: pager, type: webhook, url_env: PAGER_URL, hold: 0s}\n")
	opts.Getenv = func(name string) string { return map[string]string{"PAGER_URL": receiver.URL}[name] }
	site, _ := webtest.Serve(t, opts)

	alerts.await(t, `"billing"`, `"stopped"`, `"prod"`)
	site.Want(site.Get("/"), 200, ">prod<", ">stopped<")
	site.Want(site.Get("/metrics"), 200, `cluster_name="prod"`, `route="pager"`, `kafka_topic_partitions{topic="orders"} 3`)
}

func TestTheLogTellsOfAnOutageAndItsEnd(t *testing.T) {
	t.Parallel()
	kafka, log := monitortest.Embedded(t), make(lines, 100)
	kafka.Commit("billing", 0)
	kafka.Options.Timeout = 2 * time.Second
	opts := webtest.Options(kafka)
	opts.Log, opts.ConfigFile = log, writeConfig(t, "alerts: []\n")
	site, _ := webtest.Serve(t, opts)
	log.await(t, "warning: ", "no alert will be sent")
	site.Await("/readyz", 200)
	kafka.Broker.Stop()
	log.await(t, "warning: the monitor is blind")
	kafka.Broker.Restart()
	log.await(t, "can read the whole cluster again: 1 group.")
}

func TestStoppingOrFailingToStartReleasesTheDataDirectory(t *testing.T) {
	t.Parallel()
	opts := webtest.Options(monitortest.Embedded(t))
	site, stop := webtest.Serve(t, opts)
	site.Await("/readyz", 200)
	if _, err := service.New(opts); err == nil {
		t.Fatal("two services share one history")
	}
	stop()

	busy := httptest.NewServer(http.NotFoundHandler())
	defer busy.Close()
	clashing := opts
	clashing.HTTP.Address = busy.Listener.Addr().String()
	if _, err := service.New(clashing); err == nil || !strings.Contains(err.Error(), "cannot listen") {
		t.Fatalf("an address in use gave %v", err)
	}
	site, _ = webtest.Serve(t, opts)
	site.Await("/readyz", 200)
}

func TestAMonitorThatFailsStopsTheServer(t *testing.T) {
	t.Parallel()
	opts := webtest.Options(monitortest.Embedded(t))
	s, err := service.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	// The history is created once the cluster's id is known, which a file in place of its directory prevents.
	if err := errors.Join(os.RemoveAll(opts.DataDir), os.WriteFile(opts.DataDir, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if err := s.Run(ctx); err == nil || ctx.Err() != nil {
		t.Fatalf("Run gave %v, and its context %v", err, ctx.Err())
	}
}
