package cluster

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// LastActive says when a group last did something. A time that is not known is zero.
type LastActive struct {
	Commit time.Time
	// Any also counts members that joined or left, and commits in a transaction that is still open.
	Any time.Time
}

// LastActive reads the offsets topic from its end, within a budget of bytes. An error says why the
// group's partition was not read in full. The times that are set then hold all the same.
func (c *Cluster) LastActive(ctx context.Context, groups []string, budget int64) map[string]Result[LastActive] {
	out := make(answers[string, LastActive], len(groups))
	if len(groups) == 0 {
		return out
	}
	seen := make(map[string]*lastSeen, len(groups))
	for _, name := range groups {
		seen[name] = &lastSeen{}
	}
	// First, so that what settles in between is read twice, and not missed.
	unread, err := c.readUnsettled(ctx, groups, func(group []byte, r *kgo.Record) {
		if s := seen[string(group)]; s != nil {
			s.any.note(r.Offset, r.Timestamp)
		}
	})
	if err != nil {
		return fillGaps(out, groups, err)
	}
	for name, tail := range c.ReadOffsetsTail(ctx, groups, budget, func(group []byte, r *kgo.Record) { seen[string(group)].add(r) }) {
		out[name] = Result[LastActive]{Value: LastActive{Commit: seen[name].commit.from(tail.Value), Any: seen[name].any.from(tail.Value)}, Err: tail.Err}
		if unread[name] != nil {
			out[name] = Result[LastActive]{Err: unread[name]}
		}
	}
	return out
}

// readUnsettled visits the records that an open transaction holds back from ReadOffsetsTail.
func (c *Cluster) readUnsettled(ctx context.Context, groups []string, visit func(group []byte, r *kgo.Record)) (map[string]error, error) {
	count, err := c.OffsetsPartitions(ctx)
	if err != nil {
		return nil, err
	}
	failures := map[Partition]error{}
	for _, name := range groups {
		failures[c.HomeOf(name, count)] = nil
	}
	read := Read{Uncommitted: true, Visit: func(records []*kgo.Record) error {
		for _, r := range records {
			if group, ok := GroupOfKey(r.Key); ok {
				visit(group, r)
			}
		}
		return nil
	}}
	for home, b := range c.Bounds(ctx, slices.Collect(maps.Keys(failures))) {
		if failures[home] = b.Err; b.Err == nil {
			read.Ranges = append(read.Ranges, Range{Partition: home, From: b.Value.LastStable, Until: b.Value.HighWatermark})
		}
	}
	for _, covered := range c.Read(ctx, read) {
		failures[covered.Partition] = covered.Err
	}
	unread := map[string]error{}
	for _, name := range groups {
		unread[name] = failures[c.HomeOf(name, count)]
	}
	return unread, nil
}

type lastSeen struct{ commit, any sighting }

// sighting is the latest offset and the latest time among some records.
type sighting struct {
	offset int64
	at     time.Time
}

func (s *sighting) note(offset int64, at time.Time) {
	if s.offset = max(s.offset, offset); at.After(s.at) {
		s.at = at
	}
}

// from is zero unless the log was read to its end from the sighting on.
func (s sighting) from(offset int64) time.Time {
	if s.offset < offset {
		return time.Time{}
	}
	return RecordTime(s.at)
}

func (s *lastSeen) add(r *kgo.Record) {
	record, err := DecodeGroupRecord(r.Key, r.Value)
	at := r.Timestamp
	switch {
	case record.Kind == CommitRecord && record.Deleted: // An expiry is not the group's doing.
		return
	case record.Kind == CommitRecord:
		if err == nil && !record.Stored.At.IsZero() {
			at = record.Stored.At
		}
		s.commit.note(r.Offset, at)
	}
	s.any.note(r.Offset, at)
}
