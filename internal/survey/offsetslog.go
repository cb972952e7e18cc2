package survey

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

// The versions that start the keys of the offsets topic, and the newest version
// of either value that is understood.
const (
	lastCommitKey = 1
	groupKey      = 2
	newestValue   = 4
)

// offsetsLog collects some groups' latest records from the offsets topic.
type offsetsLog struct {
	groups   map[string]*groupRecords
	coverage map[cluster.Partition]coverage
}

type groupRecords struct {
	home    cluster.Partition
	emptied latest[lag.Emptied]
	commits map[cluster.Partition]latest[lag.StoredCommit]
}

// latest is the last record seen for a key. Its value is nil if it is of no use.
type latest[V any] struct {
	offset int64
	value  *V
}

// coverage says that a partition was read from an offset to its end, and why not
// from its start. A record before that may have been replaced by one not read.
type coverage struct {
	from int64
	err  error
}

func newOffsetsLog(groups []*group, partitions int) *offsetsLog {
	l := &offsetsLog{groups: map[string]*groupRecords{}, coverage: map[cluster.Partition]coverage{}}
	for _, g := range groups {
		l.groups[g.Name] = &groupRecords{home: homeOf(g.Name, partitions), commits: map[cluster.Partition]latest[lag.StoredCommit]{}}
	}
	return l
}

// homeOf is the partition that Kafka picks for a group, by Java's String.hashCode.
func homeOf(group string, partitions int) cluster.Partition {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		hash = 0
	}
	return cluster.Partition{Topic: cluster.OffsetsTopic, ID: max(hash, -hash) % int32(partitions)}
}

// read reads the groups' partitions from their ends backwards, in growing steps,
// so that a busy partition still yields the groups that were active lately.
func (l *offsetsLog) read(ctx context.Context, c *cluster.Cluster, budget int64) {
	var homes []cluster.Partition
	for _, g := range l.groups {
		homes = append(homes, g.home)
	}
	scan := cluster.Scan{Until: map[cluster.Partition]int64{}, Budget: budget, Count: true, Visit: l.visit}
	starts := map[cluster.Partition]int64{}
	for p, b := range c.Bounds(ctx, homes) {
		l.coverage[p] = coverage{from: math.MaxInt64, err: b.Err}
		if b.Err != nil {
			continue
		}
		starts[p], scan.Until[p] = b.Value.Start, b.Value.LastStable
		scan.From = append(scan.From, cluster.Position{Partition: p, Offset: b.Value.Start})
		for back := int64(1000); back < b.Value.LastStable-b.Value.Start; back *= 8 {
			scan.From = append(scan.From, cluster.Position{Partition: p, Offset: b.Value.LastStable - back})
		}
	}
	for at, got := range c.Scan(ctx, scan) {
		covered := l.coverage[at.Partition]
		if got.Exact {
			covered.from = min(covered.from, at.Offset)
		} else if at.Offset == starts[at.Partition] {
			covered.err = cmp.Or(got.Err, cluster.ErrBudget)
		}
		l.coverage[at.Partition] = covered
	}
}

// visit needs no lock, as it takes each group's records from one partition alone.
func (l *offsetsLog) visit(r *kgo.Record) {
	if len(r.Key) < 2 {
		return
	}
	switch version := binary.BigEndian.Uint16(r.Key); {
	case version <= lastCommitKey:
		var key kmsg.OffsetCommitKey
		if key.ReadFrom(r.Key) != nil {
			return
		}
		p := cluster.Partition{Topic: key.Topic, ID: key.Partition}
		if g := l.recordsOf(key.Group, r); g != nil && r.Offset >= g.commits[p].offset {
			g.commits[p] = latest[lag.StoredCommit]{r.Offset, decodeCommit(r.Value)}
		}
	case version == groupKey:
		var key kmsg.GroupMetadataKey
		if key.ReadFrom(r.Key) != nil {
			return
		}
		if g := l.recordsOf(key.Group, r); g != nil && r.Offset >= g.emptied.offset {
			g.emptied = latest[lag.Emptied]{r.Offset, decodeEmptied(r.Value)}
		}
	}
}

func (l *offsetsLog) recordsOf(group string, r *kgo.Record) *groupRecords {
	if g := l.groups[group]; g != nil && g.home.ID == r.Partition {
		return g
	}
	return nil
}

func decodeCommit(value []byte) *lag.StoredCommit {
	var v kmsg.OffsetCommitValue
	if v.ReadFrom(value) != nil || v.Version > newestValue || v.CommitTimestamp <= 0 {
		return nil
	}
	return &lag.StoredCommit{At: instant(v.CommitTimestamp), ExpiresAt: instant(v.ExpireTimestamp)}
}

func decodeEmptied(value []byte) *lag.Emptied {
	var v kmsg.GroupMetadataValue
	if v.ReadFrom(value) != nil || v.Version > newestValue || len(v.Members) > 0 {
		return nil
	}
	return &lag.Emptied{At: instant(v.CurrentStateTimestamp)}
}

func instant(millis int64) time.Time { return cluster.RecordTime(time.UnixMilli(millis)) }
