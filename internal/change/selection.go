package change

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/timeline"
)

// Selection chooses groups by what they are like, in place of names.
type Selection struct {
	// Match takes the groups that fit any of the patterns, or with none, all.
	Match []pattern.Pattern
	// IdleFor, if set, takes only the groups that are known to have been idle so long.
	IdleFor time.Duration
	// Monitor, if set, opens a monitor's history, for the groups of which the offsets topic does not tell.
	Monitor func(context.Context, *cluster.Cluster) (Watcher, error)
}

// Watcher is a monitor. Its records hold only commits, so it is asked about members apart.
type Watcher interface {
	timeline.Source
	// LastRebalances returns when it last saw each group's members change.
	LastRebalances(context.Context) (map[string]time.Time, error)
}

// LeftOut is a group that a command came to, and made no plan for.
type LeftOut struct {
	Group  string `json:"group"`
	Reason string `json:"reason"`
}

// Pick returns the names that match. A pattern that matches none is an error, as it is most likely misspelt.
func (s Selection) Pick(names []string) ([]string, error) {
	for _, p := range s.Match {
		if !slices.ContainsFunc(names, p.Matches) {
			return nil, fmt.Errorf("no group matches %q", p)
		}
	}
	filter := pattern.Filter{Include: s.Match}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !filter.Picks(name) }), nil
}

// Matching returns the consumer groups that the patterns match, in order, and the groups of other
// kinds apart. With a past, they are the groups that had commits then, even if they are gone now.
func (e *Engine) Matching(ctx context.Context, s Selection, past *Past) (names []string, leftOut []LeftOut, err error) {
	kinds, err := e.groupKinds(ctx)
	if err != nil {
		return nil, nil, err
	}
	if past != nil {
		if err := past.addGroups(ctx, e, kinds); err != nil {
			return nil, nil, err
		}
	}
	matched, err := s.Pick(slices.Sorted(maps.Keys(kinds)))
	if err != nil && past != nil && len(past.caveat()) > 0 {
		err = fmt.Errorf("%w\n%s", err, unlistedNote)
	}
	for _, name := range matched {
		switch kind := kinds[name]; {
		case kind != "" && kind != cluster.ProtocolConsumer && kind != cluster.TypeStreams:
			leftOut = append(leftOut, LeftOut{name, fmt.Sprintf("not a consumer group, but of the kind %q", kind)})
		case past != nil && past.hadNoCommits(name):
			leftOut = append(leftOut, LeftOut{name, noCommitsThenReason})
		default:
			names = append(names, name)
		}
	}
	return names, leftOut, err
}

// groupKinds maps every group to its protocol type.
func (e *Engine) groupKinds(ctx context.Context) (map[string]string, error) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	listing, err := e.Cluster.ListGroups(ctx)
	if err = errors.Join(append(listing.Gaps, err)...); err != nil {
		return nil, fmt.Errorf("listing the groups: %w", err)
	}
	kinds := make(map[string]string, len(listing.Groups))
	for _, g := range listing.Groups {
		kinds[g.Name] = g.ProtocolType
	}
	return kinds, nil
}

// addGroups adds the groups that are gone, but had commits at the time. A monitor cannot list
// those, so where only it has the history, the groups that exist are all that can match.
func (p *Past) addGroups(ctx context.Context, e *Engine, kinds map[string]string) error {
	if err := p.check(e.Now()); err != nil {
		return err
	}
	positions, err := p.offsetsTopic(e).AllPositionsAt(ctx, p.Time)
	switch {
	case err != nil && p.Monitor == nil:
		return fmt.Errorf("%w:\n  %w", ErrNoHistory, err)
	case err != nil:
		p.mu.Lock()
		p.unlisted = true
		p.mu.Unlock()
	default:
		p.mu.Lock()
		p.fromTopic = positions
		p.mu.Unlock()
		for name := range positions {
			if _, exists := kinds[name]; !exists && !p.hadNoCommits(name) {
				kinds[name] = ""
			}
		}
	}
	return nil
}

// caveat says what a pattern could not match, if anything.
func (p *Past) caveat() (notes []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unlisted {
		notes = append(notes, unlistedNote)
	}
	return notes
}

const unlistedNote = "Only groups that exist now could match, since " + cluster.OffsetsTopic + " cannot be read and a monitor does not list those that are gone. Give a deleted group by its name."

func (p *Past) hadNoCommits(group string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	got, read := p.fromTopic[group]
	if !read {
		return false
	}
	then, err := picker((*timeline.Position).All).from(got)
	return err == nil && len(then.commits) == 0
}

const noCommitsThenReason = "no commits at that time"

// PlanMatching plans a request for each group that the selection takes. The plans stand or
// fall together, as those of PlanAll. There are none only if no group has been idle for long enough.
func (e *Engine) PlanMatching(ctx context.Context, s Selection, r Request) (plans []*Plan, leftOut []LeftOut, err error) {
	asOf, _ := r.Action.(AsOf)
	names, leftOut, err := e.Matching(ctx, s, asOf.Past)
	if err != nil {
		return nil, nil, err
	}
	requests := slices.Repeat([]Request{r}, len(names))
	for i, name := range names {
		requests[i].Group = name
	}
	e = e.planning(ctx)
	e.readAhead(ctx, requests)
	for _, r := range requests {
		p, err := e.planIfItReads(ctx, r)
		switch why := whyLeftOut(err); {
		case why != "":
			leftOut = append(leftOut, LeftOut{r.Group, why})
		case err != nil:
			return nil, nil, fmt.Errorf("group %q: %w", r.Group, err)
		default:
			plans = append(plans, p)
		}
	}
	switch {
	case s.IdleFor > 0:
		// After the plans, so that a commit is either seen here or makes its plan out of date.
		plans, busy, err := e.keepIdle(ctx, s, plans)
		return plans, append(leftOut, busy...), err
	case len(plans) == 0:
		return nil, nil, AllLeftOut(leftOut)
	}
	return plans, leftOut, nil
}

// AllLeftOut is the error for a selection that leaves no group to work on.
func AllLeftOut(leftOut []LeftOut) error {
	if len(leftOut) == 0 {
		return errors.New("there is no group")
	}
	return fmt.Errorf("every group that matches is left out, such as %q: %s", leftOut[0].Group, leftOut[0].Reason)
}

// planIfItReads keeps a pattern from giving commits to a group that does not read the topics.
func (e *Engine) planIfItReads(ctx context.Context, r Request) (*Plan, error) {
	if reset, resets := r.Action.(Reset); resets {
		s, err := e.snapshot(ctx, r.Group, reset.Scope)
		if err != nil {
			return nil, err
		}
		if _, err := s.resolve(reset.Scope); err == nil && !slices.ContainsFunc(s.group.committed(), reset.Scope.Includes) {
			return nil, ErrNothingToReset
		}
	}
	return e.Plan(ctx, r)
}

func whyLeftOut(err error) string {
	switch _, none := errors.AsType[noCommitsThen](err); {
	case none:
		return noCommitsThenReason
	case errors.Is(err, ErrNothingToReset):
		return "no commits to reset"
	case errors.Is(err, ErrNoGroup):
		return "gone since it was listed"
	}
	return ""
}
