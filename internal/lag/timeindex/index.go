// Package timeindex tells the timestamp of a record that was not read, from what else is
// known of its log. It does no I/O. Times are Unix milliseconds, as in Kafka, and 0 is none.
//
// A search for a time T gives the first record stamped T or later. That proves the record's
// timestamp, and that every record before it is older than T. It proves nothing of the
// records after it, and no search ever finds one that is older than an earlier record. So
// searches bound a time lag from below. Estimates take timestamps to be in order; bounds
// do not, unless the broker stamps them.
package timeindex

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

const (
	// dawn is the time to search for to find a log's first timestamp.
	dawn = 1
	// skew is how far a timestamp may lie from its record's arrival, or behind an earlier
	// record's, and still count as in step.
	skew = 2000
)

// Index is what is known of the timestamps of one partition. The zero value knows nothing.
type Index struct {
	hits []hit // by offset, and so by time
	end  miss
	read []stretch // by offset, with the records' timestamps

	arrivals  []stretch // by offset, with the times between which the log grew
	checked   bool      // the last of them was held against a search
	liveUntil int64     // until then, records are taken to be stamped as they arrive

	backstep int64
}

// hit is a record that a search found. All records before it are older than searched.
type hit struct{ offset, time, searched int64 }

// miss is a search that found nothing below an offset.
type miss struct {
	offset, searched int64
	proven           bool
}

// stretch is the offsets from one up to another, with the range of their times.
type stretch struct{ from, until, oldest, newest int64 }

// Log is what else is known of the partition.
type Log struct {
	// Start and End were read before any search that is passed with them.
	Start, End int64
	// Sampled is set once records of the topic were read. Until then any offset may be a transaction's marker.
	Sampled bool
	// Transactional is set if some offsets are markers, or aborted records.
	Transactional bool
	// Compacted is set if offsets may be missing, and Holes if some are.
	Compacted, Holes bool
	// AppendTime is set if the broker stamps the records, and so in order.
	AppendTime bool
}

// Backstep is the most that a timestamp was seen to lie behind that of an earlier record.
func (x *Index) Backstep() int64 { return x.backstep }

// Found takes in the record that a search found.
func (x *Index) Found(searched, offset, time int64) {
	i := x.hitFrom(offset)
	same := i < len(x.hits) && x.hits[i].offset == offset
	if i > 0 && x.hits[i-1].time >= searched || same && x.hits[i].time != time || !same && i < len(x.hits) && x.hits[i].searched <= time {
		x.Forget() // records were deleted or replaced since
		i, same = 0, false
	}
	if same {
		x.hits[i].searched = min(x.hits[i].searched, searched)
	} else {
		x.hits = slices.Insert(x.hits, i, hit{offset, time, searched})
	}
	if offset < x.end.offset && time >= x.end.searched {
		x.end = miss{}
	}
	if j := covering(x.read, offset); j < len(x.read) && x.read[j].from >= offset {
		x.backstep = max(x.backstep, time-x.read[j].oldest)
	}
}

// Missed takes in a search that found nothing.
func (x *Index) Missed(searched int64, log Log) {
	if n := len(x.hits); n > 0 && x.hits[n-1].time >= searched && x.hits[n-1].offset < log.End {
		x.Forget()
	}
	if log.End > x.end.offset || searched < x.end.searched {
		// Kafka looks in one segment only. If that one's late records were all deleted, it misses those of the next.
		x.end = miss{log.End, searched, log.Start == 0}
	}
}

// Forget drops all that was found or read.
func (x *Index) Forget() { x.hits, x.end, x.read = nil, miss{}, nil }

// Read takes in the offsets and timestamps of all that a consumer receives from an offset on, up to any point.
func (x *Index) Read(from int64, records iter.Seq2[int64, int64], now int64) {
	const most = 16 // stretches from one reply
	var s stretch
	made, latest := 0, int64(0)
	for offset, time := range records {
		if time <= 0 {
			break
		}
		latest = max(latest, time)
		x.backstep = max(x.backstep, latest-time)
		if s.until > 0 && max(s.newest, time)-min(s.oldest, time) > max(250, (now-latest)/100) {
			x.addRead(s)
			if from, s, made = s.until, (stretch{}), made+1; made == most {
				return
			}
		}
		s = stretch{from, offset + 1, min(cmp.Or(s.oldest, time), time), max(s.newest, time)}
	}
	if s.until > 0 {
		x.addRead(s)
	}
}

func (x *Index) addRead(s stretch) {
	if i := x.hitFrom(s.until); i < len(x.hits) && x.hits[i].searched <= s.newest {
		x.Forget() // the log was cut back, and has grown again
	}
	if i := x.hitFrom(s.from + 1); i > 0 {
		x.backstep = max(x.backstep, x.hits[i-1].time-s.oldest)
	}
	if i := covering(x.arrivals, s.until-1); i < len(x.arrivals) && x.arrivals[i].from < s.until && s.newest < x.arrivals[i].oldest-skew {
		x.liveUntil = 0
	}
	first := covering(x.read, s.from)
	last := first
	for last < len(x.read) && x.read[last].from < s.until {
		last++
	}
	if first > 0 {
		x.backstep = max(x.backstep, x.read[first-1].newest-s.oldest)
	}
	if last < len(x.read) {
		x.backstep = max(x.backstep, s.newest-x.read[last].oldest)
	}
	x.read = slices.Replace(x.read, first, last, s)
}

// hitFrom returns the place of the first hit at or after an offset.
func (x *Index) hitFrom(offset int64) int {
	return sort.Search(len(x.hits), func(i int) bool { return x.hits[i].offset >= offset })
}

// covering returns the place of the stretch that holds an offset, or else of the next.
func covering(stretches []stretch, offset int64) int {
	return sort.Search(len(stretches), func(i int) bool { return stretches[i].until > offset })
}
