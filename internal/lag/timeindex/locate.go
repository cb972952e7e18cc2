package timeindex

import "math"

// farFuture is how far ahead a timestamp must lie to hide the records that follow it.
const farFuture = 60_000

// Range is what an index tells of the timestamp of the first record that a read_committed
// consumer receives from an offset.
type Range struct {
	// From and To hold it if timestamps are in order. From is 0 if nothing earlier is known.
	From, To int64
	// NotBefore and NotAfter hold it in any case. Each is 0 unless it is proven.
	NotBefore, NotAfter int64
	// Hidden is set if no search can tell it: the record has no timestamp, or follows one from the future.
	Hidden bool

	offbeat    bool  // it lies past every hit, on a log whose records do not bear their arrival time
	afterPause bool  // the next hit came well after ceiling
	guess      int64 // by the offsets in between
	ceiling    int64 // To, but for offsets that compaction may have removed
}

// anchor is one end of a range, and the offset that gives it.
type anchor struct{ offset, time int64 }

// Locate tells the timestamp of the first record at or after an offset.
func (x *Index) Locate(offset int64, log Log, now int64) Range {
	if i := covering(x.read, offset); i < len(x.read) && x.read[i].from <= offset {
		s := x.read[i]
		return Range{
			From: s.oldest, To: s.newest, NotBefore: s.oldest, NotAfter: s.newest, ceiling: s.newest,
			guess: between(anchor{s.from, s.oldest}, anchor{s.until - 1, s.newest}, offset),
		}
	}
	target := offset
	if log.Transactional && offset+1 < log.End {
		target++ // a commit mostly points at a marker, and the next record may come hours later
	}
	r := x.estimate(target, log, now)
	r.NotBefore, r.NotAfter = x.prove(offset, log)
	if r.NotAfter > 0 && r.NotAfter < r.To {
		r.From, r.To, r.ceiling = min(r.From, r.NotAfter), r.NotAfter, min(r.ceiling, r.NotAfter)
	}
	return r
}

func (x *Index) estimate(offset int64, log Log, now int64) Range {
	low, high := anchor{}, anchor{log.End, now}
	i := x.hitFrom(offset + 1)
	if i > 0 {
		if low = (anchor{x.hits[i-1].offset, x.hits[i-1].time}); low.offset == offset && low.time <= now+farFuture {
			return Range{From: low.time, To: low.time, guess: low.time, ceiling: low.time}
		}
	}
	if x.end.offset > offset && x.end.searched <= high.time {
		high = anchor{x.end.offset, x.end.searched - 1}
	}
	next := int64(0)
	if i < len(x.hits) && x.hits[i].searched-1 <= high.time {
		high, next = anchor{x.hits[i].offset, x.hits[i].searched - 1}, x.hits[i].time
	}
	switch {
	case high.time < dawn && next > 0 && log.Compacted:
		return Range{From: next, To: next, guess: next, ceiling: next}
	case high.time < dawn || low.time > now+farFuture:
		return Range{To: now, Hidden: true}
	}
	searched := high
	low, high = x.narrow(low, high, offset)
	r := Range{From: low.time, To: max(low.time, high.time), guess: between(low, high, offset)}
	r.ceiling, r.afterPause = r.To, high == searched && next-high.time > (now-high.time)/16
	r.offbeat = i == len(x.hits) && x.checked && !x.live()
	if log.Holes && high == searched && next > 0 {
		r.To = next // all that lies before that hit may be gone
	}
	return r
}

// narrow draws the ends in by the records that were read nearby, and by the log's growth.
func (x *Index) narrow(low, high anchor, offset int64) (anchor, anchor) {
	if i := covering(x.read, offset); x.backstep <= skew {
		if i > 0 && x.read[i-1].newest > low.time && x.read[i-1].newest <= high.time {
			low = anchor{x.read[i-1].until - 1, x.read[i-1].newest}
		}
		if i < len(x.read) && x.read[i].newest < high.time {
			high = anchor{x.read[i].from, x.read[i].newest}
		}
	}
	if i := covering(x.arrivals, offset); x.live() && i < len(x.arrivals) {
		if a := x.arrivals[i]; a.from <= offset && a.oldest <= high.time && a.newest >= low.time {
			if a.oldest > low.time {
				low = anchor{a.from - 1, a.oldest}
			}
			if a.newest < high.time {
				high = anchor{a.until, a.newest}
			}
		}
	}
	return low, high
}

func between(low, high anchor, offset int64) int64 {
	share := float64(offset-low.offset) / float64(max(high.offset-low.offset, 1))
	return low.time + int64(min(max(share, 0), 1)*float64(high.time-low.time))
}

// prove bounds the timestamp of the first record at or after an offset. Searches speak of
// all offsets below a hit, so the upper bound takes an offset that the record cannot lie past.
func (x *Index) prove(offset int64, log Log) (notBefore, notAfter int64) {
	i, last := x.hitFrom(offset), int64(math.MaxInt64)
	if j := covering(x.read, offset); j < len(x.read) {
		last = x.read[j].until - 1
	}
	plain := log.Sampled && !log.Transactional // every record is one that a consumer receives
	if plain && i < len(x.hits) {
		last = min(last, x.hits[i].offset)
	}
	if plain && !log.Compacted {
		last = offset
	}
	switch j := x.hitFrom(last); {
	case j < len(x.hits) && x.hits[j].offset == last:
		if notAfter = x.hits[j].time; last == offset {
			return notAfter, notAfter
		}
	case j < len(x.hits):
		notAfter = x.hits[j].searched - 1
	}
	if x.end.proven && x.end.offset > last && (notAfter == 0 || x.end.searched <= notAfter) {
		notAfter = x.end.searched - 1
	}
	if j := x.hitFrom(offset + 1); j > 0 && log.AppendTime && x.backstep == 0 {
		notBefore = x.hits[j-1].time
	}
	return notBefore, notAfter
}
