// Package history keeps what a monitor has seen of one cluster: each group's
// figures over time, its timeline, and where it last stood. Every write is one
// synced transaction, so a kill loses at most the sample in progress.
package history

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	formatVersion = 1

	// DefaultSize is the usual limit on the size of a file.
	DefaultSize = 256 << 20
	// MinSize is the lowest limit that a file can keep to.
	MinSize = 4 << 20

	// Keep is the age at which the last trace of a sample or an event goes.
	Keep = 30 * 24 * time.Hour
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
	db        *bolt.DB
	clusterID string
	// share is what each tier, and the events, may hold. The rest of the file is
	// for the states, and for the pages that transactions copy.
	share uint64

	sweptAt time.Time
	unswept uint64 // bytes of events since then
}

// open opens or creates the file, and refuses one that it cannot vouch for.
func open(path, clusterID string, size int64) (s *Store, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // a file cut short faults in its mapping
	defer func() {
		if damage := recover(); damage != nil { // bbolt reports bad pages so
			err = fmt.Errorf("%s is damaged (%v); move it away to start a new history", path, damage)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s is in use by another monitor; give each its own --data-dir", path)
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum):
		return nil, fmt.Errorf("%s is damaged (%w); move it away to start a new history", path, err)
	case err != nil:
		return nil, fmt.Errorf("cannot open the history %s: %w", path, err)
	}
	db.AllocSize = int(size / 16)
	s = &Store{db: db, clusterID: clusterID, share: uint64(size / 12)}
	if err := db.Update(s.prepare); err != nil {
		db.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s *Store) prepare(tx *bolt.Tx) error {
	if meta := tx.Bucket(metaBucket); meta != nil {
		if version := string(meta.Get(versionKey)); version != strconv.Itoa(formatVersion) {
			return fmt.Errorf("its format is version %s, and this Tidemark reads version %d; upgrade Tidemark", version, formatVersion)
		}
		if id := string(meta.Get(clusterKey)); id != s.clusterID {
			return fmt.Errorf("it is the history of cluster %q, not of %q", id, s.clusterID)
		}
		return readEveryPage(tx)
	}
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
	return errors.Join(meta.Put(versionKey, []byte(strconv.Itoa(formatVersion))), meta.Put(clusterKey, []byte(s.clusterID)))
}

// readEveryPage meets any damage now, and not in the middle of the night.
func readEveryPage(tx *bolt.Tx) error {
	return tx.ForEach(func(_ []byte, b *bolt.Bucket) error { return b.ForEach(func(_, _ []byte) error { return nil }) })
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

// Add stores a sample, and drops what has become too old or too much.
func (s *Store) Add(sample Sample) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		return errors.Join(s.addPoints(tx, sample.At, sample.Points), s.addEvents(tx, sample.At, sample.Events),
			putStates(tx.Bucket(statesBucket), sample.States, sample.Forget))
	})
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
