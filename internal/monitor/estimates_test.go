package monitor_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/monitortest"
)

func forbidRecords(s *scene) *kfake.FaultHandle {
	return s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
}

func TestAnIdleHourThenABurst(t *testing.T) {
	t.Parallel()
	for name, readable := range map[string]bool{"read": true, "estimated": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := monitortest.Fake(t)
			if !readable {
				forbidRecords(s)
			}
			s.Produce(0, 10)
			s.Commit("billing", 5)
			s.Sample()
			s.Commit("billing", 10)
			for range 6 {
				s.Advance(10 * time.Minute)
				s.Sample()
			}
			s.Produce(0, 1000)
			s.Sample()
			s.Advance(30 * time.Second)
			for range 2 {
				g := s.Group("billing")
				if expectAbout(t, "time lag", g.TimeLag, 37, 8); g.TimeLagExact != readable || g.Verdict != lag.OK {
					t.Fatalf("got %+v", g)
				}
				s.Stop()
			}
		})
	}
}

func TestTimeLagIsEstimatedFromTheGrowthOfTheLog(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	forbidRecords(s)
	s.Produce(0, 10)
	s.Commit("billing", 0)
	var producedAt []time.Time
	for i := range 90 { // more than the marks that are kept, at an uneven pace
		s.Sample()
		s.Advance(20 * time.Second)
		if i < 30 || i >= 60 {
			s.Produce(0, 10)
			producedAt = append(producedAt, s.Now())
		}
	}
	for _, batch := range []int{3, 29, 30, 55} {
		s.Commit("billing", int64(15+10*batch))
		expectAbout(t, "time lag", s.Group("billing").TimeLag, s.Now().Sub(producedAt[batch]).Seconds(), 30)
	}
}

func TestForbiddenRecordsLeaveUnreadUnknown(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Produce(0, 10)
	s.Commit("billing", 4)
	s.Commit("marker", 9)
	forbidden := forbidRecords(s)
	s.Sample()
	s.Advance(2 * time.Minute)
	g := s.Group("billing")
	if r := g.Rows[0]; g.Verdict != lag.Stopped || *r.Lag != 6 || r.Unread != nil || r.TimeLagExact || g.UnreadExact {
		t.Fatalf("got %+v", g)
	}
	expectText(t, *g.Rows[0].Error, "TOPIC_AUTHORIZATION_FAILED")
	expectText(t, strings.Join(s.Monitor.Snapshot().Errors, "\n"), "cannot read the records of")
	if one := s.Group("marker"); one.Verdict != lag.Unknown || one.Rows[0].TimeLag != nil || one.Unreadable {
		t.Errorf("one offset, which may be a marker: %+v", one)
	}

	forbidden.Remove()
	s.Advance(time.Minute)
	expect(t, s.Group("billing"), "stopped [6,6,0]")
}

func TestExpiryIsEstimatedWhenTheOffsetsTopicIsHidden(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t, kfake.BrokerConfigs(map[string]string{"offsets.retention.minutes": "600"})) // it has no such topic
	s.Produce(0, 10)
	s.Commit("billing", 9)
	if g := s.Group("billing"); g.OffsetsExpireAt != nil || g.Verdict != lag.OK {
		t.Fatalf("a group never seen active: %+v", g)
	}
	expectText(t, strings.Join(s.Monitor.Snapshot().Errors, "\n"), `cannot tell when offsets expire for group "billing"`)
	s.Commit("billing", 10)
	committed := s.Now()
	s.Sample()
	s.Stop()

	s.Advance(8 * time.Hour)
	g := s.Group("billing")
	expect(t, g, "expiring [0,0,0]")
	if expectText(t, g.Reason, "an estimate"); g.OffsetsExpireExact || g.OffsetsExpireAt.Sub(committed.Add(10*time.Hour)).Abs() > time.Minute {
		t.Errorf("got %+v", g)
	}
	s.Advance(4 * time.Hour)
	if g := s.Group("billing"); g.OffsetsExpireAt != nil {
		t.Errorf("an estimate that the broker has disproved: %v", g.OffsetsExpireAt)
	}
}

func TestExpiryFollowsACommitThatChangesNothing(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.Commit("billing", 0)
	first := s.Group("billing")
	s.Advance(time.Hour)
	s.Commit("billing", 0)
	second := s.Group("billing")
	if moved := second.OffsetsExpireAt.Sub(*first.OffsetsExpireAt); !first.OffsetsExpireExact || !second.OffsetsExpireExact || moved < time.Hour {
		t.Errorf("it moved by %v: %+v", moved, second)
	}
	if remembered := s.Group("billing"); !remembered.OffsetsExpireAt.Equal(*second.OffsetsExpireAt) || !remembered.OffsetsExpireExact {
		t.Errorf("got %+v", remembered)
	}
}
