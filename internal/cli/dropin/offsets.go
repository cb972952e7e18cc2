package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
)

type logEnds = map[cluster.Partition]cluster.Result[int64]

// describeOffsets reads all commits before any log end, so that a moving group
// never shows a negative lag.
func (r *run) describeOffsets(ctx context.Context, groups []cluster.Group) (incomplete error) {
	var names []string
	for _, g := range groups {
		if g.State != dead {
			names = append(names, g.Name)
		}
	}
	commits := r.cluster.Commits(ctx, names)
	partitions := map[cluster.Partition]bool{}
	for _, g := range groups {
		for _, c := range commits[g.Name].Value {
			partitions[c.Partition] = true
		}
		for _, m := range g.Members {
			for _, p := range m.Assigned {
				partitions[p] = true
			}
		}
	}
	sorted := slices.SortedFunc(maps.Keys(partitions), cluster.Partition.Compare)
	ends := r.cluster.HighWatermarks(ctx, sorted)

	for _, g := range groups {
		if err := commits[g.Name].Err; err != nil {
			incomplete = cmp.Or(incomplete, thrown(wrapped, groupError(g.Name, err)))
			continue
		}
		r.noteState(g)
		r.printOffsets(offsetRows(g, commits[g.Name].Value, ends))
	}
	for _, p := range sorted {
		// To Kafka's tool, a partition without a leader is no failure.
		if err := ends[p].Err; errors.Is(err, kerr.LeaderNotAvailable) {
			r.notef("warning: %s has no leader, so its end and lag are unknown", p)
		} else if err != nil && incomplete == nil {
			incomplete = thrown(wrapped, fmt.Errorf("reading the end of %s: %w", p, err))
		}
	}
	return incomplete
}

func (r *run) printOffsets(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	r.put("\n")
	r.table([]column{
		growing("GROUP", usual), growing("TOPIC", usual), fixed("PARTITION", 10),
		fixed("LEADER-EPOCH", usual).onlyIf(r.opts.has("verbose")),
		fixed("CURRENT-OFFSET", usual), fixed("LOG-END-OFFSET", usual), fixed("LAG", usual),
		growing("CONSUMER-ID", usual), growing("HOST", usual), fixed("CLIENT-ID", 0),
	}, rows)
}

// offsetRows lists each member's partitions, the busiest member first, and
// then the commits that no member owns.
func offsetRows(g cluster.Group, commits []cluster.Commit, ends logEnds) [][]string {
	rows := make([][]string, 0, len(commits))
	add := func(p cluster.Partition, c *cluster.Commit, owner *cluster.Member) {
		leaderEpoch, committed, end, lag := missing, missing, missing, missing
		if c != nil {
			leaderEpoch, committed = unlessNegative(c.LeaderEpoch), decimal(c.Offset)
		}
		if e := ends[p]; e.Err == nil {
			end = decimal(e.Value)
			if c != nil {
				lag = decimal(e.Value - c.Offset)
			}
		}
		rows = append(rows, []string{g.Name, p.Topic, decimal(p.ID), leaderEpoch, committed, end, lag, owner.ID, owner.Host, owner.ClientID})
	}
	owned := make([]bool, len(commits))
	members := slices.Clone(g.Members)
	slices.SortStableFunc(members, func(a, b cluster.Member) int { return len(b.Assigned) - len(a.Assigned) })
	for _, m := range members {
		for _, p := range m.Assigned {
			i, found := slices.BinarySearchFunc(commits, p, func(c cluster.Commit, p cluster.Partition) int { return c.Partition.Compare(p) })
			if found {
				owned[i] = true
				add(p, &commits[i], &m)
			} else {
				add(p, nil, &m)
			}
		}
	}
	nobody := &cluster.Member{ID: missing, Host: missing, ClientID: missing}
	for i, c := range commits {
		if !owned[i] {
			add(c.Partition, &commits[i], nobody)
		}
	}
	return rows
}
