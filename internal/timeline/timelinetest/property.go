package timelinetest

import (
	"errors"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

// moment is what the coordinator itself said at one time.
type moment struct {
	at      time.Time
	commits map[string]cluster.Result[[]cluster.Commit]
}

func (m moment) commit(group string, p cluster.Partition) (cluster.Commit, bool) {
	for _, c := range m.commits[group].Value {
		if c.Partition == p {
			return c, true
		}
	}
	return cluster.Commit{}, false
}

// Step does one random thing, and notes the truth. Between steps, a test may let its source
// take a sample, or kill it.
func (w *World) Step() {
	// The pauses keep the time of each moment apart from the timestamps of records.
	const apart = 5 * time.Millisecond
	w.Broker.Advance(apart)
	w.act()
	w.Broker.Advance(apart)
	m := moment{commits: w.Cluster.Commits(w.t.Context(), w.Groups), at: w.Broker.Now()}
	for _, r := range m.commits {
		w.must(r.Err)
	}
	w.moments = append(w.moments, m)
}

// Tally counts a source's answers, so that a test can tell that it met each kind.
type Tally struct {
	True, Earlier, Refused int
}

// Check asks the source about every moment so far, for each partition and for all together.
// Each answer must be the true commit, an earlier one that is marked so, or a refusal.
//
// A source that samples cannot know of a commit that came and went between two samples. With
// sampled, it may therefore report none where the group had none before.
func (w *World) Check(source timeline.Source, sampled bool, tally *Tally) {
	w.t.Helper()
	positions := map[string][]*timeline.Position{}
	for _, group := range w.Groups {
		for _, m := range w.moments {
			positions[group] = append(positions[group], timeline.NewPosition(group, m.at))
		}
	}
	covered := source.Replay(w.t.Context(), w.Groups, func(r *timeline.Record) {
		for _, p := range positions[r.Group] {
			p.Add(r)
		}
	})
	var all []cluster.Partition
	for _, topic := range w.Topics {
		all = append(all, cluster.Topic{Name: topic, Leaders: make([]int32, partitions)}.Partitions()...)
	}
	for _, group := range w.Groups {
		w.must(covered[group].Err)
		for i, p := range positions[group] {
			p.Coverage = covered[group].Value
			q := question{World: w, group: group, moment: i, sampled: sampled, tally: tally}
			held, err := p.All()
			q.judge(all, held, err)
			for n := range all {
				held, err := p.On(all[n : n+1])
				q.judge(all[n:n+1], held, err)
			}
		}
	}
}

type question struct {
	*World
	group   string
	moment  int
	sampled bool
	tally   *Tally
}

func (q question) judge(asked []cluster.Partition, held []timeline.Held, err error) {
	q.t.Helper()
	if err != nil {
		q.judgeRefusal(err)
		return
	}
	for _, p := range asked {
		truth, had := q.moments[q.moment].commit(q.group, p)
		i := slices.IndexFunc(held, func(h timeline.Held) bool { return h.Partition == p })
		switch {
		case i < 0 && !had, i >= 0 && had && held[i].Commit == truth:
			q.tally.True++
		case i < 0 && q.sampled && q.lackedBefore(p):
			q.tally.Earlier++
		case i < 0:
			q.t.Fatalf("moment %d: group %s had %+v, and the source says that it had no commit there", q.moment, q.group, truth)
		case held[i].Certain:
			q.t.Fatalf("moment %d: group %s had %+v, and the source is certain of %+v", q.moment, q.group, truth, held[i])
		case !q.heldBefore(held[i].Commit):
			q.t.Fatalf("moment %d: group %s had %+v, and the source gives %+v, which is no earlier commit", q.moment, q.group, truth, held[i])
		default:
			q.tally.Earlier++
		}
	}
}

func (q question) judgeRefusal(err error) {
	q.t.Helper()
	q.tally.Refused++
	unreachable, tooEarly := errors.AsType[*timeline.Unreachable](err)
	if _, ambiguous := errors.AsType[*timeline.Ambiguous](err); !tooEarly && !ambiguous {
		q.t.Fatal(err)
	}
	if tooEarly && !unreachable.Earliest.After(q.moments[q.moment].at) {
		q.t.Fatalf("moment %d is refused, though it is not too early: %v", q.moment, err)
	}
}

func (q question) heldBefore(c cluster.Commit) bool {
	return slices.ContainsFunc(q.moments[:q.moment], func(m moment) bool {
		was, had := m.commit(q.group, c.Partition)
		return had && was == c
	})
}

func (q question) lackedBefore(p cluster.Partition) bool {
	return q.moment == 0 || slices.ContainsFunc(q.moments[:q.moment], func(m moment) bool {
		_, had := m.commit(q.group, p)
		return !had
	})
}
