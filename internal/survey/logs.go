package survey

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

const (
	cleanupPolicy   = "cleanup.policy"
	retentionMillis = "retention.ms"
)

// readLogs lays out each group's rows, and reads the logs behind them. The
// commits are older than these bounds, so a lag is never negative by a race.
func (s *survey) readLogs(ctx context.Context) {
	wanted := map[string]bool{}
	for _, g := range s.groups {
		for _, topic := range s.topicsOf(g) {
			wanted[topic] = true
		}
	}
	if len(wanted) == 0 {
		return
	}
	topics := slices.Collect(maps.Keys(wanted))
	var configs map[string]cluster.Result[cluster.Config]
	var wg sync.WaitGroup
	wg.Go(func() { configs = s.cluster.TopicConfigs(ctx, topics, cleanupPolicy, retentionMillis) })

	m, err := s.cluster.Metadata(ctx, slices.Concat(topics, []string{cluster.OffsetsTopic})...)
	s.offsetsTopic = m.Topics[cluster.OffsetsTopic]
	s.offsetsTopic.Err = cmp.Or(err, s.offsetsTopic.Err)
	s.layOut(m.Topics)

	s.Progress("reading " + text.Plural(len(s.logs), "partition"))
	var readable []cluster.Partition
	for p, log := range s.logs {
		if log.Err = cmp.Or(err, m.Topics[p.Topic].Err); log.Err == nil {
			readable = append(readable, p)
		}
	}
	for p, b := range s.cluster.Bounds(ctx, readable) {
		log := s.logs[p]
		log.Start, log.LastStable, log.HighWatermark, log.Err = b.Value.Start, b.Value.LastStable, b.Value.HighWatermark, b.Err
	}
	wg.Wait()
	s.applyConfigs(configs)
	for p, log := range s.logs {
		if log.Err != nil {
			s.gaps.add("cannot read", "partition", p.String(), log.Err)
		}
	}
}

func (s *survey) applyConfigs(configs map[string]cluster.Result[cluster.Config]) {
	missed := map[string]error{}
	for _, log := range s.logs {
		config := configs[log.Topic]
		millis, ok := config.Value.Int(retentionMillis)
		log.CompactOnly = compactOnly(config.Value)
		switch {
		case log.Err != nil:
		case config.Err != nil || !ok:
			missed[log.Topic] = cmp.Or(config.Err, errors.New("the broker does not tell its retention.ms"))
		case strings.Contains(config.Value[cleanupPolicy], "delete") && millis >= 0:
			log.Retention = period(max(millis, 1), time.Millisecond)
		}
	}
	for topic, err := range missed {
		s.notes.add("no warning of loss is possible for", "topic", topic, err)
	}
}

func compactOnly(topic cluster.Config) bool {
	return strings.Contains(topic[cleanupPolicy], "compact") && !strings.Contains(topic[cleanupPolicy], "delete")
}

// period returns n units, or 0 for "for ever" if a Duration cannot hold them.
func period(n int64, unit time.Duration) time.Duration {
	if n > math.MaxInt64/int64(unit) {
		return 0
	}
	return time.Duration(n) * unit
}

// confirmLosses reads again the commits that seem to lie below their logs. An
// application that deletes what it has just read, as Kafka Streams does, can do
// both between the two reads.
func (s *survey) confirmLosses(ctx context.Context) {
	overtaken := func(p lag.Position) bool { return p.Committed != lag.NoCommit && p.Committed < p.Log.Start }
	var suspects []string
	for _, g := range s.groups {
		if slices.ContainsFunc(g.Positions, overtaken) {
			suspects = append(suspects, g.Name)
		}
	}
	again := s.cluster.Commits(ctx, suspects)
	var moved []cluster.Partition
	for _, g := range s.groups {
		commits := again[g.Name].Value
		for i, p := range g.Positions {
			at, ok := slices.BinarySearchFunc(commits, partitionOf(p.Log), func(c cluster.Commit, p cluster.Partition) int { return c.Partition.Compare(p) })
			if ok && overtaken(p) && commits[at].Offset != p.Committed {
				g.Positions[i].Committed = commits[at].Offset
				moved = append(moved, partitionOf(p.Log))
			}
		}
	}
	for p, b := range s.cluster.Bounds(ctx, moved) {
		log := s.logs[p]
		log.LastStable, log.HighWatermark, log.Err = b.Value.LastStable, b.Value.HighWatermark, b.Err
		if b.Err != nil {
			s.gaps.add("cannot read", "partition", p.String(), b.Err)
		}
	}
}
