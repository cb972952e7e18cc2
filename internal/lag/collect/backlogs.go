package collect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// How long a known backlog is trusted. Compaction may change what was read, a bound
// may become countable, and a refusal may be lifted.
const (
	trustLong  = 5 * time.Minute
	trustShort = time.Minute
)

// logMemory is what a Collector keeps of one partition.
type logMemory struct {
	log    *lag.Log  // as it was last read
	readAt time.Time // and when
	round  int       // the last in which a group had a row on it

	backlogs map[int64]*knownBacklog // by the offset that they start at
	unread   bool                    // some group has a backlog on it

	refusal   error // why its records may not be read
	refusedAt time.Time
	marks     lag.TimeIndex // nil until an estimate is needed
}

// knownBacklog is a backlog up to an offset. Once published, a backlog never changes.
type knownBacklog struct {
	backlog *lag.Backlog
	until   int64
	trusted time.Time // until then
	round   int
}

// pendingRead completes a known backlog: from its start, or from where it had ended.
type pendingRead struct {
	*knownBacklog
	memory      *logMemory
	start, from int64
}

func (read pendingRead) partition() cluster.Partition { return read.memory.log.Name() }

func (read pendingRead) position() cluster.Position {
	return cluster.Position{Partition: read.partition(), Offset: read.from}
}

// rememberLogs notes each log's bounds, and forgets a log that is not the same.
func (r *round) rememberLogs() {
	if r.logs == nil {
		r.logs = map[cluster.Partition]*logMemory{}
	}
	r.rounds++
	now := r.Now()
	for p, log := range r.current {
		m := r.logs[p]
		if log.Err == nil {
			if m == nil || m.log.TopicID != log.TopicID || log.LastStable < m.log.LastStable || log.HighWatermark < m.log.HighWatermark {
				m = &logMemory{backlogs: map[int64]*knownBacklog{}}
				r.logs[p] = m
			}
			m.advance(log, now, r.MaxTimeLag)
		}
		if m != nil {
			m.round, m.unread = r.rounds, false
		}
	}
	maps.DeleteFunc(r.logs, func(_ cluster.Partition, m *logMemory) bool { return m.round != r.rounds })
}

// planBacklogs gives each position its backlog, and returns the reads that must
// still fill some of them.
func (r *round) planBacklogs() []pendingRead {
	reads := make([]pendingRead, 0, r.lastReads)
	for _, g := range r.groups {
		for i := range g.Positions {
			p := &g.Positions[i]
			if p.Log.Err != nil || p.Next() >= p.Log.LastStable {
				continue
			}
			m := r.logs[p.Log.Name()]
			read := m.backlogs[p.Next()]
			if read == nil {
				read = &knownBacklog{}
				m.backlogs[p.Next()] = read
			}
			if read.round != r.rounds {
				read.round, m.unread = r.rounds, true
				if from, needed := read.renew(p.Next(), p.Log.LastStable, r.at); needed {
					reads = append(reads, pendingRead{read, m, p.Next(), from})
				}
			}
			p.Backlog = read.backlog
		}
	}
	r.lastReads = len(reads)
	return reads
}

// forgetBacklogs drops those that no group stands at, and those that will be made afresh anyway.
func (r *round) forgetBacklogs() {
	for _, m := range r.logs {
		maps.DeleteFunc(m.backlogs, func(_ int64, read *knownBacklog) bool { return read.round != r.rounds || read.trusted.IsZero() })
	}
}

// renew stretches a known backlog to the log's end, and says from where, if at all,
// records must be read for that.
func (read *knownBacklog) renew(start, end int64, now time.Time) (from int64, needed bool) {
	from, read.until = read.until, end
	switch {
	case !now.Before(read.trusted):
		read.backlog = &lag.Backlog{}
		return start, true
	case from == end:
		return 0, false
	}
	read.backlog = new(*read.backlog)
	if !read.backlog.CountExact {
		read.backlog.Count += end - from
	}
	return from, read.backlog.CountExact
}

// readBacklogs makes the reads, and leaves in their place those that reached no first record.
func (r *round) readBacklogs(ctx context.Context, reads []pendingRead) (unreached []pendingRead) {
	scan := cluster.Scan{
		From: make([]cluster.Position, 0, len(reads)), Until: map[cluster.Partition]int64{},
		Count: true, Budget: r.backlogBudget(),
		Progress: func(bytes int64) { r.report("reading records: " + text.Bytes(bytes)) },
	}
	for _, read := range reads {
		if r.at.Sub(read.memory.refusedAt) >= trustShort {
			scan.From, scan.Until[read.partition()] = append(scan.From, read.position()), read.until
		}
	}
	scanned := r.cluster.Scan(ctx, scan)
	failed := map[cluster.Partition]error{}
	unreached = reads[:0]
	for _, read := range reads {
		got, asked := scanned[read.position()]
		if !asked {
			got = cluster.Backlog{Count: read.until - read.from, Err: read.memory.refusal}
		} else if refused(got.Err) {
			read.memory.refusal, read.memory.refusedAt = got.Err, r.at
		}
		if got.Err != nil && !cutShort(got.Err) {
			failed[read.partition()] = got.Err
		}
		if !read.absorb(got, r.at) {
			unreached = append(unreached, read)
		}
	}
	for p, err := range failed {
		r.notes.add("cannot read the records of", "partition", p.String(), err)
	}
	return unreached
}

// absorb adds what was read. It returns false if the backlog's age is left to an
// estimate.
func (read pendingRead) absorb(got cluster.Backlog, now time.Time) bool {
	backlog := read.backlog
	firstKnown := backlog.Count > 0
	backlog.Count, backlog.CountExact = backlog.Count+got.Count, got.Exact
	switch {
	case firstKnown:
	case cutShort(got.Err):
		backlog.Obstacle, backlog.Err, read.trusted = lag.OverBudget, got.Err, time.Time{}
		return false
	case refused(got.Err):
		backlog.Obstacle, backlog.Err, read.trusted = lag.ReadRefused, fmt.Errorf("cannot read its records: %w", got.Err), time.Time{}
		return false
	case got.Err != nil:
		backlog.Obstacle, backlog.Err, read.trusted = lag.ReadFailed, fmt.Errorf("cannot read its records: %w", got.Err), time.Time{}
		return true
	case got.First != nil && got.First.Time.IsZero():
		backlog.Obstacle, backlog.Err = lag.NoTimestamp, errNoTimestamp
	case got.First != nil:
		backlog.Oldest, backlog.OldestExact, backlog.First = got.First.Time, true, got.First.Offset
	}
	if read.from == read.start {
		read.trusted = now.Add(trustLong)
	}
	if soon := now.Add(trustShort); (!backlog.CountExact || read.memory.log.CompactOnly) && soon.Before(read.trusted) {
		read.trusted = soon
	}
	return true
}

func refused(err error) bool { return errors.Is(err, kerr.TopicAuthorizationFailed) }

// cutShort tells a read that was given up from one that failed.
func cutShort(err error) bool {
	return errors.Is(err, cluster.ErrBudget) || errors.Is(err, errOutOfTime)
}

var errNoTimestamp = errors.New("the oldest unread record has no usable timestamp")
