package consumer

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A leader that moves causes a few failed fetches, which are not reported.
const (
	quietFailures = 5
	quietDelay    = 100 * time.Millisecond
)

// failureRun counts a partition's failed fetches, for as long as they follow one another.
type failureRun struct {
	count int
	last  time.Time
}

func (r *failureRun) add(now time.Time) int {
	if now.Sub(r.last) > 10*retryDelay {
		r.count = 0
	}
	r.count, r.last = r.count+1, now
	return r.count
}

// fetchFailed needs c.mu.
func (s *session) fetchFailed(p *partition, err error) {
	cut, truncated := errors.AsType[*kgo.ErrDataLoss](err)
	if truncated || errors.Is(err, kerr.OffsetOutOfRange) {
		if p.phase == fetching {
			p.bounds = unknownBounds
			p.locate(byPolicy)
			if truncated {
				p.cutTo = cut.ResetTo
			}
		}
		return
	}
	failure, delay := &PartitionError{p.TopicPartition, p.fetched, err}, retryDelay
	switch last := p.queue.len() - 1; {
	case kerr.IsRetriable(err) && p.failures.add(time.Now()) <= quietFailures:
		delay = quietDelay
	case transient(err):
		s.c.postProblem(failure)
	case last < 0 || p.queue.at(last).err == nil:
		// Behind the records, so that those before a damaged batch are read.
		p.enqueue(&batch{end: noMark, err: failure})
	}
	p.backingOff = true
	s.requestFetchUpdate()
	time.AfterFunc(delay, func() {
		s.c.mu.Lock()
		defer s.c.mu.Unlock()
		p.backingOff = false
		s.requestFetchUpdate()
	})
}
