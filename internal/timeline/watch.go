package timeline

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/cluster"
)

const (
	// A group may read this many times faster than it has been, and a few records more,
	// before it is taken to have leapt.
	paceMargin, paceSlack = 3, 20
	// usualCommitInterval is the clients' default. It stands in until one has been measured.
	usualCommitInterval = 5 * time.Second
	// purgeMemory is how long a group is taken to purge a topic after it was last seen to.
	purgeMemory = 15 * time.Minute
)

// Stand is a commit and the bounds of its log at one sample. Commit is -1 if there is none.
type Stand struct{ Commit, Start, End int64 }

// Step is one partition at two samples in a row.
type Step struct {
	Partition cluster.Partition
	// Was is the same as Is, with no commit, if the partition was not read before.
	Was, Is Stand
	// Added is set if the partition is new, on a topic that the group had commits on.
	Added bool
	// Owned is set if a member has it now, and Epoch if its commit has a leader epoch.
	Owned, Epoch bool
	// Compacted is set if only compaction moves its log start.
	Compacted bool
}

func (s *Step) advanced() bool { return s.Was.Commit >= 0 && s.Is.Commit > s.Was.Commit }

func (s *Step) belowLog(at Stand) bool { return at.Commit >= 0 && at.Commit < at.Start && !s.Compacted }

// unread is the first offset that was neither read nor deleted at the earlier sample.
func (s *Step) unread() int64 { return max(s.Was.Commit, s.Was.Start) }

// atEnd reports whether the commit lies where `latest` would have put it. A commit may
// trail the consumer by a poll.
func (s *Step) atEnd(end int64) bool { return s.Is.Commit >= end-(end-s.Is.Start)/10 }

// Interval is a group between two samples.
type Interval struct {
	Until time.Time
	Steps []Step // for the partitions whose logs were read
	// Attended and WasAttended say whether it has, and had, members.
	Attended, WasAttended bool
	// SelfAssigned is set if it is known to commit again and again with no members.
	SelfAssigned bool
	// Joined is set if it has ever had a member, and EmptiedAt is when its last one left, if known.
	Joined    bool
	EmptiedAt time.Time
	// Stalled and HadUnread say that at the earlier sample it was judged not to be reading, and had records to read.
	Stalled, HadUnread bool
	// WrittenSinceCommit is set if its unread records are known to be newer than its commits.
	WrittenSinceCommit bool
	// Reset is its consumers' auto.offset.reset: earliest, latest, none, or empty if not known.
	Reset string
}

// Findings is what a group went past without reading it, or may have.
type Findings struct {
	// Lost was deleted unread. MaybeLost was passed by both the log start and the commit.
	Lost, MaybeLost []Range
	// Reach is the most of MaybeLost that its pace lets it have read, or 0 if that is not known.
	Reach int64
	// Skipped is still in the log. Unless SkipCertain, a quick reader would look the same.
	Skipped     []Range
	SkipCertain bool
	// Mover is who moved the commits forward. Jumped is the part of that which is still in the log.
	Mover  Mover
	Jumped []Range
	// LikelyRead is set if the mover is Unclear, and left the sign of a consumer that assigns its own partitions.
	LikelyRead bool
	// Settled says who made an earlier jump that was in doubt, once that is clear.
	Settled Mover
}

// Watch is what earlier samples showed of how one group reads. It is stored as JSON.
type Watch struct {
	// Pace is offsets a second, and Stride offsets from one move to the next, over all its
	// partitions. Both follow a rise at once, and a fall slowly.
	Pace   float64 `json:"pace,omitempty"`
	Stride float64 `json:"stride,omitempty"`
	// MovedAt is when its commits were last seen to advance, or were first seen.
	MovedAt time.Time `json:"moved_at,omitzero"`
	// Lagging is above zero if it leaves records unread, so that its pace is its own. The pace
	// of a group that keeps up is its producers', and says nothing of how fast it can read.
	Lagging int `json:"lagging,omitempty"`
	// PurgedAt is when a topic's log start last followed the commit.
	PurgedAt map[string]time.Time `json:"purged_at,omitempty"`
	// Openings are the partitions on which its next consumer will follow auto.offset.reset.
	Openings map[string]Opening `json:"openings,omitempty"`
	// Share is set for a share group, whose offsets never expire.
	Share bool `json:"share,omitempty"`

	Signs
}

