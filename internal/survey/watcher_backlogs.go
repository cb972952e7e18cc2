package survey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

// How long a reading is trusted. Compaction may change what was read, a bound
// may become countable, and a refusal may be lifted.
const (
	trustLong  = 5 * time.Minute
	trustShort = time.Minute
)

// logMemory is what a Watcher keeps of one partition.
type logMemory struct {
	topicID [16]byte
	log     *lag.Log  // as it was last read
	readAt  time.Time // and when
	round   int       // the last in which a group had a row on it

	readings map[int64]*reading // by the offset that they start at
	unread   bool               // some group has a backlog on it

	refusal   error // why its records may not be read
	refusedAt time.Time
	marks     lag.Timeline // nil until an estimate is needed
}

// reading is a backlog up to an offset. Once published, a backlog never changes.
type reading struct {
	backlog *lag.Backlog
	until   int64
	trusted time.Time // until then
	round   int
}

// pendingRead completes a reading: from its start, or from where it had ended.
type pendingRead struct {
	*reading
	memory      *logMemory
	start, from int64
}

func (r pendingRead) partition() cluster.Partition { return partitionOf(r.memory.log) }

func (r pendingRead) position() cluster.Position {
	return cluster.Position{Partition: r.partition(), Offset: r.from}
}

// rememberLogs notes each log's bounds, and forgets a log that is not the same.
func (w *Watcher) rememberLogs(s *survey) {
	if w.logs == nil {
		w.logs = map[cluster.Partition]*logMemory{}
	}
	w.round++
	now := w.Now()
	for p, log := range s.logs {
		m, id := w.logs[p], s.cluster.TopicID(p.Topic)
		if log.Err == nil {
			if m == nil || m.topicID != id || log.LastStable < m.log.LastStable || log.HighWatermark < m.log.HighWatermark {
				m = &logMemory{topicID: id, readings: map[int64]*reading{}}
				w.logs[p] = m
			}
			m.advance(log, now, w.MaxTimeLag)
		}
		if m != nil {
			m.round, m.unread = w.round, false
		}
	}
	maps.DeleteFunc(w.logs, func(_ cluster.Partition, m *logMemory) bool { return m.round != w.round })
}

// planBacklogs gives each position its backlog, and returns the reads that must
// still fill some of them.
func (w *Watcher) planBacklogs(s *survey) []pendingRead {
	reads := make([]pendingRead, 0, w.lastReads)
	for _, g := range s.groups {
		for i := range g.Positions {
			p := &g.Positions[i]
			if p.Log.Err != nil || p.Next() >= p.Log.LastStable {
				continue
			}
			m := w.logs[partitionOf(p.Log)]
			r := m.readings[p.Next()]
			if r == nil {
				r = &reading{}
				m.readings[p.Next()] = r
			}
			if r.round != w.round {
				r.round, m.unread = w.round, true
				if from, needed := r.renew(p.Next(), p.Log.LastStable, w.takenAt); needed {
					reads = append(reads, pendingRead{r, m, p.Next(), from})
				}
			}
			p.Backlog = r.backlog
		}
	}
	w.lastReads = len(reads)
	return reads
}

// forgetReadings drops those that no group stands at, and those that will be made afresh anyway.
func (w *Watcher) forgetReadings() {
	for _, m := range w.logs {
		maps.DeleteFunc(m.readings, func(_ int64, r *reading) bool { return r.round != w.round || r.trusted.IsZero() })
	}
}

// renew stretches a reading to the log's end, and says from where, if at all,
// records must be read for that.
func (r *reading) renew(start, end int64, now time.Time) (from int64, needed bool) {
	from, r.until = r.until, end
	switch {
	case !now.Before(r.trusted):
		r.backlog = &lag.Backlog{}
		return start, true
	case from == end:
		return 0, false
	}
	r.backlog = new(*r.backlog)
	if !r.backlog.CountExact {
		r.backlog.Count += end - from
	}
	return from, r.backlog.CountExact
}

// readBacklogs makes the reads, and leaves in their place those that reached no first record.
func (w *Watcher) readBacklogs(ctx context.Context, s *survey, reads []pendingRead) (unreached []pendingRead) {
	scan := cluster.Scan{
		From: make([]cluster.Position, 0, len(reads)), Until: map[cluster.Partition]int64{},
		Count: true, Budget: s.Budget - s.expiryBudget() - s.transactionBudget(),
	}
	for _, r := range reads {
		if w.takenAt.Sub(r.memory.refusedAt) >= trustShort {
			scan.From, scan.Until[r.partition()] = append(scan.From, r.position()), r.until
		}
	}
	scanned := s.cluster.Scan(ctx, scan)
	failed := map[cluster.Partition]error{}
	unreached = reads[:0]
	for _, r := range reads {
		got, asked := scanned[r.position()]
		if !asked {
			got = cluster.Backlog{Count: r.until - r.from, Err: r.memory.refusal}
		} else if refused(got.Err) {
			r.memory.refusal, r.memory.refusedAt = got.Err, w.takenAt
		}
		if got.Err != nil && !cutShort(got.Err) {
			failed[r.partition()] = got.Err
		}
		if !r.absorb(got, w.takenAt) {
			unreached = append(unreached, r)
		}
	}
	for p, err := range failed {
		s.notes.add("cannot read the records of", "partition", p.String(), err)
	}
	return unreached
}

// absorb adds what was read. It returns false if the backlog's age is left to an
// estimate.
func (r pendingRead) absorb(got cluster.Backlog, now time.Time) bool {
	b := r.backlog
	firstKnown := b.Count > 0
	b.Count, b.CountExact = b.Count+got.Count, got.Exact
	switch {
	case firstKnown:
	case cutShort(got.Err):
		b.OldestErr, r.trusted = got.Err, time.Time{}
		return false
	case refused(got.Err):
		b.OldestErr, r.trusted = fmt.Errorf("cannot read its records: %w", got.Err), time.Time{}
		return false
	case got.Err != nil:
		b.Err, r.trusted = fmt.Errorf("cannot read its records: %w", got.Err), time.Time{}
		return true
	case got.First != nil && got.First.Time.IsZero():
		b.OldestErr = errNoTimestamp
	case got.First != nil:
		b.Oldest, b.OldestExact = got.First.Time, true
	}
	if r.from == r.start {
		r.trusted = now.Add(trustLong)
	}
	if soon := now.Add(trustShort); (!b.CountExact || r.memory.log.CompactOnly) && soon.Before(r.trusted) {
		r.trusted = soon
	}
	return true
}

func refused(err error) bool { return errors.Is(err, kerr.TopicAuthorizationFailed) }

// Refusal returns why a Watcher may not read a backlog, or nil. Such a backlog's
// count is only a difference of offsets.
func Refusal(b *lag.Backlog) error {
	if b == nil || b.OldestErr == nil || !refused(b.OldestErr) {
		return nil
	}
	return b.OldestErr
}

// Unreached reports whether the budget or the time ran out before a backlog's
// first record was read.
func Unreached(b *lag.Backlog) bool { return cutShort(b.OldestErr) }
