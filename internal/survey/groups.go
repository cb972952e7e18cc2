package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// readGroups reads each group's members and commits.
func (s *survey) readGroups(ctx context.Context) error {
	names := slices.Compact(slices.Sorted(slices.Values(s.Groups)))
	listed := map[string]cluster.ListedGroup{}
	if len(names) == 0 {
		s.Progress("listing groups")
		listing, err := s.cluster.ListGroups(ctx)
		if err != nil {
			return err
		}
		for _, err := range listing.Gaps {
			s.gaps.add("groups may be missing", "", "", err)
		}
		for _, g := range listing.Groups {
			names, listed[g.Name] = append(names, g.Name), g
		}
	}

	s.Progress("reading " + text.Plural(len(names), "group"))
	s.addGroups(ctx, names, listed)
	s.keepReaders()
	return nil
}

// addGroups reads the members and commits of the named groups.
func (s *survey) addGroups(ctx context.Context, names []string, listed map[string]cluster.ListedGroup) {
	// Share groups keep no commits, and the calls for the others disown them.
	asked := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return listed[name].Type == cluster.TypeShare })
	now := s.Now()
	var described map[string]cluster.Result[cluster.Group]
	var wg sync.WaitGroup
	wg.Go(func() { described = s.cluster.DescribeGroups(ctx, asked) })
	commits := s.cluster.Commits(ctx, asked)
	wg.Wait()
	if len(s.Groups) > 0 {
		s.findShareGroups(ctx, described, listed)
	}

	for _, name := range names {
		if g := s.newGroup(name, listed[name], described[name], commits[name]); g != nil {
			g.ReadAt = now
			s.groups = append(s.groups, g)
		}
	}
}

// findShareGroups moves to listed the named groups that only seem to be missing.
func (s *survey) findShareGroups(ctx context.Context, described map[string]cluster.Result[cluster.Group], listed map[string]cluster.ListedGroup) {
	missing := func(name string) bool { return errors.Is(described[name].Err, cluster.ErrGroupNotFound) }
	if !slices.ContainsFunc(s.Groups, missing) {
		return
	}
	listing, _ := s.cluster.ListGroups(ctx) // With no listing they stay missing.
	for _, g := range listing.Groups {
		if g.Type == cluster.TypeShare && missing(g.Name) {
			listed[g.Name] = g
			delete(described, g.Name)
		}
	}
}

// newGroup returns nil for a group that does not exist, or no longer does.
func (s *survey) newGroup(name string, listed cluster.ListedGroup, d cluster.Result[cluster.Group], commits cluster.Result[[]cluster.Commit]) *group {
	if errors.Is(d.Err, cluster.ErrGroupNotFound) && len(commits.Value) == 0 {
		if len(s.Groups) > 0 {
			s.gaps.add(fmt.Sprintf("cannot read group %q", name), "", "", d.Err)
		}
		return nil
	}
	g := &group{
		GroupState: lag.GroupState{
			Name: name, Type: listed.Type, State: listed.State, ProtocolType: listed.ProtocolType,
			MembersErr: d.Err, CommitsErr: commits.Err,
		},
		coordinator: d.Value.Coordinator.ID,
		commits:     slices.DeleteFunc(commits.Value, func(c cluster.Commit) bool { return !s.wants(c.Partition.Topic) }),
	}
	if commits.Err != nil {
		s.gaps.add("cannot read", "group", name, commits.Err)
	} else if d.Err != nil {
		s.gaps.add("cannot read the members of", "group", name, d.Err)
	}
	if d.Err == nil && listed.Type != cluster.TypeShare {
		g.Type, g.State, g.ProtocolType = d.Value.Type, d.Value.State, d.Value.ProtocolType
		for _, m := range d.Value.Members {
			g.Members = append(g.Members, memberFrom(m))
		}
	}
	return g
}

func memberFrom(m cluster.Member) lag.Member {
	member := lag.Member{ID: m.ID, ClientID: m.ClientID, Host: m.Host, Topics: m.Topics, Pattern: m.Pattern, Opaque: m.Opaque}
	if m.InstanceID != "" {
		member.InstanceID = &m.InstanceID
	}
	if !m.Opaque {
		member.Assignment = []lag.Assignment{}
	}
	for i, p := range m.Assigned {
		if i == 0 || p.Topic != m.Assigned[i-1].Topic {
			member.Assignment = append(member.Assignment, lag.Assignment{Topic: p.Topic})
		}
		last := &member.Assignment[len(member.Assignment)-1]
		last.Partitions = append(last.Partitions, p.ID)
	}
	return member
}

// keepReaders applies the topic filter. A group that could not be read stays,
// since it may be a reader.
func (s *survey) keepReaders() {
	if len(s.Topics) == 0 {
		return
	}
	read := map[string]bool{}
	s.groups = slices.DeleteFunc(s.groups, func(g *group) bool {
		topics := s.topicsOf(g)
		for _, topic := range topics {
			read[topic] = true
		}
		leftOut := len(topics) == 0 && g.CommitsErr == nil
		if leftOut && len(s.Groups) > 0 {
			s.gaps.add("nothing to show for", "group", g.Name, errors.New("no commit or assignment was found on the topics asked for"))
		}
		return leftOut
	})
	for _, topic := range s.Topics {
		if !read[topic] {
			s.gaps.add(fmt.Sprintf("nothing to show for topic %q", topic), "", "", errors.New("no group that was read has a commit or an assignment on it"))
		}
	}
}

// topicsOf lists the wanted topics on which a group has a commit or an assignment.
func (s *survey) topicsOf(g *group) []string {
	if g.CommitsErr != nil {
		return nil
	}
	var topics []string
	for i, c := range g.commits {
		if i == 0 || c.Partition.Topic != g.commits[i-1].Partition.Topic {
			topics = append(topics, c.Partition.Topic)
		}
	}
	for _, m := range g.Members {
		for _, a := range m.Assignment {
			if s.wants(a.Topic) {
				topics = append(topics, a.Topic)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
