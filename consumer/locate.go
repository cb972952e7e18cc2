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
		questions, at := s.questions()
		if len(questions) == 0 {
			continue
		}
		var partitions []TopicPartition
		for _, q := range questions {
			partitions = append(partitions, q.part.TopicPartition)
		}
		s.answer(questions, s.sight(partitions, at))
	}
}

// question is a partition, as it was when the broker was asked about it.
type question struct {
	part  *partition
	lease int
	place bool
}

// questions returns what to ask, with the time to look up if one is needed.
func (s *session) questions() (questions []question, at time.Time) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	for _, p := range s.c.partitions {
		// A reset waits for the records that were fetched before it.
		place := p.phase == locating && p.idle()
		if p.released || !place && !p.boundsDue {
			continue
		}
		p.boundsDue = false
		questions = append(questions, question{p, p.lease, place})
		if place && p.goal == byPolicy && s.c.rule.policy == byDuration {
			at = time.Now().Add(-s.c.rule.back)
		}
	}
	return questions, at
}

func (s *session) answer(questions []question, sightings map[TopicPartition]sighting) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if s.ended() {
		return
	}
	for _, q := range questions {
		p, seen := q.part, sightings[q.part.TopicPartition]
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
func (p *partition) place(seen sighting) {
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
		p.owner.session.steerSoon()
		p.owner.post(notice{err: err})
		return
	case event.To < event.From:
		p.seek(event.To)
	default:
		p.moveTo(event.To)
	}
	p.owner.post(notice{event: event})
}
