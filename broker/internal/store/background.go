package store

import (
	"errors"
	"sync"
	"time"
)

const (
	checkpointInterval = 30 * time.Second
	// idleInterval is how long a segment goes unused before its file is closed and its index is freed.
	idleInterval = time.Minute
)

func (s *Store) startBackground() {
	s.repeat("A checkpoint failed", checkpointInterval, s.checkpointDue, s.checkpointIfChanged)
	s.repeat("Retention failed", s.Settings.RetentionCheck, nil, s.applyRetention)
	s.repeat("Compaction failed", s.Settings.CompactionCheck, nil, s.compactAll)
	s.repeat("", idleInterval, nil, s.closeIdleSegments)
}

func (s *Store) repeat(failure string, interval time.Duration, early <-chan struct{}, task func() error) {
	s.background.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-s.alive.Done():
				return
			case <-ticker.C:
			case <-early:
			}
			if err := task(); err != nil && s.alive.Err() == nil {
				s.logError(failure, nil, err)
			}
		}
	})
}

// Maintain does now what would otherwise be done on a timer: retention, compaction and a checkpoint.
func (s *Store) Maintain() error {
	return errors.Join(s.applyRetention(), s.compactAll(), s.checkpointIfChanged())
}

func (s *Store) closeIdleSegments() error {
	s.files.UnloadIdle()
	return nil
}

// errorSet holds the errors logged in the last minute, so that clients' retries do not flood the log.
type errorSet struct {
	mu    sync.Mutex
	since time.Time
	made  map[string]bool
}

// logError logs an error about a partition, or about the store if p is nil, at most once a minute.
func (s *Store) logError(message string, p *Partition, err error) {
	c := &s.logged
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
