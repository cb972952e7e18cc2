package journal

import "slices"

// History is the content of a journal, oldest first. Ids do not give the order, as those
// of a machine and those of a topic are counted apart.
type History struct {
	Entries    []Entry
	Unreadable []Unreadable
	// PassedOver says what is wrong with each shared record that was left out.
	PassedOver []error
	// Expired has the ids that retention has taken from the topic.
	Expired IDRange
}

// IDRange is the ids from From up to, but not including, Until.
type IDRange struct{ From, Until int }

// Has reports whether the id is in the range.
func (r IDRange) Has(id int) bool { return r.From <= id && id < r.Until }

// Unreadable is an entry whose file is damaged or of a newer format.
type Unreadable struct {
	ID  int
	Err error
}

// UndoneBy maps each entry that stands reversed to the entry that reversed it.
// An undo counts if it was completed and has not been undone in turn.
func (h History) UndoneBy() map[int]int {
	by := map[int]int{}
	for _, e := range slices.Backward(h.Entries) {
		if e.Undoes != 0 && e.Status == Done && by[e.ID] == 0 {
			by[e.Undoes] = e.ID
		}
	}
	return by
}

// ByGroup returns each group's entries on one cluster, oldest first.
func (h History) ByGroup(clusterID string) map[string][]Entry {
	groups := map[string][]Entry{}
	for _, e := range h.Entries {
		if e.ClusterID == clusterID {
			groups[string(e.Group)] = append(groups[string(e.Group)], e)
		}
	}
	return groups
}

// With adds a topic's entries to a machine's. Where the machine has a copy of one, the
// copy counts: nobody else can have written it.
func (h History) With(shared History) History {
	entries := slices.Clone(shared.Entries)
	place := make(map[string]int, len(entries))
	for i, e := range entries {
		place[e.Token] = i
	}
	var own []Entry
	for _, e := range h.Entries {
		if i, ok := place[e.Token]; ok && entries[i].ID == e.ID {
			entries[i] = e
		} else {
			own = append(own, e)
		}
	}
	return History{Entries: interleave(own, entries), Unreadable: h.Unreadable, PassedOver: slices.Concat(h.PassedOver, shared.PassedOver), Expired: shared.Expired}
}

// interleave merges by time, but keeps the order of each list whatever the clocks said.
func interleave(a, b []Entry) []Entry {
	merged := slices.Grow([]Entry(nil), len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0].Time.Before(a[0].Time) {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}