// Opening is a partition on which a group has no valid commit.
type Opening struct {
	// From is the first offset that it has not read, and Floor the log's end before anyone owned it.
	From  int64 `json:"from,omitempty"`
	Floor int64 `json:"floor,omitempty"`
	// Ceiling is the log's end when it was first seen to be owned, past which nothing was skipped.
	Ceiling *int64 `json:"ceiling,omitempty"`
}

// Expired notes commits that are gone. Each range runs from the commit to the end of the log.
func (w *Watch) Expired(ranges []Range) {
	for _, r := range ranges {
		if r.To > r.From {
			w.open(r.Name(), Opening{From: r.From, Floor: r.To})
		}
	}
}

// ForgetTopic drops all that was learnt from a topic that has been deleted.
func (w *Watch) ForgetTopic(topic string) {
	w.Pace, w.Stride, w.Lagging = 0, 0, 0
	delete(w.PurgedAt, topic)
	maps.DeleteFunc(w.Openings, func(name string, _ Opening) bool { return strings.HasPrefix(name, topic+":") })
}

func (w *Watch) open(p cluster.Partition, o Opening) {
	if w.Openings == nil {
		w.Openings = map[string]Opening{}
	}
	w.Openings[p.String()] = o
}

// Observe takes the next interval.
func (w *Watch) Observe(in *Interval) (f Findings) {
	var advance, leftOver float64
	for i := range in.Steps {
		if s := &in.Steps[i]; s.Was.Commit >= 0 {
			advance += float64(max(min(s.Is.Commit, s.Is.End)-s.unread(), 0))
			leftOver += float64(max(s.Was.End-max(s.Is.Commit, s.Is.Start), 0))
		}
	}
	reach, limited := w.reach(in)
	leapt := limited && advance > reach
	f.Reach = int64(min(reach, math.MaxInt32))
	f.Mover, f.Settled = w.mover(in, leapt)
	if f.Mover == Tool {
		leapt = in.Stalled
	}
	f.LikelyRead = f.Mover == Unclear && !in.Joined && slices.ContainsFunc(in.Steps, func(s Step) bool { return s.advanced() && s.Epoch })
	for i := range in.Steps {
		s := &in.Steps[i]
		overtaken := w.findLoss(in, s, leapt && f.Mover != Unclear, &f)
		w.findSkip(in, s, overtaken, &f)
		if from, to := max(s.Was.Commit, s.Is.Start), min(s.Is.Commit, s.Is.End); f.Mover >= Unclear && s.advanced() && from < to {
			f.Jumped = append(f.Jumped, NewRange(s.Partition, from, to))
		}
	}
	w.learn(in, advance, leftOver, f.Mover)
	return f
}

// reach is the most that the group can be expected to have read in the interval, if there is a limit.
func (w *Watch) reach(in *Interval) (offsets float64, limited bool) {
	switch {
	case in.Stalled && !in.SelfAssigned && w.Stride == 0:
		return 0, true
	case in.Stalled && !in.SelfAssigned:
		return paceMargin*w.Stride + paceSlack, true
	}
	return paceMargin*max(w.Stride, w.Pace*in.Until.Sub(w.MovedAt).Seconds()) + paceSlack, w.Lagging > 0
}

func (w *Watch) learn(in *Interval, advance, leftOver float64, mover Mover) {
	if mover == Tool || advance == 0 {
		if w.MovedAt.IsZero() || mover == Tool {
			w.MovedAt = in.Until
		}
		return
	}
	elapsed := in.Until.Sub(w.MovedAt)
	if w.Stride == 0 { // the move before this one was not seen
		elapsed = max(elapsed, usualCommitInterval)
	}
	w.Pace, w.Stride, w.MovedAt = max(advance/max(elapsed.Seconds(), 0.001), w.Pace/2), max(advance, w.Stride/2), in.Until
	// After keeping up, one move that leaves records behind may only be the start of a burst.
	if w.Lagging = min(w.Lagging+1, 1); leftOver <= advance {
		w.Lagging = -1
	}
}

