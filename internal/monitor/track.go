package monitor

import (
	"errors"
	"math"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/history"
	"example.com/tidemark/internal/lag"
)

const (
	sparkLength = 60
	// sightsPerWindow bounds the memory that a short interval takes.
	sightsPerWindow = 4
)

// track is what the monitor remembers of one group. It does no I/O.
type track struct {
	// State lacks its Topics, which are kept as the last sight.
	history.State
	savedAt time.Time
	changed bool // since then

	last    sight   // each row as it was last read, however long ago
	sights  []sight // oldest first: those that may yet start a window
	tallies []tally
	spark   []float32
	topics  []string
}

// sight is where a group stood at one time, in order of topic and partition.
type sight struct {
	at     time.Time
	places []place
}

type place struct {
	log       *lag.Log
	committed int64
}

func (p place) compare(topic string, partition int32) int {
	return cluster.Partition{Topic: p.log.Topic, ID: p.log.Partition}.Compare(cluster.Partition{Topic: topic, ID: partition})
}

func (s sight) find(topic string, partition int32) (place, bool) {
	i, ok := slices.BinarySearchFunc(s.places, topic, func(p place, topic string) int { return p.compare(topic, partition) })
	if !ok {
		return place{}, false
	}
	return s.places[i], true
}

// window returns the latest sight that is at least length old, if there is one.
func (t *track) window(now time.Time, length time.Duration) lag.History {
	enough := length - length/20 // samples one interval apart are not exactly so
	for len(t.sights) > 1 && now.Sub(t.sights[1].at) >= enough {
		t.sights = slices.Delete(t.sights, 0, 1)
	}
	if length == 0 || len(t.sights) == 0 || now.Sub(t.sights[0].at) < enough {
		return nil
	}
	start := t.sights[0]
	return func(_, topic string, partition int32) (lag.Sample, bool) {
		was, ok := start.find(topic, partition)
		if !ok || was.log.Err != nil {
			return lag.Sample{}, false
		}
		return lag.Sample{At: start.at, Committed: was.committed, HighWatermark: was.log.HighWatermark}, true
	}
}

// keepSight offers the last sight as the start of later windows.
func (t *track) keepSight(window time.Duration) {
	if n := len(t.sights); n == 0 || t.last.at.Sub(t.sights[n-1].at) >= window/sightsPerWindow {
		t.sights = append(t.sights, t.last)
	}
}

// addSpark leaves the slice of earlier snapshots as it is.
func (t *track) addSpark(timeLag *lag.Seconds) {
	value := float32(math.NaN())
	if timeLag != nil {
		value = float32(*timeLag)
	}
	t.spark = slices.Concat(t.spark[max(len(t.spark)+1-sparkLength, 0):], []float32{value})
}

func topicsOf(places []place) []string {
	var topics []string
	for i, p := range places {
		if i == 0 || p.log.Topic != places[i-1].log.Topic {
			topics = append(topics, p.log.Topic)
		}
	}
	return topics
}

// state returns all that is to outlive the process.
func (t *track) state() history.State {
	state := t.State
	for _, p := range t.last.places {
		if n := len(state.Topics); n == 0 || state.Topics[n-1].Topic != p.log.Topic {
			state.Topics = append(state.Topics, history.Offsets{Topic: p.log.Topic})
		}
		start := p.log.Start
		if p.log.Err != nil {
			start = -1
		}
		o := &state.Topics[len(state.Topics)-1]
		o.Partitions, o.Committed = append(o.Partitions, p.log.Partition), append(o.Committed, p.committed)
		o.Start, o.End = append(o.Start, start), append(o.End, p.log.HighWatermark)
	}
	return state
}

var errNeverRead = errors.New("it was never read")

// restoreTrack is the reverse of state. Equal logs are shared through the map.
func restoreTrack(state history.State, logs map[lag.Log]*lag.Log) *track {
	t := &track{State: state, savedAt: state.ReadAt, last: sight{at: state.ReadAt}}
	for _, o := range state.Topics {
		for i, partition := range o.Partitions {
			log := lag.Log{Topic: o.Topic, Partition: partition, Start: o.Start[i], LastStable: o.End[i], HighWatermark: o.End[i]}
			if log.Start < 0 {
				log.Err = errNeverRead
			}
			if logs[log] == nil {
				logs[log] = new(log)
			}
			t.last.places = append(t.last.places, place{logs[log], o.Committed[i]})
		}
	}
	t.Topics, t.topics = nil, topicsOf(t.last.places)
	if len(t.last.places) > 0 {
		t.sights = []sight{t.last}
	}
	return t
}
