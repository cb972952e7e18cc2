// Package offsetslog reads the history of groups from __consumer_offsets, which needs
// nothing to have been set up beforehand.
package offsetslog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

// endOfTime stands for the present and all that follows it. The log is read to its end,
// and our clock may be ahead of the broker's.
var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// reportEvery is the number of offsets between two reports of progress.
const reportEvery = 10_000

// ErrCleaning says that the broker compacted a partition while it was being read, so
// that what was read is no true picture of it.
var ErrCleaning = errors.New("it was compacted while it was being read: try again")

// Source is all the history that is still in the offsets topic. It reads only the groups'
// partitions, and its memory does not grow with their length.
type Source struct {
	Cluster *cluster.Cluster
	// Progress, if set, is told how far the reading is.
	Progress func(doing string)

	// topicNames, if set, names topics by id, as a KIP-848 member's partitions need.
	topicNames func() map[[16]byte]string
}

// Replay implements timeline.Source.
func (s Source) Replay(ctx context.Context, groups []string, visit func(*timeline.Record)) map[string]cluster.Result[timeline.Coverage] {
	out := make(map[string]cluster.Result[timeline.Coverage], len(groups))
	fail := func(group string, err error) { out[group] = cluster.Result[timeline.Coverage]{Err: err} }
	present := s.Cluster.Commits(ctx, groups)
	count, err := s.partitions(ctx)
	readers := map[cluster.Partition]*reader{}
	for _, name := range groups {
		switch {
		case err != nil:
			fail(name, err)
		case present[name].Err != nil:
			fail(name, fmt.Errorf("reading the offsets of group %q: %w", name, present[name].Err))
		default:
			home := s.Cluster.HomeOf(name, count)
			if readers[home] == nil {
				readers[home] = newReader(visit, s.topicNames)
			}
			readers[home].follow(name).expect(present[name].Value)
		}
	}
	for home, failure := range s.readAll(ctx, readers) {
		for name, g := range readers[home].groups {
			out[name] = readers[home].coverage(g, home)
			if failure != nil {
				fail(name, failure)
			}
		}
	}
	return out
}

// ReplayAll is Replay for every group that has a record, deleted ones too. Its error
// names the partitions that could not be read.
func (s Source) ReplayAll(ctx context.Context, visit func(*timeline.Record)) (map[string]cluster.Result[timeline.Coverage], error) {
	count, err := s.partitions(ctx)
	if err != nil {
		return nil, err
	}
	readers := map[cluster.Partition]*reader{}
	for id := range int32(count) {
		r := newReader(visit, s.topicNames)
		r.everyGroup = true
		readers[cluster.Partition{Topic: cluster.OffsetsTopic, ID: id}] = r
	}
	out := map[string]cluster.Result[timeline.Coverage]{}
	failures := s.readAll(ctx, readers)
	var errs []error
	for _, home := range slices.SortedFunc(maps.Keys(failures), cluster.Partition.Compare) {
		if errs = append(errs, failures[home]); failures[home] != nil {
			continue
		}
		for name, g := range readers[home].groups {
			out[name] = readers[home].coverage(g, home)
		}
	}
	return out, errors.Join(errs...)
}

func (s Source) partitions(ctx context.Context) (int, error) {
	count, err := s.Cluster.OffsetsPartitions(ctx)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed) {
		err = fmt.Errorf("%s cannot be read: the cluster hides it, the login lacks permission, or no group has committed yet (%w)", cluster.OffsetsTopic, errors.Unwrap(err))
	}
	return count, err
}

// readAll reads one partition after another, and has an entry for each.
func (s Source) readAll(ctx context.Context, readers map[cluster.Partition]*reader) map[cluster.Partition]error {
	homes := slices.SortedFunc(maps.Keys(readers), cluster.Partition.Compare)
	bounds := s.Cluster.Bounds(ctx, homes)
	var total, done int64
	for _, b := range bounds {
		total += b.Value.HighWatermark - b.Value.Start
	}
	failures := make(map[cluster.Partition]error, len(homes))
	for _, home := range homes {
		b, err := bounds[home].Value, bounds[home].Err
		if err == nil {
			var nextReport int64
			err = s.read(ctx, home, b, readers[home], func(offset int64) {
				if s.Progress != nil && offset >= nextReport {
					nextReport = offset + reportEvery
					s.Progress(fmt.Sprintf("reading %s: %s of %s", cluster.OffsetsTopic, text.Count(done+offset-b.Start), text.Plural(total, "offset")))
				}
			})
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", home, err)
		}
		failures[home], done = err, done+b.HighWatermark-b.Start
	}
	return failures
}

func (s Source) read(ctx context.Context, home cluster.Partition, b cluster.Bounds, r *reader, reached func(offset int64)) error {
	err := s.readRange(ctx, home, b.Start, b.HighWatermark, func(records []*kgo.Record) {
		for _, record := range records {
			r.add(record)
		}
		reached(max(r.cleaning.next, b.Start))
	})
	if err != nil {
		return err
	}
	r.finish(b.HighWatermark)
	// A record proves that no later one of its key was removed only if both were seen at one
	// time. So the part with holes, which compaction has left short, must still be as it was.
	var again int64
	err = s.readRange(ctx, home, b.Start, r.cleaning.lastBeforeHole+1, func(records []*kgo.Record) { again += int64(len(records)) })
	if err == nil && again != r.cleaning.countBeforeHole {
		return ErrCleaning
	}
	return err
}

func (s Source) readRange(ctx context.Context, home cluster.Partition, from, until int64, visit func([]*kgo.Record)) error {
	return s.Cluster.Read(ctx, cluster.Read{
		Ranges: []cluster.Range{{Partition: home, From: from, Until: until}}, Uncommitted: true, Markers: true,
		Visit: func(records []*kgo.Record) error {
			visit(records)
			return nil
		},
	})[0].Err
}

// AllPositionsAt is timeline.PositionsAt for every group that has a record.
func (s Source) AllPositionsAt(ctx context.Context, t time.Time) (map[string]cluster.Result[*timeline.Position], error) {
	positions := map[string]*timeline.Position{}
	covered, err := s.ReplayAll(ctx, func(r *timeline.Record) {
		if positions[r.Group] == nil {
			positions[r.Group] = timeline.NewPosition(r.Group, t)
		}
		positions[r.Group].Add(r)
	})
	out := make(map[string]cluster.Result[*timeline.Position], len(positions))
	for name, c := range covered {
		p := cmp.Or(positions[name], timeline.NewPosition(name, t))
		p.Coverage = c.Value
		out[name] = cluster.Result[*timeline.Position]{Value: p, Err: c.Err}
	}
	return out, err
}
