package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions that start the keys of the offsets topic, and the newest version
// of either value that is understood.
const (
	lastCommitKey = 1
	groupKey      = 2
	newestValue   = 4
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
	out := make(answers[string, StoredGroup], len(groups))
	if len(groups) == 0 {
		return out
	}
	partitions, err := c.offsetsPartitions(ctx)
	if err != nil {
		return fillGaps(out, groups, err)
	}
	records := make(latestRecords, len(groups))
	for _, name := range groups {
		records[name] = &groupRecords{partition: OffsetsPartition(name, partitions), commits: map[Partition]latestRecord[StoredCommit]{}}
	}
	covered := records.read(ctx, c, budget)
	for name, g := range records {
		out[name] = g.within(covered[g.partition])
	}
	return out
}

// offsetsPartitions counts the partitions of the offsets topic.
func (c *Cluster) offsetsPartitions(ctx context.Context) (int, error) {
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

// latestRecords collects the latest records of some groups, by name.
type latestRecords map[string]*groupRecords

type groupRecords struct {
	partition Partition
	emptied   latestRecord[Emptied]
	commits   map[Partition]latestRecord[StoredCommit]
}

// latestRecord is the last record seen for a key. Its value is nil if it is of no use.
type latestRecord[V any] struct {
	offset int64
	value  *V
}

// coverage says that a partition was read from an offset to its end, and why not
// from its start. A record before that may have been replaced by one not read.
type coverage struct {
	from int64
	err  error
}

func (g *groupRecords) within(read coverage) Result[StoredGroup] {
	r := Result[StoredGroup]{Value: StoredGroup{Commits: make(map[Partition]*StoredCommit, len(g.commits))}}
	if g.emptied.offset >= read.from {
		r.Value.Emptied = g.emptied.value
	}
	for p, c := range g.commits {
		if c.value != nil && c.offset >= read.from {
			r.Value.Commits[p] = c.value
		}
	}
	if read.err != nil {
		r.Err = fmt.Errorf("%s: %w", OffsetsTopic, read.err)
	}
	return r
}

// read reads the groups' partitions from their ends backwards, in growing steps,
// so that a busy partition still yields the groups that were active lately.
func (l latestRecords) read(ctx context.Context, c *Cluster, budget int64) map[Partition]coverage {
	var partitions []Partition
	for _, g := range l {
		partitions = append(partitions, g.partition)
	}
	scan := Scan{Until: map[Partition]int64{}, Budget: budget, Count: true, Visit: l.visit}
	starts, covered := map[Partition]int64{}, map[Partition]coverage{}
	for p, b := range c.Bounds(ctx, partitions) {
		covered[p] = coverage{from: math.MaxInt64, err: b.Err}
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
		read := covered[at.Partition]
		if got.Exact {
			read.from = min(read.from, at.Offset)
		} else if at.Offset == starts[at.Partition] {
			read.err = cmp.Or(got.Err, ErrBudget)
		}
		covered[at.Partition] = read
	}
	return covered
}

// visit needs no lock, as it takes each group's records from one partition alone.
func (l latestRecords) visit(r *kgo.Record) {
	if len(r.Key) < 2 {
		return
	}
	switch version := binary.BigEndian.Uint16(r.Key); {
	case version <= lastCommitKey:
		var key kmsg.OffsetCommitKey
		if key.ReadFrom(r.Key) != nil {
			return
		}
		p := Partition{Topic: key.Topic, ID: key.Partition}
		if g := l.of(key.Group, r); g != nil && r.Offset >= g.commits[p].offset {
			g.commits[p] = latestRecord[StoredCommit]{r.Offset, decodeCommit(r.Value)}
		}
	case version == groupKey:
		var key kmsg.GroupMetadataKey
		if key.ReadFrom(r.Key) != nil {
			return
		}
		if g := l.of(key.Group, r); g != nil && r.Offset >= g.emptied.offset {
			g.emptied = latestRecord[Emptied]{r.Offset, decodeEmptied(r.Value)}
		}
	}
}

func (l latestRecords) of(group string, r *kgo.Record) *groupRecords {
	if g := l[group]; g != nil && g.partition.ID == r.Partition {
		return g
	}
	return nil
}

func decodeCommit(value []byte) *StoredCommit {
	var v kmsg.OffsetCommitValue
	if v.ReadFrom(value) != nil || v.Version > newestValue || v.CommitTimestamp <= 0 {
		return nil
	}
	return &StoredCommit{At: instant(v.CommitTimestamp), ExpiresAt: instant(v.ExpireTimestamp)}
}

func decodeEmptied(value []byte) *Emptied {
	var v kmsg.GroupMetadataValue
	if v.ReadFrom(value) != nil || v.Version > newestValue || len(v.Members) > 0 {
		return nil
	}
	return &Emptied{At: instant(v.CurrentStateTimestamp)}
}

func instant(millis int64) time.Time { return RecordTime(time.UnixMilli(millis)) }
