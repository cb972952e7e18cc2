package collect

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

// stand is a row with unread records. Rows are numbered through all the groups.
type stand struct {
	start int64
	row   int32
	group uint8 // a short hash of its name
}

// standsByLog holds the stands of each log that was read, by topic and partition.
type standsByLog map[string][][]stand

func hasUnread(p *lag.Position) bool { return p.Log.Err == nil && p.Next() < p.Log.LastStable }

// planBacklogs gives each position its backlog, and returns the work that must still fill some of them.
// Groups that stand at the same offset share one. All lie side by side in the order of the logs, as
// following a pointer to each would take most of a large round's time.
func (r *round) planBacklogs() *dating {
	d := &dating{round: r, now: r.at.UnixMilli(), left: r.backlogBudget(), searches: int(searchBudget * r.share), groups: make([][]int32, len(r.groups))}
	stands, rows := r.findStands()
	total := stands.sort()
	backlogs, backlogOf := make([]lag.Backlog, total), make([]int32, rows)
	d.pending = make([]pending, 0, total)
	for _, topic := range slices.Sorted(maps.Keys(stands)) {
		for id, onLog := range stands[topic] {
			if p := (cluster.Partition{Topic: topic, ID: int32(id)}); r.current[p] != nil && r.current[p].Err == nil {
				d.addLog(r.logs[p], onLog, backlogs, backlogOf)
			}
		}
	}
	for n, g := range r.groups {
		committed := backlogOf[:0] // it overwrites only what has been read
		for i := range g.Positions {
			if p, at := &g.Positions[i], backlogOf[i]; hasUnread(p) {
				if p.Backlog = &backlogs[at]; p.Committed != lag.NoCommit {
					committed = append(committed, at)
				}
			}
		}
		d.groups[n], backlogOf = committed, backlogOf[len(g.Positions):]
	}
	return d
}

func (r *round) findStands() (stands standsByLog, rows int32) {
	stands = standsByLog{}
	for p, log := range r.current {
		if log.Err == nil {
			logs := stands[p.Topic]
			if lacking := int(p.ID) + 1 - len(logs); lacking > 0 {
				logs = append(logs, make([][]stand, lacking)...)
				stands[p.Topic] = logs
			}
			logs[p.ID] = make([]stand, 0, len(r.logs[p].starts))
		}
	}
	for _, g := range r.groups {
		hash := uint8(crc32.ChecksumIEEE([]byte(g.Name)))
		var logs [][]stand
		for i := range g.Positions {
			p := &g.Positions[i]
			if i == 0 || p.Log.Topic != g.Positions[i-1].Log.Topic {
				logs = stands[p.Log.Topic]
			}
			if hasUnread(p) {
				logs[p.Log.Partition] = append(logs[p.Log.Partition], stand{p.Next(), rows, hash})
			}
			rows++
		}
	}
	return stands, rows
}

// sort orders each log's stands, and counts the offsets at which there are any.
func (s standsByLog) sort() (offsets int) {
	for _, logs := range s {
		for _, stands := range logs {
			slices.SortFunc(stands, func(a, b stand) int { return cmp.Compare(a.start, b.start) })
			for i := range stands {
				if i == 0 || stands[i].start != stands[i-1].start {
					offsets++
				}
			}
		}
	}
	return offsets
}

// addLog starts a backlog at each offset where groups stand, and notes which is each row's.
func (d *dating) addLog(m *logMemory, stands []stand, backlogs []lag.Backlog, backlogOf []int32) {
	first, known, starts, stood := len(d.pending), m.known, m.starts, m.stood
	m.starts, m.stood = make([]int64, 0, len(stands)), make([]uint8, 0, len(stands))
	unread := false
	for len(stands) > 0 {
		at, start, groups := len(d.pending), stands[0].start, uint8(0)
		for ; len(stands) > 0 && stands[0].start == start; stands = stands[1:] {
			backlogOf[stands[0].row], groups = int32(at), groups+stands[0].group
		}
		for len(starts) > 0 && starts[0] < start {
			starts, stood = starts[1:], stood[1:]
		}
		for len(known) > 0 && known[0].start < start {
			known = known[1:]
		}
		var was *knownBacklog
		if len(known) > 0 && known[0].start == start {
			was = &known[0]
		}
		still := d.interval == 0 || len(starts) > 0 && starts[0] == start && stood[0] == groups
		d.pending = append(d.pending, pending{backlog: &backlogs[at], memory: m, from: start, still: still})
		d.pending[at].renew(was, d.now)
		m.starts, m.stood, unread = append(m.starts, start), append(m.stood, groups), unread || !d.pending[at].asked
	}
	m.index.Trim(m.starts, d.now)
	m.changed = true
	if work := (&logWork{logMemory: m, pending: d.pending[first:]}); unread {
		d.logs = append(d.logs, work)
	} else {
		work.keep(d.at)
	}
}
