package change

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/cluster"
)

// Backup reads the commits of groups that exist, active or not. It fails if any
// cannot be read, because a backup with a hole looks like a whole one.
func (e *Engine) Backup(ctx context.Context, groups []string) (*offsetfile.File, error) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	unlocated := e.Cluster.LocateAll(ctx, groups)
	for _, name := range groups {
		if err := unlocated[name]; err != nil {
			return nil, fmt.Errorf("reading group %q: %w", name, err)
		}
	}
	file, err := e.backup(ctx, groups)
	if err != nil {
		return nil, err
	}
	for _, g := range file.Groups {
		if len(g.Offsets) > 0 {
			continue
		}
		state, err := e.group(ctx, g.Name, nil)
		if err = cmp.Or(err, state.mustExist()); err != nil {
			return nil, err
		}
	}
	return file, nil
}

// BackupAll is Backup for every group that has commits.
func (e *Engine) BackupAll(ctx context.Context) (*offsetfile.File, error) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	kinds, err := e.groupKinds(ctx)
	if err != nil {
		return nil, err
	}
	file, err := e.backup(ctx, slices.Collect(maps.Keys(kinds)))
	if err != nil {
		return nil, err
	}
	file.Groups = slices.DeleteFunc(file.Groups, func(g offsetfile.Group) bool { return len(g.Offsets) == 0 })
	return file, nil
}

func (e *Engine) backup(ctx context.Context, groups []string) (*offsetfile.File, error) {
	groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	commits := e.Cluster.Positions(ctx, groups)
	var topics []string
	for _, name := range groups {
		if err := commits[name].Err; err != nil {
			return nil, fmt.Errorf("reading the offsets of group %q: %w", name, err)
		}
		for _, c := range commits[name].Value.Commits {
			topics = append(topics, c.Partition.Topic)
		}
	}
	s := newSnapshot()
	if err := e.addTopics(ctx, s, topics); err != nil {
		return nil, err
	}
	file := &offsetfile.File{ClusterID: s.clusterID, CreatedAt: e.Now().UTC().Truncate(time.Second)}
	for _, name := range groups {
		group := offsetfile.Group{Name: name}
		if commits[name].Value.Share {
			file.AddShareGroup(name)
		}
		for _, c := range commits[name].Value.Commits {
			group.Offsets = append(group.Offsets, backupOffset(c, s.topics[c.Partition.Topic].id))
		}
		file.Groups = append(file.Groups, group)
	}
	return file, nil
}

func backupOffset(c cluster.Commit, topicID string) offsetfile.Offset {
	return offsetfile.Offset{
		Topic: c.Partition.Topic, TopicID: topicID, Partition: c.Partition.ID, Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: c.Metadata,
	}
}
