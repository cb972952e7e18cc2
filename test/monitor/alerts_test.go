package monitor_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	watch "example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/alert"
	"example.com/tidemark/test/harness"
)

type receiver struct {
	*httptest.Server
	requests atomic.Int32
}

func startReceiver(t *testing.T, status int) *receiver {
	r := new(receiver)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		r.requests.Add(1)
		w.WriteHeader(status)
	}))
	t.Cleanup(r.Close)
	return r
}

func TestTestAlertsReportsEachRoute(t *testing.T) {
	t.Parallel()
	manager, managerAddr := startAlertmanager(t)
	awaitText(t, manager, "http://"+managerAddr+"/-/ready", "OK")
	good, bad, notKafka := startReceiver(t, http.StatusAccepted), startReceiver(t, http.StatusForbidden), startReceiver(t, http.StatusOK)
	try := func(config string) harness.Result {
		return harness.Tidemark(t, "monitor", "--test-alerts", "-b", notKafka.Listener.Addr().String(), "--cluster-name", "prod",
			"--config", harness.WriteFile(t, "tidemark.yaml", config)).Run(t)
	}
	routes := fmt.Sprintf(`alerts:
- {type: alertmanager, url: 'http://%s'}
- {type: slack, url: '%s', groups: [none]}
- {type: pagerduty, url: '%[2]s', token: %s}
`, managerAddr, good.URL, strings.Repeat("k", 32))
	const accepted = "alertmanager (alertmanager): accepted\nslack (slack): accepted\npagerduty (pagerduty): accepted\n"

	if got := try(routes); got.ExitCode != 0 || got.Stdout != accepted || good.requests.Load() != 2 {
		t.Errorf("after %d requests: %s", good.requests.Load(), got)
	}
	awaitText(t, manager, "http://"+managerAddr+"/api/v2/alerts", `"alertname":"TidemarkTest"`, `"cluster":"prod"`)
	got := try(routes + fmt.Sprintf("- {name: ops, type: webhook, url: '%s/hush'}", bad.URL))
	if got.ExitCode != 1 || got.Stdout != accepted+"ops (webhook): failed: it answered 403 Forbidden\n" || !strings.Contains(got.Stderr, "1 of 4 routes failed") {
		t.Error(got)
	}
	if got := try("alerts: []"); got.ExitCode != 1 || !strings.Contains(got.Stderr, "no routes") {
		t.Error(got)
	}
}

// snapshots is a monitor whose samples the test makes up.
type snapshots chan *watch.Snapshot

func (snapshots) Snapshot() *watch.Snapshot { return new(watch.Snapshot) }

func (s snapshots) Next(ctx context.Context, _ *watch.Snapshot) (*watch.Snapshot, error) {
	select {
	case next := <-s:
		return next, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestAlertmanagerFiresAndResolvesWhateverOurClockSays(t *testing.T) {
	t.Parallel()
	manager, addr := startAlertmanager(t)
	awaitText(t, manager, "http://"+addr+"/-/ready", "OK")
	config, err := alert.LoadConfig(harness.WriteFile(t, "tidemark.yaml", fmt.Sprintf("alerts: [{type: alertmanager, url: 'http://%s', hold: 0}]", addr)), nil)
	must(t, err)
	for _, ahead := range []time.Duration{2 * time.Second, 10 * time.Minute, -3 * time.Hour} {
		t.Run(ahead.String(), func(t *testing.T) {
			now := func() time.Time { return time.Now().Add(ahead) }
			d, err := alert.New(config, alert.Options{Cluster: "prod", StateFile: filepath.Join(t.TempDir(), "alerts.json"), Warn: t.Logf, Now: now})
			must(t, err)
			samples, running := make(snapshots), new(sync.WaitGroup)
			running.Go(func() { d.Run(t.Context(), samples) })
			t.Cleanup(running.Wait)

			samples <- &watch.Snapshot{Seq: 1, At: now()}
			awaitText(t, manager, "http://"+addr+"/api/v2/alerts", "TidemarkBlind")
			samples <- &watch.Snapshot{Seq: 2, At: now(), Reachable: true}
			awaitNoAlert(t, addr, "TidemarkBlind")
		})
	}
}

func awaitNoAlert(t *testing.T, managerAddr, name string) {
	t.Helper()
	harness.EventuallyEqual(t, "the alert's end", "[]", func() string {
		page, _ := get("http://" + managerAddr + "/api/v2/alerts?filter=alertname%3D" + name)
		return strings.TrimSpace(page)
	})
}
