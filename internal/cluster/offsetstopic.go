package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kgo"
)

// OffsetsPartition is the partition that Kafka picks for a group, by Java's String.hashCode.
func OffsetsPartition(group string, partitions int) Partition {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		hash = 0
	}
	return Partition{Topic: OffsetsTopic, ID: max(hash, -hash) % int32(partitions)}
}

// StoredGroup holds the times that a coordinator keeps with a group. No request
// returns them: they are only in the offsets topic.
type StoredGroup struct {
	// Emptied is nil unless the group's latest record says that it has no members.
	Emptied *Emptied
	Commits map[Partition]*StoredCommit
}

// Emptied says when a classic group lost its last member. Brokers before Kafka
// 2.1 did not note the time, which is then zero.
type Emptied struct {
	At time.Time
}

// StoredCommit holds the times that a coordinator keeps with a commit.
type StoredCommit struct {
	At        time.Time
	ExpiresAt time.Time // set only by clients that choose their own retention
}

// StoredGroups reads each group's latest records, within a budget of bytes. An
// error says why the group's partition was not read in full. The Value then still
// has the records that are sure to be the latest.
func (c *Cluster) StoredGroups(ctx context.Context, groups []string, budget int64) map[string]Result[StoredGroup] {
	latest := make(map[string]*latestRecords, len(groups))
	for _, name := range groups {
		latest[name] = &latestRecords{commits: map[Partition]latestRecord[StoredCommit]{}}
	}
	tails := c.ReadOffsetsTail(ctx, groups, budget, func(group []byte, r *kgo.Record) { latest[string(group)].add(r) })
	out := make(answers[string, StoredGroup], len(groups))
	for name, tail := range tails {
		out[name] = Result[StoredGroup]{Value: latest[name].from(tail.Value), Err: tail.Err}
	}
	return out
}

// OffsetsPartitions counts the partitions of the offsets topic.
func (c *Cluster) OffsetsPartitions(ctx context.Context) (int, error) {
	c.mu.Lock()
	known := len(c.topics[OffsetsTopic].Leaders)
	c.mu.Unlock()
	if known > 0 {
		return known, nil
	}
	m, err := c.Metadata(ctx, OffsetsTopic)
	topic := m.Topics[OffsetsTopic]
	if n := len(topic.Value.Leaders); n > 0 && topic.Err == nil {
		return n, nil
	}
	return 0, fmt.Errorf("%s: %w", OffsetsTopic, cmp.Or(err, topic.Err, errors.New("it has no partitions")))
}

// latestRecords collects one group's latest record for each key.
type latestRecords struct {
	emptied latestRecord[Emptied]
	commits map[Partition]latestRecord[StoredCommit]
}

// latestRecord is the last record seen for a key. Its value is nil if it is of no use.
type latestRecord[V any] struct {
	offset int64
	value  *V
}

func (l *latestRecords) add(r *kgo.Record) {
	record, err := DecodeGroupRecord(r.Key, r.Value)
	usable := err == nil && !record.Deleted
	switch p := record.Commit.Partition; {
	case record.Kind == CommitRecord && r.Offset >= l.commits[p].offset:
		latest := latestRecord[StoredCommit]{offset: r.Offset}
		if usable && !record.Stored.At.IsZero() {
			latest.value = new(record.Stored)
		}
		l.commits[p] = latest
	case record.Kind == ClassicRecord && r.Offset >= l.emptied.offset:
		l.emptied = latestRecord[Emptied]{offset: r.Offset}
		if usable && len(record.Members) == 0 {
			l.emptied.value = &Emptied{At: record.Changed}
		}
	}
}

// from leaves out the records before an offset, which one that was not read may have replaced.
func (l *latestRecords) from(offset int64) StoredGroup {
	g := StoredGroup{Commits: make(map[Partition]*StoredCommit, len(l.commits))}
	if l.emptied.offset >= offset {
		g.Emptied = l.emptied.value
	}
	for p, c := range l.commits {
		if c.value != nil && c.offset >= offset {
			g.Commits[p] = c.value
		}
	}
	return g
}

// ReadOffsetsTail reads the groups' partitions of the offsets topic from their ends
// backwards, in growing steps and within a budget of bytes, so that a busy partition still
// yields the groups that were active lately. It passes the groups' records to visit in no
// set order: one at a time for each group, and without those of aborted transactions.
//
// Each Value is the offset from which the group's partition was read to its end, and each
// error says why it was not read from its start.
func (c *Cluster) ReadOffsetsTail(ctx context.Context, groups []string, budget int64, visit func(group []byte, r *kgo.Record)) map[string]Result[int64] {
	out := make(answers[string, int64], len(groups))
	if len(groups) == 0 {
		return out
	}
	count, err := c.OffsetsPartitions(ctx)
	if err != nil {
		return fillGaps(out, groups, err)
	}
	homes := make(map[string]Partition, len(groups))
	for _, name := range groups {
		homes[name] = c.HomeOf(name, count)
	}
	tails := c.readBackwards(ctx, slices.Collect(maps.Values(homes)), budget, func(r *kgo.Record) {
		if group, ok := GroupOfKey(r.Key); ok && homes[string(group)] == (Partition{Topic: OffsetsTopic, ID: r.Partition}) {
			visit(group, r)
		}
	})
	for name, home := range homes {
		tail := tails[home]
		if tail.Err != nil {
			tail.Err = fmt.Errorf("%s: %w", OffsetsTopic, tail.Err)
		}
		out[name] = tail
	}
	return out
}

func (c *Cluster) readBackwards(ctx context.Context, partitions []Partition, budget int64, visit func(*kgo.Record)) map[Partition]Result[int64] {
	scan := Scan{Until: map[Partition]int64{}, Budget: budget, Count: true, Visit: visit}
	starts, tails := map[Partition]int64{}, map[Partition]Result[int64]{}
	for p, b := range c.Bounds(ctx, partitions) {
		tails[p] = Result[int64]{Value: math.MaxInt64, Err: b.Err}
		if b.Err != nil {
			continue
		}
		starts[p], scan.Until[p] = b.Value.Start, b.Value.LastStable
		scan.From = append(scan.From, Position{Partition: p, Offset: b.Value.Start})
		for back := int64(1000); back < b.Value.LastStable-b.Value.Start; back *= 8 {
			scan.From = append(scan.From, Position{Partition: p, Offset: b.Value.LastStable - back})
		}
	}
	for at, got := range c.Scan(ctx, scan) {
		tail := tails[at.Partition]
		if got.Exact {
			tail.Value = min(tail.Value, at.Offset)
		} else if at.Offset == starts[at.Partition] {
			tail.Err = cmp.Or(got.Err, ErrBudget)
		}
		tails[at.Partition] = tail
	}
	return tails
}
