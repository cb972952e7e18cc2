package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/monitortest"
)

// rig is a monitor, a dispatcher with one route, and its receiver.
type rig struct {
	*monitortest.Scene
	config Config
	opts   Options
	*Dispatcher

	mu       sync.Mutex
	statuses []int // the next answers
	requests []*http.Request
	bodies   []string
	warnings []string
}

func newRig(t *testing.T, kind, settings string, opts ...brokertest.Option) *rig {
	t.Parallel()
	r := &rig{Scene: monitortest.Embedded(t, opts...)}
	r.Scene.Options.Window = 0
	receiver := httptest.NewServer(http.HandlerFunc(r.receive))
	t.Cleanup(receiver.Close)
	var err error
	r.config, err = parseConfig(t, fmt.Sprintf("dashboard_url: http://dashboard.test/\nalerts: [{type: %s, url: '%s/%s', %s}]", kind, receiver.URL, secret, settings))
	must(t, err)
	r.opts = Options{Cluster: "prod", StateFile: filepath.Join(t.TempDir(), "alerts.json"), Now: r.Now, Warn: func(format string, args ...any) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
	}}
	r.restart()
	r.Produce(0, 100)
	return r
}

func (r *rig) receive(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	w.Header().Set("Date", r.Now().UTC().Format(http.TimeFormat))
	if len(r.statuses) > 0 {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(r.statuses[0])
		r.statuses = r.statuses[1:]
		return
	}
	r.requests, r.bodies = append(r.requests, req), append(r.bodies, string(body))
}

func (r *rig) answer(statuses ...int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.statuses = statuses
}

func (r *rig) restart() {
	r.Stop()
	var err error
	r.Dispatcher, err = New(r.config, r.opts)
	r.Must(err)
}

// after lets time pass, takes a sample, and returns what was then delivered.
func (r *rig) after(d time.Duration) []string {
	r.Advance(d)
	r.step(r.Sample())
	_ = r.flush(r.Context(), r.workers[0]) // a failure shows in what is not delivered
	r.mu.Lock()
	defer r.mu.Unlock()
	bodies := r.bodies
	r.bodies = nil
	return bodies
}

// expect takes a webhook's notices as "status alert group verdict", joined by commas.
func (r *rig) expect(d time.Duration, want string) (notices []notice) {
	r.Helper()
	var got []string
	for _, body := range r.after(d) {
		var payload struct{ Alerts []notice }
		r.Must(json.Unmarshal([]byte(body), &payload))
		for _, n := range payload.Alerts {
			line := n.Status + " " + n.Alert
			if n.Group != nil {
				line += " " + *n.Group
			}
			if n.Verdict != nil {
				line += " " + n.Verdict.String()
			}
			got, notices = append(got, line), append(notices, n)
		}
	}
	if strings.Join(got, ", ") != want {
		r.Fatalf("delivered %q, want %q", got, want)
	}
	return notices
}

func expectText(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("no %s in:\n%s", want, got)
		}
	}
}

func TestAnAlertIsHeldSentOnceAndResolved(t *testing.T) {
	r := newRig(t, webhook, "hold: 5m, groups: bill*, token: abc")
	r.Commit("billing", 10)
	r.Commit("billing-blip", 10)
	r.Commit("other", 10)
	r.expect(2*time.Minute, "")
	r.Read("billing-blip", 100)
	r.expect(3*time.Minute, "")
	r.restart()
	fired := r.expect(2*time.Minute, "firing group billing stopped")
	r.expect(time.Hour, "")
	r.restart()
	r.expect(time.Hour, "")

	r.Read("billing", 100)
	r.expect(0, "")
	r.Commit("billing", 10) // a relapse within the hold is the same alert
	r.expect(4*time.Minute, "")
	r.Read("billing", 100)
	r.expect(4*time.Minute, "")
	ended := r.expect(5*time.Minute, "resolved group billing stopped")
	r.restart()
	r.expect(time.Hour, "")
	if fired[0].ID != ended[0].ID || ended[0].Reason != "It is now ok. Nothing is unread." || r.requests[0].Header.Get("Authorization") != "Bearer abc" {
		t.Errorf("got %+v, then %+v", fired, ended)
	}
}

