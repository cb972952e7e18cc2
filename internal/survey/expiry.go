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

	log := newOffsetsLog(mortal, len(s.offsetsTopic.Value.Leaders))
	log.read(ctx, s.cluster, s.expiryBudget())
	for _, g := range mortal {
		// With no error, the group changed between the reads: it is in use.
		if err := log.apply(g); err != nil && !g.ExpiryKnown() {
			complain(g, fmt.Errorf("%s: %w", cluster.OffsetsTopic, err))
		}
	}
}

// apply gives a group the times that are sure to be its latest. It returns the
// reason why its partition was not read in full, if there is one.
func (l *offsetsLog) apply(g *group) error {
	records := l.groups[g.Name]
	read := l.coverage[records.home]
	if e := records.emptied; e.value != nil && e.offset >= read.from {
		g.Emptied = e.value
	}
	for i := range g.Positions {
		p := &g.Positions[i]
		if c := records.commits[partitionOf(p.Log)]; c.value != nil && c.offset >= read.from {
			p.Stored = c.value
		}
	}
	return read.err
}
