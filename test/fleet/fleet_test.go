// Package fleet_test runs healthy and sick consumers side by side on Apache Kafka, under a real
// monitor. No healthy one may alert after its warm-up, and every sick one must, for the right cause.
package fleet_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tidemark/test/harness"
)

var (
	full        = flag.Bool("full", false, "run every client for 15 minutes, on the default settings")
	everyClient = flag.Bool("every-client", false, "run Kafka Streams and Connect in the time-scaled fleet too")
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Setting("transaction.max.timeout.ms", "3600000"),
		harness.Setting("group.consumer.heartbeat.interval.ms", "1000"), harness.Setting("group.consumer.min.heartbeat.interval.ms", "1000"))
}

// finding is a group's verdict, or an alert about it.
type finding struct {
	Group, Verdict, Cause, Reason, Alert, Status string
	Ignored                                      bool

	at time.Duration
}

// logbook is what the monitor has said of each group.
type logbook struct {
	began time.Time

	mu               sync.Mutex
	verdicts, alerts map[string][]finding
}

func (l *logbook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var payload struct{ Alerts []finding }
	if err := json.NewDecoder(r.Body).Decode(&payload); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range payload.Alerts {
		a.at = time.Since(l.began).Round(time.Second)
		l.alerts[a.Group] = append(l.alerts[a.Group], a)
	}
}

// sample notes each change of verdict, and keeps the latest reason.
func (l *logbook) sample(addr string) error {
	resp, err := http.Get("http://" + addr + "/api/v1/groups")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var report struct{ Groups []finding }
	err = json.NewDecoder(resp.Body).Decode(&report)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range report.Groups {
		seen := l.verdicts[g.Group]
		if g.at = time.Since(l.began).Round(time.Second); len(seen) > 0 && seen[len(seen)-1].Verdict == g.Verdict {
			g.at, seen = seen[len(seen)-1].at, seen[:len(seen)-1]
		}
		l.verdicts[g.Group] = append(seen, g)
	}
	return err
}

// fault says what is wrong with what the monitor made of a workload, if anything.
func (l *logbook) fault(w workload) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	verdicts, alerts := l.verdicts[w.name], l.alerts[w.name]
	if len(verdicts) == 0 {
		return "it was never judged"
	}
	last := verdicts[len(verdicts)-1]
	if w.healthy() {
		for _, a := range alerts {
			ended := func(b finding) bool { return b.Alert == a.Alert && b.Status == "resolved" }
			if a.Status == "firing" && (a.at > w.warmUp || !slices.ContainsFunc(alerts, ended)) {
				return "a false alarm: " + a.Reason
			}
			if strings.Contains(a.Reason, "skipped") {
				return "it skipped nothing: " + a.Reason
			}
		}
		if last.Verdict != "ok" && last.Verdict != "behind" && !last.Ignored {
			return "it ended as " + last.Verdict
		}
		return ""
	}
	switch {
	case !slices.ContainsFunc(alerts, func(a finding) bool { return a.Status == "firing" && regexp.MustCompile(w.says).MatchString(a.Reason) }):
		return fmt.Sprintf("no alert matches %q", w.says)
	case slices.ContainsFunc(alerts, func(a finding) bool { return a.Alert == "group" && a.Status == "resolved" }):
		return "its alert was resolved"
	case last.Verdict != w.verdict || last.Cause != w.cause:
		return fmt.Sprintf("it ended as %s (%s), not %s (%s)", last.Verdict, last.Cause, w.verdict, w.cause)
	}
	return ""
}

func (l *logbook) story(w workload) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var out strings.Builder
	fmt.Fprintf(&out, "%s (%s, healthy: %t)\n  verdicts:", w.name, w.client, w.healthy())
	for _, v := range l.verdicts[w.name] {
		fmt.Fprintf(&out, " %s@%s", v.Verdict, v.at)
	}
	for _, a := range l.alerts[w.name] {
		fmt.Fprintf(&out, "\n  %s %s %s@%s: %s", a.Status, a.Alert, a.Verdict, a.at, a.Reason)
	}
	return out.String()
}

func startMonitor(t *testing.T, kafka *harness.Cluster, fleet []workload, p pace) (book *logbook, addr string) {
	monitor := kafka.Tidemark(t, "monitor")
	book, addr = &logbook{began: time.Now(), verdicts: map[string][]finding{}, alerts: map[string][]finding{}}, harness.FreeAddr(t)
	receiver := httptest.NewServer(book)
	t.Cleanup(receiver.Close)
	var config strings.Builder
	fmt.Fprintf(&config, "alerts: [{type: webhook, url: %q, hold: %s}]\ngroups:\n", receiver.URL, p.hold)
	for _, w := range fleet {
		if w.entry != "" {
			fmt.Fprintf(&config, "  - {match: %s, %s}\n", w.name, w.entry)
		}
	}
	monitor.WithArgs("--http", addr, "--data-dir", t.TempDir(), "--config", harness.WriteFile(t, "tidemark.yaml", config.String()),
		"--interval", p.interval.String(), "--max-time-lag", p.maxTimeLag.String(), "--window", p.window.String()).
		Start(t).AwaitOutput(t, "Dashboard on")
	return book, addr
}

func TestOnlySickConsumersAlertAndForTheRightCause(t *testing.T) {
	p := scaled
	if *full {
		p = lifelike
	}
	fleet := slices.DeleteFunc(slices.Concat(healthyWorkloads(p), sickWorkloads(p)), func(w workload) bool {
		return !*full && !*everyClient && (w.client == streams || w.client == connect)
	})
	harness.Binary(t) // built now, so that the workloads do not run unwatched meanwhile
	kafka := harness.SharedKafka(t)
	fill(t, kafka, fleet)
	startClients(t, kafka, fleet, p)
	book, addr := startMonitor(t, kafka, fleet, p)

	// A busy machine gets more time to find the faults. A false alarm is not undone by that.
	tick := time.NewTicker(p.interval / 2)
	defer tick.Stop()
	for range tick.C {
		must(t, book.sample(addr))
		ran := time.Since(book.began)
		if ran > p.least+time.Minute || ran > p.least && !slices.ContainsFunc(fleet, func(w workload) bool { return book.fault(w) != "" }) {
			break
		}
	}
	for _, w := range fleet {
		t.Log(book.story(w))
		if fault := book.fault(w); fault != "" {
			t.Errorf("%s: %s", w.name, fault)
		}
	}
}
