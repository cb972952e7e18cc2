package web

import (
	"slices"

	"example.com/tidemark/internal/lag"
)

// totals are a group's figures as they are shown. One that lacks a row ends in +.
type totals struct{ TimeLag, Unread, Lag, Lost string }

// newTotals needs the group's rows.
func newTotals(g lag.Group) totals {
	some := func(is func(lag.Row) bool) bool { return slices.ContainsFunc(g.Rows, is) }
	mark := func(figure string, lacks func(lag.Row) bool) string {
		if figure != unknown && some(func(r lag.Row) bool { return r.Error != nil && lacks(r) }) {
			return figure + "+"
		}
		return figure
	}
	// The group's own flags are also false for a missing row, which makes a sum too low and not too high.
	bounded := some(func(r lag.Row) bool { return r.Unread != nil && !r.UnreadExact })
	estimated := some(func(r lag.Row) bool { return r.TimeLag != nil && !r.TimeLagExact })
	return totals{
		TimeLag: mark(timeLag(g.TimeLag, !estimated), func(r lag.Row) bool { return r.Committed != nil && r.TimeLag == nil }),
		Unread:  mark(unread(g.Unread, !bounded), func(r lag.Row) bool { return r.Unread == nil }),
		Lag:     mark(count(g.Lag), func(r lag.Row) bool { return r.Committed != nil && r.Lag == nil }),
		Lost:    mark(count(g.Lost), func(r lag.Row) bool { return r.Committed != nil && r.Lost == nil }),
	}
}
