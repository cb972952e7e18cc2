package collect

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/timeindex"
)

// knownBacklog is a backlog that was read in an earlier round, from start up to until.
type knownBacklog struct {
	lag.Backlog
	start, until int64
	trusted      int64 // until then, in Unix milliseconds
}

// pending is one backlog in a round. Records may have to be read for it: from its start, or
// from where it had ended. Until they are, its count is a difference of offsets.
type pending struct {
	backlog *lag.Backlog
	memory  *logMemory
	from    int64
	trusted int64
	// span is what the index tells of its first record, while that is undated.
	span timeindex.Range

	whole   bool // from is its start
	still   bool // the same groups stood there in the last round, or there was no such round
	undated bool // its first record is still to be found
	asked   bool // a scan of this round has had its turn at it, or it needs none
	decides bool // some group's time lag or verdict hangs on it
	remote  bool // its first record is in remote storage
}

func (p *pending) position() cluster.Position {
	return cluster.Position{Partition: p.memory.log.Name(), Offset: p.from}
}

func (p *pending) until() int64 { return p.memory.log.LastStable }

// renew starts a backlog from what is known of it, if anything, and stretches it to the log's end.
func (p *pending) renew(known *knownBacklog, now int64) {
	b := p.backlog
	if known != nil && now < known.trusted {
		*b, p.from, p.trusted = known.Backlog, known.until, known.trusted
	} else {
		b.CountExact, p.whole = true, true
	}
	if p.asked = p.from == p.until(); p.asked {
		return
	}
	p.undated = b.Count == 0
	p.asked = !b.CountExact && !p.undated // what is added to an upper bound is not worth counting
	b.Count, b.CountExact = b.Count+p.until()-p.from, false
	if p.undated {
		b.Obstacle, b.Err = lag.OverBudget, cluster.ErrBudget
	}
}

// obstruct notes why the first record was not read.
func (p *pending) obstruct(err error) {
	switch b := p.backlog; {
	case cutShort(err):
		b.Obstacle, b.Err = lag.OverBudget, err
	case refused(err):
		b.Obstacle, b.Err = lag.ReadRefused, fmt.Errorf("cannot read its records: %w", err)
	default:
		b.Obstacle, b.Err, p.undated = lag.ReadFailed, fmt.Errorf("cannot read its records: %w", err), false
	}
}

// absorb adds what a scan found. Only a first record ends the dating; any later scan starts afresh.
func (p *pending) absorb(got cluster.Backlog, now time.Time) {
	b := p.backlog
	if p.undated && got.Err != nil {
		p.obstruct(got.Err)
		p.asked = p.asked || !errors.Is(got.Err, cluster.ErrBudget)
		return
	}
	if p.undated || got.Exact {
		b.Count, b.CountExact, p.asked = b.Count-(p.until()-p.from)+got.Count, got.Exact, true
	}
	if !p.undated {
		return
	}
	p.undated, b.Obstacle, b.Err = false, lag.NoObstacle, nil
	switch {
	case got.First != nil && got.First.Time.IsZero():
		b.Obstacle, b.Err = lag.NoTimestamp, errNoTimestamp
	case got.First != nil:
		b.Oldest, b.OldestExact, b.First = lag.TimestampOf(got.First.Time), true, got.First.Offset
	}
	if p.whole {
		p.trusted = now.Add(trustLong).UnixMilli()
	}
}

// keep remembers the log's backlogs that may be used again, and for how long.
func (l *logWork) keep(now time.Time) {
	l.known = l.known[:0]
	for i := range l.pending {
		p := &l.pending[i]
		if p.undated || p.backlog.Obstacle == lag.ReadFailed {
			continue
		}
		if !p.backlog.CountExact || l.topic.compacted {
			p.trusted = min(p.trusted, now.Add(trustShort).UnixMilli())
		}
		l.known = append(l.known, knownBacklog{*p.backlog, l.starts[i], p.until(), p.trusted})
	}
	if len(l.known) < cap(l.known)/2 {
		l.known = slices.Clone(l.known)
	}
}

func refused(err error) bool { return errors.Is(err, kerr.TopicAuthorizationFailed) }

// cutShort tells a read that was given up from one that failed.
func cutShort(err error) bool {
	return errors.Is(err, cluster.ErrBudget) || errors.Is(err, errOutOfTime) || errors.Is(err, cluster.ErrThrottled) ||
		errors.Is(err, cluster.ErrBatchTooLarge) || errors.Is(err, errRemote)
}

var errNoTimestamp = errors.New("the oldest unread record has no usable timestamp")
