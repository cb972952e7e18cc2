package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/offsetfile"
)

// Backup reads the groups' commits, active or not. It fails if any group cannot
// be read, because a backup with a hole looks like a whole one.
func (e *Engine) Backup(ctx context.Context, groups []string) (*offsetfile.File, error) {
	groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	readCtx, cancel := e.bounded(ctx)
	defer cancel()
	commits := e.Cluster.Commits(readCtx, groups)
	var topics, withoutCommits []string
	var failures []error
	for _, name := range groups {
		r := commits[name]
		if r.Err != nil {
			failures = append(failures, fmt.Errorf("reading the offsets of group %q: %w", name, r.Err))
		} else if len(r.Value) == 0 {
			withoutCommits = append(withoutCommits, name)
		}
		for _, c := range r.Value {
			topics = append(topics, c.Partition.Topic)
		}
	}
	described := e.Cluster.DescribeGroups(readCtx, withoutCommits)
	for _, name := range withoutCommits {
		if errors.Is(described[name].Err, cluster.ErrGroupNotFound) {
			failures = append(failures, groupState{name: name}.mustExist())
		}
	}
	s := &snapshot{topics: map[string]topicState{}}
	if err := errors.Join(append(failures, e.addTopics(ctx, s, topics))...); err != nil {
		return nil, err
	}

	file := &offsetfile.File{ClusterID: s.clusterID, CreatedAt: e.Now().UTC().Truncate(time.Second)}
	for _, name := range groups {
		group := offsetfile.Group{Name: name}
		for _, c := range commits[name].Value {
			group.Offsets = append(group.Offsets, fileOffset(c.Partition, s.topics[c.Partition.Topic].id, commitFrom(c)))
		}
		file.Groups = append(file.Groups, group)
	}
	return file, nil
}
