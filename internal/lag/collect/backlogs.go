package collect

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/timeindex"
)

// knownBacklog is a backlog up to an offset. Once published, a backlog never changes.
type knownBacklog struct {
	backlog *lag.Backlog
	until   int64
	trusted int64 // until then, in Unix milliseconds
	pending int32 // its place among the round's, or -1
	// groups sums short hashes of the groups that stand there, and stood those of the last round.
	groups, stood uint8
	known         bool // there was a backlog there in the last round
}

// still reports whether the same groups stood at a backlog in the last round, or there was no such round.
func (d *dating) still(p *pending) bool { return d.interval == 0 || p.known && p.groups == p.stood }

// pending is a backlog that records must be read for: from its start, or from where it had
// ended. Until they are, its count is a difference of offsets.
type pending struct {
	*knownBacklog
	memory *logMemory
	from   int64
	// span is what the index tells of its first record, while that is undated.
	span timeindex.Range

	whole   bool // from is its start
	undated bool // its first record is still to be found
	asked   bool // a scan of this round has had its turn at it
	decides bool // some group's time lag or verdict hangs on it
	remote  bool // its first record is in remote storage
}

func (p *pending) position() cluster.Position {
	return cluster.Position{Partition: p.memory.log.Name(), Offset: p.from}
}

// planBacklogs gives each position its backlog, and returns the work that must still fill some of them.
func (r *round) planBacklogs() *dating {
	d := &dating{round: r, left: r.backlogBudget(), searches: int(searchBudget * r.share), groups: make([]groupRows, len(r.groups))}
	unread := func(p *lag.Position) bool { return p.Log.Err == nil && p.Next() < p.Log.LastStable }
	memories, starts, total := make(map[*lag.Log]*logMemory, len(r.logs)), make(map[*lag.Log]*[]int64, len(r.logs)), 0
	for p, m := range r.logs {
		if log := r.current[p]; log.Err == nil {
			memories[log], starts[log] = m, new(make([]int64, 0, len(m.starts)))
		}
	}
	for _, g := range r.groups {
		for i := range g.Positions {
			if p := &g.Positions[i]; unread(p) {
				list := starts[p.Log]
				*list = append(*list, p.Next())
			}
		}
	}
	for log, m := range memories {
		slices.Sort(*starts[log])
		total += m.moveTo(slices.Compact(*starts[log]), r.at)
	}
	d.pending = make([]pending, 0, total)
	for _, m := range memories {
		d.renew(m)
	}
	for n, g := range r.groups {
		hash := uint8(crc32.ChecksumIEEE([]byte(g.Name)))
		for i := range g.Positions {
			if p := &g.Positions[i]; unread(p) {
				m := memories[p.Log]
				at, _ := slices.BinarySearch(m.starts, p.Next())
				p.Backlog = m.backlogs[at].backlog
				m.backlogs[at].groups += hash
				d.groups[n].add(p, &m.backlogs[at], len(g.Positions)-i)
			}
		}
	}
	return d
}

// moveTo keeps the backlogs at which groups still stand, and counts those that need a read.
func (m *logMemory) moveTo(starts []int64, now time.Time) (stale int) {
	backlogs := make([]knownBacklog, len(starts))
	for i, start := range starts {
		if was, found := slices.BinarySearch(m.starts, start); found {
			backlogs[i] = m.backlogs[was]
			backlogs[i].known, backlogs[i].stood, backlogs[i].groups = true, backlogs[i].groups, 0
		}
		backlogs[i].pending = -1
		if now.UnixMilli() >= backlogs[i].trusted || backlogs[i].until != m.log.LastStable {
			stale++
		}
	}
	m.starts, m.backlogs = starts, backlogs
	m.index.Trim(starts, now.UnixMilli())
	return stale
}

// renew stretches a log's backlogs to its end, and notes those that records must be read for.
func (d *dating) renew(m *logMemory) {
	first, end := len(d.pending), m.log.LastStable
	m.changed = true
	for i := range m.backlogs {
		known := &m.backlogs[i]
		p := pending{knownBacklog: known, memory: m, from: known.until}
		switch {
		case d.now() >= known.trusted:
			p.from, p.whole, known.backlog = m.starts[i], true, &lag.Backlog{CountExact: true}
		case p.from == end:
			continue
		default:
			known.backlog = new(*known.backlog)
		}
		b := known.backlog
		countable := b.CountExact
		p.undated, known.until = b.Count == 0, end
		b.Count, b.CountExact = b.Count+end-p.from, false
		if p.undated {
			p.obstruct(cluster.ErrBudget)
		}
		if countable {
			known.pending, d.pending = int32(len(d.pending)), append(d.pending, p)
		}
	}
	if len(d.pending) > first {
		d.logs = append(d.logs, &logWork{logMemory: m, pending: d.pending[first:]})
	}
}

// obstruct notes why the first record was not read.
func (p *pending) obstruct(err error) {
	switch b := p.backlog; {
	case cutShort(err):
		b.Obstacle, b.Err = lag.OverBudget, err
	case refused(err):
		b.Obstacle, b.Err = lag.ReadRefused, fmt.Errorf("cannot read its records: %w", err)
	default:
		b.Obstacle, b.Err, p.undated = lag.ReadFailed, fmt.Errorf("cannot read its records: %w", err), false
	}
}

// absorb adds what a scan found. Only a first record ends the dating; any later scan starts afresh.
func (p *pending) absorb(got cluster.Backlog, now time.Time) {
	b := p.backlog
	if p.undated && got.Err != nil {
		p.obstruct(got.Err)
		p.asked = p.asked || !errors.Is(got.Err, cluster.ErrBudget)
		return
	}
	if p.undated || got.Exact {
		b.Count, b.CountExact, p.asked = b.Count-(p.until-p.from)+got.Count, got.Exact, true
	}
	if !p.undated {
		return
	}
	p.undated, b.Obstacle, b.Err = false, lag.NoObstacle, nil
	switch {
	case got.First != nil && got.First.Time.IsZero():
		b.Obstacle, b.Err = lag.NoTimestamp, errNoTimestamp
	case got.First != nil:
		b.Oldest, b.OldestExact, b.First = got.First.Time, true, got.First.Offset
	}
	if p.whole {
		p.trusted = now.Add(trustLong).UnixMilli()
	}
}

// settle says for how long the backlog may be used again.
func (p *pending) settle(now time.Time) {
	switch b := p.backlog; {
	case p.undated || b.Obstacle == lag.ReadFailed:
		p.trusted = 0
	case !b.CountExact || p.memory.topic.compacted:
		p.trusted = min(p.trusted, now.Add(trustShort).UnixMilli())
	}
}

func refused(err error) bool { return errors.Is(err, kerr.TopicAuthorizationFailed) }

// cutShort tells a read that was given up from one that failed.
func cutShort(err error) bool {
	return errors.Is(err, cluster.ErrBudget) || errors.Is(err, errOutOfTime) || errors.Is(err, cluster.ErrThrottled) ||
		errors.Is(err, cluster.ErrBatchTooLarge) || errors.Is(err, errRemote)
}

var errNoTimestamp = errors.New("the oldest unread record has no usable timestamp")
