package monitor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/history"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/survey"
)

const (
	// saveEvery bounds the age of the times in a stored state.
	saveEvery = time.Minute
	// A group that stays unreadable for this long, on a cluster that answers and no
	// longer lists it, has been hidden from us.
	hiddenAfter = 24 * time.Hour
)

// ledger turns each sight of one cluster into groups and history. It does no I/O.
type ledger struct {
	opts   *Options
	tracks map[string]*track
	forget []string // groups whose stored states are to go

	evaluator lag.Evaluator
}

func newLedger(opts *Options, states []history.State) *ledger {
	l := &ledger{opts: opts, tracks: map[string]*track{}}
	logs := map[lag.Log]*lag.Log{}
	for _, state := range states {
		if name := string(state.Group); opts.picksGroup(name) {
			state.Topics = slices.DeleteFunc(state.Topics, func(o history.Offsets) bool { return !opts.Topics.Picks(o.Topic) })
			l.tracks[name] = restoreTrack(state, logs)
		} else {
			l.forget = append(l.forget, name)
		}
	}
	return l
}

// known lists the groups that were there when last heard of.
func (l *ledger) known() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(l.tracks)), func(name string) bool { return l.tracks[name].Gone })
}

// blindSight stands for a cluster that could not be read.
func (l *ledger) blindSight(at time.Time, cause error) *survey.Sight {
	sight := &survey.Sight{}
	for _, name := range l.known() {
		sight.Groups = append(sight.Groups, lag.GroupState{Name: name, ReadAt: at, MembersErr: cause, CommitsErr: cause})
	}
	return sight
}

// enter fills in a snapshot's groups, and returns what is to be stored.
func (l *ledger) enter(s *Snapshot, sight *survey.Sight, topicGone func(string) bool) history.Sample {
	c := &chronicle{at: s.At, topicGone: topicGone}
	sample := history.Sample{At: s.At, Points: make(map[string]history.Point, len(sight.Groups))}
	s.byName = make(map[string]*Group, len(sight.Groups))
	for i := range sight.Groups {
		state := &sight.Groups[i]
		if l.hidden(s, state) {
			l.drop(state.Name)
			continue
		}
		g := l.group(state, sight, c)
		s.byName[g.Name] = g
		sample.Points[g.Name] = history.Point{
			Lag: g.Lag, Unread: g.Unread, UnreadExact: g.UnreadExact, TimeLag: g.TimeLag, TimeLagExact: g.TimeLagExact, Verdict: g.Verdict,
		}
	}
	s.Groups = worstFirst(s.byName)
	sample.States = l.settle(s, sight, c)
	sample.Events, sample.Forget = c.events, l.forget
	return sample
}

func (l *ledger) hidden(s *Snapshot, state *lag.GroupState) bool {
	t := l.tracks[state.Name]
	unlisted := s.Reachable && !s.MayLackGroups && state.Type == ""
	return t != nil && unlisted && state.CommitsErr != nil && s.At.Sub(t.ReadAt) > hiddenAfter
}

// settle deals with the groups that are gone, and returns the states to store.
func (l *ledger) settle(s *Snapshot, sight *survey.Sight, c *chronicle) (states []history.State) {
	for name, t := range l.tracks {
		filteredOut := sight.Unpicked[name] && len(t.last.places) == 0
		if s.byName[name] == nil && !t.Gone && !filteredOut {
			t.vanish(c)
		}
		if t.Expiry != nil && s.Reachable && s.At.Sub(t.Expiry.At) > ExpiryShown {
			t.Expiry = nil
		}
		switch {
		case t.Expiry != nil:
			s.Expired = append(s.Expired, Expiry{name, *t.Expiry})
		case s.byName[name] == nil:
			l.drop(name)
			continue
		}
		if t.changed || t.ReadAt.Sub(t.savedAt) >= saveEvery {
			states = append(states, t.state())
		}
	}
	slices.SortFunc(s.Expired, func(a, b Expiry) int { return cmp.Compare(a.Group, b.Group) })
	return states
}

// saved notes that the last sample reached the disk.
func (l *ledger) saved(sample history.Sample) {
	l.forget = nil
	for i := range sample.States {
		t := l.tracks[string(sample.States[i].Group)]
		t.changed, t.savedAt = false, t.ReadAt
	}
}

func (l *ledger) drop(name string) {
	delete(l.tracks, name)
	l.forget = append(l.forget, name)
}

func (l *ledger) group(state *lag.GroupState, sight *survey.Sight, c *chronicle) *Group {
	t := l.tracks[state.Name]
	if t == nil {
		t = &track{State: history.State{Group: []byte(state.Name)}, changed: true}
		l.tracks[state.Name] = t
	}
	read := state.CommitsErr == nil
	if read {
		t.observe(state, c)
	}
	g := t.judge(&l.evaluator, state, sight.Capacity, l.opts)
	if read {
		t.keepSight(l.opts.Window)
	}
	t.noteVerdict(g, c)
	t.addSpark(g.TimeLag)
	g.Topics, g.Spark, g.LostTotal = t.topics, t.spark, t.LostTotal
	return g
}

func worstFirst(groups map[string]*Group) []*Group {
	report := lag.Report{Groups: make([]lag.Group, 0, len(groups))}
	for _, g := range groups {
		report.Groups = append(report.Groups, g.Group)
	}
	report.SortWorstFirst()
	sorted := make([]*Group, len(groups))
	for i := range report.Groups {
		sorted[i] = groups[report.Groups[i].Name]
	}
	return sorted
}
