package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// writeBytes is about how much is sent before waiting for its acknowledgement.
const writeBytes = 4 << 20

// Result says how far a replay got.
type Result struct {
	// Copied counts the records that all in-sync replicas acknowledged in this run.
	Copied int64
	// Unconfirmed counts those that were sent and not acknowledged. Some may have been written.
	Unconfirmed int64
	// Repeated is how many copies the targets hold twice, from any run. It is nil if that is not known.
	Repeated *int64
	// Sources is in the order of the plan's.
	Sources []Copied
	// Rest is the request that finishes a replay that failed.
	Rest *Request
	// Warnings are about a replay that is done.
	Warnings []string
}

// Copied is the outcome for one partition of the source.
type Copied struct {
	Records int64
	// Next is the first offset that is not known to be copied.
	Next int64
}

// run is one attempt at a plan.
type run struct {
	*Replayer
	plan     *Plan
	producer *cluster.Producer
	result   Result
	sources  map[int32]*Copied

	queued  []*kgo.Record
	origins []cluster.Position // of the queued records
	bytes   int
	failure error // of a write
}

// Apply copies the plan's records. The result is nil only if nothing was sent. When ctx
// ends, it still waits for the write in flight, so as to know how far it got.
func (r *Replayer) Apply(ctx context.Context, p *Plan) (*Result, error) {
	opening, cancel := r.bounded(ctx)
	defer cancel()
	if err := r.Cluster.Writable(opening); err != nil {
		return nil, err
	}
	producer, err := r.Cluster.NewProducer(opening, p.batchLimits(), !r.NoIdempotence)
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	w := &run{Replayer: r, plan: p, producer: producer, sources: map[int32]*Copied{}}
	if err := w.copyAll(ctx); err != nil {
		return &w.result, err
	}
	w.countRepeats(ctx)
	return &w.result, nil
}

// batchLimits is called by the producer's goroutines, so it shares nothing with the plan.
func (p *Plan) batchLimits() func(topic string) int32 {
	limits := map[string]int32{}
	for _, t := range p.Targets {
		limits[t.Topic] = t.batchLimit()
	}
	return func(topic string) int32 { return cmp.Or(limits[topic], cluster.DefaultBatchLimit) }
}

func (w *run) copyAll(ctx context.Context) error {
	ranges := make([]cluster.Range, len(w.plan.Sources))
	w.result.Sources = make([]Copied, len(ranges))
	for i, s := range w.plan.Sources {
		ranges[i], w.result.Sources[i].Next, w.sources[s.Partition.ID] = s.Range, s.From, &w.result.Sources[i]
	}
	covered := w.Cluster.Read(ctx, cluster.Read{Ranges: ranges, Visit: func(records []*kgo.Record) error { return w.queue(ctx, records) }})
	if w.failure == nil {
		w.flush(ctx)
	}
	err := w.failure
	for i, part := range covered {
		source := &w.result.Sources[i]
		if w.failure == nil {
			source.Next = max(source.Next, part.Next)
		} else if part.Err == nil && source.Records == w.plan.Sources[i].Records {
			source.Next = part.Next
		}
		if ranges[i].From = source.Next; part.Err != nil && err == nil {
			err = fmt.Errorf("stopped at offset %d of %s: %w", source.Next, part.Partition, part.Err)
		}
	}
	if err != nil {
		w.result.Rest = new(w.plan.requestFor(ranges))
	}
	return err
}

func (w *run) queue(ctx context.Context, records []*kgo.Record) error {
	// Copies are dated now, or retention could delete them on arrival, and never before the time in their id.
	now := time.UnixMilli(max(w.Now().UnixMilli(), w.plan.id.began.UnixMilli()))
	for _, record := range records {
		copied, _, err := w.copyOf(ctx, w.plan, record)
		if err != nil {
			return err
		}
		if copied == nil {
			continue
		}
		// A copy of the bytes, so that a few queued records cannot keep many whole replies in memory.
		copied = cluster.Detach(copied)
		copied.Timestamp = now
		w.queued, w.bytes = append(w.queued, copied), w.bytes+cluster.BatchBytes(copied)
		w.origins = append(w.origins, cluster.Position{Partition: cluster.Partition{Topic: record.Topic, ID: record.Partition}, Offset: record.Offset})
		if w.bytes >= writeBytes || len(w.queued) == cluster.MaxWrite {
			if w.flush(ctx); w.failure != nil {
				return w.failure
			}
		}
	}
	return nil
}

func (w *run) flush(ctx context.Context) {
	ctx, cancel := w.bounded(context.WithoutCancel(ctx))
	defer cancel()
	broken := map[cluster.Partition]bool{}
	for i, err := range w.producer.Write(ctx, w.queued) {
		origin := w.origins[i]
		source := w.sources[origin.Partition.ID]
		if !broken[origin.Partition] {
			source.Next = origin.Offset
		}
		if err != nil {
			if w.failure == nil {
				w.failure = fmt.Errorf("writing offset %d of %s to %s:%d: %w", origin.Offset, origin.Partition, w.queued[i].Topic, w.queued[i].Partition, err)
			}
			broken[origin.Partition] = true
			w.result.Unconfirmed++
			continue
		}
		w.result.Copied++
		if source.Records++; !broken[origin.Partition] {
			source.Next++
		}
	}
	clear(w.queued)
	w.queued, w.origins, w.bytes = w.queued[:0], w.origins[:0], 0
	w.progressf("copied %s of %s", text.Count(w.result.Copied), text.Plural(w.plan.Records, "record"))
}

// countRepeats reads the targets back where a repeat is possible: after a retry with no
// idempotence, or when a killed run's last write arrived after its resumption had looked.
func (w *run) countRepeats(ctx context.Context) {
	var repeated int64
	if !w.producer.Idempotent || w.plan.request.Resume != "" {
		for _, t := range w.plan.Targets {
			found, err := w.findCopies(ctx, w.plan, t)
			if err != nil {
				w.result.Warnings = append(w.result.Warnings, fmt.Sprintf("cannot tell whether any record was copied twice: %v", err))
				return
			}
			repeated += found.repeated
		}
	}
	w.result.Repeated = &repeated
}
