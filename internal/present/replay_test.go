package present

import (
	"slices"
	"testing"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

func TestASkipSuggestsTheReplayOfWhatIsLeft(t *testing.T) {
	event := timeline.Event{Kind: timeline.Skipped, Partitions: []timeline.Range{
		{Topic: "orders", From: 100, To: 1000}, {Topic: "orders", Partition: 1, From: 5, To: 9}, {Topic: "orders", Partition: 2, From: 7, To: 1000}, {Topic: "refunds", To: 3},
	}}
	logs := map[cluster.Partition]cluster.Result[cluster.Bounds]{
		{Topic: "orders"}:        {Value: cluster.Bounds{Start: 200, HighWatermark: 2000}},
		{Topic: "orders", ID: 1}: {Value: cluster.Bounds{Start: 50, HighWatermark: 60}},
	}
	want := []string{
		"tidemark replay orders:0,2 --from-offset 0=200,2=7 --until-offset 1000 --to-topic orders",
		"tidemark replay refunds:0 --from-offset 0 --until-offset 3 --to-topic refunds",
	}
	if got := (Target{}).Event(event, logs).Replay; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if event.Kind = timeline.Lost; (Target{}).Event(event, nil).Replay != nil {
		t.Error("lost records are offered for a replay")
	}
}
