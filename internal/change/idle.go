package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

const (
	// glanceBudget bounds what is read of the offsets topic only to show times.
	glanceBudget = 32 << 20
	// closeSamples is how near a monitor's samples must be to date a commit, or to speak for the present.
	closeSamples = 5 * time.Minute
)

// Activity is what is known of when a group last did something.
type Activity struct {
	LastCommit time.Time // zero if it is not known
	// QuietSince is a time after which it has not committed, and no member has joined or left.
	// If there is none, Unknown says why.
	QuietSince time.Time
	Unknown    error
}

// IdleFor reports whether a group with no members is known to have been idle so long.
func (a Activity) IdleFor(d time.Duration, now time.Time) bool {
	return a.Unknown == nil && !a.QuietSince.IsZero() && now.Sub(a.QuietSince) >= d
}

var (
	// ErrNoTrace marks a group whose history was read, and holds nothing.
	ErrNoTrace = errors.New(cluster.OffsetsTopic + " has no record of it")
	// ErrIdleUnknown marks a selection that found no idle group, but could not judge them all.
	ErrIdleUnknown = errors.New("the idle time is not known")
)

// Activities asks the offsets topic, and then the selection's monitor. Unless the selection
// depends on the answer, it reads only what takes a moment.
func (e *Engine) Activities(ctx context.Context, s Selection, groups []string) map[string]Activity {
	budget, patience := int64(glanceBudget), e.Timeout/6
	if s.IdleFor > 0 {
		budget, patience = cluster.NoBudget, e.Timeout
	}
	topicCtx, cancel := context.WithTimeoutCause(ctx, patience, timedOut(patience))
	defer cancel()
	activities := make(map[string]Activity, len(groups))
	var unknown []string
	for name, r := range e.Cluster.LastActive(topicCtx, groups, budget) {
		a := Activity{LastCommit: r.Value.Commit, QuietSince: r.Value.Any}
		if a.QuietSince.IsZero() {
			a.Unknown, unknown = cmp.Or(r.Err, ErrNoTrace), append(unknown, name)
		}
		activities[name] = a
	}
	if s.Monitor != nil && len(unknown) > 0 {
		for name, a := range e.watchedActivities(ctx, s, unknown) {
			if a.Unknown != nil {
				a.Unknown = fmt.Errorf("%w; %w", activities[name].Unknown, a.Unknown)
			}
			activities[name] = a
		}
	}
	return activities
}

// watched is what a monitor's records of one group add up to.
type watched struct {
	offsets            map[Partition]int64
	lastCommit, latest time.Time
}

func (w *watched) add(r *timeline.Record) {
	switch r.Fact {
	case timeline.Removed:
		delete(w.offsets, r.Commit.Partition)
		return
	case timeline.Committed:
		w.offsets[r.Commit.Partition], w.lastCommit = r.Commit.Offset, time.Time{}
		// What the monitor found when it started, or after a gap, may be of any age.
		if span := r.At.Sub(r.Since); span > 0 && span <= closeSamples {
			w.lastCommit = r.At
		}
	}
	w.latest = slices.MaxFunc([]time.Time{w.latest, r.At}, time.Time.Compare)
}

func (e *Engine) watchedActivities(ctx context.Context, s Selection, groups []string) map[string]Activity {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	activities, seen := map[string]Activity{}, map[string]*watched{}
	source, err := s.Monitor(ctx, e.Cluster)
	var rebalanced map[string]time.Time
	if err == nil && s.IdleFor > 0 {
		rebalanced, err = source.LastRebalances(ctx)
	}
	for _, name := range groups {
		activities[name] = Activity{Unknown: cmp.Or(err, errors.New("the monitor did not answer for it"))}
		seen[name] = &watched{offsets: map[Partition]int64{}, latest: rebalanced[name]}
	}
	if err != nil {
		return activities
	}
	covered := source.Replay(ctx, groups, func(r *timeline.Record) {
		if w := seen[r.Group]; w != nil {
			w.add(r)
		}
	})
	commits := e.Cluster.Commits(ctx, groups)
	for _, name := range groups {
		if coverage, ok := covered[name]; ok {
			activities[name] = seen[name].activity(coverage, commits[name], s.IdleFor, e.Now())
		}
	}
	return activities
}

func (w *watched) activity(coverage cluster.Result[timeline.Coverage], commits cluster.Result[[]cluster.Commit], idleFor time.Duration, now time.Time) Activity {
	moved := func(c cluster.Commit) bool { offset, ok := w.offsets[c.Partition]; return !ok || offset != c.Offset }
	switch err := cmp.Or(coverage.Err, commits.Err); {
	case err != nil:
		return Activity{Unknown: err}
	case w.latest.IsZero():
		return Activity{Unknown: errors.New("the monitor has no record of it")}
	case now.Sub(coverage.Value.Until) > closeSamples:
		return Activity{Unknown: errors.New("the monitor has not seen it lately")}
	case slices.ContainsFunc(commits.Value, moved): // since the monitor's last sample
		return Activity{QuietSince: now}
	}
	a := Activity{LastCommit: w.lastCommit, QuietSince: w.latest}
	if idleFor == 0 || !a.IdleFor(idleFor, now) {
		return a
	}
	// Members may have come and gone unseen. Short gaps are restarts, and what thinning leaves of old samples.
	for _, gap := range coverage.Value.Gaps {
		if unseen := gap.Until.Sub(gap.From); unseen > max(closeSamples, idleFor/20) && now.Sub(gap.Until) < idleFor {
			a.Unknown = fmt.Errorf("the monitor did not see it for %s, until %s", text.Duration(unseen), timeline.Stamp(gap.Until))
		}
	}
	return a
}

// keepIdle returns the plans of the groups that are known to be idle. If there are none, and
// some group could not be judged, that is an error: "nothing to do" would be a guess.
func (e *Engine) keepIdle(ctx context.Context, s Selection, plans []*Plan) (idle []*Plan, leftOut []LeftOut, err error) {
	var empty []string
	for _, p := range plans {
		if p.found.active == nil {
			empty = append(empty, p.found.name)
		}
	}
	activities, now := e.Activities(ctx, s, empty), e.Now()
	for _, p := range plans {
		switch a := activities[p.found.name]; {
		case p.found.active != nil:
			leftOut = append(leftOut, LeftOut{p.found.name, "has members"})
		case a.Unknown != nil:
			leftOut = append(leftOut, LeftOut{p.found.name, fmt.Sprintf("its idle time is not known (%v)", a.Unknown)})
			if !errors.Is(a.Unknown, ErrNoTrace) {
				err = fmt.Errorf("%w for group %q: %w", ErrIdleUnknown, p.found.name, a.Unknown)
			}
		case !a.IdleFor(s.IdleFor, now) || len(p.found.pending) > 0:
			leftOut = append(leftOut, LeftOut{p.found.name, "active in the last " + text.Duration(s.IdleFor)})
		default:
			p.idleSince, idle = a.QuietSince, append(idle, p)
		}
	}
	if len(idle) > 0 {
		err = nil
	}
	return idle, leftOut, err
}