func TestAWorseVerdictIsNewsAndALossDoesNotWait(t *testing.T) {
	r := newRig(t, webhook, "hold: 10m")
	r.CreateTopic("short", "retention.ms", "3600000")
	r.ProduceTo("short", 0, 100)
	r.CommitTo("billing", "short", 30)
	r.expect(2*time.Minute, "")
	r.expect(10*time.Minute, "firing group billing stopped")
	r.expect(40*time.Minute, "firing group billing at_risk")
	r.Advance(20 * time.Minute)
	r.CommitTo("newcomer", "short", 0)
	r.expect(0, "firing group billing data_lost, firing group newcomer data_lost")
	r.CommitTo("billing", "short", 100)
	r.expect(0, "")
	expectText(t, r.expect(10*time.Minute, "resolved group billing data_lost")[0].Reason, "it has lost 70 offsets")
}

func TestBlindnessIsAnAlertAndResolvesNothing(t *testing.T) {
	r := newRig(t, webhook, "hold: 0")
	r.Commit("billing", 10)
	r.expect(2*time.Minute, "firing group billing stopped")
	r.Broker.Stop()
	r.expect(0, "firing blind")
	r.restart()
	r.expect(time.Hour, "")
	r.Broker.Restart()
	r.SampleUntil("recovery", func(s *monitor.Snapshot) bool { return s.Complete })
	r.expect(0, "resolved blind")
}

func TestAGroupThatIsPartlyUnreadableStaysFiring(t *testing.T) {
	r := newRig(t, webhook, "hold: 0")
	r.Commit("billing", 10)
	r.expect(2*time.Minute, "firing group billing stopped")
	r.Read("billing", 100)
	s := r.Sample()
	s.Groups[0].Unreadable = true
	r.step(s)
	r.expect(0, "firing partly_blind, resolved group billing stopped, resolved partly_blind")
}

func TestExpiryIsAnAlertAndNotARecovery(t *testing.T) {
	r := newRig(t, webhook, "hold: 1m", brokertest.WithSetting("offsets.retention.minutes", "60"))
	r.Commit("billing", 10)
	r.expect(2*time.Minute, "")
	r.expect(time.Minute, "firing group billing stopped")
	expectText(t, r.expect(2*time.Hour, "firing offsets_expired billing")[0].Reason, "expired, with a backlog of 90 offsets")
	r.restart()
	r.expect(time.Hour, "")
	r.Commit("billing", 100)
	r.expect(0, "")
	r.expect(time.Minute, "resolved group billing stopped, resolved offsets_expired billing")
}

func TestExpiryOnOneOfTwoTopicsIsNoRecoveryEither(t *testing.T) {
	r := newRig(t, webhook, "hold: 0", brokertest.WithSetting("offsets.retention.minutes", "1200"))
	r.CreateTopic("audit")
	r.Commit("billing", 10)
	after := func(d time.Duration, want string) []notice {
		t.Helper()
		r.CommitTo("billing", "audit", 0)
		return r.expect(d, want)
	}
	after(11*time.Hour, "firing group billing stopped")
	after(11*time.Hour, "firing offsets_expired billing")
	after(13*time.Hour, "")
	ended := after(13*time.Hour, "resolved group billing stopped, resolved offsets_expired billing")
	expectText(t, ended[1].Reason, "were not restored")
}

func TestNewsWaitsForTheReceiverEvenAcrossARestart(t *testing.T) {
	r := newRig(t, webhook, "hold: 0")
	r.answer(http.StatusServiceUnavailable, http.StatusFound, http.StatusUnauthorized)
	r.Commit("billing", 10)
	r.expect(2*time.Minute, "")
	r.Read("billing", 100)
	r.expect(0, "")
	if got := r.Deliveries()[0]; got != (Delivery{Route: "webhook", Waiting: 2, Failures: 2}) {
		t.Errorf("got %+v", got)
	}
	r.restart()
	r.expect(0, "")
	r.expect(0, "firing group billing stopped, resolved group billing stopped")

	r.answer(http.StatusBadRequest)
	r.Commit("billing", 10)
	r.expect(0, "")
	r.Read("billing", 100)
	r.expect(0, "resolved group billing stopped")
	expectText(t, r.warnings[0], "will never accept 1 alert")
	if got := r.Deliveries()[0].Dropped; got != 1 {
		t.Errorf("%d alerts are counted as dropped, want 1", got)
	}
}

