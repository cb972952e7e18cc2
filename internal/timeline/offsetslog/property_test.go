package offsetslog_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"example.com/tidemark/internal/timeline/offsetslog"
	"example.com/tidemark/internal/timeline/timelinetest"
)

var seeds = flag.Uint64("seeds", 8, "random histories to try")

func TestTheOffsetsTopicGivesTheTrueCommitOrRefuses(t *testing.T) {
	var tally timelinetest.Tally
	// In these, compaction stops between a transaction's two commits on one partition.
	chosen := []uint64{136, 448, 462}
	for seed := range *seeds {
		if !slices.Contains(chosen, seed) {
			chosen = append(chosen, seed)
		}
	}
	for _, seed := range chosen {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := timelinetest.NewWorld(t, seed)
			for step := range 120 {
				if w.Step(); step%4 == 3 {
					w.Check(offsetslog.Source{Cluster: w.Cluster}, false, &tally)
				}
			}
		})
	}
	if t.Logf("%+v", tally); tally.True == 0 || tally.Refused == 0 || tally.Earlier > 0 {
		t.Errorf("want both true answers and refusals, and with a steady clock nothing else; got %+v", tally)
	}
}
