// Package store keeps the broker's topics and their logs in a data directory. docs/storage.md
// describes the format and why it survives a crash.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/segment"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/wal"
)

// Config is what a Store needs. All of it is required.
type Config struct {
	Dir disk.FS
	// Sync holds back acknowledgements, and readers, until an append is on disk.
	Sync bool
	// OpenSegments bounds the files that stay open between uses.
	OpenSegments int
	Settings     settings.Store
	Now          func() time.Time
	Logger       *slog.Logger
}

// Store is safe for concurrent use.
type Store struct {
	Config
	lock      io.Closer
	clusterID string
	files     *segment.Files
	wal       *wal.Log
	manifest  *manifest.Manifest
	logged    errorSet

	// Locks are taken in this order, and before a partition's.
	compactMu    sync.Mutex
	checkpointMu sync.Mutex // also held by whatever takes segments out of a log
	catalogMu    sync.Mutex
	commitMu     sync.Mutex

	catalog                         *catalog
	nextProducerID, producerIDLimit int64        // guarded by catalogMu
	producers                       atomic.Int64 // remembered, counting each once for each partition

	retention, compactions schedule
	unsaved                unsavedSet
	sinceCheckpoint        atomic.Int64 // bytes appended
	checkpointDue          chan struct{}

	// alive ends when the store closes, or with the cause when it fails.
	alive      context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
}

// Open locks the directory, sets it up if it is new, and recovers what it holds.
func Open(cfg Config) (*Store, error) {
	if _, err := readFormat(cfg.Dir); err != nil {
		return nil, err
	}
	lock, err := cfg.Dir.Lock(lockFile)
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", cfg.Dir.Path("."), err)
	}
	s := &Store{
		Config:        cfg,
		lock:          lock,
		files:         segment.NewFiles(cfg.Dir, cfg.OpenSegments),
		catalog:       newCatalog(),
		checkpointDue: make(chan struct{}, 1),
	}
	s.Dir = s.files.Dir()
	s.alive, s.end = context.WithCancelCause(context.Background())
	if err := s.recover(); err != nil {
		return nil, errors.Join(err, s.release())
	}
	s.startBackground()
	return s, nil
}

// ClusterID returns the id that the directory was given when it was set up.
func (s *Store) ClusterID() string { return s.clusterID }

// CloseIdleFiles closes the segments that are not in use, for a process that has run out of file handles.
func (s *Store) CloseIdleFiles() { s.files.CloseUnused() }

// Done is closed when the store has closed or failed.
func (s *Store) Done() <-chan struct{} { return s.alive.Done() }

// Err returns the failure that stopped the store, if one did.
func (s *Store) Err() error {
	if cause := context.Cause(s.alive); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

// stopOnSyncFailure returns err, having stopped the store if err is a failed sync.
func (s *Store) stopOnSyncFailure(err error) error {
	if disk.IsSyncFailure(err) {
		s.end(err)
	}
	return err
}

// Close writes a last checkpoint and unlocks the directory. Nothing else may be in progress.
func (s *Store) Close() error {
	s.end(nil)
	s.background.Wait()
	err := s.Err()
	if err == nil {
		err = s.checkpointIfChanged()
	}
	return errors.Join(err, s.release())
}

func (s *Store) release() error {
	s.end(nil)
	if s.wal != nil {
		s.wal.Close()
	}
	s.files.CloseUnused()
	var err error
	if s.manifest != nil {
		err = s.manifest.Close()
	}
	return errors.Join(err, s.lock.Close())
}

func (s *Store) nowMillis() int64 { return s.Now().UnixMilli() }
