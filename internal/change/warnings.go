package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/text"
)

const (
	// recentCommit covers the usual checkpoint intervals of Flink and Spark.
	recentCommit = 5 * time.Minute
	// clockSkew is how far a broker's clock may be from ours.
	clockSkew = time.Minute
	// offsetsTopicBudget is enough for recent commits, as the topic is read from its end.
	offsetsTopicBudget = 8 << 20
)

// Review adds what helps a person to judge the plans: the records' times, and
// the warnings. It changes no step.
func (e *Engine) Review(ctx context.Context, plans ...*Plan) {
	e.addTimes(ctx, plans)
	e.AddWarnings(ctx, plans...)
}

func addsOrRemoves(s Step) bool { return (s.Old == nil) != (s.New == nil) }

// AddWarnings looks for signs that a plan will not have the effect wanted. Each
// is a guess, so none refuses a plan, and what cannot be read gives no warning.
func (e *Engine) AddWarnings(ctx context.Context, plans ...*Plan) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout/6)
	defer cancel()
	var idle []string
	for _, p := range plans {
		if p.found.exists && p.found.active == nil {
			idle = append(idle, p.found.name)
		}
	}
	topics := sync.OnceValue(func() []string { return e.topicNames(ctx) })
	groups := sync.OnceValue(func() []string { return e.groupNames(ctx) })
	journalled := sync.OnceValue(func() map[groupCommit]time.Time { return e.journalledCommits(ctx) })
	for _, p := range plans {
		if _, resets := p.request.Action.(Reset); resets && p.createsGroup() {
			p.warn(nearName(p.found.name, groups()))
		}
		if !p.createsGroup() && !p.deletesGroup && slices.ContainsFunc(p.steps, addsOrRemoves) && e.Cluster.Lacks(ctx, cluster.DeletesCommits) {
			p.warn("A broker before Kafka 2.4 cannot delete a commit. Where this change or its undo removes one, the offset -1 is stored, which clients read as no commit.")
		}
		if p.undoes == 0 && !p.deletesGroup {
			p.warn(p.found.leftUndone(topics()))
		}
	}
	stored := e.Cluster.StoredGroups(ctx, idle, offsetsTopicBudget)
	now := e.Now()
	for _, p := range plans {
		ours := func(c *cluster.Commit, at time.Time) bool {
			written, ok := journalled()[groupCommit{p.clusterID, p.found.name, *c}]
			return ok && at.Sub(written).Abs() < e.Timeout+clockSkew
		}
		if at := p.found.lastUnjoinedCommit(stored[p.found.name].Value, now, ours); !at.IsZero() {
			p.warn(fmt.Sprintf("The group seems to be running: it committed %s ago without joining, as Flink, Spark and consumers that "+
				"assign their partitions do. Stop it first, or its next commit overwrites this change.", text.Duration(max(0, now.Sub(at)).Truncate(time.Second))))
			if p.recalled != nil {
				p.warn("A reset by another tool looks the same, and needs nothing stopped.")
			}
		}
	}
}

func (p *Plan) warn(warning string) {
	if warning != "" {
		p.warnings = append(p.warnings, warning)
	}
}

// lastUnjoinedCommit returns the time of the latest recent commit that neither a
// member nor a change in the journal made, or zero.
func (g groupState) lastUnjoinedCommit(stored cluster.StoredGroup, now time.Time, ours func(*cluster.Commit, time.Time) bool) (last time.Time) {
	since := now.Add(-recentCommit)
	if g.protocolType != "" {
		// Members commit as they leave, and only a classic group notes when that was.
		if g.groupType != cluster.TypeClassic || stored.Emptied == nil || stored.Emptied.At.IsZero() {
			return last
		}
		since = slices.MaxFunc([]time.Time{since, stored.Emptied.At}, time.Time.Compare)
	}
	for partition, c := range g.commits {
		s := stored.Commits[partition]
		if s != nil && s.At.After(since) && s.At.After(last) && s.At.Before(now.Add(clockSkew)) && !ours(c, s.At) {
			last = s.At
		}
	}
	return last
}

type groupCommit struct {
	clusterID, group string
	commit           cluster.Commit
}

// journalledCommits returns when the journal last recorded each commit.
func (e *Engine) journalledCommits(ctx context.Context) map[groupCommit]time.Time {
	writes := map[groupCommit]time.Time{}
	h, _ := e.History(ctx) // Without it, our own commit gets a warning too.
	for _, entry := range h.Entries {
		for _, p := range entry.Partitions {
			if _, written := commitsOf(p); written != nil && p.Status != journal.Failed {
				writes[groupCommit{entry.ClusterID, string(entry.Group), *written}] = entry.Time
			}
		}
	}
	return writes
}

// leftUndone says what else holds the position of the group's application.
func (g groupState) leftUndone(topics []string) string {
	internal := func(topic string) bool {
		return strings.HasPrefix(topic, g.name+"-") && (strings.HasSuffix(topic, "-changelog") || strings.HasSuffix(topic, "-repartition"))
	}
	if connector, ok := strings.CutPrefix(g.name, "connect-"); ok {
		return fmt.Sprintf("The group seems to be that of sink connector %q. A commit does not reach offsets that the connector keeps in its own "+
			"system. Kafka Connect's way does: PUT /connectors/NAME/stop, then PATCH /connectors/NAME/offsets.", connector)
	}
	if g.groupType == cluster.TypeStreams || slices.ContainsFunc(topics, internal) {
		return "The group seems to be a Kafka Streams application. A commit leaves its state stores and its changelog and repartition topics " +
			"as they are, so replayed records count twice. To start afresh, use kafka-streams-application-reset.sh and clear its local state."
	}
	return ""
}

// nearName is for the name of a group that does not exist.
func nearName(name string, groups []string) string {
	if asPattern, err := pattern.Parse(name); err == nil && !asPattern.Literal() {
		matches := slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return !asPattern.Matches(group) })
		return fmt.Sprintf("The name is taken as it is written, not as a pattern. With --match %s in its place, it would match %s.",
			text.ShellQuote(name), text.Plural(len(matches), "group"))
	}
	if near, ok := text.Nearest(name, groups); ok {
		return fmt.Sprintf("Did you mean group %q?", near)
	}
	return ""
}

// withNearName adds a hint to an error that a misspelt group may have caused.
func (e *Engine) withNearName(ctx context.Context, r Request, err error) error {
	if !errors.Is(err, ErrNoGroup) && !errors.Is(err, ErrNothingToReset) {
		return err
	}
	name := r.Group
	if c, copies := r.Action.(Copy); copies {
		name = c.From
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	groups := e.groupNames(ctx)
	if hint := nearName(name, groups); hint != "" && !slices.Contains(groups, name) {
		return fmt.Errorf("%w\n%s", err, hint)
	}
	return err
}

func (e *Engine) groupNames(ctx context.Context) (names []string) {
	listing, _ := e.Cluster.ListGroups(ctx)
	for _, g := range listing.Groups {
		names = append(names, g.Name)
	}
	return names
}

func (e *Engine) topicNames(ctx context.Context) (names []string) {
	topics, _ := e.Cluster.DescribeTopics(ctx)
	for _, t := range topics {
		names = append(names, *t.Topic)
	}
	return names
}
