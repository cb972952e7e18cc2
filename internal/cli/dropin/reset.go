package dropin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
)

// sideBySide bounds the groups that are planned at once.
const sideBySide = 16

// groupReset is one group's part in a reset.
type groupReset struct {
	name string
	plan *change.Plan // nil if there is an error, or nothing to reset
	err  error
}

func (g groupReset) ready() bool { return g.err == nil && g.plan != nil }

// reset plans every group before it changes any, so that a mistake in the
// arguments or the file changes nothing. A group that is active or not in the
// file is reported, and the others go ahead.
func (r *run) reset(ctx context.Context) error {
	if r.opts.count("execute", "dry-run") == 0 {
		r.notef("WARN: No action will be performed as the --execute option is missing. Add --dry-run to silence this warning.")
	}
	groups, err := r.planResets(ctx)
	if err != nil {
		return err
	}
	r.warnOfEffects(ctx, groups)
	for i := range groups {
		g := &groups[i]
		if g.ready() {
			r.warnOfAdjustments(g.name, g.plan)
		}
		if g.ready() && r.opts.has("execute") {
			g.err = r.commit(ctx, g.plan)
		}
		if g.err != nil && !r.passOver(*g) {
			if len(r.changed) > 0 {
				r.printResets(groups[:i])
			}
			return groupError(g.name, g.err)
		}
	}
	r.printResets(groups)
	return nil
}

func (r *run) commit(ctx context.Context, p *change.Plan) error {
	result, err := r.apply(ctx, p)
	if result == nil || codeOf(err) == nil {
		return err
	}
	var failed []string
	for _, outcome := range result.Outcomes {
		if outcome.Err != nil {
			failed = append(failed, hyphenated(outcome.Partition))
		}
	}
	return &javaError{"Failed altering group offsets for the following partitions: [" + strings.Join(failed, ", ") + "]", err}
}

func (r *run) planResets(ctx context.Context) ([]groupReset, error) {
	groups, err := r.groupsToReset(ctx)
	// Kafka's tool looks at the scope and the mode only once it has a group to move.
	if err != nil || !slices.ContainsFunc(groups, func(g groupReset) bool { return g.err == nil }) {
		return groups, err
	}
	plan, err := r.resetPlanner(ctx)
	if err != nil {
		return nil, err
	}
	var planning errgroup.Group
	planning.SetLimit(sideBySide)
	for i := range groups {
		if g := &groups[i]; g.err == nil {
			planning.Go(func() error {
				if g.plan, g.err = plan(ctx, g.name); g.err == nil {
					g.err = g.plan.Refusal()
				} else if errors.Is(g.err, change.ErrNothingToReset) {
					g.err = nil // Kafka's tool prints no row for it, and no error.
				}
				return fatalToReset(*g)
			})
		}
	}
	return groups, planning.Wait()
}

// groupsToReset returns the chosen groups, the active ones with their error.
func (r *run) groupsToReset(ctx context.Context) ([]groupReset, error) {
	names, err := r.chosenGroups(ctx)
	if err != nil {
		return nil, err
	}
	described := r.describeGroups(ctx, names)
	groups := make([]groupReset, len(names))
	for i, name := range names {
		groups[i].name = name
		switch d := described[name]; {
		case errors.Is(d.Err, cluster.ErrGroupNotFound):
		case d.Err != nil:
			return nil, thrown(wrapped, unreadable(name, d.Err))
		case !readsTopics(d.Value.ProtocolType) && d.Value.Type != cluster.TypeStreams:
			return nil, notConsumers(wrapped, d.Value)
		case d.Value.State != "Empty":
			groups[i].err = &change.ActiveError{Group: name, State: d.Value.State}
		}
	}
	return groups, nil
}

func fatalToReset(g groupReset) error {
	_, active := errors.AsType[*change.ActiveError](g.err)
	switch {
	case g.err == nil, active, errors.Is(g.err, errNotInFile):
		return nil
	case errors.Is(g.err, change.ErrNoCommit):
		return usagef("Cannot shift the offsets of group '%s': %v", g.name, g.err)
	}
	return thrown(wrapped, groupError(g.name, g.err))
}

// passOver reports a group's error, if it is one that spares the other groups.
func (r *run) passOver(g groupReset) bool {
	if active, ok := errors.AsType[*change.ActiveError](g.err); ok {
		r.failf("Assignments can only be reset if the group '%s' is inactive, but the current state is %s.", g.name, active.State)
	} else if errors.Is(g.err, errNotInFile) {
		r.failf("No reset plan for group %s found.", g.name)
	} else {
		return false
	}
	if r.opts.has("export") && !r.terminal {
		r.notef("Error: the export lacks group %q: %v", g.name, g.err)
	}
	return true
}

func (r *run) warnOfEffects(ctx context.Context, groups []groupReset) {
	var plans []*change.Plan
	for _, g := range groups {
		if g.ready() {
			plans = append(plans, g.plan)
		}
	}
	r.engine.AddWarnings(ctx, plans...)
	for _, p := range plans {
		for _, warning := range p.Warnings() {
			r.notef("warning: group %q: %s", p.Request().Group, warning)
		}
	}
}

func (r *run) warnOfAdjustments(group string, p *change.Plan) {
	for _, s := range p.Steps() {
		switch s.Adjusted {
		case change.ClampedToStart, change.ClampedToEnd:
			r.notef("warning: offset %d is outside the log of %s, so group %q gets %d", s.Requested, s.Partition, group, s.New.Offset)
		case change.NoRecordThatLate:
			if r.opts.has("export") {
				r.notef("warning: %s has no record that late, so group %q gets its end", s.Partition, group)
			} else {
				r.printf("\nWarn: Partition %d from topic %s is empty. Falling back to latest known offset.\n", s.ID, s.Topic)
			}
		}
	}
}

func (r *run) printResets(groups []groupReset) {
	var rows [][]string
	groupWidth := usual // A group counts even if it has no rows.
	for _, g := range groups {
		groupWidth = max(groupWidth, javaLength(g.name))
		if !g.ready() {
			continue
		}
		for _, s := range g.plan.Steps() {
			rows = append(rows, []string{g.name, s.Topic, decimal(s.ID), decimal(s.New.Offset)})
		}
	}
	if r.opts.has("export") {
		r.export(rows)
		return
	}
	r.put("\n")
	if len(groups) > 0 {
		r.table([]column{growing("GROUP", groupWidth), growing("TOPIC", usual), fixed("PARTITION", 10), fixed("NEW-OFFSET", 0)}, rows)
	}
}

func (r *run) export(rows [][]string) {
	for _, row := range rows {
		if len(r.opts["group"]) != 1 {
			r.printf("%s,", csvField(row[0]))
		}
		r.printf("%s,%s,%s\n", csvField(row[1]), row[2], row[3])
	}
	r.put("\n")
}
