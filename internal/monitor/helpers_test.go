package monitor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/monitor/metrics"
	"example.com/tidemark/internal/monitor/monitortest"
)

type scene = monitortest.Scene

const orders = monitortest.Topic

// figures reads as "verdict [lag,unread,lost]".
func figures(g monitor.Group) string {
	numbers, _ := json.Marshal([]*int64{g.Lag, g.Unread, g.Lost})
	return fmt.Sprintf("%s %s", g.Verdict, numbers)
}

func expect(t testing.TB, g monitor.Group, want string) {
	t.Helper()
	if got := figures(g); got != want {
		t.Fatalf("group %q is %s, want %s: %s", g.Name, got, want, g.Reason)
	}
}

// expectAbout allows for the real time that a test takes, beside the time it skips.
func expectAbout[T ~float64](t testing.TB, what string, got *T, want, within float64) {
	t.Helper()
	if got == nil {
		t.Fatalf("%s is unknown, want about %v", what, want)
	} else if math.Abs(float64(*got)-want) > within {
		t.Fatalf("%s is %v, want about %v", what, *got, want)
	}
}

func expectText(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("no %q in:\n%s", want, got)
		}
	}
}

// events returns the timeline, oldest first.
func events(s *scene, group string) []history.Event {
	s.Helper()
	page, err := s.Monitor.Events(history.EventQuery{Group: &group})
	s.Must(err)
	slices.Reverse(page.Events)
	return page.Events
}

// expectTimeline takes verdicts by name, and other events as "kind" or "kind:offsets".
func expectTimeline(s *scene, group, want string) {
	s.Helper()
	var got []string
	for _, e := range events(s, group) {
		switch {
		case e.Verdict != nil:
			got = append(got, e.Verdict.String())
		case e.Offsets != nil:
			got = append(got, fmt.Sprintf("%s:%d", e.Kind, *e.Offsets))
		default:
			got = append(got, string(e.Kind))
		}
	}
	if strings.Join(got, " ") != want {
		s.Fatalf("the timeline of %q is %q, want %q", group, got, want)
	}
}

func scrape(s *scene) string {
	var out strings.Builder
	s.Must(metrics.Write(&out, metrics.Source{Snapshot: s.Monitor.Snapshot, Options: metrics.Options{Now: s.Now}}))
	return out.String()
}

// join adds a member that owns partitions and never commits. Its session outlasts
// the time that tests skip.
func join(s *scene, group string) *kgo.Client {
	s.Helper()
	assigned := make(chan struct{}, 100)
	client := s.Client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(orders), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(5*time.Minute), kgo.HeartbeatInterval(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { assigned <- struct{}{} }))
	<-assigned
	return client
}
