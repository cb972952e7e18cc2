package consumer

import (
	"fmt"
	"time"
)

// locateLoop asks for the bounds of logs: to place partitions, to notice that
// one is at its end, and to keep statistics fresh. franz-go passes bounds on
// only along with records.
func (s *session) locateLoop() {
	for s.sleep(retryDelay, s.locator) {
		lookups, at := s.lookups()
		if len(lookups) == 0 {
			continue
		}
		var partitions []TopicPartition
		for _, q := range lookups {
			partitions = append(partitions, q.part.TopicPartition)
		}
		s.applyLookups(lookups, s.lookUpBounds(partitions, at))
	}
}

// lookup is a partition whose bounds are requested, with its lease at that moment.
type lookup struct {
	part  *partition
	lease int
	place bool
}

// lookups returns the partitions to look up, and the time that a by_duration reset needs, if any.
func (s *session) lookups() (lookups []lookup, at time.Time) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	for _, p := range s.c.partitions {
		// A reset waits for the records that were fetched before it.
		place := p.phase == locating && p.idle()
		if p.released || !place && !p.boundsDue {
			continue
		}
		p.boundsDue = false
		lookups = append(lookups, lookup{p, p.lease, place})
		if place && p.goal == byPolicy && s.c.rule.policy == byDuration {
			at = time.Now().Add(-s.c.rule.back)
		}
	}
	return lookups, at
}

func (s *session) applyLookups(lookups []lookup, results map[TopicPartition]boundsResult) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if s.ended() {
		return
	}
	for _, q := range lookups {
		p, seen := q.part, results[q.part.TopicPartition]
		switch {
		case p.lease != q.lease:
			continue
		case seen.err != nil:
			p.bounds, p.boundsDue = unknownBounds, true
			if q.place {
				s.c.postProblem(&PartitionError{p.TopicPartition, NoOffset, fmt.Errorf("finding where to start: %w", seen.err)})
			}
			continue
		}
		p.bounds = p.bounds.widen(seen.bounds)
		if q.place {
			p.place(seen)
			p.boundsDue = false
		}
		if p.phase == moving || p.phase == fetching {
			p.enqueueEOF(p.bounds)
		}
	}
}

// place gives a partition that is locating its position, or halts it.
func (p *partition) place(seen boundsResult) {
	switch {
	case p.goal == Beginning:
		p.moveTo(seen.start)
	case p.goal == End:
		p.moveTo(seen.end)
	case p.cutTo != NoOffset:
		p.reset(p.owner.rule.afterCut(p.TopicPartition, p.fetched, p.cutTo))
	case p.fetched != NoOffset && seen.start <= p.fetched && p.fetched <= seen.high:
		p.moveTo(p.fetched) // the broker that refused it was behind
	default:
		p.reset(p.owner.rule.apply(p.TopicPartition, p.fetched, seen))
	}
}

func (p *partition) reset(event *Reset, err error) {
	switch {
	case err != nil:
		p.phase = halted
		p.owner.session.requestFetchUpdate()
		p.owner.post(notice{err: err})
		return
	case event.To < event.From:
		p.seek(event.To)
	default:
		p.moveTo(event.To)
	}
	p.owner.post(notice{event: event})
}
