package cluster

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// firstLimit is what a search for a first record asks for. A larger batch
	// comes back empty, at no cost, and the limit grows.
	firstLimit = 4 << 10
	countLimit = 1 << 20
	shortTail  = 8
)

// span is the part of a log between one position and the next.
type span struct {
	from, until int64
	next        int64 // all before it has been read
	count       int64
	first       *Mark
	record      *kgo.Record
	err         error
	rank        int // its place in Scan.From
}

func (s *span) done() bool { return s.next >= s.until }

// headless reports whether the span's first record is still to be found.
func (s *span) headless() bool { return s.first == nil && s.err == nil && !s.done() }

// logScan is a scan's progress on one partition. It does no I/O.
type logScan struct {
	scan      *Scan
	partition Partition
	broker    int32
	spans     []span

	current  int   // the span to read next
	limit    int64 // and how many bytes of it
	expected int64 // a guess at the bytes that will settle it
	floor    int64 // the smallest limit that may hold a batch

	// Read so far: the bytes as sent, those that count against the budget, and the offsets.
	sent, bytes, offsets int64
}

func newLogScans(scan *Scan) map[Partition]*logScan {
	sizes := map[Partition]int{}
	for _, pos := range scan.From {
		sizes[pos.Partition]++
	}
	logs := make(map[Partition]*logScan, len(sizes))
	for p, size := range sizes {
		logs[p] = &logScan{scan: scan, partition: p, floor: firstLimit, spans: make([]span, 0, size)}
		if scan.BatchBytes != nil {
			logs[p].floor = max(firstLimit, roomFor(scan.BatchBytes(p.Topic)))
		}
	}
	for rank, pos := range scan.From {
		log := logs[pos.Partition]
		log.spans = append(log.spans, span{from: pos.Offset, next: pos.Offset, rank: rank})
	}
	for p, log := range logs {
		slices.SortStableFunc(log.spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
		log.spans = slices.CompactFunc(log.spans, func(a, b span) bool { return a.from == b.from })
		until := scan.Until[p]
		for i := range slices.Backward(log.spans) {
			log.spans[i].until, until = until, min(until, log.spans[i].from)
		}
	}
	return logs
}

// plan chooses the next read, if one is needed.
func (l *logScan) plan(counting bool) bool {
	if counting {
		return l.planCount()
	}
	l.current = slices.IndexFunc(l.spans, func(s span) bool { return s.headless() })
	// A short tail may be markers alone, which only reading can tell from a backlog.
	if last := len(l.spans) - 1; l.spans[last].headless() && l.spans[last].until-l.spans[last].next <= shortTail {
		l.current = last
	}
	l.limit, l.expected = l.floor, l.floor*max(l.bytes/max(l.sent, 1), 1)
	return l.current >= 0
}

// planCount works back from the end, since a count is exact only once all that
// follows it is read.
func (l *logScan) planCount() bool {
	for i, s := range slices.Backward(l.spans) {
		if !s.done() {
			share := float64(s.until-s.next) / float64(max(l.offsets, 1))
			l.expected = int64(min(share*float64(l.bytes), NoBudget/4))
			l.current, l.limit = i, max(l.floor, int64(min(2*share*float64(l.sent), countLimit)))
			return s.err == nil
		}
	}
	return false
}

// rank is how early the planned read was asked for.
func (l *logScan) rank() int { return l.spans[l.current].rank }

// offset is where the planned read starts.
func (l *logScan) offset() int64 { return l.spans[l.current].next }

// absorb takes in the planned read: the records, in order, from its offset up to
// next. What runs over into later spans saves reading them.
func (l *logScan) absorb(records []*kgo.Record, next, size int64) {
	if len(records) == 0 {
		l.floor = min(max(4*l.floor, size), max(l.floor, countLimit)) // cross long aborted stretches faster
	}
	l.offsets += next - l.offset()
	for i := l.current; i < len(l.spans) && l.spans[i].from < next; i++ {
		s := &l.spans[i]
		skip, _ := slices.BinarySearchFunc(records, s.next, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
		for records = records[skip:]; len(records) > 0 && records[0].Offset < s.until; records = records[1:] {
			l.add(s, records[0])
		}
		s.next = max(s.next, min(next, s.until))
	}
}

func (l *logScan) add(s *span, r *kgo.Record) {
	s.count++
	if s.first == nil {
		s.first = &Mark{Offset: r.Offset, Time: RecordTime(r.Timestamp)}
		if l.scan.KeepRecords {
			s.record = Detach(r)
		}
	}
	if l.scan.Visit != nil {
		l.scan.Visit(r)
	}
}

// Detach copies a record out of its reply, which can then be freed.
func Detach(r *kgo.Record) *kgo.Record {
	own := *r
	own.Key, own.Value, own.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range own.Headers {
		own.Headers[i].Value = bytes.Clone(h.Value)
	}
	return &own
}

// tooSmall notes that the planned read could not hold the next batch.
func (l *logScan) tooSmall(try int64) { l.floor = min(max(l.floor, try), roundBytes) }

// fail gives up on the planned span, or on all that is unread.
func (l *logScan) fail(err error, everywhere bool) {
	for i := range l.spans {
		if everywhere && l.spans[i].err == nil || i == l.current {
			l.spans[i].err = err
		}
	}
}

// report sums the spans, from the end back to each position.
func (l *logScan) report(out map[Position]Backlog, stopped error) {
	after := Backlog{Exact: true}
	for _, s := range slices.Backward(l.spans) {
		after.Count += s.count + max(s.until-s.next, 0)
		after.Exact = after.Exact && s.done()
		switch {
		case s.first != nil:
			after.First, after.Record, after.Err = s.first, s.record, nil
		case !s.done():
			after.First, after.Record, after.Err = nil, nil, cmp.Or(s.err, stopped)
		}
		out[Position{Partition: l.partition, Offset: s.from}] = after
	}
}
