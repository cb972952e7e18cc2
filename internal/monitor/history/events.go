package history

import (
	"bytes"
	"encoding/hex"
	"errors"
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

	// The rest is as in timeline.Event.
	Partitions []timeline.Range  `json:"partitions,omitempty"`
	AsOf       *time.Time        `json:"as_of,omitempty"`
	Joined     []timeline.Member `json:"joined,omitempty"`
	Left       []timeline.Member `json:"left,omitempty"`
}

// EventOf returns an event as it is stored.
func EventOf(e timeline.Event) Event {
	return Event{Group: e.Group, At: e.Time, Kind: e.Kind, Text: e.Summary, Partitions: e.Partitions, AsOf: e.AsOf, Joined: e.Joined, Left: e.Left}
}

// Shown returns the event as `group events` and the API show it.
func (e *Event) Shown() timeline.Event {
	shown := timeline.Event{
		Time: e.At.UTC().Truncate(time.Millisecond), Group: e.Group, Kind: e.Kind, Summary: e.Text,
		Partitions: append([]timeline.Range{}, e.Partitions...), AsOf: e.AsOf, Joined: e.Joined, Left: e.Left,
	}
	if e.Verdict != nil {
		shown.Summary = "Its verdict became " + e.Verdict.String() + ". " + e.Text
	}
	return shown
}

// storedEvent has the name as bytes, since JSON would mend one that is not UTF-8. The first
// release stored only the name's hash, in the key.
type storedEvent struct {
	Event
	Name []byte `json:"group,omitempty"`
}

const (
	// eventsPerGroup limits routine events and the others, each by themselves.
	eventsPerGroup = 1000
	sweepEvery     = time.Hour
	idSize         = len(groupID{})
	kindAt         = idSize + 8 // a key is an id, a time and a kind
)

func decodeEvent(key, value []byte) (Event, error) {
	var e storedEvent
	if err := unsealJSON(value, &e); err != nil {
		return Event{}, err
	}
	if len(key) <= kindAt || string(key[kindAt:]) != string(e.Kind) || e.Name != nil && idOf(string(e.Name)) != groupID(key) {
		return Event{}, errors.New("an event does not match its key")
	}
	e.Group = string(e.Name)
	return e.Event, nil
}

// eventEntry is an event on its way in or out. One that is already stored has no value.
type eventEntry struct {
	key, value []byte
	size       uint64
}

func (s *Store) addEvents(tx *bolt.Tx, now time.Time, events []Event) error {
	b, entries := tx.Bucket(eventsBucket), make([]eventEntry, len(events))
	for i, e := range events {
		id := idOf(e.Group)
		value, err := sealJSON(storedEvent{e, []byte(e.Group)})
		if err != nil {
			return err
		}
		entries[i] = eventEntry{append(appendTime(id[:], e.At), e.Kind...), value, uint64(len(value)) + entryOverhead}
		s.unswept += entries[i].size
	}
	if s.unswept >= s.share/4 || now.Sub(s.sweptAt).Abs() >= sweepEvery {
		s.sweptAt, s.unswept = now, 0
		return s.sweep(b, now, entries)
	}
	for _, e := range entries {
		if err := b.Put(e.key, e.value); err != nil {
			return err
		}
	}
	return nil
}

// sweep keeps the events that matter most, then the newest, within the limits. New ones
// are written only if they stay, or a flood of them would grow the file.
func (s *Store) sweep(b *bolt.Bucket, now time.Time, added []eventEntry) error {
	byKey := map[string]eventEntry{}
	c := b.Cursor()
	for key, value := c.First(); key != nil; key, value = c.Next() {
		byKey[string(key)] = eventEntry{key: bytes.Clone(key), size: uint64(len(value)) + entryOverhead}
	}
	for _, e := range added {
		byKey[string(e.key)] = e
	}
	var ordinary, notable []eventEntry
	for _, e := range byKey {
		if routine(timeline.Kind(e.key[kindAt:])) {
			ordinary = append(ordinary, e)
		} else {
			notable = append(notable, e)
		}
	}
	var size uint64
	for _, entries := range [][]eventEntry{notable, ordinary} {
		slices.SortFunc(entries, func(a, b eventEntry) int { return compareAge(b.key, a.key) })
		kept := map[groupID]int{}
		for _, e := range entries {
			var err error
			if id := groupID(e.key); kept[id] >= eventsPerGroup || size+e.size > s.share || now.Sub(timeFrom(e.key[idSize:])) > Keep {
				err = b.Delete(e.key)
			} else if kept[id], size = kept[id]+1, size+e.size; e.value != nil {
				err = b.Put(e.key, e.value)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// compareAge orders keys by time. Of one sample's events, the verdict is then the latest.
func compareAge(a, b []byte) int {
	if order := bytes.Compare(a[idSize:], b[idSize:]); order != 0 {
		return order
	}
	return bytes.Compare(a, b)
}

// EventQuery picks events.
type EventQuery struct {
	Group *string // all if nil
	Since time.Time
	Kinds []timeline.Kind // all if empty
	// Before is the Next of the page before, or empty.
	Before string
	Limit  int // no limit if 0
}

// EventPage is some events, newest first.
type EventPage struct {
	Events []Event
	// Next is empty if there are no older events.
	Next string
	// Nameless counts those left out as their group's name is no longer known. Asking by name finds them.
	Nameless int
}

// ErrBadPage says that a query's Before is not the Next of a page.
var ErrBadPage = errors.New("`before` must be the `next` of an earlier page")

// Events returns a page of events. They outlive their group.
func (s *Store) Events(q EventQuery) (page EventPage, err error) {
	before, err := hex.DecodeString(q.Before)
	if err != nil || q.Before != "" && len(before) <= kindAt {
		return page, ErrBadPage
	}
	err = s.view(func(tx *bolt.Tx) error {
		b := tx.Bucket(eventsBucket)
		keys := q.keys(b, before)
		if q.Limit > 0 && len(keys) > q.Limit {
			keys, page.Next = keys[:q.Limit], hex.EncodeToString(keys[q.Limit-1])
		}
		for _, key := range keys {
			e, err := decodeEvent(key, b.Get(key))
			if err != nil {
				return damaged(s.path, err)
			}
			if q.Group != nil {
				e.Group = *q.Group
			} else if idOf(e.Group) != groupID(key) {
				state, _ := decodeState(tx.Bucket(statesBucket).Get(key[:idSize])) // a group that is gone has none
				e.Group = string(state.Group)
			}
			if idOf(e.Group) == groupID(key) {
				page.Events = append(page.Events, e)
			} else {
				page.Nameless++
			}
		}
		return nil
	})
	return page, err
}

// keys returns those of the events that the query picks, newest first.
func (q EventQuery) keys(b *bolt.Bucket, before []byte) (keys [][]byte) {
	var prefix []byte
	if q.Group != nil {
		id := idOf(*q.Group)
		prefix = id[:]
	}
	c, since := b.Cursor(), q.Since.Truncate(time.Millisecond)
	for key, _ := c.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, _ = c.Next() {
		if !timeFrom(key[idSize:]).Before(since) && (len(before) == 0 || compareAge(key, before) < 0) &&
			(len(q.Kinds) == 0 || slices.Contains(q.Kinds, timeline.Kind(key[kindAt:]))) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b []byte) int { return compareAge(b, a) })
	return keys
}
