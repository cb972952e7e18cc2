package groupcoord

import (
	"cmp"
	"time"

	"example.com/tidemark/broker/internal/group"
)

// retryDelay is the pause before timed work whose records could not be appended is tried again.
const retryDelay = time.Second

// resume starts the timers of the replayed groups.
func (s *shard) resume(now time.Time) error {
	for id, e := range s.entries {
		if e.Resume(now); !e.Exists() {
			delete(s.entries, id)
		}
		e.due = e.Deadline()
		for _, topic := range e.TopicsWithCommits() {
			s.indexCommits(e, topic)
		}
	}
	for topic := range s.committers {
		if _, exists := s.env.Topics.ByName(topic); !exists {
			s.stale[topic] = true
		}
	}
	s.groups.Add(int64(len(s.entries)))
	s.sweepAt, s.purgeAt = now.Add(s.env.Settings.OffsetsRetentionCheckInterval), now
	return s.tick(now)
}

// tick does what is due and sets the timer for what comes next.
//
// Offsets expire before sessions do, so that after a jump of the clock a group
// with live members loses its sessions and keeps its offsets.
func (s *shard) tick(now time.Time) error {
	var purgeErr error
	if group.Passed(s.purgeAt, now) {
		s.purgeAt = time.Time{}
		for topic := range s.stale {
			purgeErr = cmp.Or(purgeErr, s.dropCommits(topic, now))
		}
	}
	if group.Passed(s.sweepAt, now) {
		s.sweepAt = now.Add(s.env.Settings.OffsetsRetentionCheckInterval)
		_ = s.changeAll(now, func(g *group.Group) group.Change { return g.Sweep(now) }) // the next sweep tries again
	}
	next := group.Earlier(s.sweepAt, s.purgeAt)
	for _, e := range s.entries {
		for group.Passed(e.due, now) {
			if s.commit(e, e.Expire(now), nil, now) != nil {
				e.due = now.Add(retryDelay)
			}
		}
		next = group.Earlier(next, e.due)
	}
	s.wakeAt = time.Time{}
	s.wakeBy(next, now)
	return purgeErr
}

// changeAll runs op on every group, and returns the first error.
func (s *shard) changeAll(now time.Time, op func(*group.Group) group.Change) (err error) {
	for _, e := range s.entries {
		if change := op(e.Group); len(change.Records) > 0 {
			err = cmp.Or(err, s.commit(e, change, nil, now))
		}
	}
	return err
}

// wakeBy makes sure of a tick by the deadline. A deadline that moves away, as on
// every heartbeat, costs nothing here: the tick finds no work.
func (s *shard) wakeBy(deadline, now time.Time) {
	if group.Earlier(s.wakeAt, deadline).Equal(s.wakeAt) {
		return
	}
	s.wakeAt = deadline
	if s.timer == nil {
		s.timer = time.AfterFunc(deadline.Sub(now), s.wake)
	} else {
		s.timer.Reset(deadline.Sub(now))
	}
}

func (s *shard) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isClosed() {
		_ = s.tick(s.now()) // a failure is logged and tried again
	}
}

func (s *shard) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
}
