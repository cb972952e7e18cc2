package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
)

func (r *run) deleteGroups(ctx context.Context) error {
	names, err := r.chosenGroups(ctx)
	if err != nil {
		return err
	}
	r.warnOfDryRun()
	var deleted, failures []string
	for _, name := range names {
		if err := r.deleteGroup(ctx, name); err == nil {
			deleted = append(deleted, "'"+name+"'")
		} else {
			failures = append(failures, "* Group '"+name+"' could not be deleted due to: "+exceptionText(err)+"\n")
		}
	}
	if len(failures) == 0 {
		r.printf("Deletion of requested consumer groups (%s) was successful.\n", strings.Join(deleted, ", "))
		return nil
	}
	r.failf("Deletion of some consumer groups failed:")
	r.printf("%s", strings.Join(failures, ""))
	if len(deleted) > 0 {
		r.printf("\nThese consumer groups were deleted successfully: %s\n", strings.Join(deleted, ", "))
	}
	return nil
}

func (r *run) warnOfDryRun() {
	if r.opts.has("dry-run") {
		r.notef(`warning: --dry-run does not hold back a deletion, here or in Kafka's tool; "tidemark group undo" reverses it`)
	}
}

// deleteGroup turns the engine's refusals into those that the broker would have sent.
func (r *run) deleteGroup(ctx context.Context, name string) error {
	plan, err := r.plan(ctx, name, change.Delete{})
	if err == nil {
		_, err = r.apply(ctx, plan)
	} else {
		err = unreadable(name, err)
	}
	if _, active := errors.AsType[*change.ActiveError](err); active {
		return kerr.NonEmptyGroup
	}
	if !errors.Is(err, change.ErrNoGroup) && !errors.Is(err, kerr.InvalidGroupID) {
		return err
	}
	switch g, ok := r.listed(ctx, name); {
	case !ok:
		return kerr.GroupIDNotFound
	case g.State != "Empty":
		return kerr.NonEmptyGroup
	default:
		return fmt.Errorf("the state of this %s group cannot be read, so its deletion could not be undone", g.Type)
	}
}

// outcomes holds each partition's error, or nil.
type outcomes map[cluster.Partition]error

func (o outcomes) set(partitions []cluster.Partition, err error) {
	for _, p := range partitions {
		o[p] = err
	}
}

func (r *run) deleteOffsets(ctx context.Context) error {
	scope, err := parseTopics(r.opts["topic"])
	if err != nil {
		return err
	}
	topics, err := r.readLayout(ctx, scope)
	if err != nil {
		return err
	}
	r.warnOfDryRun()
	results, partitions := outcomes{}, scope.Partitions
	for _, name := range scope.Topics {
		if err := topics[name].Err; err != nil {
			results[cluster.Partition{Topic: name, ID: -1}] = err
			r.failed = true // Kafka's tool still heads the table with a success.
		} else {
			partitions = append(partitions, topics[name].Value.Partitions()...)
		}
	}
	group := r.opts.first("group")
	cause := r.removeCommits(ctx, group, partitions, topics, results)
	if cause != nil {
		results.set(partitions, cause)
	}
	for _, p := range partitions {
		cause = cmp.Or(cause, results[p])
	}
	r.printRemovals(group, cause, results)
	return nil
}

// removeCommits fills in the results, or returns the error that stands for all.
// The engine plans all or nothing, whereas Kafka deletes what it can, so the
// partitions that the broker would refuse are kept out of the plan.
func (r *run) removeCommits(ctx context.Context, group string, partitions []cluster.Partition, topics layout, results outcomes) error {
	if err := r.cluster.Locate(ctx, group); err != nil {
		return unreadable(group, err)
	}
	described := r.describeGroups(ctx, []string{group})[group]
	if errors.Is(described.Err, cluster.ErrGroupNotFound) {
		return kerr.GroupIDNotFound
	} else if described.Err != nil {
		return unreadable(group, described.Err)
	}
	var scope change.Scope
	for _, p := range partitions {
		switch {
		case errors.Is(topics[p.Topic].Err, kerr.TopicAuthorizationFailed):
			results[p] = kerr.TopicAuthorizationFailed
		case !topics.has(p):
			results[p] = kerr.UnknownTopicOrPartition
		case slices.ContainsFunc(described.Value.Members, func(m cluster.Member) bool { return slices.Contains(m.Topics, p.Topic) }):
			results[p] = kerr.GroupSubscribedToTopic
		default:
			scope.Partitions = append(scope.Partitions, p)
		}
	}
	if len(scope.Partitions) == 0 {
		return nil
	}
	plan, err := r.plan(ctx, group, change.DeleteOffsets{Scope: scope})
	if err != nil {
		return err
	}
	result, err := r.apply(ctx, plan)
	if result == nil {
		return err
	}
	for _, outcome := range result.Outcomes {
		results[outcome.Partition] = outcome.Err
	}
	return nil
}

func (r *run) printRemovals(group string, cause error, results outcomes) {
	switch code := codeOf(cause); code {
	case kerr.InvalidGroupID, kerr.GroupIDNotFound, kerr.GroupAuthorizationFailed, kerr.NonEmptyGroup:
		r.failf("%s", exceptions[code].message)
	case kerr.GroupSubscribedToTopic, kerr.TopicAuthorizationFailed, kerr.UnknownTopicOrPartition:
		r.failf("Encountered some partition-level error, see the follow-up details.")
	default:
		if cause != nil {
			r.failf("Encountered some unknown error: %v", cause)
		} else {
			r.printf("Request succeeded for deleting offsets from group %s.\n", group)
		}
	}
	var rows [][]string
	// Kafka's tool sorts the numbers as text: 1, 10, 2.
	for _, p := range slices.SortedFunc(maps.Keys(results), func(a, b cluster.Partition) int {
		return cmp.Or(javaCompare(a.Topic+decimal(a.ID), b.Topic+decimal(b.ID)), a.Compare(b))
	}) {
		status := "Successful"
		if err := results[p]; err != nil {
			status = "Error: " + exceptionText(err)
		}
		rows = append(rows, []string{p.Topic, unlessNegative(p.ID), status})
	}
	r.put("\n")
	r.table([]column{growing("TOPIC", usual), fixed("PARTITION", 10), fixed("STATUS", usual)}, rows)
}
