package collect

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

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

const (
	retentionMillis = "retention.ms"
	retentionBytes  = "retention.bytes"
	timestampType   = "message.timestamp.type"
)

// readLogs lays out each group's rows, and reads the logs behind them. The
// commits are older than these bounds, so a lag is never negative by a race.
func (r *round) readLogs(ctx context.Context, knownTopics []string) {
	wanted := map[string]bool{}
	for _, g := range r.groups {
		for _, topic := range r.topicsOf(g) {
			wanted[topic] = true
		}
	}
	if len(wanted)+len(knownTopics) == 0 {
		return
	}
	topics := slices.Collect(maps.Keys(wanted))
	var configs map[string]cluster.Result[cluster.Config]
	var wg sync.WaitGroup
	wg.Go(func() {
		configs = r.cluster.TopicConfigs(ctx, topics, cluster.CleanupPolicy, retentionMillis, retentionBytes, deleteRetention, minCompactionLag, remoteStorage, timestampType)
	})

	m, err := r.cluster.Metadata(ctx, slices.Concat(topics, knownTopics, []string{cluster.OffsetsTopic})...)
	r.reading.Topics = make(map[string]lag.Topic, len(m.Topics))
	for name, t := range m.Topics {
		if missing := errors.Is(t.Err, kerr.UnknownTopicOrPartition); missing || t.Err == nil {
			r.reading.Topics[name] = lag.Topic{Missing: missing, ID: t.Value.ID}
		}
	}
	var partitions []cluster.Partition
	for _, topic := range topics {
		if t := m.Topics[topic]; t.Err == nil {
			partitions = append(partitions, t.Value.Partitions()...)
		}
	}
	r.report("reading " + text.Plural(len(partitions), "partition"))
	var bounds map[cluster.Partition]cluster.Result[cluster.Bounds]
	wg.Go(func() { bounds = r.cluster.Bounds(ctx, partitions) })
	r.layOut(m.Topics)
	wg.Wait()

	var strays []cluster.Partition // groups claim them, and the metadata lacks them
	for p, log := range r.current {
		if b, asked := bounds[p]; asked {
			setBounds(log, b)
		} else if log.Err = cmp.Or(err, m.Topics[p.Topic].Err); log.Err == nil {
			strays = append(strays, p)
		}
	}
	for p, b := range r.cluster.Bounds(ctx, strays) {
		setBounds(r.current[p], b)
	}
	r.applyConfigs(configs)
	r.configs = configs
	for p, log := range r.current {
		if log.Err != nil {
			r.gaps.add("cannot read", "partition", p.String(), log.Err)
		}
	}
}

func setBounds(log *lag.Log, b cluster.Result[cluster.Bounds]) {
	log.Start, log.LastStable, log.HighWatermark, log.Err = b.Value.Start, b.Value.LastStable, b.Value.HighWatermark, b.Err
}

func (r *round) applyConfigs(configs map[string]cluster.Result[cluster.Config]) {
	for topic, config := range configs {
		if limit, ok := config.Value.Int(retentionBytes); ok && limit >= 0 && strings.Contains(config.Value[cluster.CleanupPolicy], "delete") {
			r.sizeLimits[topic] = max(limit, 1)
		}
	}
	missed, redpanda := map[string]error{}, r.cluster.IsRedpanda()
	for _, log := range r.current {
		config := configs[log.Topic]
		millis, ok := config.Value.Int(retentionMillis)
		log.AgesByArrival = redpanda
		log.CompactOnly, log.TombstoneRetention = config.Value.OnlyCompacts(), tombstoneRetention(config.Value)
		switch {
		case log.Err != nil:
		case config.Err != nil || !ok:
			missed[log.Topic] = cmp.Or(config.Err, errors.New("the broker does not tell its retention.ms"))
		case strings.Contains(config.Value[cluster.CleanupPolicy], "delete") && millis >= 0:
			log.Retention = period(max(millis, 1), time.Millisecond)
		}
	}
	for topic, err := range missed {
		r.notes.add("no warning of loss is possible for", "topic", topic, err)
	}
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
func (r *round) confirmLosses(ctx context.Context) {
	overtaken := func(p lag.Position) bool { return p.Committed != lag.NoCommit && p.Committed < p.Log.Start }
	var suspects []string
	for _, g := range r.groups {
		if !g.Share() && slices.ContainsFunc(g.Positions, overtaken) {
			suspects = append(suspects, g.Name)
		}
	}
	again := r.cluster.Commits(ctx, suspects)
	var moved []cluster.Partition
	for _, g := range r.groups {
		commits := again[g.Name].Value
		for i, p := range g.Positions {
			at, ok := slices.BinarySearchFunc(commits, p.Log.Name(), func(c cluster.Commit, p cluster.Partition) int { return c.Partition.Compare(p) })
			if ok && overtaken(p) && commits[at].Offset != p.Committed {
				row, c := &g.Positions[i], commits[at]
				row.Committed, row.LeaderEpoch, row.Metadata = c.Offset, c.LeaderEpoch, c.Metadata
				moved = append(moved, p.Log.Name())
			}
		}
	}
	for p, b := range r.cluster.Bounds(ctx, moved) {
		log := r.current[p]
		log.LastStable, log.HighWatermark, log.Err = b.Value.LastStable, b.Value.HighWatermark, b.Err
		if b.Err != nil {
			r.gaps.add("cannot read", "partition", p.String(), b.Err)
		}
	}
}
