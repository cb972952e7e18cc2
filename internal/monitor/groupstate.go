package monitor

import (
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
	settled    []lag.Position // at the last sample with no rebalance under way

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
