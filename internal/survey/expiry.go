package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
)

const offsetRetention = "offsets.retention.minutes"

// readExpiry reads the times from which the coordinator ages commits. No request
// returns them: they are only in the offsets topic. Groups whose commits cannot
// expire at present cost nothing.
func (s *survey) readExpiry(ctx context.Context) {
	var mortal []*group
	for _, g := range s.groups {
		if len(g.ExpiryClocks()) > 0 {
			mortal = append(mortal, g)
		}
	}
	if len(mortal) == 0 {
		return
	}
	complain := func(g *group, err error) { s.notes.add("cannot tell when offsets expire for", "group", g.Name, err) }
	if err := s.offsetsTopic.Err; err != nil || len(s.offsetsTopic.Value.Leaders) == 0 {
		for _, g := range mortal {
			complain(g, fmt.Errorf("%s: %w", cluster.OffsetsTopic, cmp.Or(err, errors.New("it has no partitions"))))
		}
		return
	}

	coordinators := map[int32]bool{}
	for _, g := range mortal {
		coordinators[g.coordinator] = true
	}
	configs := s.cluster.BrokerConfigs(ctx, slices.Collect(maps.Keys(coordinators)), offsetRetention)
	mortal = slices.DeleteFunc(mortal, func(g *group) bool {
		config := configs[g.coordinator]
		minutes, ok := config.Value.Int(offsetRetention)
		if !ok {
			complain(g, fmt.Errorf("%s: %w", offsetRetention, cmp.Or(config.Err, errors.New("the broker does not tell it"))))
		}
		g.OffsetRetention = period(minutes, time.Minute)
		return g.OffsetRetention == 0
	})

	names := make([]string, len(mortal))
	for i, g := range mortal {
		names[i] = g.Name
	}
	stored := s.cluster.StoredGroups(ctx, names, s.expiryBudget())
	for _, g := range mortal {
		got := stored[g.Name]
		g.Emptied = got.Value.Emptied
		for i := range g.Positions {
			g.Positions[i].Stored = got.Value.Commits[partitionOf(g.Positions[i].Log)]
		}
		// With no error, the group changed between the reads: it is in use.
		if got.Err != nil && !g.ExpiryKnown() {
			complain(g, got.Err)
		}
	}
}
