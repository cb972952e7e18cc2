package history

import (
	"time"

	bolt "go.etcd.io/bbolt"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/timeline"
)

// State is all that is needed of a group's past to tell what has happened to it,
// even while no monitor was running.
type State struct {
	// Group is bytes, as JSON would mend a name that is not UTF-8.
	Group []byte `json:"group"`
	// ReadAt is when its commits were last read.
	ReadAt  time.Time   `json:"read_at"`
	Verdict lag.Verdict `json:"verdict"`
	Since   time.Time   `json:"since,omitzero"` // zero before the first verdict
	Topics  []Offsets   `json:"topics,omitempty"`

	// Members and Assignment are as the last rebalance left them. Assignment is a
	// hash, and zero if none was seen.
	Members    int    `json:"members,omitempty"`
	Assignment uint64 `json:"assignment,omitempty"`
	// Roster is those members. The first release did not store it.
	Roster []timeline.Member `json:"roster,omitempty"`
	// Attended is set if it had members at ReadAt, or may have had.
	Attended bool `json:"attended,omitempty"`
	// ActiveAt is when it was last seen to have members or to commit.
	ActiveAt time.Time `json:"active_at,omitzero"`
	// Unattended counts a run of advances that no member made.
	Unattended int        `json:"unattended,omitempty"`
	Habits     lag.Habits `json:"habits,omitzero"`
	// Unread is false if nothing but markers and gaps lay past its commits.
	Unread bool `json:"unread,omitempty"`
	// ExpireAt is when its commits could first expire, if that was known.
	ExpireAt time.Time `json:"expire_at,omitzero"`

	LostTotal int64 `json:"lost_total,omitempty"`
	// SkippedTotal and MaybeSkippedTotal count the offsets of all its Skips that were raised.
	SkippedTotal      int64 `json:"skipped_total,omitempty"`
	MaybeSkippedTotal int64 `json:"maybe_skipped_total,omitempty"`
	// Skips are the latest few of the last day, oldest first.
	Skips []Skip         `json:"skips,omitempty"`
	Watch timeline.Watch `json:"watch,omitzero"`
	// Loss is its latest run of losses.
	Loss *Loss `json:"loss,omitempty"`
	// Expiry is set for a while after it lost commits that had a backlog.
	Expiry *Expiry `json:"expiry,omitempty"`
	// Gone is set when the group is no more, and only its Expiry is of use.
	Gone bool `json:"gone,omitempty"`
}

// Loss is one event's worth of lost offsets.
type Loss struct {
	Since      time.Time        `json:"since"`
	Until      time.Time        `json:"until"`
	Offsets    int64            `json:"offsets"`
	Partitions []timeline.Range `json:"partitions,omitempty"`
}

// Expiry says that commits vanished while there was still something to read.
type Expiry struct {
	At     time.Time `json:"at"`
	Topics []string  `json:"topics"`
	// Certain is false if they may have been deleted on purpose.
	Certain bool   `json:"certain"`
	Text    string `json:"text"`
	// AsOf is the time as of which a reset restores them, if they were recorded.
	AsOf       *time.Time       `json:"as_of,omitempty"`
	Partitions []timeline.Range `json:"partitions,omitempty"`
}

// Skip is a time that a group went past records without reading them, or may have.
type Skip struct {
	At   time.Time     `json:"at"`
	Kind timeline.Kind `json:"kind"`
	Text string        `json:"text"`
	// Offsets is how many it went past, and the next two are as in timeline.Event.
	Offsets    int64            `json:"offsets"`
	AsOf       *time.Time       `json:"as_of,omitempty"`
	Partitions []timeline.Range `json:"partitions,omitempty"`
	// RaisedAt is when it became a matter for an alert. It is zero for a jump that a journal
	// explains, or that may have been reading, which is then InDoubt.
	RaisedAt time.Time `json:"raised_at,omitzero"`
	InDoubt  bool      `json:"in_doubt,omitempty"`
	// Untold is set while it is in doubt, and so likely to have been reading that it has no event and is not shown.
	Untold bool `json:"untold,omitempty"`
	// TakenBack is set once the group has been put back.
	TakenBack bool `json:"taken_back,omitempty"`
}

func sizeOf(value []byte) uint64 {
	if value == nil {
		return 0
	}
	return uint64(len(value)) + entryOverhead
}

// putStates always updates a state that it has, as an old one would bring back old events.
func (s *Store) putStates(b *bolt.Bucket, states []State, forget []string) (leftOut int, err error) {
	for _, group := range forget {
		id := idOf(group)
		s.stateBytes -= sizeOf(b.Get(id[:]))
		if err := b.Delete(id[:]); err != nil {
			return 0, err
		}
	}
	for i := range states {
		id := idOf(string(states[i].Group))
		value, err := sealJSON(&states[i])
		if err != nil {
			return 0, err
		}
		old := b.Get(id[:])
		if old == nil && s.stateBytes+sizeOf(value) > s.share*3/2 {
			leftOut++
			continue
		}
		s.stateBytes += sizeOf(value) - sizeOf(old)
		if err := b.Put(id[:], value); err != nil {
			return 0, err
		}
	}
	return leftOut, nil
}

// States returns the state of every group that has one.
func (s *Store) States() ([]State, error) {
	var states []State
	err := s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(statesBucket).ForEach(func(_, value []byte) error {
			state, err := decodeState(value)
			if err != nil {
				return damaged(s.path, err)
			}
			states = append(states, state)
			return nil
		})
	})
	return states, err
}

func decodeState(value []byte) (State, error) {
	var stored struct {
		State
		Topics []storedOffsets `json:"topics"`
	}
	if err := unsealJSON(value, &stored); err != nil {
		return State{}, err
	}
	for _, t := range stored.Topics {
		offsets, err := t.checked()
		if err != nil {
			return State{}, err
		}
		stored.State.Topics = append(stored.State.Topics, offsets)
	}
	return stored.State, nil
}
