package groupcoord

import (
	"cmp"
	"time"

	"example.com/tidemark/broker/internal/group"
	"example.com/tidemark/broker/internal/group/record"
)

// DropCommits returns when the commits on a deleted topic of that name are durably gone. After an
// error it keeps trying, and those commits are hidden meanwhile.
//
// It must succeed before a topic is created. The records of commits name their topic without its
// id, so a restart would give those of a deleted topic to a new one of the same name.
func (c *Coordinator) DropCommits(topic string) error {
	var failure error
	waits := make([]durability, len(c.shards))
	for i, s := range c.shards {
		var err error
		waits[i], err = s.lockAndDropCommits(topic)
		failure = cmp.Or(failure, err)
	}
	for _, durable := range waits {
		failure = cmp.Or(failure, durable.wait())
	}
	return failure
}

func (s *shard) lockAndDropCommits(topic string) (durability, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return nil, errClosed
	}
	err := s.dropCommits(topic, s.now())
	return s.lastTombstone, err
}

func (s *shard) dropCommits(topic string, now time.Time) error {
	for e := range s.committers[topic] {
		if err := s.commit(e, e.DropStaleCommits(topic), nil, now); err != nil {
			s.stale[topic], s.purgeAt = true, now.Add(retryDelay)
			s.wakeBy(s.purgeAt, now)
			return err
		}
	}
	delete(s.stale, topic)
	return nil
}

// indexChange keeps committers in step with a change that has been applied.
func (s *shard) indexChange(e *entry, change group.Change) {
	previous := ""
	for _, r := range change.Records {
		if r.Key.Kind != record.KindOffset {
			continue
		}
		if r.Value == nil {
			s.lastTombstone = e.durable
		}
		if r.Key.Name != previous {
			previous = r.Key.Name
			s.indexCommits(e, previous)
		}
	}
}

func (s *shard) indexCommits(e *entry, topic string) {
	groups := s.committers[topic]
	switch {
	case !e.HasCommitsOn(topic):
		if delete(groups, e); len(groups) == 0 {
			delete(s.committers, topic)
		}
	case groups == nil:
		s.committers[topic] = map[*entry]bool{e: true}
	default:
		groups[e] = true
	}
}
