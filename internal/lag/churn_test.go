package lag

import (
	"testing"
	"time"

	"example.com/tidemark/internal/timeline"
)

func TestAStormOutlastsAHistoryThatShowsOnlyItsLastTurn(t *testing.T) {
	const turn = 37 * time.Second
	steady, overrunning := timeline.Member{ID: "1", ClientID: "a", Host: "h"}, timeline.Member{ID: "2", ClientID: "b", Host: "h"}
	start := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	play := func(c *churn, from, until int) {
		for i := from; i < until; i++ {
			at := start.Add(time.Duration(i) * turn)
			c.replay(&timeline.Record{At: at, Members: []timeline.Member{steady}})
			c.replay(&timeline.Record{At: at.Add(15 * time.Second), Members: []timeline.Member{steady, overrunning}})
		}
	}
	var watched churn
	play(&watched, 0, 5)
	for i := 5; i < 30; i++ {
		var told churn
		play(&told, i, i+1)
		watched.adopt(&told)
		if s := watched.report(start.Add(time.Duration(i+1)*turn), time.Minute).Storm; s == nil || s.Times != i || s.ClientID != "b" {
			t.Fatalf("after turn %d the storm is %+v", i, s)
		}
	}
}
