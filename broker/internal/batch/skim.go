package batch

import "math"

// skim passes over the ordinary records that come next: those that are well formed, at the offsets
// expected, and hold no long number. It returns the least and the greatest of their timestamp deltas,
// which are out of order if there was none.
//
// It is quicker than next because it keeps nothing, and never decodes a size's sign. It refuses
// nothing either: whatever it stops at is for next to judge.
func (s *scanner) skim(needsKey bool) (earliest, latest int64) {
	data, start, found := s.data, uint(s.end), s.found
	earliest, latest = math.MaxInt32, math.MinInt32
	for ; found < s.claimed; found++ {
		size, at := short(data, start)
		end := at + size/2
		timestamp, at := short(data, at+1)
		offset, at := short(data, at)
		key, at := short(data, at)
		if !isSize(size) || offset != 2*uint(found) || !isSize(key) && (key != shortNull || needsKey) {
			break
		}
		value, at := short(data, at+key/2)
		if !isSize(value) && value != shortNull {
			break
		}
		headers, at := short(data, at+value/2)
		for ; headers > 0 && isSize(headers); headers -= 2 {
			key, at = short(data, at)
			value, at = short(data, at+key/2)
			if at += value / 2; !isSize(key) || !isSize(value) && value != shortNull {
				break
			}
		}
		if headers != 0 || at != end || end > uint(len(data)) {
			break
		}
		delta := unzigzag(uint64(timestamp))
		start, earliest, latest = end, min(earliest, delta), max(latest, delta)
	}
	s.end, s.found = int(start), found
	return earliest, latest
}

// Left in zigzag form, a size is twice its value, and a negative number is odd.
const shortNull, shortInvalid = 1, 3

func isSize(zigzag uint) bool { return zigzag%2 == 0 }

// short reads a number of up to three bytes, and returns it in zigzag form with the position after it.
// It needs three bytes of data in any case, so the last record of a batch is seldom ordinary.
func short(data []byte, at uint) (uint, uint) {
	if at+2 < uint(len(data)) {
		n := uint(data[at])
		if n < 1<<7 {
			return n, at + 1
		}
		if n += uint(data[at+1])<<7 - 1<<7; n < 1<<14 {
			return n, at + 2
		}
		if n += uint(data[at+2])<<14 - 1<<14; n < 1<<21 {
			return n, at + 3
		}
	}
	return shortInvalid, lost
}
