package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/timeline"
)

// routine events are the first to go when there are too many.
func routine(k timeline.Kind) bool { return k == timeline.Verdict || k == timeline.Rebalance }

// Event is one line of a group's timeline.
type Event struct {
	Group   string        `json:"-"`
	At      time.Time     `json:"at"`
	Kind    timeline.Kind `json:"kind"`
	Text    string        `json:"text"`
	Verdict *lag.Verdict  `json:"verdict"` // the new one, if it changed
	Offsets *int64        `json:"offsets"` // how many were lost, or moved over
}

const (
	// eventsPerGroup limits routine events and the others, each by themselves.
	eventsPerGroup = 200
	sweepEvery     = time.Hour
	idSize         = len(groupID{})
	kindAt         = idSize + 8 // a key is an id, a time and a kind
)

func (s *Store) addEvents(tx *bolt.Tx, now time.Time, events []Event) error {
	b := tx.Bucket(eventsBucket)
	for _, e := range events {
		id := idOf(e.Group)
		value, err := json.Marshal(e)
		if err != nil {
			return err
		}
		if err := b.Put(append(appendTime(id[:], e.At), e.Kind...), value); err != nil {
			return err
		}
		s.unswept += uint64(len(value)) + entryOverhead
	}
	if s.unswept < s.share/4 && now.Sub(s.sweptAt).Abs() < sweepEvery {
		return nil
	}
	s.sweptAt, s.unswept = now, 0
	return s.sweep(b, now)
}

// sweep keeps the events that matter most, then the newest, within the limits.
func (s *Store) sweep(b *bolt.Bucket, now time.Time) error {
	type entry struct {
		key  []byte
		size uint64
	}
	var ordinary, notable []entry
	c := b.Cursor()
	for key, value := c.First(); key != nil; key, value = c.Next() {
		e := entry{bytes.Clone(key), uint64(len(value)) + entryOverhead}
		if routine(timeline.Kind(key[kindAt:])) {
			ordinary = append(ordinary, e)
		} else {
			notable = append(notable, e)
		}
	}
	var size uint64
	for _, entries := range [][]entry{notable, ordinary} {
		slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(b.key[idSize:], a.key[idSize:]) })
		kept := map[groupID]int{}
		for _, e := range entries {
			if id := groupID(e.key); kept[id] < eventsPerGroup && size+e.size <= s.share && now.Sub(timeFrom(e.key[idSize:])) <= Keep {
				kept[id]++
				size += e.size
			} else if err := b.Delete(e.key); err != nil {
				return err
			}
		}
	}
	return nil
}

// Timeline returns a group's latest events, newest first. They outlive it.
func (s *Store) Timeline(group string, limit int) ([]Event, error) {
	events := []Event{}
	id := idOf(group)
	err := s.db.View(func(tx *bolt.Tx) error {
		c := tx.Bucket(eventsBucket).Cursor()
		for key, value := c.Seek(id[:]); bytes.HasPrefix(key, id[:]); key, value = c.Next() {
			e := Event{Group: group}
			if err := json.Unmarshal(value, &e); err != nil {
				return fmt.Errorf("an event in %s is damaged: %w", s.db.Path(), err)
			}
			events = append(events, e)
		}
		return nil
	})
	slices.Reverse(events) // of one sample's events, the verdict is then the latest
	return events[:min(len(events), cmp.Or(max(limit, 0), len(events)))], err
}
