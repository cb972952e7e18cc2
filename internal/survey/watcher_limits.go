package survey

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

const retentionBytes = "retention.bytes"

// expiryMemory is what the offsets topic last said of one group.
type expiryMemory struct {
	readAt      time.Time
	fingerprint uint64
	retention   time.Duration
	emptied     *cluster.Emptied
	stored      []*cluster.StoredCommit // by position
	complaint   *complaint
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint changes with anything visible that would change a group's expiry.
func fingerprint(g *group) uint64 {
	var h maphash.Hash
	h.SetSeed(fingerprintSeed)
	fmt.Fprint(&h, g.Type, g.State, g.ProtocolType, g.ExpiryClocks())
	sum := h.Sum64()
	for i := range g.Positions {
		sum = sum*1099511628211 + uint64(g.Positions[i].Committed) + 2
	}
	return sum
}

// readExpiry reads the offsets topic for groups that have changed, at most once
// a minute each. An offset committed again shows nowhere else, so the others are
// read now and then too.
func (w *Watcher) readExpiry(ctx context.Context, s *survey) {
	memories := map[string]*expiryMemory{}
	stale := &survey{Request: s.Request, cluster: s.cluster, offsetsTopic: s.offsetsTopic}
	for _, g := range s.groups {
		if len(g.ExpiryClocks()) == 0 {
			continue
		}
		m, current := w.expiries[g.Name], fingerprint(g)
		if m == nil || w.takenAt.Sub(m.readAt) >= m.lifetime(current) {
			m = &expiryMemory{readAt: w.takenAt, fingerprint: current}
			stale.groups = append(stale.groups, g)
		} else {
			m.recall(g, current)
		}
		memories[g.Name] = m
	}
	stale.readExpiry(ctx)
	stale.readOffsetRetention(ctx)
	for _, g := range stale.groups {
		memories[g.Name].keep(g)
	}
	for c, groups := range stale.notes.subjects {
		for _, name := range groups {
			memories[name].complaint = &c
		}
	}
	for name, m := range memories {
		if c := m.complaint; c != nil {
			s.notes.add(c.what, c.noun, name, errors.New(c.cause))
		}
	}
	w.expiries = memories
}

func (m *expiryMemory) lifetime(fingerprint uint64) time.Duration {
	lifetime := 2 * trustLong
	if m.fingerprint != fingerprint || m.retention == 0 {
		lifetime = trustShort
	}
	if m.retention > 0 {
		lifetime = min(lifetime, m.retention/16)
	}
	return lifetime
}

func (m *expiryMemory) keep(g *group) {
	m.retention, m.emptied, m.stored = g.OffsetRetention, g.Emptied, make([]*cluster.StoredCommit, len(g.Positions))
	for i := range g.Positions {
		m.stored[i] = g.Positions[i].Stored
		// A group's partitions are mostly committed together, and can share one value.
		if i > 0 && m.stored[i] != nil && m.stored[i-1] != nil && *m.stored[i] == *m.stored[i-1] {
			m.stored[i] = m.stored[i-1]
		}
	}
}

func (m *expiryMemory) recall(g *group, fingerprint uint64) {
	g.OffsetRetention = m.retention
	if m.fingerprint == fingerprint && len(m.stored) == len(g.Positions) {
		g.Emptied = m.emptied
		for i := range g.Positions {
			g.Positions[i].Stored = m.stored[i]
		}
	}
}

// readOffsetRetention reads the setting that readExpiry has no use for when the
// offsets topic is hidden. An estimate needs it all the same.
func (s *survey) readOffsetRetention(ctx context.Context) {
	if s.offsetsTopic.Err == nil {
		return
	}
	var coordinators []int32
	for _, g := range s.groups {
		coordinators = append(coordinators, g.coordinator)
	}
	configs := s.cluster.BrokerConfigs(ctx, coordinators, offsetRetention)
	for _, g := range s.groups {
		minutes, _ := configs[g.coordinator].Value.Int(offsetRetention)
		g.OffsetRetention = period(minutes, time.Minute)
	}
}

// readCapacity turns retention.bytes into offsets, at each log's mean record size.
func (w *Watcher) readCapacity(ctx context.Context, s *survey) map[*lag.Log]float64 {
	unread := map[string][]cluster.Partition{}
	for p, m := range w.logs {
		if m.unread {
			unread[p.Topic] = append(unread[p.Topic], p)
		}
	}
	var limited []cluster.Partition
	limits := map[string]int64{}
	// A failure here is one that readLogs has already noted.
	for topic, config := range s.cluster.TopicConfigs(ctx, slices.Collect(maps.Keys(unread)), cleanupPolicy, retentionBytes) {
		if limit, ok := config.Value.Int(retentionBytes); ok && limit >= 0 && strings.Contains(config.Value[cleanupPolicy], "delete") {
			limits[topic], limited = max(limit, 1), append(limited, unread[topic]...)
		}
	}
	capacity := make(map[*lag.Log]float64, len(limited))
	for p, size := range s.cluster.LogSizes(ctx, limited) {
		if log := s.logs[p]; size.Err != nil {
			s.notes.add("no forecast of loss by size is possible for", "partition", p.String(), size.Err)
		} else if size.Value > 0 {
			capacity[log] = float64(limits[p.Topic]) / float64(size.Value) * float64(log.HighWatermark-log.Start)
		}
	}
	return capacity
}
