package collect

import (
	"fmt"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

const (
	// DefaultBudget is the most bytes of records that a collector reads in a minute.
	DefaultBudget = 64 << 20
	// searchBudget is the most searches by time that it makes in a minute. Each has the
	// broker read one batch, and send none.
	searchBudget = 60_000
	// leastShare is the part of the budgets that a round gets however soon it follows the last.
	leastShare = 1.0 / 16
	// mostHalvings bounds how far throttling shrinks the budgets.
	mostHalvings = 6
)

// costs is what earlier rounds showed of the price of reading.
type costs struct {
	// perPosition is the bytes that it took to find a first record, when all could not be found.
	perPosition float64
	measuredAt  time.Time

	halvings  int // of the budgets, for a quota
	changedAt time.Time
}

// budget is some sixteenths of the round's bytes.
func (r *round) budget(sixteenths float64) int64 {
	if r.Budget == cluster.NoBudget {
		return cluster.NoBudget
	}
	return int64(float64(r.Budget)*r.share*sixteenths/16) >> r.costs.halvings
}

func (r *round) expiryBudget() int64      { return r.budget(4) }
func (r *round) transactionBudget() int64 { return r.budget(1) }
func (r *round) backlogBudget() int64     { return r.budget(11) }

// heedThrottle says that brokers imposed pauses, and has later rounds ask for less. Each minute without one gives some back.
func (r *round) heedThrottle(paused time.Duration) {
	switch c := &r.costs; {
	case paused > 0:
		c.halvings, c.changedAt = min(c.halvings+2, mostHalvings), r.at
		effect := "less is read, so more figures are estimates"
		if r.Budget == cluster.NoBudget {
			effect = "reading is slow"
		}
		r.notes.add("throttled by a quota", "", "", fmt.Errorf("brokers held this client back for %s; %s", text.Duration(paused), effect))
	case c.halvings > 0 && r.at.Sub(c.changedAt) >= time.Minute:
		c.halvings, c.changedAt = c.halvings-1, r.at
	}
}
