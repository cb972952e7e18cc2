// Package history keeps what a monitor has seen of one cluster: each group's
// figures over time, its timeline, where it last stood, and its commits. Every write is one
// synced transaction, so a kill loses at most the sample in progress.
package history

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"example.com/tidemark/internal/monitor/history/commits"
)

const (
	// Version 1 differs only in storedOffsets. Such a file becomes version 2 at its first write.
	formatVersion = "2"

	// DefaultSize is the usual limit on the size of one cluster's history.
	DefaultSize = 256 << 20
	// MinSize is the lowest limit that it can keep to.
	MinSize = 4 << 20

	// Keep is the age at which the last trace of a sample or an event goes.
	Keep = commits.Keep
)

var (
	metaBucket   = []byte("meta")
	statesBucket = []byte("states")
	eventsBucket = []byte("events")
	versionKey   = []byte("version")
	clusterKey   = []byte("cluster")
)

// Store is the history of one cluster. One goroutine writes, and any may read.
type Store struct {
	// Commits shares the size, and the file's lock.
	Commits *commits.Store

	db        *bolt.DB
	path      string
	clusterID string
	size      int64
	// share is what each tier, and the events, may hold, and the states half as much again. The rest
	// of the file is for the pages that transactions copy.
	share uint64

	sweptAt    time.Time
	unswept    uint64 // bytes of events since then
	stateBytes uint64
}

// open opens or creates the file, and refuses one that it cannot vouch for.
func open(path, clusterID string, size int64) (*Store, error) {
	s := &Store{path: path, clusterID: clusterID, size: size, share: uint64(size / 12)}
	err := s.create()
	if err == nil {
		err = guard(path, s.openFile)
	}
	if err == nil {
		s.Commits, err = commits.Open(strings.TrimSuffix(path, ".db")+".commits", clusterID)
	}
	if err != nil {
		if s.db != nil {
			s.db.Close()
		}
		return nil, err
	}
	return s, nil
}

// create makes a missing file under another name, so that a full disk leaves no half of one.
func (s *Store) create() error {
	if _, err := os.Stat(s.path); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	unfinished := fmt.Sprintf("%s.%d.tmp", s.path, os.Getpid())
	defer os.Remove(unfinished)
	db, err := bolt.Open(unfinished, 0o600, &bolt.Options{Timeout: time.Second})
	if err == nil {
		err = errors.Join(db.Update(s.prepare), db.Close())
	}
	if _, exists := os.Stat(s.path); err == nil && exists != nil {
		err = os.Rename(unfinished, s.path)
	}
	if err != nil {
		return fmt.Errorf("cannot create the history %s: %w", s.path, err)
	}
	return nil
}

func (s *Store) openFile() (err error) {
	s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: time.Second})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s is in use by another monitor; give each its own --data-dir", s.path)
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum):
		return damaged(s.path, err)
	case err != nil:
		return fmt.Errorf("cannot open the history %s: %w", s.path, err)
	}
	s.db.AllocSize = int(s.size / 32)
	// It is only read, unless it is empty, so that a monitor starts on a full disk.
	var empty bool
	err = s.db.View(func(tx *bolt.Tx) error {
		if err := verifyPages(tx); err != nil {
			return damaged(s.path, err)
		}
		if name, _ := tx.Cursor().First(); name == nil {
			empty = true
			return nil
		}
		return s.check(tx)
	})
	if empty {
		if err = s.db.Update(s.prepare); err != nil {
			err = fmt.Errorf("cannot create the history %s: %w", s.path, err)
		}
	}
	return err
}

func (s *Store) check(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil || meta.Get(versionKey) == nil {
		return damaged(s.path, "it has no version")
	}
	if version := string(meta.Get(versionKey)); version != formatVersion && version != "1" {
		return fmt.Errorf("%s: its format is version %s, and this Tidemark reads up to version %s; upgrade Tidemark", s.path, version, formatVersion)
	}
	if id := string(meta.Get(clusterKey)); id != s.clusterID {
		return fmt.Errorf("%s: it is the history of cluster %q, not of %q", s.path, id, s.clusterID)
	}
	if err := verify(tx); err != nil {
		return damaged(s.path, err)
	}
	return tx.Bucket(statesBucket).ForEach(func(_, value []byte) error {
		s.stateBytes += sizeOf(value)
		return nil
	})
}

func (s *Store) prepare(tx *bolt.Tx) error {
	names := [][]byte{metaBucket, statesBucket, eventsBucket}
	for _, t := range tiers {
		names = append(names, []byte(t.name))
	}
	for _, name := range names {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	meta := tx.Bucket(metaBucket)
	return errors.Join(meta.Put(versionKey, []byte(formatVersion)), meta.Put(clusterKey, []byte(s.clusterID)))
}

// ClusterID says whose history this is.
func (s *Store) ClusterID() string { return s.clusterID }

// Close waits for readers, and releases the file.
func (s *Store) Close() error { return s.db.Close() }

// Sample is what one look at the cluster adds.
type Sample struct {
	At     time.Time
	Points map[string]Point // by group; their own times are not used
	Events []Event          // each replaces any with its group, time and kind
	States []State          // those that have changed
	Forget []string         // groups whose states are to go
}

// Add stores a sample, and drops what has become too old or too much. It returns how many
// new states there was no room for.
func (s *Store) Add(sample Sample) (leftOut int, err error) {
	// Beyond this, the file would leave no room for the commits.
	s.db.MaxSize = int(s.size - s.size/8)
	for least := s.share / 8; ; {
		if leftOut, err = s.add(sample); !errors.Is(err, bolterrors.ErrMaxSizeReached) || s.share <= least {
			return leftOut, err
		}
		// Its pages are less full than was reckoned. Making room takes a few spare ones.
		s.share, s.sweptAt, s.db.MaxSize = s.share*3/4, time.Time{}, int(s.size-s.size/16)
		if _, err := s.add(Sample{At: sample.At, Forget: sample.Forget}); err != nil && !errors.Is(err, bolterrors.ErrMaxSizeReached) {
			return 0, err
		}
		s.sweptAt = time.Time{}
	}
}

func (s *Store) add(sample Sample) (leftOut int, err error) {
	before := s.stateBytes
	err = s.update(func(tx *bolt.Tx) (err error) {
		if meta := tx.Bucket(metaBucket); string(meta.Get(versionKey)) != formatVersion {
			if err := meta.Put(versionKey, []byte(formatVersion)); err != nil {
				return err
			}
		}
		if leftOut, err = s.putStates(tx.Bucket(statesBucket), sample.States, sample.Forget); err != nil {
			return err
		}
		return errors.Join(s.addPoints(tx, sample.At, sample.Points), s.addEvents(tx, sample.At, sample.Events))
	})
	if err != nil {
		s.stateBytes = before
	}
	return leftOut, err
}

// AddCommits records commits in what the file leaves of the size, less room for the file's
// next growth and for a segment that is being rewritten.
func (s *Store) AddCommits(sample commits.Sample) error {
	info, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	return s.Commits.Add(sample, max(s.size-info.Size()-s.size/8, s.size/16))
}

// groupID stands for a name, which may be empty or 32 KiB long.
type groupID [8]byte

func idOf(group string) groupID {
	sum := sha256.Sum256([]byte(group))
	return groupID(sum[:])
}

func appendTime(key []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(max(t.UnixMilli(), 0)))
}

func timeFrom(key []byte) time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(key))).UTC()
}
