package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// listGroups finds the groups to read, and starts the round's clock.
func (r *round) listGroups(ctx context.Context, known []string) (map[string]cluster.ListedGroup, error) {
	defer func() { r.at = r.Now() }()
	listed := make(map[string]cluster.ListedGroup, len(known))
	for _, name := range slices.Concat(r.named, known) {
		listed[name] = cluster.ListedGroup{}
	}
	if len(r.named) > 0 {
		return listed, nil
	}
	r.report("listing groups")
	listing, err := r.cluster.ListGroups(ctx)
	for _, err := range listing.Gaps {
		r.gaps.add("groups may be missing", "", "", err)
	}
	r.reading.MayLackGroups = len(listing.Gaps) > 0
	for _, g := range listing.Groups {
		if r.PickGroup == nil || r.PickGroup(g.Name) {
			listed[g.Name] = g
		}
	}
	return listed, err
}

// readGroups reads each group's members and commits.
func (r *round) readGroups(ctx context.Context, listed map[string]cluster.ListedGroup) {
	names := slices.Sorted(maps.Keys(listed))
	r.report("reading " + text.Plural(len(names), "group"))
	// Share groups keep no commits.
	asked := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return listed[name].Type == cluster.TypeShare })
	var described map[string]cluster.Result[cluster.Group]
	var wg sync.WaitGroup
	wg.Go(func() { described = r.cluster.DescribeGroups(ctx, names) })
	commits := r.cluster.Commits(ctx, asked)
	wg.Wait()
	r.confirmDepartures(ctx, described, commits)
	shares := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return cmp.Or(described[name].Value.Type, listed[name].Type) != cluster.TypeShare
	})
	lags := r.readStartOffsets(ctx, shares, commits)

	for _, name := range names {
		if g := r.newGroup(name, listed[name], described[name], commits[name]); g != nil {
			g.ReadAt, g.lags = r.at, lags[name]
			r.groups = append(r.groups, g)
		}
	}
}

// confirmDepartures reads again the commits of groups that their coordinator disowns. One that expired
// between the two reads would otherwise look as if it might have members, and its expiry like a deletion.
func (r *round) confirmDepartures(ctx context.Context, described map[string]cluster.Result[cluster.Group], commits map[string]cluster.Result[[]cluster.Commit]) {
	var disowned []string
	for name, d := range described {
		if errors.Is(d.Err, cluster.ErrGroupNotFound) && len(commits[name].Value) > 0 {
			disowned = append(disowned, name)
		}
	}
	maps.Copy(commits, r.cluster.Commits(ctx, disowned))
}

// newGroup returns nil for a group that does not exist, or no longer does.
func (r *round) newGroup(name string, listed cluster.ListedGroup, d cluster.Result[cluster.Group], commits cluster.Result[[]cluster.Commit]) *group {
	if errors.Is(d.Err, cluster.ErrGroupNotFound) && len(commits.Value) == 0 {
		r.reading.Absent = append(r.reading.Absent, name)
		if len(r.named) > 0 {
			r.gaps.add(fmt.Sprintf("cannot read group %q", name), "", "", d.Err)
		}
		return nil
	}
	g := &group{
		GroupState: lag.GroupState{
			Name: name, Type: listed.Type, State: listed.State, ProtocolType: listed.ProtocolType,
			MembersErr: d.Err, CommitsErr: commits.Err,
		},
		coordinator: d.Value.Coordinator.ID,
		commits:     commits.Value,
	}
	if r.filtersTopics() {
		g.commits = slices.DeleteFunc(g.commits, func(c cluster.Commit) bool { return !r.wants(c.Partition.Topic) })
	}
	if commits.Err != nil {
		r.gaps.add("cannot read", "group", name, commits.Err)
	} else if d.Err != nil {
		r.gaps.add("cannot read the members of", "group", name, d.Err)
	}
	if d.Err == nil {
		g.Type, g.State, g.ProtocolType = d.Value.Type, d.Value.State, d.Value.ProtocolType
		g.Epoch = max(d.Value.Epoch, 0)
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
	ids, first := make([]int32, len(m.Assigned)), 0
	for i, p := range m.Assigned {
		if ids[i] = p.ID; i+1 == len(ids) || p.Topic != m.Assigned[i+1].Topic {
			member.Assignment, first = append(member.Assignment, lag.Assignment{Topic: p.Topic, Partitions: ids[first : i+1 : i+1]}), i+1
		}
	}
	return member
}

// keepReaders applies the topic filter. A group that could not be read stays,
// since it may be a reader.
func (r *round) keepReaders() {
	if !r.filtersTopics() {
		return
	}
	read := map[string]bool{}
	r.reading.Unpicked = map[string]bool{}
	r.groups = slices.DeleteFunc(r.groups, func(g *group) bool {
		topics := r.topicsOf(g)
		for _, topic := range topics {
			read[topic] = true
		}
		leftOut := len(topics) == 0 && g.CommitsErr == nil
		r.reading.Unpicked[g.Name] = leftOut
		if leftOut && len(r.named) > 0 {
			r.gaps.add("nothing to show for", "group", g.Name, errors.New("no commit or assignment was found on the topics asked for"))
		}
		return leftOut
	})
	for _, topic := range r.Topics {
		if !read[topic] {
			r.gaps.add(fmt.Sprintf("nothing to show for topic %q", topic), "", "", errors.New("no group that was read has a commit or an assignment on it"))
		}
	}
}

// topicsOf lists the wanted topics on which a group has a commit or an assignment.
func (r *round) topicsOf(g *group) []string {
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
			if r.wants(a.Topic) {
				topics = append(topics, a.Topic)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (r *round) filtersTopics() bool { return len(r.Topics) > 0 || r.PickTopic != nil }

func (r *round) wants(topic string) bool {
	if r.PickTopic == nil {
		return len(r.Topics) == 0 || slices.Contains(r.Topics, topic)
	}
	picked, asked := r.picked[topic]
	if !asked {
		picked = r.PickTopic(topic)
		r.picked[topic] = picked
	}
	return picked
}
