package lag_test

import (
	"fmt"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
)

func TestAGroupsBoundsFollowFromItsRows(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	exact := lag.Backlog{Count: 5, Oldest: lag.TimestampOf(ago(30)), OldestExact: true}
	bounded := lag.Backlog{Count: 5, Oldest: lag.TimestampOf(ago(25)), NotBefore: lag.TimestampOf(ago(40)), NotAfter: lag.TimestampOf(ago(20))}
	atLeast := lag.Backlog{Count: 5, Oldest: lag.TimestampOf(ago(60)), NotAfter: lag.TimestampOf(ago(50))}
	for want, backlogs := range map[string][]lag.Backlog{
		"30 to 30":     {exact},
		"20 to 40":     {bounded},
		"30 to 40":     {exact, bounded},
		"50 to none":   {exact, bounded, atLeast},
		"none to none": {{Count: 5, Oldest: lag.TimestampOf(ago(60))}},
		"0 to 0":       {{CountExact: true}},
	} {
		state := lag.GroupState{ReadAt: now}
		for i := range backlogs {
			log := &lag.Log{Topic: "orders", Partition: int32(i), LastStable: 5, HighWatermark: 5}
			state.Positions = append(state.Positions, lag.Position{Log: log, Backlog: &backlogs[i]})
		}
		show := func(s *lag.Seconds) string {
			if s == nil {
				return "none"
			}
			return fmt.Sprint(*s)
		}
		g := new(lag.Evaluator).Group(&state, lag.Rules{MaxTimeLag: time.Hour}, lag.History{})
		if got := show(g.TimeLagMin) + " to " + show(g.TimeLagMax); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
