package dropin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
)

// parseTopics reads the values of --topic.
func parseTopics(args []string) (scope change.Scope, err error) {
	for _, arg := range args {
		if !strings.Contains(arg, ":") {
			scope.Topics = append(scope.Topics, arg)
			continue
		}
		parts := splitList(arg, ":")
		if len(parts) != 2 {
			return scope, usagef("Invalid topic arg '%s', expected topic name and partitions", arg)
		}
		for _, number := range splitList(parts[1], ",") {
			id, err := strconv.ParseInt(number, 10, 32)
			if err != nil {
				return scope, usagef("Invalid partition '%s' specified in topic arg '%s'", number, arg)
			}
			scope.Partitions = append(scope.Partitions, cluster.Partition{Topic: parts[0], ID: int32(id)})
		}
	}
	return scope, nil
}

// layout holds the topics that a scope names, or why they cannot be had.
type layout map[string]cluster.Result[cluster.Topic]

func (r *run) readLayout(ctx context.Context, scope change.Scope) (layout, error) {
	names := slices.Clone(scope.Topics)
	for _, p := range scope.Partitions {
		names = append(names, p.Topic)
	}
	metadata, err := r.cluster.Metadata(ctx, names...)
	if _, asked := metadata.Topics[""]; asked {
		metadata.Topics[""] = cluster.Result[cluster.Topic]{Err: errNamelessTopic}
	}
	return metadata.Topics, err
}

func (l layout) has(p cluster.Partition) bool {
	return l[p.Topic].Err == nil && p.ID >= 0 && int(p.ID) < len(l[p.Topic].Value.Leaders)
}

// resettable returns why the scope cannot be reset, in the order in which
// Kafka's tool finds out.
func (l layout) resettable(scope change.Scope) error {
	all := slices.Clone(scope.Partitions)
	for _, topic := range scope.Topics {
		if err := l[topic].Err; err != nil {
			return thrownBare(fmt.Errorf("topic %q: %w", topic, err))
		}
		all = append(all, l[topic].Value.Partitions()...)
	}
	var absent, leaderless []string
	for _, p := range all {
		switch {
		case l[p.Topic].Err != nil:
			return thrown(wrapped, fmt.Errorf("topic %q: %w", p.Topic, l[p.Topic].Err))
		case !l.has(p):
			absent = append(absent, hyphenated(p))
		case l[p.Topic].Value.Leaders[p.ID] < 0:
			leaderless = append(leaderless, hyphenated(p))
		}
	}
	switch {
	case len(absent) > 0:
		return javaErrorf(`The partitions "%s" do not exist`, strings.Join(absent, ","))
	case len(leaderless) > 0:
		return javaErrorf(`The partitions "%s" have no leader`, strings.Join(leaderless, ","))
	}
	return nil
}

func hyphenated(p cluster.Partition) string { return p.Topic + "-" + decimal(p.ID) }
