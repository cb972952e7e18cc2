package lag

import (
	"math"
	"slices"
	"sort"
	"time"
)

const (
	// mostBatches bounds what is kept of one log. Past it, neighbours are merged.
	mostBatches = 32
	// spareBatches are kept though every group has passed them, for a group that is yet to appear.
	spareBatches = 2
	// forgetLogAfter is how long a topic may be absent from readings and still be remembered.
	forgetLogAfter = time.Hour
)

// Arrivals remembers when offsets became readable in each log, by watching the logs
// grow. Unlike timestamps, that cannot be set by a producer. The zero value is ready.
type Arrivals struct {
	last   time.Time
	clock  time.Duration // runs only forward, whatever is done to the wall clock
	round  int
	topics map[string]*topicArrivals
}

type topicArrivals struct {
	id     TopicID
	seenAt time.Duration
	logs   []logArrivals // by partition
}

// logArrivals is the growth of one log, from start to end.
type logArrivals struct {
	round int // the last that saw it; 0 if none has
	// The offsets below start were there at startAt, and may be any older.
	start, end      int64
	startAt, seenAt time.Duration
	needed          int64 // the lowest offset at which a group stands
	batches         []batch
}

// batch is the offsets from the end of the batch before it. Its first was first seen at
// from and its last at to, and each may have come up to slack before it was seen.
type batch struct {
	end      int64
	from, to time.Duration
	slack    millis
}

// arrival says that a record has been in its log for at least age, and for at most slack more.
type arrival struct {
	age   time.Duration
	slack millis
}

// Observe takes in a reading's logs. Call it before any Past observes the reading's groups.
func (a *Arrivals) Observe(r *Reading) {
	if len(r.Groups) == 0 {
		return
	}
	if now := r.Groups[0].ReadAt; a.topics == nil {
		a.topics, a.last = map[string]*topicArrivals{}, now
	} else {
		a.clock, a.last = a.clock+max(now.Sub(a.last), 0), now
	}
	a.round++
	for i := range r.Groups {
		r.Groups[i].arrivals = a
		a.observeGroup(r.Groups[i].Positions)
	}
	for name, t := range a.topics {
		if a.clock-t.seenAt > forgetLogAfter {
			delete(a.topics, name)
		}
	}
}

func (a *Arrivals) observeGroup(positions []Position) {
	var t *topicArrivals
	for i := range positions {
		p := &positions[i]
		if i == 0 || p.Log.Topic != positions[i-1].Log.Topic {
			t = a.topic(p.Log)
		}
		if p.Log.Err != nil || p.Log.Partition < 0 {
			continue
		}
		if lacking := int(p.Log.Partition) + 1 - len(t.logs); lacking > 0 {
			t.logs = append(t.logs, make([]logArrivals, lacking)...)
		}
		l := &t.logs[p.Log.Partition]
		if l.round != a.round {
			l.grow(p.Log.LastStable, a.clock)
			l.round, l.needed = a.round, math.MaxInt64
		}
		l.needed = min(l.needed, p.Next())
	}
}

func (a *Arrivals) topic(log *Log) *topicArrivals {
	t := a.topics[log.Topic]
	if t == nil || t.id.Differs(log.TopicID) {
		t = &topicArrivals{id: log.TopicID}
		a.topics[log.Topic] = t
	}
	t.seenAt = a.clock
	return t
}

func (l *logArrivals) grow(end int64, now time.Duration) {
	switch {
	case l.round == 0 || end < l.end: // new, or truncated
		*l = logArrivals{start: end, startAt: now}
	case end > l.end:
		l.dropPassed()
		l.batches = append(l.batches, batch{end: end, from: now, to: now, slack: toMillis(now - l.seenAt)})
		l.thin(now)
	}
	l.end, l.seenAt = end, now
}

func (l *logArrivals) dropPassed() {
	passed := 0
	for passed < len(l.batches)-spareBatches && l.batches[passed].end <= l.needed {
		l.start, l.startAt = l.batches[passed].end, l.batches[passed].to
		passed++
	}
	l.batches = slices.Delete(l.batches, 0, passed)
}

// thin merges the two neighbours that span the least time for their age.
func (l *logArrivals) thin(now time.Duration) {
	if len(l.batches) <= mostBatches {
		return
	}
	best, least := 0, math.Inf(1)
	for i := range len(l.batches) - 1 {
		older, newer := &l.batches[i], &l.batches[i+1]
		if width := float64(newer.to-older.from) / float64(now-newer.to+1); width < least {
			best, least = i, width
		}
	}
	older, newer := l.batches[best], &l.batches[best+1]
	newer.from, newer.slack = older.from, max(older.slack, newer.slack)
	l.batches = slices.Delete(l.batches, best, best+1)
}

// of says how long an offset has been in a log. The receiver may be nil.
func (a *Arrivals) of(log *Log, offset int64) arrival {
	if a == nil {
		return arrival{slack: forever}
	}
	t := a.topics[log.Topic]
	if t == nil || log.Partition < 0 || int(log.Partition) >= len(t.logs) {
		return arrival{slack: forever}
	}
	l := &t.logs[log.Partition]
	i := sort.Search(len(l.batches), func(i int) bool { return l.batches[i].end > offset })
	if offset < l.start {
		return arrival{a.clock - l.startAt, forever}
	} else if i == len(l.batches) {
		return arrival{}
	}
	b, start := l.batches[i], l.start
	if i > 0 {
		start = l.batches[i-1].end
	}
	share := float64(offset-start) / float64(max(b.end-1-start, 1))
	return arrival{a.clock - b.from - time.Duration(share*float64(b.to-b.from)), b.slack}
}

// millis is a duration in four bytes, for what is kept of every row. It stops at forever, which is 49 days.
type millis uint32

const forever millis = math.MaxUint32

func toMillis(d time.Duration) millis { return millis(min(max(d.Milliseconds(), 0), int64(forever))) }

func (m millis) duration() time.Duration { return time.Duration(m) * time.Millisecond }

func (m millis) plus(d time.Duration) millis { return toMillis(m.duration() + d) }
