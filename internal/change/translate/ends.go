package translate

import "slices"

// ends is what the logs' last records tell of the stretch that was not followed.
type ends struct {
	// level says that it has as many offsets on both sides, and so no repeat. It ends before the target's offset next.
	level bool
	next  int64
	// surplus is how many more offsets the target has there, or 0 if that is not known.
	surplus int64
}

// compareEnds is shared by the commits whose copies lie equally far from their originals.
func (f *follower) compareEnds() (e ends, err error) {
	if !f.distinct || f.targetGaps || f.Target.Compacted {
		return e, nil
	}
	shift := f.target - f.source
	e, known := f.ends[shift]
	if !known {
		if e, err = f.readEnds(shift); f.ends == nil {
			f.ends = map[int64]ends{}
		}
		f.ends[shift] = e
	}
	// Markers, which are not copied, could make up for as many repeats.
	e.level = e.level && !f.sourceGaps
	return e, err
}

func (f *follower) readEnds(shift int64) (e ends, err error) {
	const compared = 4
	until := min(f.Source.End, f.Target.End-shift)
	from := max(until-compared, f.Source.Start, f.Target.Start-shift)
	source, err := f.Source.peek(from, until)
	if err != nil {
		return e, err
	}
	target, err := f.Target.peek(from+shift, until+shift)
	if err != nil {
		return e, err
	}
	if int64(len(source)) == until-from && slices.EqualFunc(source, target, Record.copiedAs) {
		return ends{level: true, next: until + shift}, nil
	}
	lastShift, found, err := f.shiftAtEnd()
	if found {
		e.surplus = max(lastShift-shift, 0)
	}
	return e, err
}

// shiftAtEnd is how far the last record that both logs have lies past its original.
func (f *follower) shiftAtEnd() (shift int64, found bool, err error) {
	source, err := f.Source.peek(f.Source.End-1, f.Source.End)
	if err != nil {
		return 0, false, err
	}
	target, err := f.Target.peek(f.Target.End-1, f.Target.End)
	switch {
	case err != nil || len(target) == 0: // a target with markers has offsets that are no repeats
		return 0, false, err
	case len(source) > 0 && source[0].copiedAs(target[0]):
		return target[0].Offset - source[0].Offset, true, nil
	case !f.keepsTimes:
		return 0, false, nil
	}
	if original, err := f.Source.find(target[0]); err != nil || original >= 0 || len(source) == 0 {
		return target[0].Offset - original, original >= 0, err
	}
	copied, err := f.Target.find(source[0])
	return copied - source[0].Offset, copied >= 0, err
}

// countAfterLast ends the count with what follows the copy of the source's last record:
// nothing, newer records, or old ones from a mirror that has started again.
func (f *follower) countAfterLast(offset int64) error {
	after, known := f.tails[offset]
	if !known {
		var err error
		if after, err = f.readTail(offset); err != nil {
			return err
		}
		if f.tails == nil {
			f.tails = map[int64]tail{}
		}
		f.tails[offset] = after
	}
	f.place.Repeated += after.repeated
	f.place.AllCounted = after.allCounted && !f.doubtful
	return nil
}

type tail struct {
	repeated   int64
	allCounted bool
}

func (f *follower) readTail(offset int64) (tail, error) {
	until := offset + max(f.Target.Reach(), int64(windowSides[0]))
	following, err := f.Target.peek(offset, until)
	if err != nil || len(following) == 0 {
		return tail{allCounted: until >= f.Target.End}, err
	}
	from := f.Source.End - max(f.Source.Reach(), int64(windowSides[0]))
	source, err := f.Source.peek(from, f.Source.End)
	if err != nil {
		return tail{}, err
	}
	old := make(map[uint64]bool, len(source))
	for _, r := range source {
		old[r.Content] = true
	}
	var t tail
	for _, r := range following {
		if old[r.Content] {
			t.repeated++
		}
	}
	switch gapless := int64(len(source)) == f.Source.End-max(from, f.Source.Start); {
	case t.repeated > 0 && (len(old) < len(source) || f.Target.Compacted):
		return tail{}, nil // new records may look like old ones, and a second copy may be the only one
	case t.repeated > 0:
		t.allCounted = gapless && old[following[0].Content] && until >= f.Target.End
	case from <= f.Source.Start:
		t.allCounted = f.Source.Start == 0 && !f.Source.Compacted
	}
	if t.repeated == 0 && !t.allCounted && f.keepsTimes && len(source) > 0 {
		original, err := f.Source.find(following[0])
		return tail{allCounted: original < 0 && following[0].Time >= source[len(source)-1].Time}, err
	}
	return t, nil
}
