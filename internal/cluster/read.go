package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	// readBytes is what one round of a Read asks of the whole cluster. Two rounds
	// are held at a time: one is unpacked while the next is fetched.
	readBytes = 4 << 20
	// unpackers bounds the batches that are held decompressed.
	unpackers = 4
)

// Range is the offsets of one log from From up to, but not including, Until.
type Range struct {
	Partition   Partition
	From, Until int64
}

// Read asks for every record of some ranges, as a read_committed consumer would
// receive them. Its memory does not grow with the ranges.
type Read struct {
	// Ranges holds at most one range for each partition. None may end past its
	// log's last stable offset, or with Uncommitted its high watermark.
	Ranges      []Range
	Uncommitted bool
	// Markers visits the records that end transactions too. With Uncommitted, an offset
	// that is not visited was then removed from the log.
	Markers bool
	// Budget stops the reading with ErrBudget at the first batch that would start
	// past this many bytes, counted after decompression. Zero sets no limit.
	Budget int64
	// FetchBytes, if set, asks for less in each round than a long reading does.
	FetchBytes int64
	// SkipDeleted goes on at the log's start when retention overtakes the reading.
	// Otherwise the range ends with kerr.OffsetOutOfRange.
	SkipDeleted bool
	// Visit is given each partition's records in order, a batch at a time. Keeping
	// a record keeps its whole reply in memory. An error ends all ranges.
	Visit func([]*kgo.Record) error
	// Parallel lets Visit see several partitions at the same time.
	Parallel bool
	// Progress, if set, is told the offsets covered and the bytes read so far.
	Progress func(offsets, bytes int64)
}

// Covered says how much of a range was read.
type Covered struct {
	Range
	// Next is the first offset that was not visited. It is Until, unless Err is set.
	Next    int64
	Records int64
	Bytes   int64 // after decompression
	Deleted int64 // offsets before Next that SkipDeleted passed over
	Err     error
}

// piece is what one fetch returned of one range: whole batches that end at next, or an error.
type piece struct {
	of      *Covered
	reply   kmsg.FetchResponseTopicPartition
	next    int64
	deleted int64
	err     error
}

type reader struct {
	Read
	cluster *Cluster
	bytes   atomic.Int64
	stop    context.CancelCauseFunc
}

// Read reads the ranges side by side, and returns the outcome of each, in their
// order. A range that fails does not stop the others.
func (c *Cluster) Read(ctx context.Context, read Read) []Covered {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &reader{Read: read, cluster: c, stop: stop}
	covered := make([]Covered, len(read.Ranges))
	for i, span := range read.Ranges {
		covered[i] = Covered{Range: span, Next: span.From}
	}
	rounds := make(chan []piece)
	go r.fetchAll(ctx, covered, rounds)
	for round := range rounds {
		r.unpackRound(ctx, round)
		if read.Progress != nil {
			var offsets int64
			for _, part := range covered {
				offsets += part.Next - part.From
			}
			read.Progress(offsets, r.bytes.Load())
		}
	}
	for i := range covered {
		if part := &covered[i]; part.Next < part.Until && part.Err == nil {
			part.Err = context.Cause(ctx)
		}
	}
	return covered
}

// fetchAll runs one round ahead of the unpacking, so it reads only the Range of each Covered.
func (r *reader) fetchAll(ctx context.Context, covered []Covered, rounds chan<- []piece) {
	defer close(rounds)
	at := map[Partition]piece{}
	var open []Partition
	for i := range covered {
		if span := covered[i].Range; span.From < span.Until {
			at[span.Partition], open = piece{of: &covered[i], next: span.From}, append(open, span.Partition)
		}
	}
	for len(open) > 0 && ctx.Err() == nil {
		fetched := scatter(ctx, r.cluster, open, r.cluster.leaders, func(ctx context.Context, broker int32, batch []Partition, out answers[Partition, piece]) error {
			return r.fetch(ctx, broker, batch, min(cmp.Or(r.FetchBytes, readBytes), readBytes)*int64(len(batch))/int64(len(open)), at, out)
		})
		var round []piece
		open = slices.DeleteFunc(open, func(p Partition) bool {
			got := fetched[p].Value
			if err := fetched[p].Err; err != nil {
				got = r.afterFailure(ctx, at[p], err)
			}
			if got.err != nil || got.next > at[p].next {
				round, at[p] = append(round, got), piece{of: got.of, next: got.next}
			}
			return got.err != nil || got.next >= got.of.Until
		})
		rounds <- round
	}
}

