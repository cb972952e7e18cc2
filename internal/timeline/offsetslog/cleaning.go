package offsetslog

import (
	"hash/maphash"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// mostKeys bounds the search for a repeated key to about 20 MiB.
const mostKeys = 1 << 20

var keySeed = maphash.MakeSeed()

// cleaning works out from a partition's records how far compaction has reached.
//
// A missing offset shows that it reached at least that far. But the record that replaced the
// missing one may lie further on, and until then its key would seem to have no value. The
// bound on the other side is the first key to appear twice, as a compacted log has none.
type cleaning struct {
	next   int64     // the offset that follows the last record
	count  int64     // of records
	latest time.Time // of all records

	holes                           bool
	lastBeforeHole, countBeforeHole int64
	afterHole                       time.Time // no removed record is later

	keys       map[uint64]struct{}
	repeated   bool // a key has appeared twice, since the last hole
	repeatedAt int64
	whole      time.Time // of that record
}

func newCleaning() cleaning { return cleaning{lastBeforeHole: -1, keys: map[uint64]struct{}{}} }

func (c *cleaning) add(r *kgo.Record) {
	if r.Timestamp.After(c.latest) {
		c.latest = r.Timestamp
	}
	c.skipTo(r.Offset)
	c.next, c.count = r.Offset+1, c.count+1
	if c.repeated || r.Attrs.IsControl() {
		return
	}
	key := maphash.Bytes(keySeed, r.Key)
	if _, c.repeated = c.keys[key]; c.repeated {
		c.repeatedAt, c.whole = r.Offset, c.latest
		return
	}
	if len(c.keys) == mostKeys {
		clear(c.keys) // A later repeat is a true bound too.
	}
	c.keys[key] = struct{}{}
}

func (c *cleaning) skipTo(offset int64) {
	if offset > c.next {
		c.holes, c.repeated = true, false
		c.lastBeforeHole, c.countBeforeHole, c.afterHole = c.next-1, c.count, c.latest
	}
}

// mayHaveReached reports whether the record at an offset may have caused another's removal.
func (c *cleaning) mayHaveReached(offset int64) bool {
	return c.holes && (!c.repeated || offset < c.repeatedAt)
}

// wholeFrom is the time from which the log tells every key's value. It is zero if nothing
// was ever removed.
func (c *cleaning) wholeFrom() time.Time {
	switch {
	case !c.holes:
		return time.Time{}
	case c.repeated:
		return c.whole
	}
	return c.latest
}
