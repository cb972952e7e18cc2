package lag

// LacksLag reports whether the row has a lag that could not be read. One with no commit has none to lack.
func (r Row) LacksLag() bool { return r.Error != nil && r.Committed != nil && r.Lag == nil }

// LacksTimeLag is LacksLag for the time lag.
func (r Row) LacksTimeLag() bool { return r.Error != nil && r.Committed != nil && r.TimeLag == nil }

// LacksUnread reports whether the row's unread records could not be counted.
func (r Row) LacksUnread() bool { return r.Error != nil && r.Unread == nil }

// Whole is those of a group's totals that lack no row. The others are nil.
type Whole struct {
	Lag, Unread *int64
	TimeLag     *Seconds
}

// Whole is for a chart, where a partial sum would look like a recovery. It needs the group's rows.
func (g *Group) Whole() Whole {
	w := Whole{g.Lag, g.Unread, g.TimeLag}
	for i := range g.Rows {
		r := &g.Rows[i]
		if r.LacksLag() {
			w.Lag = nil
		}
		if r.LacksUnread() {
			w.Unread = nil
		}
		if r.LacksTimeLag() {
			w.TimeLag = nil
		}
	}
	return w
}
