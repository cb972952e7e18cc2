package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

var (
	groupStates = []string{"PreparingRebalance", "CompletingRebalance", "Stable", "Dead", "Empty", "Assigning", "Reconciling"}
	groupTypes  = []string{"Classic", "Consumer"}
)

func (r *run) list(ctx context.Context) error {
	types, err := parseFilter("types", r.opts.first("type"), groupTypes)
	if err != nil {
		return err
	}
	states, err := parseFilter("state", r.opts.first("state"), groupStates)
	if err != nil {
		return err
	}
	typeless := r.opts.has("type") && r.cluster.Lacks(ctx, cluster.ListsGroupTypes)
	switch {
	case len(states) > 0 && r.cluster.Lacks(ctx, cluster.ListsGroupStates):
		return r.cannotFilter(ctx, "StatesFilter", cluster.ListsGroupStates, "brokers before Kafka 2.6 cannot list groups by state; use tidemark group list --state")
	case typeless && !passes(types, "Classic"):
		return r.cannotFilter(ctx, "Consumer", cluster.ListsGroupTypes, "brokers before Kafka 3.8 cannot list groups by type")
	}
	groups, incomplete := r.consumerGroups(ctx)
	if len(groups) == 0 && incomplete != nil {
		return incomplete
	}
	var rows [][]string
	longest := usual
	for _, g := range groups {
		if g.State == "" && len(states) > 0 {
			return errors.New("brokers before Kafka 2.6 cannot list groups by state")
		}
		kind, state := spelled(g.Type, groupTypes), spelled(g.State, groupStates)
		if passes(types, kind) && passes(states, state) {
			if typeless {
				kind = "Unknown"
			}
			rows = append(rows, []string{g.Name, kind, state})
			longest = max(longest, javaLength(g.Name))
		}
	}
	if r.opts.count("type", "state") == 0 {
		r.printNames(rows)
		return incomplete
	}
	r.table([]column{
		fixed("GROUP", longest+10),
		fixed("TYPE", 20).onlyIf(r.opts.has("type")),
		fixed("STATE", 20).onlyIf(r.opts.has("state")),
	}, rows)
	return incomplete
}

// cannotFilter names the first broker, where Kafka's tool names the first to fail.
func (r *run) cannotFilter(ctx context.Context, filter string, f cluster.Feature, cause string) error {
	m, err := r.cluster.Metadata(ctx)
	if err != nil || len(m.Brokers) == 0 {
		return errors.New(cause)
	}
	b := m.Brokers[0]
	return &javaError{fmt.Sprintf("%sUnsupportedVersionException: Error listing groups on %s:%d (id: %d rack: %s isFenced: false): "+
		"The cluster does not support [%[6]s] in LIST_GROUPS API version %[7]d. Upgrade the cluster to LIST_GROUPS API version >= %[8]d to enable [%[6]s].",
		kafkaErrors, b.Host, b.Port, b.ID, cmp.Or(b.Rack, "null"), filter, r.cluster.Offered(ctx, f), f.Version), errors.New(cause)}
}

func (r *run) printNames(rows [][]string) {
	for _, row := range rows {
		if r.terminal {
			row[0] = text.Safe(row[0])
		}
		r.put(row[0] + "\n")
	}
}

// spelled returns the choice that word names in any case, or "Unknown".
func spelled(word string, choices []string) string {
	for _, choice := range choices {
		if strings.EqualFold(word, choice) {
			return choice
		}
	}
	return "Unknown"
}

func passes(filter []string, value string) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}

func parseFilter(kind, list string, choices []string) ([]string, error) {
	filter := splitList(list, ",")
	for i, word := range filter {
		if filter[i] = spelled(strings.TrimSpace(word), choices); !slices.Contains(choices, filter[i]) {
			return nil, usagef("Invalid %s list '%s'. Choose from: %s", kind, list, strings.Join(choices, ", "))
		}
	}
	return filter, nil
}

// readsTopics is false for Connect's workers, streams and share groups, and the
// like. A group that never had a member has no protocol type.
func readsTopics(protocolType string) bool {
	return protocolType == "" || protocolType == cluster.ProtocolConsumer
}

// consumerGroups lists the groups that the tool deals with. With an error,
// there may be more than it returns.
func (r *run) consumerGroups(ctx context.Context) ([]cluster.ListedGroup, error) {
	listing, err := r.cluster.ListGroups(ctx)
	if len(listing.Gaps) > 0 {
		err = fmt.Errorf("some groups could not be listed: %w", listing.Gaps[0])
	}
	return slices.DeleteFunc(listing.Groups, func(g cluster.ListedGroup) bool { return !readsTopics(g.ProtocolType) }), err
}

// listed looks for a group of any type. It only serves to word a failure, so an
// error of its own counts as not finding the group.
func (r *run) listed(ctx context.Context, name string) (cluster.ListedGroup, bool) {
	listing, _ := r.cluster.ListGroups(ctx)
	i := slices.IndexFunc(listing.Groups, func(g cluster.ListedGroup) bool { return g.Name == name })
	if i < 0 {
		return cluster.ListedGroup{}, false
	}
	return listing.Groups[i], true
}

// chosenGroups returns the names that --group or --all-groups stand for, in
// order. With an error, there may be more.
func (r *run) chosenGroups(ctx context.Context) (names []string, err error) {
	names = slices.Clone(r.opts["group"])
	if r.opts.has("all-groups") {
		var groups []cluster.ListedGroup
		groups, err = r.consumerGroups(ctx)
		for _, g := range groups {
			names = append(names, g.Name)
		}
	}
	slices.SortFunc(names, javaCompare)
	return slices.Compact(names), err
}