func (r *reader) afterFailure(ctx context.Context, at piece, err error) piece {
	if p := at.of.Partition; r.SkipDeleted && errors.Is(err, kerr.OffsetOutOfRange) {
		if start := min(r.cluster.Bounds(ctx, []Partition{p})[p].Value.Start, at.of.Until); start > at.next {
			return piece{of: at.of, next: start, deleted: start - at.next}
		}
	}
	at.err = cmp.Or(context.Cause(ctx), err)
	return at
}

func (r *reader) fetch(ctx context.Context, broker int32, batch []Partition, maxBytes int64, at map[Partition]piece, out answers[Partition, piece]) error {
	slices.SortFunc(batch, Partition.Compare) // Kafka fills the reply from the front.
	req := newFetchRequest(batch, r.Uncommitted, maxBytes, func(p Partition) (offset, limit int64) {
		return at[p].next, max(maxBytes/int64(len(batch)), min(maxBytes, 1<<20))
	})
	resp, err := send[*kmsg.FetchResponse](ctx, r.cluster, broker, req)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	moved := false
	for _, t := range resp.Topics {
		for _, reply := range t.Partitions {
			p := Partition{Topic: t.Topic, ID: reply.Partition}
			if got, asked := at[p]; asked {
				got.reply, got.next = reply, max(got.next, endOfBatches(reply.RecordBatches))
				out[p], moved = Result[piece]{Value: got, Err: kerr.ErrorForCode(reply.ErrorCode)}, moved || got.next > at[p].next
			}
		}
	}
	// Beside a partition that filled the reply, or under a quota, an empty one says nothing of its log.
	if moved || resp.ThrottleMillis > 0 {
		return nil
	}
	for p, got := range out {
		if got.Err == nil {
			if got.Err = r.whyEmpty(ctx, got.Value); got.Err == nil {
				got.Value.next = got.Value.of.Until
			}
			out[p] = got
		}
	}
	return nil
}

// whyEmpty returns nil if compaction has removed the rest of the range.
func (r *reader) whyEmpty(ctx context.Context, p piece) error {
	visible := p.reply.LastStableOffset
	if r.Uncommitted {
		visible = p.reply.HighWatermark
	}
	switch {
	case visible < p.of.Until:
		return kerr.OffsetNotAvailable // a new leader is catching up
	case len(p.reply.RecordBatches) == 0 && r.cluster.compacted(ctx, p.of.Partition.Topic):
		return nil
	}
	return errNoRecords
}

func (r *reader) unpackRound(ctx context.Context, round []piece) {
	var workers errgroup.Group
	workers.SetLimit(1)
	if r.Parallel {
		workers.SetLimit(unpackers)
	}
	for _, p := range round {
		workers.Go(func() error {
			if p.of.Err == nil && ctx.Err() == nil {
				p.of.Err = cmp.Or(p.err, r.unpack(ctx, p))
			}
			return nil
		})
	}
	_ = workers.Wait() // Errors are kept with their ranges.
}

// unpack decompresses and visits one batch at a time.
func (r *reader) unpack(ctx context.Context, p piece) error {
	part, aborts := p.of, newAborts(p.reply.AbortedTransactions)
	for batch := range batchesIn(p.reply.RecordBatches) {
		if part.Next >= part.Until {
			break
		}
		if r.Budget > 0 && r.bytes.Load() >= r.Budget {
			r.stop(ErrBudget)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		records, size, err := batch.records(part.Partition, part.Next, aborts)
		if err != nil {
			return err
		}
		if batch.has(controlBit) && !r.Markers {
			records = nil
		}
		for len(records) > 0 && records[len(records)-1].Offset >= part.Until {
			records = records[:len(records)-1]
		}
		part.Bytes += size
		r.bytes.Add(size)
		if len(records) > 0 {
			if err := r.Visit(records); err != nil {
				r.stop(err)
				return err
			}
		}
		part.Records += int64(len(records))
		part.Next = max(part.Next, min(batch.end(), part.Until))
	}
	part.Next, part.Deleted = min(p.next, part.Until), part.Deleted+p.deleted
	return nil
}
