package alert

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
)

const routingKey = "0123456789abcdef0123456789abcdef"

// storm is a dispatcher that is fed made-up snapshots, and its receiver.
type storm struct {
	*testing.T
	*Dispatcher
	config Config

	mu     sync.Mutex
	refuse func(body string) (status int) // 0 accepts
	bodies []string
}

func newStorm(t *testing.T, kind string) *storm {
	t.Parallel()
	s := &storm{T: t, refuse: func(string) int { return 0 }}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails to decode
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(body) >= 1<<20 || kind == pagerDuty && r.Header.Get("Authorization") != "" {
			t.Errorf("a request of %d bytes, with %v", len(body), r.Header)
		}
		if status := s.refuse(string(body)); status != 0 {
			w.WriteHeader(status)
		} else {
			s.bodies = append(s.bodies, string(body))
		}
	}))
	t.Cleanup(receiver.Close)
	var err error
	s.config, err = parseConfig(t, fmt.Sprintf("dashboard_url: http://dashboard.test\nalerts: [{type: %s, url: '%s', token: %s, hold: 0, labels: {team: data}}]", kind, receiver.URL, routingKey))
	must(t, err)
	s.Dispatcher, err = New(s.config, Options{Cluster: "prod", StateFile: filepath.Join(t.TempDir(), "alerts.json"), Now: time.Now, Warn: t.Logf})
	must(t, err)
	return s
}

func (s *storm) refusing(refuse func(body string) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = refuse
}

func groups(n int, prefix string, verdict lag.Verdict) []*monitor.Group {
	all := make([]*monitor.Group, n)
	for i := range all {
		all[i] = &monitor.Group{Group: lag.Group{Name: fmt.Sprintf("%s%04d", prefix, i), Verdict: verdict, Reason: "The oldest of 90 unread records has waited 7m."}}
	}
	return all
}

// show takes in a snapshot of just these groups, and returns what was then delivered.
func (s *storm) show(groups ...[]*monitor.Group) []string {
	s.step(&monitor.Snapshot{At: time.Now(), Reachable: true, Groups: slices.Concat(groups...)})
	return s.delivered()
}

func (s *storm) delivered() (bodies []string) {
	_ = s.flush(s.Context(), s.workers[0]) // a failure shows in what is not delivered
	s.mu.Lock()
	defer s.mu.Unlock()
	bodies, s.bodies = s.bodies, nil
	return bodies
}

func (s *storm) want(bodies []string, part string, times, waiting int, dropped uint64) {
	s.Helper()
	if got, route := strings.Count(strings.Join(bodies, ""), part), s.Deliveries()[0]; got != times || route.Waiting != waiting || route.Dropped != dropped {
		s.Fatalf("%s came %d times, with %+v; want %d times, %d waiting and %d dropped", part, got, route, times, waiting, dropped)
	}
}

func TestSixThousandGroupsStopAtOnce(t *testing.T) {
	s := newStorm(t, webhook)
	bodies := s.show(groups(6000, "g", lag.Stopped))
	s.want(bodies, `"status":"firing"`, 6000, 0, 0)
	s.want(bodies, `"group":"g0000"`, 1, 0, 0)
	s.want(s.show(), `"status":"resolved"`, 6000, 0, 0)
}

func TestAStormOutlastsThrottlingAndARestart(t *testing.T) {
	s, requests := newStorm(t, webhook), 0
	s.refusing(func(string) int {
		if requests++; requests == 4 {
			return http.StatusTooManyRequests
		}
		return 0
	})
	s.want(s.show(groups(6000, "g", lag.Stopped)), `"firing"`, 300, 5700, 0)
	var err error
	s.Dispatcher, err = New(s.config, s.Options)
	must(t, err)
	s.want(s.delivered(), `"firing"`, 5700, 0, 0)
}

func TestOnlyAFailingReceiverLosesTheOldest(t *testing.T) {
	s := newStorm(t, slack)
	fill := func() {
		for i := range mostWaiting + 7 {
			s.workers[0].post(notice{ID: fmt.Sprint(i), Alert: expiredAlert, Group: new(fmt.Sprint(i))})
		}
	}
	fill()
	s.want(s.delivered(), "groups: offsets_expired", 2, 0, 0)
	s.refusing(func(string) int { return http.StatusBadGateway })
	fill()
	s.want(s.delivered(), "groups", 0, mostWaiting, 7)
}

func TestARefusedNoticeCostsNoOther(t *testing.T) {
	s := newStorm(t, webhook)
	s.refusing(func(body string) int {
		switch {
		case len(body) > 8000:
			return http.StatusRequestEntityTooLarge
		case strings.Contains(body, "g0130"):
			return http.StatusBadRequest
		}
		return 0
	})
	s.want(s.show(groups(150, "g", lag.Stopped)), `"firing"`, 149, 0, 1)
}

