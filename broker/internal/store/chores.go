package store

import (
	"errors"
	"sync"
	"time"
)

const (
	checkpointInterval = 30 * time.Second
	// restInterval is how long a segment goes unused before it gives up its file and its index.
	restInterval = time.Minute
)

func (s *Store) startChores() {
	s.repeat("A checkpoint failed", checkpointInterval, s.checkpointDue, s.checkpointIfChanged)
	s.repeat("Retention failed", s.Settings.RetentionCheck, nil, s.applyRetention)
	s.repeat("Compaction failed", s.Settings.CompactionCheck, nil, s.compactAll)
	s.repeat("", restInterval, nil, s.restIdleSegments)
}

func (s *Store) repeat(failure string, interval time.Duration, early <-chan struct{}, chore func() error) {
	s.chores.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-s.alive.Done():
				return
			case <-ticker.C:
			case <-early:
			}
			if err := chore(); err != nil && s.alive.Err() == nil {
				s.complain(failure, nil, err)
			}
		}
	})
}

// Maintain does now what would otherwise be done on a timer: retention, compaction and a checkpoint.
func (s *Store) Maintain() error {
	return errors.Join(s.applyRetention(), s.compactAll(), s.checkpointIfChanged())
}

func (s *Store) restIdleSegments() error {
	for p := range s.Partitions {
		p.mu.Lock()
		segments := p.segments
		p.mu.Unlock()
		for _, seg := range segments {
			seg.RestIfIdle()
		}
	}
	return nil
}

// complaints keeps a trouble that clients meet at every retry from flooding the log.
type complaints struct {
	mu    sync.Mutex
	since time.Time
	made  map[string]bool
}

// complain logs an error about a partition, or about the store if p is nil, at most once a minute.
func (s *Store) complain(message string, p *Partition, err error) {
	c := &s.complaints
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := s.Now(); now.Sub(c.since) >= time.Minute {
		c.since, c.made = now, map[string]bool{}
	}
	if c.made[message+err.Error()] {
		return
	}
	c.made[message+err.Error()] = true
	if p == nil {
		s.Logger.Error(message, "error", err)
		return
	}
	s.Logger.Error(message, "topic", p.topic.name, "partition", p.index, "error", err)
}
