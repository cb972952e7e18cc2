package present

import (
	"slices"

	"example.com/tidemark/internal/lag"
)

// Totals are a group's figures over all its partitions, with their marks.
type Totals struct{ TimeLag, Unread, Lag, Lost string }

// Totals needs the group's rows. The group's own UnreadExact and TimeLagExact will
// not do: they are also false when a row is missing, which makes a total too low
// rather than too high.
func (n Notation) Totals(g lag.Group) Totals {
	some := func(is func(lag.Row) bool) bool { return slices.ContainsFunc(g.Rows, is) }
	markPartial := func(total string, lacks func(lag.Row) bool) string {
		if total != n.unknown && some(func(r lag.Row) bool { return r.Error != nil && lacks(r) }) {
			return total + "+"
		}
		return total
	}
	bounded := some(func(r lag.Row) bool { return r.Unread != nil && !r.UnreadExact })
	estimated := some(func(r lag.Row) bool { return r.TimeLag != nil && !r.TimeLagExact })
	// A partition with no commit adds only to Unread, so the other totals are whole without it.
	return Totals{
		TimeLag: markPartial(n.TimeLag(g.TimeLag, !estimated), lag.Row.LacksTimeLag),
		Unread:  markPartial(n.Unread(g.Unread, !bounded), lag.Row.LacksUnread),
		Lag:     markPartial(n.Count(g.Lag), lag.Row.LacksLag),
		Lost:    markPartial(n.Count(g.Lost), func(r lag.Row) bool { return r.Committed != nil && r.Lost == nil }),
	}
}