func TestTheLongestNamesStillFitInRequests(t *testing.T) {
	s := newStorm(t, webhook)
	s.want(s.show(groups(20, strings.Repeat("x", 32000), lag.Stopped)), `"firing"`, 20, 0, 0)
}

func TestRemindersComeInBatches(t *testing.T) {
	s := newStorm(t, alertmanager)
	s.want(s.show(groups(4000, "g", lag.Stopped)), `"startsAt"`, 2*4000, 0, 0)
	s.want(s.delivered(), `"startsAt"`, 4000, 0, 0)
}

func TestAStormReachesSlackAsOneSummary(t *testing.T) {
	s := newStorm(t, slack)
	s.want(s.show(groups(mostInFull, "old", lag.Stuck)), "Open the dashboard", mostInFull, 0, 0)
	bodies := s.show(groups(6000, "g", lag.Stopped), groups(2, "<!here>", lag.DataLost))
	s.want(bodies, `"blocks"`, 1, 0, 0)
	var got struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	must(t, json.Unmarshal([]byte(bodies[0]), &got))
	expectText(t, got.Text, "🔴 Critical: [prod] 2 groups: data_lost\n🟠 Warning: [prod] 6,000 groups: stopped\n🟢 Resolved: [prod] 20 groups: stuck")
	expectText(t, got.Blocks[0].Text.Type+" "+got.Blocks[0].Text.Text, "plain_text ", "<!here>0000, <!here>0001\n")
	expectText(t, got.Blocks[1].Text.Text, "g0007 and 5,992 more\ng0000: The oldest of 90")
}

func TestPagerDutyPagesAgainWhenAWarningTurnsCritical(t *testing.T) {
	s := newStorm(t, pagerDuty)
	name := strings.Repeat("ö", 16000)
	bodies := slices.Concat(s.show(groups(1, name, lag.Stopped)), s.show(groups(1, name, lag.Stuck)), s.show(groups(1, name, lag.AtRisk)), s.show())
	var story []string
	keys := map[string]int{}
	for _, body := range bodies {
		var e struct {
			Key     string `json:"routing_key"`
			Action  string `json:"event_action"`
			Dedup   string `json:"dedup_key"`
			Payload struct {
				Summary, Source, Severity, Class string
				Details                          map[string]string `json:"custom_details"`
			}
		}
		must(t, json.Unmarshal([]byte(body), &e))
		if keys[e.Dedup] == 0 {
			keys[e.Dedup] = len(keys) + 1
		}
		p := e.Payload
		story = append(story, strings.TrimSpace(fmt.Sprintln(e.Action, keys[e.Dedup], p.Source, p.Severity, p.Class, p.Details["team"])))
		if e.Key != routingKey || len(e.Dedup) > 255 || len(body) > 512_000 || utf8.RuneCountInString(p.Summary) > 1024 || !strings.HasSuffix(p.Summary, p.Class) {
			t.Errorf("PagerDuty would refuse %+v", e)
		}
	}
	want := []string{"trigger 1 prod warning stopped data", "trigger 1 prod warning stuck data", "trigger 2 prod critical at_risk data", "resolve 1", "resolve 2"}
	if !slices.Equal(story, want) {
		t.Errorf("got %q, want %q", story, want)
	}
}

func TestTimesFollowAlertmanagersClock(t *testing.T) {
	for _, ahead := range []time.Duration{2 * time.Second, 3 * time.Hour, -3 * time.Hour} {
		t.Run(ahead.String(), func(t *testing.T) {
			s := newStorm(t, alertmanager)
			s.Now = func() time.Time { return time.Now().Add(ahead) }
			isFiring := func(groups []*monitor.Group) bool {
				s.step(&monitor.Snapshot{At: s.Now(), Reachable: true, Groups: groups})
				bodies := s.delivered()
				var alerts []postableAlert
				must(t, json.Unmarshal([]byte(bodies[len(bodies)-1]), &alerts))
				if alerts[0].EndsAt.Before(alerts[0].StartsAt) {
					t.Errorf("it ends before it starts: %+v", alerts[0])
				}
				return alerts[0].EndsAt.After(time.Now())
			}
			if !isFiring(groups(1, "g", lag.Stopped)) || isFiring(nil) {
				t.Error("by Alertmanager's clock, the alert did not fire and then end")
			}
		})
	}
}

func TestARefusedNoticeDoesNotBreakAStormIntoSingleMessages(t *testing.T) {
	s := newStorm(t, slack)
	s.refusing(func(body string) int {
		if strings.Contains(body, "g0000") {
			return http.StatusBadRequest
		}
		return 0
	})
	if bodies := s.show(groups(6000, "g", lag.Stopped)); len(bodies) > 15 || s.Deliveries()[0] != (Delivery{Route: slack, Failures: 1, Dropped: 1}) {
		t.Errorf("%d messages, with %+v", len(bodies), s.Deliveries())
	}
}
