package monitor

import (
	"errors"
	"math"
	"slices"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/timeline"
)

const sparkLength = 60

// groupState is what the monitor remembers of one group.
type groupState struct {
	name   string
	past   lag.Past
	topics []string
	spark  []float32

	verdict lag.Verdict
	since   time.Time // zero before the first verdict

	// members and assignment are as the last rebalance left them. The assignment is a
	// hash, and zero if none was seen.
	members    int
	assignment uint64
	roster     []timeline.Member
	settled    lag.PackedRows // at the last sample with no rebalance under way

	hadUnread bool          // false if nothing but markers and gaps lay past its commits
	expireAt  time.Time     // when its commits could first expire, if that was known
	retention time.Duration // of its commits, if that was known
	firstSeen time.Time     // zero if that was before a restart

	watch                           timeline.Watch
	skips                           []history.Skip
	skippedTotal, maybeSkippedTotal int64

	lostTotal int64
	loss      *history.Loss   // its latest run of losses
	expiry    *history.Expiry // set for a while after it lost commits that had a backlog
	gone      bool            // the group is no more, and only its expiry is of use

	distrusted bool // its last commits were set aside

	savedAt time.Time
	changed bool // since then
}

// readAt is when its commits were last read.
func (t *groupState) readAt() time.Time { return t.past.Last.At }

// addSpark leaves the slice of earlier snapshots as it is.
func (t *groupState) addSpark(timeLag *lag.Seconds) {
	value := float32(math.NaN())
	if timeLag != nil {
		value = float32(*timeLag)
	}
	t.spark = slices.Concat(t.spark[max(len(t.spark)+1-sparkLength, 0):], []float32{value})
}

var errCarriedOver = errors.New("one of its topics was created again while it was being read")

// distrustCarriedOver sets aside a reading that has an old commit on a new topic of the same
// name, as commits are read before topics. One that the next reading still has is believed.
func (t *groupState) distrustCarriedOver(state *lag.GroupState, reading *lag.Reading) {
	again := t.distrusted
	t.distrusted = false
	if again || !slices.ContainsFunc(t.topics, func(topic string) bool { return t.recreated(topic, reading) }) {
		return
	}
	for _, p := range state.Positions {
		was, found := t.past.Last.Find(&lag.Log{Topic: p.Log.Topic, Partition: p.Log.Partition})
		if found && was.Log.TopicID.Differs(p.Log.TopicID) && p.Committed != lag.NoCommit && p.Committed >= was.Committed && p.Committed > 0 {
			t.distrusted, state.CommitsErr, state.Positions = true, errCarriedOver, nil
			return
		}
	}
}

func (t *groupState) recreated(topic string, reading *lag.Reading) bool {
	first, found := t.past.Last.Find(&lag.Log{Topic: topic})
	return found && reading.Deleted(first.Log)
}