// findLoss counts each deleted offset once: all below the earlier log start was either counted
// then, or read. It reports whether the log start seems to have overtaken the consumer.
func (w *Watch) findLoss(in *Interval, s *Step, leapt bool, f *Findings) (overtaken bool) {
	if s.Compacted || s.Is.Commit < 0 {
		return false
	}
	from, topic := s.Is.Commit, s.Partition.Topic
	if s.Was.Commit >= 0 && s.Is.End >= s.Was.End { // else it is a new log
		from = max(from, s.unread())
	}
	if from < s.Is.Start {
		f.Lost = append(f.Lost, NewRange(s.Partition, from, s.Is.Start))
		delete(w.PurgedAt, topic)
	}
	if s.Was.Commit < 0 || s.Is.Start <= s.Was.Start || s.Is.Start < s.Was.Commit {
		return false
	}
	passed := min(s.Is.Commit, s.Is.Start)
	overtaken = leapt && passed > s.unread() && s.unread() < s.Was.End && !w.purges(topic, in.Until)
	if f.Mover != Tool && (in.Reset == "none" || in.Reset == "latest" && !s.atEnd(s.Was.End)) {
		overtaken = false // one that was overtaken would have failed, or gone to the end
	}
	switch {
	case overtaken:
		f.MaybeLost = append(f.MaybeLost, NewRange(s.Partition, s.unread(), passed))
	case s.Is.Start <= s.Is.Commit && s.Is.Start < s.Is.End:
		if w.PurgedAt == nil {
			w.PurgedAt = map[string]time.Time{}
		}
		w.PurgedAt[topic] = in.Until
	}
	return overtaken
}

// purges reports whether the group deletes what it has read, as Kafka Streams does on its
// repartition topics.
func (w *Watch) purges(topic string, now time.Time) bool {
	return strings.HasSuffix(topic, "-repartition") || now.Sub(w.PurgedAt[topic]) < purgeMemory
}

// findSkip looks at where a consumer began on a partition that had no valid commit.
func (w *Watch) findSkip(in *Interval, s *Step, overtaken bool, f *Findings) {
	fellOff, stranded := s.belowLog(s.Was), s.belowLog(s.Is) && !s.Owned
	if len(w.Openings) == 0 && !s.Added && !fellOff && !overtaken && !stranded {
		return
	}
	o, isOpen := w.Openings[s.Partition.String()]
	if fellOff || overtaken {
		o.Floor = s.Was.End
	}
	switch isOpen = isOpen || s.Added || stranded; {
	case s.Is.Commit >= s.Is.Start && (isOpen || fellOff || overtaken):
		delete(w.Openings, s.Partition.String())
		w.addSkip(in, s, o, overtaken, f)
	case isOpen:
		if s.Owned && o.Ceiling == nil {
			o.Ceiling = new(s.Is.End)
		}
		w.open(s.Partition, o)
	}
}

// addSkip takes the first valid commit after an opening.
func (w *Watch) addSkip(in *Interval, s *Step, o Opening, overtaken bool, f *Findings) {
	byMember := f.Mover < Unclear && (in.Attended || in.WasAttended || f.Mover == Visitor)
	if !byMember || in.Reset == "earliest" || in.Reset == "none" || !s.atEnd(o.Floor) {
		return
	}
	from, to := max(o.From, s.Is.Start), min(s.Is.Commit, s.Is.End)
	if o.Ceiling != nil {
		to = min(to, *o.Ceiling)
	}
	// A running consumer that was overtaken reads on from the log start at its own pace.
	reach, limited := w.reach(in)
	if running := overtaken || in.WasAttended && s.Was.Commit >= 0; to <= from || running && in.Reset == "" && limited && float64(to-from) <= reach {
		return
	}
	certain := in.Reset == "latest" && !overtaken
	f.SkipCertain = certain && (f.SkipCertain || len(f.Skipped) == 0)
	f.Skipped = append(f.Skipped, NewRange(s.Partition, from, to))
}

// Extend adds later ranges to a run of them, and joins those that meet. It changes neither list.
func Extend(run, later []Range) []Range {
	run = slices.Clone(run)
	last := make(map[cluster.Partition]int, len(run))
	for i, r := range run {
		last[r.Name()] = i
	}
	for _, r := range later {
		if i, ok := last[r.Name()]; ok && run[i].To == r.From {
			run[i].To = r.To
		} else {
			run = append(run, r)
		}
	}
	slices.SortStableFunc(run, func(a, b Range) int { return a.Name().Compare(b.Name()) })
	return run
}
