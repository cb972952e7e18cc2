package present

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
)

func TestATotalThatLacksARowIsNoUpperBound(t *testing.T) {
	now := time.Now()
	read := lag.Position{Log: &lag.Log{LastStable: 10, HighWatermark: 10}, Committed: 4}
	exact, bounded := read, read
	exact.Backlog = &lag.Backlog{Count: 6, CountExact: true, Oldest: lag.TimestampOf(now.Add(-5 * time.Second)), OldestExact: true}
	bounded.Backlog = &lag.Backlog{Count: 6, Oldest: lag.TimestampOf(now.Add(-5 * time.Second))}
	down := lag.Position{Log: &lag.Log{Err: errors.New("no leader")}, Committed: 4}
	downUncommitted := lag.Position{Log: down.Log, Committed: lag.NoCommit}
	for want, positions := range map[Totals][]lag.Position{
		{"5s", "6", "6", "0"}:      {exact},
		{"~5s", "≤ 12", "12", "0"}: {exact, bounded},
		{"5s+", "6+", "6+", "0+"}:  {exact, down},
		{"5s", "6+", "6", "0"}:     {exact, downUncommitted},
		{"–", "–", "–", "–"}:       {down},
	} {
		report := (&lag.Judge{Rules: lag.Rules{MaxTimeLag: time.Minute}}).Evaluate(&lag.Reading{Groups: []lag.GroupState{{ReadAt: now, Positions: positions}}})
		if got := Page.Totals(report.Groups[0]); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		ascii := strings.NewReplacer("≤ ", "<=", "–", "-").Replace(fmt.Sprint(want))
		if got := fmt.Sprint(Terminal.Totals(report.Groups[0])); got != ascii {
			t.Errorf("a terminal got %s, want %s", got, ascii)
		}
	}
}
