package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"example.com/tidemark/internal/cluster"
)

const (
	offsetRetention         = "offsets.retention.minutes"
	redpandaOffsetRetention = "group_offset_retention_sec"
)

// expiryMemory is what the offsets topic last said of one group.
type expiryMemory struct {
	readAt      time.Time
	fingerprint uint64
	retention   time.Duration
	emptied     *cluster.Emptied
	stored      []*cluster.StoredCommit // by position
	err         error                   // why its expiry is not known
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

// readExpiry finds the times from which the coordinator ages commits. A group whose
// commits cannot expire at present costs nothing, and one that has changed is read at
// most once a minute. An offset committed again shows nowhere else, so the others are
// read now and then too.
func (r *round) readExpiry(ctx context.Context) {
	memories := map[string]*expiryMemory{}
	var stale []*group
	for _, g := range r.groups {
		if len(g.ExpiryClocks()) == 0 {
			continue
		}
		m, current := r.expiries[g.Name], fingerprint(g)
		if m == nil || r.at.Sub(m.readAt) >= m.lifetime(current) {
			m, stale = &expiryMemory{readAt: r.at, fingerprint: current}, append(stale, g)
		} else {
			m.recall(g, current)
		}
		memories[g.Name] = m
	}
	failures := r.readStored(ctx, stale)
	for _, g := range stale {
		memories[g.Name].keep(g, failures[g.Name])
	}
	for name, m := range memories {
		if m.err != nil {
			r.notes.add("cannot tell when offsets expire for", "group", name, m.err)
		}
	}
	r.expiries = memories
}

// readStored gives the groups their retention and stored times, and returns why some have none.
func (r *round) readStored(ctx context.Context, groups []*group) map[string]error {
	coordinators := make([]int32, len(groups))
	for i, g := range groups {
		coordinators[i] = g.coordinator
	}
	key, unit, redpanda := offsetRetention, time.Minute, r.cluster.IsRedpanda()
	if redpanda {
		key, unit = redpandaOffsetRetention, time.Second
	}
	configs, failures := r.cluster.BrokerConfigs(ctx, coordinators, key), map[string]error{}
	var expiring []string
	for _, g := range groups {
		config := configs[g.coordinator]
		units, ok := config.Value.Int(key)
		if !ok && !redpanda { // That Redpanda keeps it to its own API is nothing that a user could mend.
			failures[g.Name] = fmt.Errorf("%s: %w", key, cmp.Or(config.Err, errors.New("the broker does not tell it")))
		}
		if g.OffsetRetention = period(units, unit); g.OffsetRetention > 0 {
			expiring = append(expiring, g.Name)
		}
	}
	stored := r.cluster.StoredGroups(ctx, expiring, r.expiryBudget())
	for _, g := range groups {
		got := stored[g.Name]
		g.Emptied = got.Value.Emptied
		for i := range g.Positions {
			g.Positions[i].Stored = got.Value.Commits[g.Positions[i].Log.Name()]
		}
		// An expiry that is unknown with no error means that the group changed between the reads.
		if got.Err != nil && !g.ExpiryKnown() {
			failures[g.Name] = got.Err
		}
	}
	return failures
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

func (m *expiryMemory) keep(g *group, err error) {
	m.err = err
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
