package lag

import "time"

// ageAt is the age of a timestamp, in whole milliseconds. One from the future has none.
func ageAt(now, timestamp time.Time) Seconds {
	return Seconds(max(now.Sub(timestamp), 0).Milliseconds()) / 1000
}

// fillBounds bounds a row's time lag. An exact one is its own bounds.
func (r *Row) fillBounds(f *figures, b *Backlog, now time.Time) {
	if r.TimeLagExact {
		r.TimeLagMin, r.TimeLagMax = r.TimeLag, r.TimeLag
		return
	}
	if !b.NotAfter.IsZero() {
		r.TimeLagMin = set(&f.least, ageAt(now, b.NotAfter.Time()))
	}
	if !b.NotBefore.IsZero() {
		r.TimeLagMax = set(&f.most, ageAt(now, b.NotBefore.Time()))
	}
}

// sumBounds bounds the largest of the rows' time lags. One row gives a lower bound,
// but an upper bound takes every row that has a commit.
func (g *Group) sumBounds() {
	var least, most *Seconds
	bounded := true
	for i := range g.Rows {
		r := &g.Rows[i]
		if compareKnown(r.TimeLagMin, least) > 0 {
			least = r.TimeLagMin
		}
		if compareKnown(r.TimeLagMax, most) > 0 {
			most = r.TimeLagMax
		}
		bounded = bounded && (r.TimeLagMax != nil || r.Committed == nil)
	}
	if least != nil {
		g.TimeLagMin = new(*least)
	}
	if most != nil && bounded {
		g.TimeLagMax = new(*most)
	}
}
