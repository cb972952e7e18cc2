package timeindex

import "slices"

// How many entries an index keeps, beside those next to a group's position.
const (
	spareHits    = 64
	spareReads   = 4
	mostArrivals = 48
)

// Trim bounds the index's memory. It keeps what tells of the positions, which must be in
// order, and thins out the rest. Bounds only widen by it.
func (x *Index) Trim(positions []int64, now int64) {
	if len(positions) == 0 {
		x.Forget()
		x.arrivals = slices.Delete(x.arrivals, 0, max(len(x.arrivals)-1, 0))
		return
	}
	within := func(from, until int64) bool {
		i, _ := slices.BinarySearch(positions, from)
		return i < len(positions) && positions[i] < until
	}
	x.hits = slices.Delete(x.hits, 0, max(x.hitFrom(positions[0]+1)-1, 0))
	x.arrivals = slices.Delete(x.arrivals, 0, min(covering(x.arrivals, positions[0]), max(len(x.arrivals)-1, 0)))
	if len(x.read) > spareReads+len(positions) {
		x.read = slices.Clone(slices.DeleteFunc(x.read, func(s stretch) bool { return !within(s.from, s.until) }))
	}
	// Neighbours are merged while that leaves a gap of at most a share of their age.
	for share := 0.04; len(x.hits) > spareHits+3*len(positions); share *= 2 {
		kept := x.hits[:1]
		for i, h := range x.hits[1 : len(x.hits)-1] {
			previous, next := x.hits[i], x.hits[i+2]
			if within(previous.offset, next.offset) || wide(kept[len(kept)-1].time, next.searched, share, now) {
				kept = append(kept, h)
			}
		}
		x.hits = slices.Delete(x.hits, len(kept), len(x.hits)-1)
	}
	for share := 0.04; len(x.arrivals) > mostArrivals; share *= 2 {
		kept := x.arrivals[:1]
		for _, a := range x.arrivals[1 : len(x.arrivals)-1] {
			if last := &kept[len(kept)-1]; wide(last.oldest, a.newest, share, now) {
				kept = append(kept, a)
			} else {
				last.until, last.newest = a.until, a.newest
			}
		}
		x.arrivals = slices.Delete(x.arrivals, len(kept), len(x.arrivals)-1)
	}
}

func wide(from, to int64, share float64, now int64) bool {
	return float64(to-from) > share*float64(max(now-to, 1000))
}
