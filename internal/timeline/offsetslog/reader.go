package offsetslog

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

// commitMarker is the type in the key of a marker that commits its transaction.
const commitMarker = 1

// reader turns all the records of one partition of the offsets topic into the histories
// of some groups, as a coordinator that loads it would. It does no I/O.
type reader struct {
	visit      func(*timeline.Record)
	topicNames func() map[[16]byte]string
	groups     map[string]*groupLog
	everyGroup bool
	cleaning   cleaning
	open       map[int64]transaction // by producer id
}

// transaction holds the commits that wait for a marker.
type transaction map[pendingKey]pendingCommit

type pendingKey struct {
	group     *groupLog
	partition cluster.Partition
}

type pendingCommit struct {
	record cluster.GroupRecord
	offset int64
	// first is the offset of the transaction's first commit on the partition, which is enough for
	// compaction to remove the one before.
	first int64
}

func newReader(visit func(*timeline.Record), topicNames func() map[[16]byte]string) *reader {
	return &reader{visit: visit, topicNames: topicNames, groups: map[string]*groupLog{}, cleaning: newCleaning(), open: map[int64]transaction{}}
}

func (r *reader) follow(name string) *groupLog {
	r.groups[name] = newGroupLog(name, r.visit)
	r.groups[name].topicNames = r.topicNames
	return r.groups[name]
}

func (r *reader) add(record *kgo.Record) {
	r.cleaning.add(record)
	if record.Attrs.IsControl() {
		r.endTransaction(record)
		return
	}
	name, ok := cluster.GroupOfKey(record.Key)
	g := r.groups[string(name)]
	if !ok || g == nil && !r.everyGroup {
		return
	}
	if g == nil {
		g = r.follow(string(name))
	}
	decoded, ok := g.decode(record)
	switch {
	case !ok:
	case record.Attrs.IsTransactional() && decoded.Kind == cluster.CommitRecord:
		if r.open[record.ProducerID] == nil {
			r.open[record.ProducerID] = transaction{}
		}
		pending, key, first := r.open[record.ProducerID], pendingKey{g, decoded.Commit.Partition}, record.Offset
		if earlier, again := pending[key]; again {
			first = earlier.first
		}
		pending[key] = pendingCommit{decoded, record.Offset, first}
	default:
		g.apply(&decoded, record.Offset, record.Timestamp)
	}
}

// endTransaction gives commits their effect at the marker, which is when others first see them.
func (r *reader) endTransaction(marker *kgo.Record) {
	pending := r.open[marker.ProducerID]
	delete(r.open, marker.ProducerID)
	if len(pending) == 0 || len(marker.Key) < 4 || binary.BigEndian.Uint16(marker.Key[2:]) != commitMarker {
		return
	}
	byPartition := func(a, b pendingKey) int { return a.partition.Compare(b.partition) }
	for _, key := range slices.SortedFunc(maps.Keys(pending), byPartition) {
		commit := pending[key]
		key.group.apply(&commit.record, commit.offset, marker.Timestamp)
		if r.cleaning.mayHaveReached(commit.first) {
			key.group.wholeFrom = r.cleaning.latest // The commit that held until the marker may be gone.
		}
	}
}

func (r *reader) finish(end int64) {
	r.cleaning.skipTo(end)
	r.cleaning.keys = nil
	for _, g := range r.groups {
		g.flushMembers()
	}
}

func (r *reader) coverage(g *groupLog, home cluster.Partition) cluster.Result[timeline.Coverage] {
	if g.err != nil {
		return cluster.Result[timeline.Coverage]{Err: fmt.Errorf("%s: %w", home, g.err)}
	}
	// A service may place groups by a hash of its own.
	for _, c := range g.expected {
		if _, seen := g.written[c.Partition]; !seen {
			return cluster.Result[timeline.Coverage]{Err: fmt.Errorf(
				"%s has no record of the commit that group %q has on %s, so this broker keeps its history elsewhere or has deleted it", home, g.name, c.Partition)}
		}
	}
	from := r.cleaning.wholeFrom()
	if g.wholeFrom.After(from) {
		from = g.wholeFrom
	}
	return cluster.Result[timeline.Coverage]{Value: timeline.Coverage{
		Source: cluster.OffsetsTopic, From: from, Until: endOfTime, Compacted: true, Listed: r.cleaning.afterHole,
	}}
}
