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
}

func (s span) done() bool { return s.next >= s.until }

// headless reports whether the span's first record is still to be found.
func (s span) headless() bool { return s.first == nil && s.err == nil && !s.done() }

// logScan is a scan's progress on one partition. It does no I/O.
type logScan struct {
	scan      *Scan
	partition Partition
	spans     []span

	current  int   // the span to read next
	limit    int64 // and how many bytes of it
	expected int64 // a guess at the bytes that will settle it
	floor    int64 // the smallest limit that may hold a batch

	bytes, offsets int64 // read so far
}

func newLogScans(scan *Scan) map[Partition]*logScan {
	starts := map[Partition][]int64{}
	for _, pos := range scan.From {
		starts[pos.Partition] = append(starts[pos.Partition], pos.Offset)
	}
	logs := make(map[Partition]*logScan, len(starts))
	for p, offsets := range starts {
		slices.Sort(offsets)
		offsets = slices.Compact(offsets)
		log := &logScan{scan: scan, partition: p, floor: firstLimit, spans: make([]span, len(offsets))}
		until := scan.Until[p]
		for i, from := range slices.Backward(offsets) {
			log.spans[i] = span{from: from, next: from, until: until}
			until = min(until, from)
		}
		logs[p] = log
	}
	return logs
}

// plan chooses the next read, if one is needed.
func (l *logScan) plan(counting bool) bool {
	if counting {
		return l.planCount()
	}
	l.current = slices.IndexFunc(l.spans, span.headless)
	// A short tail may be markers alone, which only reading can tell from a backlog.
	if last := len(l.spans) - 1; l.spans[last].headless() && l.spans[last].until-l.spans[last].next <= shortTail {
		l.current = last
	}
	l.limit, l.expected = l.floor, l.floor
	return l.current >= 0
}

// planCount works back from the end, since a count is exact only once all that
// follows it is read.
func (l *logScan) planCount() bool {
	for i, s := range slices.Backward(l.spans) {
		if !s.done() {
			l.expected = int64(min(float64(s.until-s.next)*float64(l.bytes)/float64(max(l.offsets, 1)), NoBudget/4))
			l.current, l.limit = i, max(l.floor, min(2*l.expected, countLimit))
			return s.err == nil
		}
	}
	return false
}

// offset is where the planned read starts.
func (l *logScan) offset() int64 { return l.spans[l.current].next }

// absorb takes in the planned read: the records, in order, from its offset up to
// next. What runs over into later spans saves reading them.
func (l *logScan) absorb(records []*kgo.Record, next, size int64) {
	if len(records) == 0 {
		l.floor = min(max(4*l.floor, size), max(l.floor, countLimit)) // cross long aborted stretches faster
	}
	l.bytes += size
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
			s.record = detach(r)
		}
	}
	if l.scan.Visit != nil {
		l.scan.Visit(r)
	}
}

// detach copies a record out of its reply, which can then be freed.
func detach(r *kgo.Record) *kgo.Record {
	own := *r
	own.Key, own.Value, own.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range own.Headers {
		own.Headers[i].Value = bytes.Clone(h.Value)
	}
	return &own
}

// tooSmall notes that the planned read could not hold the next batch.
func (l *logScan) tooSmall() { l.floor = min(max(l.floor, 4*l.limit), roundBytes) }

// fail gives up on the planned span, or on all that is unread.
func (l *logScan) fail(err error, everywhere bool) {
	for i := range l.spans {
		if everywhere || i == l.current {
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
