package monitor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/monitor/history"
)

const (
	// saveEvery bounds the age of the times in a stored state.
	saveEvery = time.Minute
	// A group that stays unreadable for this long, on a cluster that answers and no
	// longer lists it, has been hidden from us.
	hiddenAfter = 24 * time.Hour
)

// tracker turns each reading of one cluster into groups and history. It does no I/O.
type tracker struct {
	opts   *Options
	groups map[string]*groupState
	forget []string // groups whose stored states are to go

	arrivals     lag.Arrivals
	missingSince map[string]time.Time
}

func newTracker(opts *Options, states []history.State) *tracker {
	k := &tracker{opts: opts, groups: map[string]*groupState{}}
	logs := map[lag.Log]*lag.Log{}
	for _, state := range states {
		if name := string(state.Group); opts.picksGroup(name) {
			state.Topics = slices.DeleteFunc(state.Topics, func(o history.Offsets) bool { return !opts.Topics.Picks(o.Topic) })
			k.groups[name] = restore(state, logs)
		} else {
			k.forget = append(k.forget, name)
		}
	}
	return k
}

// known lists the groups that were there when last heard of, and their topics.
func (k *tracker) known() (known collect.Known) {
	topics := map[string]bool{}
	for name, t := range k.groups {
		if !t.gone {
			known.Groups = append(known.Groups, name)
		}
		for _, topic := range t.topics {
			topics[topic] = true
		}
	}
	known.Topics = slices.Collect(maps.Keys(topics))
	return known
}

// blindReading stands for a cluster that could not be read.
func (k *tracker) blindReading(at time.Time, cause error) *lag.Reading {
	reading := &lag.Reading{}
	for _, name := range k.known().Groups {
		reading.Groups = append(reading.Groups, lag.GroupState{Name: name, ReadAt: at, MembersErr: cause, CommitsErr: cause})
	}
	return reading
}

// enter fills in a snapshot's groups, and returns what is to be stored.
func (k *tracker) enter(s *Snapshot, c *eventLog) history.Sample {
	reading := c.reading
	sample := history.Sample{At: s.At, Points: make(map[string]history.Point, len(reading.Groups))}
	k.arrivals.Observe(reading)
	jobs := make([]judging, 0, len(reading.Groups))
	for i := range reading.Groups {
		if state := &reading.Groups[i]; k.hidden(s, state) {
			k.drop(state.Name)
		} else {
			jobs = append(jobs, judging{state: state, tracked: k.track(state.Name, c.at)})
		}
	}
	s.rules, s.byName = k.opts.rules(), make(map[string]*Group, len(jobs))
	judgeAll(jobs, s.rules, c)
	for _, j := range jobs {
		s.byName[j.group.Name], sample.Points[j.group.Name] = j.group, j.point
	}
	s.Groups = slices.SortedFunc(maps.Values(s.byName), func(a, b *Group) int { return lag.WorstFirst(&a.Group, &b.Group) })
	sample.States = k.settle(s, reading, c)
	k.addMissing(s, reading)
	sample.Events, sample.Forget = c.events, k.forget
	return sample
}

func (k *tracker) hidden(s *Snapshot, state *lag.GroupState) bool {
	t := k.groups[state.Name]
	unlisted := s.Reachable && !s.MayLackGroups && state.Type == ""
	return t != nil && unlisted && state.CommitsErr != nil && s.At.Sub(t.readAt()) > hiddenAfter
}

// settle deals with the groups that are gone, and returns the states to store.
func (k *tracker) settle(s *Snapshot, reading *lag.Reading, c *eventLog) (states []history.State) {
	for name, t := range k.groups {
		filteredOut := reading.Unpicked[name] && len(t.past.Last.Places) == 0
		if s.byName[name] == nil && !t.gone && !filteredOut {
			t.vanish(c)
		}
		if t.expiry != nil && s.Reachable && s.At.Sub(t.expiry.At) > ExpiryShown {
			t.expiry = nil
		}
		switch {
		case t.expiry != nil:
			s.Expired = append(s.Expired, Expiry{name, *t.expiry})
		case s.byName[name] == nil:
			k.drop(name)
			continue
		}
		if t.changed || t.readAt().Sub(t.savedAt).Abs() >= saveEvery {
			states = append(states, t.stored())
		}
	}
	slices.SortFunc(s.Expired, func(a, b Expiry) int { return cmp.Compare(a.Group, b.Group) })
	return states
}

// saved notes that the last sample reached the disk.
func (k *tracker) saved(sample history.Sample) {
	k.forget = nil
	for i := range sample.States {
		t := k.groups[string(sample.States[i].Group)]
		t.changed, t.savedAt = false, t.readAt()
	}
}

func (k *tracker) drop(name string) {
	delete(k.groups, name)
	k.forget = append(k.forget, name)
}

func (k *tracker) track(name string, now time.Time) *groupState {
	if k.groups[name] == nil {
		k.groups[name] = &groupState{name: name, firstSeen: now, changed: true}
	}
	return k.groups[name]
}
