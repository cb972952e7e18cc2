package translate

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/cluster"
)

const (
	// partitionsAtOnce bounds the memory, as each holds records of both its logs.
	partitionsAtOnce = 6
	// A partition is read in pages of bytesForEachCommit for each of its commits, up to mostPageBytes.
	bytesForEachCommit = 32 << 10
	mostPageBytes      = 1 << 20
	// countingBytes is shared by a cluster's partitions, to count repeats where offsets do not tell them.
	countingBytes = 64 << 20
)

// Job is the commits on one partition, with the partition that copies it.
type Job struct {
	Source, Target cluster.Partition
	Commits        []int64 // in rising order

	// Run fills in a place for each commit, or else Err.
	Places []Place
	Err    error
	// FailedCommit is the one that Err is about.
	FailedCommit int64
}

// Mirror is two clusters, of which the target has copies of the source's topics.
type Mirror struct {
	Source, Target *cluster.Cluster
	// Progress, if set, is told the partitions that are done and the bytes read so far.
	Progress func(partitions int, bytes int64)
}

// Run does the jobs. It only reads, and all the commits of a partition share its reads.
func (m Mirror) Run(ctx context.Context, jobs []*Job) {
	var sources, targets []cluster.Partition
	for _, job := range jobs {
		sources, targets = append(sources, job.Source), append(targets, job.Target)
	}
	var bytes, done atomic.Int64
	// The source is read first, so that the mirror has had the longest to copy what is seen there.
	source, target := newSide(ctx, m.Source, sources, &bytes), newSide(ctx, m.Target, targets, &bytes)
	syncs := sync.OnceValue(func() offsetSyncs { return readOffsetSyncs(ctx, sources, m.Source, m.Target) })
	var workers errgroup.Group
	workers.SetLimit(partitionsAtOnce)
	for _, job := range jobs {
		workers.Go(func() error {
			job.Err = job.run(ctx, source, target, syncs)
			if m.Progress != nil {
				m.Progress(int(done.Add(1)), bytes.Load())
			}
			return nil
		})
	}
	_ = workers.Wait() // Errors are kept with their jobs.
}

func (job *Job) run(ctx context.Context, source, target *side, syncs func() offsetSyncs) error {
	job.FailedCommit = job.Commits[0]
	from, _, err := source.open(ctx, job.Source, len(job.Commits))
	if err != nil {
		return fmt.Errorf("on the source: %w", err)
	}
	to, copies, err := target.open(ctx, job.Target, len(job.Commits))
	if err != nil {
		return fmt.Errorf("on the target: %w", err)
	}
	t := Translator{Source: from, Target: to, Hints: func(offset int64) ([]int64, error) {
		hints, err := copies.followOffsetHeaders(offset, to)
		return append(hints, syncs().hints(job.Source, offset)...), err
	}}
	for _, job.FailedCommit = range job.Commits {
		if end := source.bounds[job.Source].Value.HighWatermark; job.FailedCommit > end {
			return fmt.Errorf("the commit is %d, but the source's log ends at %d", job.FailedCommit, end)
		}
		place, err := t.Translate(job.FailedCommit)
		if err != nil {
			return err
		}
		job.Places = append(job.Places, place)
	}
	return nil
}

// side is what is known of one cluster's logs before any is read.
type side struct {
	cluster *cluster.Cluster
	bounds  map[cluster.Partition]cluster.Result[cluster.Bounds]
	configs map[string]cluster.Result[cluster.Config]
	bytes   *atomic.Int64
}

func newSide(ctx context.Context, c *cluster.Cluster, partitions []cluster.Partition, bytes *atomic.Int64) *side {
	topics := make([]string, len(partitions))
	for i, p := range partitions {
		topics[i] = p.Topic
	}
	return &side{c, c.Bounds(ctx, partitions), c.TopicConfigs(ctx, topics, cluster.CleanupPolicy), bytes}
}

func (s *side) open(ctx context.Context, p cluster.Partition, commits int) (*Log, *partitionReader, error) {
	bounds := s.bounds[p]
	r := &partitionReader{side: s, ctx: ctx, partition: p, pageBytes: min(int64(commits)*bytesForEachCommit, mostPageBytes)}
	// Where the setting is hidden, compaction shows as records that the target lacks, which is a risk.
	config := s.configs[p.Topic].Value
	return &Log{Reader: r, Start: bounds.Value.Start, End: bounds.Value.LastStable, Compacted: config.Compacts(), OnlyCompacted: config.OnlyCompacts()}, r, bounds.Err
}

// partitionReader is a Reader for the length of one Run.
type partitionReader struct {
	*side
	ctx         context.Context
	partition   cluster.Partition
	pageBytes   int64
	recordBytes int64 // the mean of the last read; 0 before the first
}

var errEnough = errors.New("enough records were read")

func (r *partitionReader) Read(from, until int64, most int) (records []Record, next int64, err error) {
	var size int64
	err = r.visit(from, until, func(batch []*kgo.Record) error {
		records = slices.Grow(records, len(batch))
		for _, record := range batch {
			records, size = append(records, fingerprint(record)), size+int64(len(record.Key)+len(record.Value))
		}
		if len(records) >= most {
			until = records[len(records)-1].Offset + 1
			return errEnough
		}
		return nil
	})
	if len(records) > 0 {
		const framing = 16 // about what a record takes besides its key and value
		r.recordBytes = size/int64(len(records)) + framing
	}
	return records, until, err
}

func (r *partitionReader) visit(from, until int64, visit func([]*kgo.Record) error) error {
	got := r.cluster.Read(r.ctx, cluster.Read{
		Ranges: []cluster.Range{{Partition: r.partition, From: from, Until: until}}, Visit: visit,
		FetchBytes: min(min(until-from, mostHeld)*r.recordBytes+bytesForEachCommit, mostPageBytes),
	})[0]
	r.bytes.Add(got.Bytes)
	if got.Err != nil && !errors.Is(got.Err, errEnough) {
		return fmt.Errorf("reading %s: %w", r.partition, got.Err)
	}
	return nil
}

func (r *partitionReader) Search(time int64) (int64, error) {
	search := cluster.Search{Partition: r.partition, Time: time}
	found := r.cluster.Search(r.ctx, []cluster.Search{search})[search]
	if found.Err != nil {
		return 0, fmt.Errorf("searching %s by time: %w", r.partition, found.Err)
	}
	return found.Value.Offset, nil
}

func (r *partitionReader) Stride() int64 {
	if r.recordBytes == 0 {
		return 1
	}
	return min(r.pageBytes/r.recordBytes, mostHeld/4)
}

func (r *partitionReader) Reach() int64 {
	return min(max(countingBytes/int64(len(r.bounds)), r.pageBytes)/max(r.recordBytes, 1), mostHeld/2)
}

// The seeds keep a key from passing for a value, and a header's name for its value.
var keySeed, valueSeed = maphash.MakeSeed(), maphash.MakeSeed()

func fingerprint(r *kgo.Record) Record {
	record := Record{Offset: r.Offset, Time: r.Timestamp.UnixMilli(), Content: maphash.Bytes(keySeed, r.Key) ^ maphash.Bytes(valueSeed, r.Value)}
	if r.Value == nil { // a tombstone is not an empty value
		record.Content = ^record.Content
	}
	for _, h := range r.Headers {
		if slices.Contains(offsetHeaders, h.Key) {
			continue // a second mirror replaces it
		}
		hash := maphash.String(keySeed, h.Key) ^ maphash.Bytes(valueSeed, h.Value)
		for range 4 {
			record.Headers, hash = record.Headers|1<<(hash&63), hash>>6
		}
	}
	return record
}
