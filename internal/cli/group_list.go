package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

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
	Name         string  `json:"group"`
	Type         string  `json:"type"`
	State        *string `json:"state"`
	ProtocolType string  `json:"protocol_type"`
	Coordinator  int32   `json:"coordinator"`
}

func (a *app) groupListCommand() *cobra.Command {
	var client *clientFlags
	var states []string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the groups",
		Long:  "List the groups of every type. It exits 1 if a broker could not list its own.",
		Example: `  tidemark group list -b kafka:9092
  tidemark group list --state empty -o json`,
		Args: namedArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error { return listGroups(cmd.Context(), client, states) },
	}
	client = a.addClientFlags(cmd)
	cmd.Flags().StringSliceVar(&states, "state", nil, "list only groups in this `state`; repeatable")
	return cmd
}

func listGroups(ctx context.Context, client *clientFlags, states []string) error {
	for _, state := range states {
		if !containsFold(groupStates, state) {
			return usageErrorf("--state %q is not one of %s", state, strings.Join(groupStates, ", "))
		}
	}
	ctx, cancel := client.withDeadline(ctx, 0)
	defer cancel()
	c, err := client.cluster(ctx)
	if err != nil {
		return err
	}
	defer c.Client().Close()
	found, err := c.ListGroups(ctx)
	if err != nil {
		return err
	}
	listing := newGroupListing(found, states)
	if client.json() {
		err = writeJSON(client.app.Stdout, listing)
	} else {
		err = listing.table().Write(client.app.Stdout)
	}
	client.app.warnAll(listing.Errors)
	if err == nil && len(listing.Errors) > 0 {
		return &exitError{code: exitFailed}
	}
	return err
}

func newGroupListing(found cluster.Listing, states []string) groupListing {
	listing := groupListing{Groups: []listedGroup{}, Errors: []string{}}
	for _, g := range found.Groups {
		group := listedGroup{Name: g.Name, Type: g.Type, ProtocolType: g.ProtocolType, Coordinator: g.Coordinator}
		if g.State != "" {
			group.State = &g.State
		}
		// An old broker does not tell the state, so any of its groups may match.
		if len(states) == 0 || g.State == "" || containsFold(states, g.State) {
			listing.Groups = append(listing.Groups, group)
		}
	}
	for _, gap := range found.Gaps {
		listing.Errors = append(listing.Errors, "groups may be missing: "+gap.Error())
	}
	return listing
}

func (l groupListing) table() *text.Table {
	table := text.NewTable("GROUP", "TYPE", "STATE", "PROTOCOL", "COORDINATOR")
	for _, g := range l.Groups {
		state := cmp.Or(g.State, new(text.Unknown))
		table.Add(g.Name, g.Type, *state, cmp.Or(g.ProtocolType, text.Unknown), strconv.Itoa(int(g.Coordinator)))
	}
	return table
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, s) })
}
