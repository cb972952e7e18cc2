package lag_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/present"
)

// shared makes a share group that has acknowledged some offsets beyond its start offset.
func shared(acknowledged int32) change {
	return func(g *lag.GroupState, p *lag.Position) {
		g.Type, g.ProtocolType, p.Acknowledged = "share", "share", acknowledged
		g.OffsetRetention = time.Minute
	}
}

func TestShareGroupsAreJudgedByWhatIsNotAcknowledged(t *testing.T) {
	longer := log(func(l *lag.Log) { l.LastStable, l.HighWatermark = 1400, 1400 })
	left := backlog(lag.Backlog{Count: 1200, CountExact: true, Oldest: lag.TimestampOf(now.Add(-time.Hour)), OldestExact: true})
	trimmed := log(func(l *lag.Log) { l.Start = 600 })
	for _, c := range []struct {
		name   string
		group  lag.GroupState
		want   string // verdict [lag, unread, lost, time lag]
		exact  bool   // the time lag
		reason string
	}{
		{"stopped", group(longer, left, shared(100)), "stopped [1200,1200,0,3600]", false, "has waited about 1h, and the group has no members"},
		{"stopped since a reset", group(waited(time.Hour), shared(0)), "stopped [900,900,0,3600]", true, "no members"},
		{"live", group(owned, shared(0)), "ok [900,900,0,1]", true, ""},
		{"at rest, with a trailing start offset", group(owned, waited(day), shared(900)), "ok [0,0,0,0]", true, "Nothing is unread"},
		{"retention took acknowledged records", group(trimmed, shared(900)), "ok [0,0,0,0]", true, ""},
		{"retention took others", group(trimmed, backlog(lag.Backlog{Count: 400, Oldest: lag.TimestampOf(now)}), shared(100)), "data_lost [800,400,400,0]", false, "at least 400 offsets"},
		{"before Kafka 4.2", group(trimmed, shared(lag.NotTold)), "unknown [null,null,null,null]", false, "from 4.2"},
	} {
		got := evaluate(nil, c.group).Groups[0]
		if figures(got) != c.want || got.TimeLagExact != c.exact || !strings.Contains(got.Reason, c.reason) || len(got.Members) != len(c.group.Members) {
			t.Errorf("%s: got %s, exact: %t, %q; want %s, %q", c.name, figures(got), got.TimeLagExact, got.Reason, c.want, c.reason)
		}
		if clocks := c.group.ExpiryClocks(); len(clocks) > 0 {
			t.Errorf("%s: its offsets expire by %v", c.name, clocks)
		}
	}
}

func TestAStuckShareGroupIsNotToldToSkip(t *testing.T) {
	before := group(owned, waited(time.Hour), shared(0))
	before.ReadAt = now.Add(-time.Minute)
	got := evaluate(&before, group(owned, waited(time.Hour), shared(0))).Groups[0]
	if steps := present.Advise(&got, present.Target{}); got.Verdict != lag.Stuck || len(steps) != 1 || !strings.Contains(steps[0].Command, "peek") {
		t.Errorf("got %s, and the advice %v", got.Verdict, steps)
	}
}

func TestAShareGroupIsNeverSaidToCommit(t *testing.T) {
	late, earlier := waited(time.Hour), readAt(-time.Minute)
	for want, readings := range map[lag.Verdict][2]lag.GroupState{
		lag.Stopped:     {group(late, earlier), group(late)},
		lag.Stuck:       {group(late, owned, earlier), group(late, owned)},
		lag.Behind:      {group(late, owned, earlier, committed(50)), group(late, owned)},
		lag.PastEnd:     {group(earlier), group(committed(2000))},
		lag.Uncommitted: {group(earlier), group(committed(lag.NoCommit))},
	} {
		for i := range readings {
			shared(0)(&readings[i], &readings[i].Positions[0])
		}
		got := evaluate(&readings[0], readings[1]).Groups[0]
		said := fmt.Sprint(got.Reason, present.Habits(&got, now), present.Advise(&got, present.Target{}))
		if got.Verdict != want || strings.Contains(said, "commit") {
			t.Errorf("want %s, got %s: %s", want, got.Verdict, said)
		}
	}
}
