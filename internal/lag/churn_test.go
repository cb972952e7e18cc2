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
	var c churn
	for i := range 30 {
		at := start.Add(time.Duration(i) * turn)
		g := GroupState{State: "Stable", ReadAt: at.Add(20 * time.Second), Members: []Member{{ID: "1", ClientID: "a", Host: "h"}, {ID: "2", ClientID: "b", Host: "h"}}}
		g.Recent = NewRecent(&g)
		g.Recent.Add(&timeline.Record{Fact: timeline.Settled, At: at, Members: []timeline.Member{steady}})
		g.Recent.Add(&timeline.Record{Fact: timeline.Settled, At: at.Add(15 * time.Second), Members: []timeline.Member{steady, overrunning}})
		c.observe(&g)
		r := c.report(g.ReadAt, time.Minute)
		if s := r.Storm; i >= stormReturns && (s == nil || s.Times != i || s.ClientID != "b") || i < 20 && r.Recent != 2*(i+1) {
			t.Fatalf("after turn %d there are %d rebalances, and the storm is %+v", i, r.Recent, s)
		}
	}
}
