package alert

import (
	"time"

	"example.com/tidemark/internal/lag/lagtest"
)

// held turns a condition into an alert in the way that a route does, so that the baselines have the same hold.
type held struct {
	on, firing bool
	since      time.Duration
}

// fires reports whether the alert starts now.
func (h *held) fires(on bool, now time.Duration) bool {
	if on != h.on {
		h.on, h.since = on, now
	}
	if h.firing == on || now-h.since < defaultHold {
		return false
	}
	h.firing = on
	return on
}

func offsetLag(m *lagtest.Model) (total int64) {
	for i := range m.Partitions {
		total += m.Partitions[i].End - m.Partitions[i].Committed
	}
	return total
}

// burrowWindow is how many commits, and how many log ends, Burrow keeps by default.
const burrowWindow = 10

// burrowRow applies Burrow's rules to one partition. Like Burrow, it sees every commit,
// and measures its lag against the log end that it last fetched.
type burrowRow struct {
	commits []burrowCommit
	ends    []int64
}

type burrowCommit struct {
	offset, lag int64
	at          time.Duration
}

func lastFew[T any](s []T, next T) []T {
	if len(s) == burrowWindow {
		s = s[:copy(s, s[1:])]
	}
	return append(s, next)
}

func (b *burrowRow) commit(offset int64, at time.Duration) {
	if n := len(b.ends); n > 0 {
		b.commits = lastFew(b.commits, burrowCommit{offset, max(b.ends[n-1]-offset, 0), at})
	}
}

// troubled takes the log's end, and reports any status but OK.
func (b *burrowRow) troubled(end int64, now time.Duration) bool {
	b.ends = lastFew(b.ends, end)
	if len(b.commits) == 0 {
		return false
	}
	first, last := b.commits[0], b.commits[len(b.commits)-1]
	if end <= last.offset {
		return false
	}
	if caughtUpLately := b.ends[0] <= last.offset; now-last.at > last.at-first.at && !caughtUpLately {
		return true // stopped
	}
	rewound, stalled, neverGained := false, true, true
	for i, c := range b.commits {
		if c.lag == 0 {
			return false
		}
		before := b.commits[max(i-1, 0)]
		rewound, stalled, neverGained = rewound || c.offset < before.offset, stalled && c.offset == before.offset, neverGained && c.lag >= before.lag
	}
	return rewound || stalled || neverGained
}
