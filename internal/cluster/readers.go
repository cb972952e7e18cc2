package cluster

import (
	"context"
	"fmt"
	"slices"
)

// TopicReader is a group that has commits on a topic, or a member that reads it.
type TopicReader struct {
	Group   string
	Offsets map[int32]int64 // committed, by partition
	// Share is set for a share group, which may have acknowledged records beyond its offsets.
	Share bool
}

// TopicReaders finds the groups that read each topic, in order of name. The gaps are
// the reasons why there may be more.
func (c *Cluster) TopicReaders(ctx context.Context, topics ...string) (readers map[string][]TopicReader, gaps []error) {
	listing, err := c.ListGroups(ctx)
	if err != nil {
		return nil, []error{fmt.Errorf("cannot list the groups: %w", err)}
	}
	var names, live []string
	for _, g := range listing.Groups {
		if names = append(names, g.Name); g.State != "Empty" {
			live = append(live, g.Name)
		}
	}
	commits, described := c.Positions(ctx, names), c.DescribeGroups(ctx, live)
	readers, gaps = map[string][]TopicReader{}, listing.Gaps
	var unread []error
	for _, name := range names {
		if err := commits[name].Err; err != nil {
			unread = append(unread, fmt.Errorf("cannot read group %q: %w", name, err))
			continue
		}
		for _, topic := range distinct(topics) {
			if offsets := offsetsOn(topic, commits[name].Value.Commits); offsets != nil || described[name].Value.reads(topic) {
				readers[topic] = append(readers[topic], TopicReader{Group: name, Offsets: offsets, Share: commits[name].Value.Share})
			}
		}
	}
	if len(unread) > 1 {
		unread = []error{fmt.Errorf("%w; nor %d more", unread[0], len(unread)-1)}
	}
	return readers, append(gaps, unread...)
}

func offsetsOn(topic string, commits []Commit) (offsets map[int32]int64) {
	for _, commit := range commits {
		if commit.Partition.Topic == topic {
			if offsets == nil {
				offsets = map[int32]int64{}
			}
			offsets[commit.Partition.ID] = commit.Offset
		}
	}
	return offsets
}

func (g Group) reads(topic string) bool {
	return slices.ContainsFunc(g.Members, func(m Member) bool {
		return slices.Contains(m.Topics, topic) || slices.ContainsFunc(m.Assigned, func(p Partition) bool { return p.Topic == topic })
	})
}
