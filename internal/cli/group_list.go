package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

var groupStates = []string{
	"Stable", "Empty", "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling", "NotReady", "Dead",
}

type groupListing struct {
	Groups []listedGroup `json:"groups"`
	Errors []string      `json:"errors"`
}

type listedGroup struct {
	Name         string     `json:"group"`
	Type         string     `json:"type"`
	State        *string    `json:"state"`
	ProtocolType string     `json:"protocol_type"`
	Coordinator  int32      `json:"coordinator"`
	LastCommitAt *time.Time `json:"last_commit_at"`
}

func (a *app) groupListCommand() *cobra.Command {
	var client *clientFlags
	var states []string
	var many *selectionFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the groups",
		Long: `List the groups of every type, with the time of each one's last commit where that
is known. It exits 1 if a broker could not list its own.`,
		Example: `  tidemark group list -b kafka:9092
  tidemark group list --state empty -o json
  tidemark group list --match 'test-*' --idle-for 3d`,
		Args: namedArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error { return listGroups(cmd.Context(), client, states, many) },
	}
	client = a.addClientFlags(cmd)
	cmd.Flags().StringSliceVar(&states, "state", nil, "list only groups in this `state`; repeatable")
	many = addMatchFlag(cmd)
	many.addIdleFlags(cmd, client)
	return cmd
}

func listGroups(ctx context.Context, client *clientFlags, states []string, many *selectionFlags) error {
	for _, state := range states {
		if !containsFold(groupStates, state) {
			return usageErrorf("--state %q is not one of %s", state, strings.Join(groupStates, ", "))
		}
	}
	selection, err := many.selection()
	if err != nil {
		return err
	}
	listCtx, cancel := client.withDeadline(ctx, 0)
	defer cancel()
	c, err := client.cluster(listCtx)
	if err != nil {
		return err
	}
	defer c.Client().Close()
	found, err := c.ListGroups(listCtx)
	if err != nil {
		return err
	}
	if found.Groups, err = matchListed(found.Groups, selection); err != nil {
		return errors.Join(append(found.Gaps, err)...)
	}
	c.AddStates(listCtx, &found)
	listing := newGroupListing(found, states)
	client.app.warnAll(listing.addActivity(ctx, client.engine(c, nil), selection))
	if client.json() {
		err = writeJSON(client.app.Stdout, listing)
	} else {
		err = listing.table(client.app.Now()).Write(client.app.Stdout)
	}
	client.app.warnAll(listing.Errors)
	if err == nil && len(listing.Errors) > 0 {
		return &exitError{code: exitFailed}
	}
	return err
}

func matchListed(groups []cluster.ListedGroup, selection change.Selection) ([]cluster.ListedGroup, error) {
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.Name
	}
	matched, err := selection.Pick(names)
	return slices.DeleteFunc(groups, func(g cluster.ListedGroup) bool {
		_, found := slices.BinarySearch(matched, g.Name)
		return !found
	}), err
}

// addActivity adds the times of the last commits, and with --idle-for drops the groups that are not known to be idle.
func (l *groupListing) addActivity(ctx context.Context, engine *change.Engine, selection change.Selection) (warnings []string) {
	if selection.IdleFor > 0 {
		l.keepEmpty(ctx, engine)
	}
	names := make([]string, len(l.Groups))
	for i, g := range l.Groups {
		names[i] = g.Name
	}
	activities, now := engine.Activities(ctx, selection, names), engine.Now()
	var unknown tally
	for i, name := range names {
		switch a := activities[name]; {
		case !a.LastCommit.IsZero():
			l.Groups[i].LastCommitAt = new(a.LastCommit.UTC())
		case selection.IdleFor == 0:
		case errors.Is(a.Unknown, change.ErrNoTrace):
			warnings = append(warnings, fmt.Sprintf("group %q is left out, as its idle time is not known: %v", name, a.Unknown))
		case a.Unknown != nil:
			unknown.add(a.Unknown.Error(), name)
		}
	}
	for cause, groups := range unknown.all() {
		l.Errors = append(l.Errors, fmt.Sprintf("left out %s whose idle time is not known (%s): %s", text.Plural(len(groups), "group"), text.Some(groups), cause))
	}
	if selection.IdleFor > 0 {
		l.Groups = slices.DeleteFunc(l.Groups, func(g listedGroup) bool { return !activities[g.Name].IdleFor(selection.IdleFor, now) })
	}
	return warnings
}

// keepEmpty asks for the states that an old broker does not list.
func (l *groupListing) keepEmpty(ctx context.Context, engine *change.Engine) {
	var stateless []string
	for _, g := range l.Groups {
		if g.State == nil {
			stateless = append(stateless, g.Name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, engine.Timeout)
	defer cancel()
	described := engine.Cluster.DescribeGroups(ctx, stateless)
	l.Groups = slices.DeleteFunc(l.Groups, func(g listedGroup) bool {
		if err := described[g.Name].Err; err != nil {
			l.Errors = append(l.Errors, fmt.Sprintf("left out group %q, whose state is not known: %v", g.Name, err))
		}
		return *cmp.Or(g.State, new(described[g.Name].Value.State)) != "Empty"
	})
}

func newGroupListing(found cluster.Listing, states []string) groupListing {
	listing := groupListing{Groups: []listedGroup{}, Errors: []string{}}
	for _, g := range found.Groups {
		group := listedGroup{Name: g.Name, Type: g.Type, ProtocolType: g.ProtocolType, Coordinator: g.Coordinator}
		if g.State != "" {
			group.State = &g.State
		}
		if len(states) == 0 || containsFold(states, g.State) {
			listing.Groups = append(listing.Groups, group)
		}
	}
	for _, gap := range found.Gaps {
		listing.Errors = append(listing.Errors, "groups may be missing: "+gap.Error())
	}
	return listing
}

func (l groupListing) table(now time.Time) *text.Table {
	table := text.NewTable("GROUP", "TYPE", "STATE", "PROTOCOL", "COORDINATOR", "LAST COMMIT")
	for _, g := range l.Groups {
		state := cmp.Or(g.State, new(text.Unknown))
		table.Add(g.Name, g.Type, *state, cmp.Or(g.ProtocolType, text.Unknown), strconv.Itoa(int(g.Coordinator)), agoCell(g.LastCommitAt, now))
	}
	return table
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, s) })
}
