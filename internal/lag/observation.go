package lag

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
)

// Observation is where a group stood at an earlier time.
type Observation struct {
	At     time.Time
	Places []Place // by topic and partition
}

// Place is a group's commit on one partition, with that partition's log at the time.
// A row that is not there has no Log, and NoCommit.
type Place struct {
	Log       *Log
	Committed int64
	watch     rowWatch
}

var nowhere = Place{Committed: NoCommit}

// Readable reports whether the row is there, and its log's bounds are known.
func (p Place) Readable() bool { return p.Log != nil && p.Log.Err == nil }

// Find returns the place on the same log, as it was then. The observation may be nil.
func (o *Observation) Find(log *Log) (Place, bool) {
	if o == nil {
		return nowhere, false
	}
	i, ok := slices.BinarySearchFunc(o.Places, log.Name(), func(p Place, name cluster.Partition) int { return p.Log.Name().Compare(name) })
	if !ok || o.Places[i].Log.TopicID.Differs(log.TopicID) {
		return nowhere, false
	}
	return o.Places[i], true
}

// Against pairs each row as it was with the row as it is. A partition of a topic
// that was created again is one row that has gone, and another that is new.
func (o *Observation) Against(positions []Position) iter.Seq2[Place, Place] {
	return func(yield func(was, is Place) bool) {
		old, rest := o.Places, positions
		for len(old) > 0 || len(rest) > 0 {
			was, is := nowhere, nowhere
			order := firstOf(old, rest)
			if order <= 0 {
				was, old = old[0], old[1:]
			}
			if order >= 0 {
				is, rest = Place{Log: rest[0].Log, Committed: rest[0].Committed}, rest[1:]
			}
			if !yield(was, is) {
				return
			}
		}
	}
}

// firstOf compares the first rows of two lists, of which one may be empty.
func firstOf(old []Place, positions []Position) int {
	switch {
	case len(positions) == 0:
		return -1
	case len(old) == 0:
		return 1
	}
	was, is := old[0].Log, positions[0].Log
	if was.same(is) {
		return 0
	}
	return cmp.Or(was.Name().Compare(is.Name()), -1)
}

// same reports whether two readings are of one log.
func (l *Log) same(other *Log) bool {
	return l.Partition == other.Partition && l.Topic == other.Topic && !l.TopicID.Differs(other.TopicID)
}

// hasRowsOf reports whether no row has come or gone.
func (o *Observation) hasRowsOf(positions []Position) bool {
	for i := range min(len(o.Places), len(positions)) {
		if !o.Places[i].Log.same(positions[i].Log) {
			return false
		}
	}
	return o.Places != nil && len(o.Places) == len(positions)
}

// TopicsOf lists the topics of some places, in order.
func TopicsOf(places []Place) []string {
	var topics []string
	for i, p := range places {
		if i == 0 || p.Log.Topic != places[i-1].Log.Topic {
			topics = append(topics, p.Log.Topic)
		}
	}
	return topics
}