func TestRunRetriesByItself(t *testing.T) {
	r := newRig(t, webhook, "hold: 0")
	r.answer(http.StatusTooManyRequests)
	r.Commit("billing", 10)
	r.Advance(2 * time.Minute)
	r.Sample()
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { r.Run(ctx, r.Monitor) })
	r.SampleUntil("the delivery", func(*monitor.Snapshot) bool { return r.Deliveries()[0] == Delivery{Route: "webhook", Failures: 1} })
	cancel()
	wg.Wait()
	expectText(t, strings.Join(r.bodies, ""), `"cluster":"prod"`, `"url":"http://dashboard.test/group?name=billing"`)
	expectText(t, r.warnings[0], `route "webhook"`, "429 Too Many Requests")
}

func TestAFailureDoesNotShowTheURL(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer receiver.Close()
	d, err := New(Config{}, Options{})
	must(t, err)
	err = d.send(t.Context(), &route{url: strings.Replace(receiver.URL, "//", "//hush:hush@", 1) + "/" + secret}, nil)
	if err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
}

func TestNamesStayTextInSlack(t *testing.T) {
	r := newRig(t, slack, "hold: 0")
	r.Commit("<!channel> *a*|b", 10)
	var got struct {
		Text   string
		Blocks []struct {
			Text     struct{ Type, Text string }
			Elements []struct{ Text string }
		}
	}
	must(t, json.Unmarshal([]byte(r.after(2 * time.Minute)[0]), &got))
	expectText(t, got.Text, "Warning: [prod] Group &lt;!channel&gt; *a*|b: stopped")
	expectText(t, got.Blocks[0].Text.Type+" "+got.Blocks[0].Text.Text, "plain_text ", "<!channel> *a*|b", "90 unread records")
	expectText(t, got.Blocks[1].Elements[0].Text, "<http://dashboard.test/group?name=%3C%21channel%3E+%2Aa%2A%7Cb|")
}

func TestAlertmanagerHearsOfWhatIsFiringAgainAndAgain(t *testing.T) {
	r := newRig(t, alertmanager, "hold: 0, labels: {team: data}")
	expect := func(d time.Duration, want string) {
		t.Helper()
		var got []string
		for _, body := range r.after(d) {
			var alerts []postableAlert
			must(t, json.Unmarshal([]byte(body), &alerts))
			for _, a := range alerts {
				got = append(got, fmt.Sprintf("%s %s %t", a.Labels["team"], a.Labels["verdict"], a.EndsAt.After(r.Now())))
			}
		}
		if strings.Join(got, ", ") != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	r.Commit("billing", 10)
	expect(2*time.Minute, "data stopped true, data stopped true")
	expect(time.Minute, "data stopped true")
	r.Commit("billing", 500)
	expect(0, "data stopped false, data past_end true, data past_end true")
	r.Commit("billing", 100)
	expect(0, "data past_end false")
	expectText(t, r.requests[0].URL.Path, secret+"/api/v2/alerts")
}

func TestStateFiles(t *testing.T) {
	r := newRig(t, webhook, "hold: 0")
	fixture, err := os.ReadFile("testdata/state-v1.json")
	must(t, err)
	must(t, os.WriteFile(r.opts.StateFile, fixture, 0o600))
	r.restart()
	r.Commit("a b", 10)
	r.expect(2*time.Minute, "firing blind")

	for content, want := range map[string]string{`{"version":2,"routes":1}`: "version 2", `{"version":1,"rou`: "damaged", `{"version":1,"routes":{"a":null}}`: "damaged"} {
		must(t, os.WriteFile(r.opts.StateFile, []byte(content), 0o600))
		_, err := New(r.config, r.opts)
		expectText(t, fmt.Sprint(err), want)
	}
}

func TestAnAlertFiresAfterTheClockIsPutRight(t *testing.T) {
	r := newRig(t, webhook, "hold: 5m")
	var ahead atomic.Int64
	r.Scene.Options.Now = func() time.Time { return r.Scene.Now().Add(time.Duration(ahead.Load())) }
	r.Commit("billing", 10)
	ahead.Store(int64(24 * time.Hour))
	r.expect(2*time.Minute, "")
	r.restart()
	ahead.Store(0)
	r.expect(0, "")
	r.expect(6*time.Minute, "firing group billing stopped")
}

func TestRemovingARouteWarnsOfTheAlertsThatItLeavesOpen(t *testing.T) {
	r := newRig(t, webhook, "hold: 0")
	r.Commit("billing", 10)
	r.expect(2*time.Minute, "firing group billing stopped")
	r.config.routes[0].name = "renamed"
	r.restart()
	expectText(t, strings.Join(r.warnings, "\n"), `route "webhook" no longer exists`, "the end of 1 alert")
}
