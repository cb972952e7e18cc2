package store

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/producer"
	"example.com/tidemark/broker/internal/segment"
	"example.com/tidemark/broker/internal/settings"
)

// maxCleanerKeys bounds one compaction's memory to about 100 MiB. Keys beyond it wait for the next.
const maxCleanerKeys = 2 << 20

// keyDigest is a key's hash, long enough that a producer cannot make two keys collide.
type keyDigest [20]byte

func digest(key []byte) keyDigest {
	sum := sha256.Sum256(key)
	return keyDigest(sum[:])
}

// cleaner is one compaction. It writes new segments beside the old and changes no state of the partition.
type cleaner struct {
	partition  *Partition
	cfg        *settings.Topic
	now        int64
	inputs     []*segment.Segment
	start      int64
	aborted    producer.AbortedList
	before     compactionState
	generation int64

	// latest holds each key's last offset between before.CleanTo and cleanTo.
	latest  map[keyDigest]int64
	cleanTo int64

	outputs     []*segment.Segment
	hasRecords  map[int64]bool // by producer id: the transaction in progress still has batches in the log
	goneMarkers map[int64]bool
	startsGrace bool
}

func (c *cleaner) run() (edit, error) {
	c.latest, c.hasRecords, c.goneMarkers = map[keyDigest]int64{}, map[int64]bool{}, map[int64]bool{}
	if err := c.findLatest(); err != nil {
		return edit{}, err
	}
	if err := c.copyKept(); err != nil {
		return edit{}, err
	}
	// Syncing here keeps it out of the save, for which others wait.
	for _, output := range c.outputs {
		if err := output.Sync(); err != nil {
			return edit{}, err
		}
	}
	after := compactionState{CleanTo: c.cleanTo}
	after.Graces = slices.DeleteFunc(slices.Clone(c.before.Graces), func(g grace) bool { return g.over(c.cfg, c.now) })
	if c.startsGrace {
		after.Graces = append(after.Graces, grace{To: c.cleanTo, Since: c.now})
	}
	return edit{replaced: len(c.inputs), replacements: c.outputs, compaction: &after, goneMarkers: c.goneMarkers}, nil
}

func (c *cleaner) findLatest() error {
	c.cleanTo = max(c.start, c.before.CleanTo)
	for _, input := range reaching(c.inputs, c.cleanTo) {
		err := input.Each(c.cleanTo, func(b batch.Batch) (bool, error) {
			if len(c.latest) >= maxCleanerKeys {
				return false, nil
			}
			c.cleanTo = b.NextOffset()
			if b.IsMarker() || c.aborted.Covers(b) {
				return true, nil
			}
			if err := c.partition.store.alive.Err(); err != nil {
				return false, err
			}
			return true, b.Each(func(r *batch.Record) error {
				if r.Key != nil {
					c.latest[digest(r.Key)] = r.Offset
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cleaner) copyKept() error {
	s := c.partition.store
	end := c.inputs[len(c.inputs)-1].Info().Next
	var output *segment.Segment
	for _, input := range c.inputs {
		info := input.Info()
		if output != nil && output.Info().Size+info.Size > c.cfg.SegmentBytes {
			output = nil
		}
		err := input.Each(c.start, func(b batch.Batch) (bool, error) {
			kept, err := c.clean(b, b.NextOffset() == end)
			if err != nil || kept == nil {
				return true, err
			}
			if output == nil {
				id := segment.ID{Partition: info.Partition, Base: info.Base, Generation: c.generation}
				if output, err = segment.Create(s.files, c.partition.topic.dir, id); err != nil {
					return false, err
				}
				c.outputs = append(c.outputs, output)
			}
			return true, output.Append(kept, info.Modified)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// clean returns what remains of b, or nil. The last batch stays even when it is empty, so that a
// consumer which has read all that remains arrives at the end.
func (c *cleaner) clean(b batch.Batch, last bool) (batch.Batch, error) {
	if err := c.partition.store.alive.Err(); err != nil || b.BaseOffset() >= c.cleanTo {
		return b, err
	}
	if b.IsMarker() {
		needed := c.hasRecords[b.ProducerID()]
		delete(c.hasRecords, b.ProducerID())
		if c.inGrace(b.BaseOffset()) || needed || last {
			return b, nil
		}
		c.goneMarkers[b.BaseOffset()] = true
		return nil, nil
	}
	aborted := c.aborted.Covers(b)
	kept, err := b.Filter(func(r *batch.Record) bool { return !aborted && c.keeps(r) })
	if err != nil || kept.Count() == 0 && !last {
		return nil, err
	}
	if b.IsTransactional() {
		c.hasRecords[b.ProducerID()] = true
	}
	return kept, nil
}

func (c *cleaner) keeps(r *batch.Record) bool {
	return r.Key != nil && c.latest[digest(r.Key)] <= r.Offset && (r.Value != nil || c.inGrace(r.Offset))
}

// inGrace reports whether a tombstone or marker must stay for now, and starts the wait of a new one.
func (c *cleaner) inGrace(offset int64) bool {
	if offset >= c.before.CleanTo {
		c.startsGrace = true
		return true
	}
	at, _ := slices.BinarySearchFunc(c.before.Graces, offset+1, func(g grace, to int64) int { return cmp.Compare(g.To, to) })
	return at < len(c.before.Graces) && !c.before.Graces[at].over(c.cfg, c.now)
}
