package collect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

var (
	errNoTopics    = errors.New("the group has no commits, assignments or subscriptions")
	errRebalancing = errors.New("the group is rebalancing, which hides its subscriptions")
)

// Drain follows a group's progress towards where its logs ended when it began.
type Drain struct {
	cluster *cluster.Cluster
	group   string
	topics  []string

	goals       map[cluster.Partition]*goal
	compactOnly map[string]bool
}

// goal is a partition's log as it was first seen.
type goal struct {
	cluster.Bounds
	seen bool
	// unreadAt is a record known to be unread, which saves fetching it again.
	unreadAt int64
	terms    lag.Terms
	Progress
}

// Progress is where a group stands against its goal on one partition.
type Progress struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *int64 `json:"committed"`
	Target    *int64 `json:"target"`
	Done      bool   `json:"done"`
	// Reason says what is waited for, unless Done.
	Reason *string `json:"reason"`
}

// NewDrain follows a group on the given topics, or on all that it reads.
func NewDrain(c *cluster.Cluster, group string, topics []string) *Drain {
	return &Drain{cluster: c, group: group, topics: topics, compactOnly: map[string]bool{}}
}

// ErrPermanent marks an error of Check that waiting will not mend.
var ErrPermanent = errors.New("cannot wait")

// Check reads the group's progress, in partition order. The first call that
// can read a log fixes the goal on it. A partition that is done stays so.
func (d *Drain) Check(ctx context.Context) ([]Progress, error) {
	commits := d.cluster.Positions(ctx, []string{d.group})[d.group]
	if commits.Err != nil {
		return nil, permanentIfRefused(commits.Err)
	}
	if d.goals == nil {
		if err := d.chooseGoals(ctx, commits.Value.Commits); err != nil {
			return nil, err
		}
	}
	committed := map[cluster.Partition]int64{}
	for _, c := range commits.Value.Commits {
		committed[c.Partition] = c.Offset
	}
	order := slices.SortedFunc(maps.Keys(d.goals), cluster.Partition.Compare)
	open := slices.DeleteFunc(slices.Clone(order), func(p cluster.Partition) bool { return d.goals[p].Done })
	bounds := d.cluster.Bounds(ctx, open)

	scan := cluster.Scan{Until: map[cluster.Partition]int64{}, Budget: DefaultBudget}
	for p, b := range bounds {
		g := d.goals[p]
		g.Committed, g.terms = nil, lag.TermsOf(commits.Value.Share)
		if offset, ok := committed[p]; ok {
			g.Committed = &offset
		}
		if commits.Value.Share && g.Committed != nil {
			kafkaLag, told := commits.Value.Lags[p]
			g.updateShare(b, kafkaLag, told)
		} else if from, unsure := g.update(b, d.compactOnly[p.Topic]); unsure {
			scan.From = append(scan.From, cluster.Position{Partition: p, Offset: from})
			scan.Until[p] = min(b.Value.LastStable, g.HighWatermark)
		}
	}
	for at, backlog := range d.cluster.Scan(ctx, scan) {
		d.goals[at.Partition].settle(backlog, scan.Until[at.Partition])
	}
	progress := make([]Progress, len(order))
	for i, p := range order {
		progress[i] = d.goals[p].Progress
	}
	return progress, nil
}

func (d *Drain) chooseGoals(ctx context.Context, commits []cluster.Commit) error {
	described := d.cluster.DescribeGroups(ctx, []string{d.group})[d.group]
	if described.Err != nil {
		return permanentIfRefused(described.Err)
	}
	topics := d.topics
	if g := described.Value; len(topics) == 0 {
		if g.Type == cluster.TypeClassic && len(g.Members) > 0 && g.State != "Stable" {
			return errRebalancing
		}
		topics = topicsRead(g, commits)
	}
	m, err := d.cluster.Metadata(ctx, topics...)
	if err != nil {
		return err
	}
	goals := map[cluster.Partition]*goal{}
	for name, t := range m.Topics {
		if len(d.topics) == 0 && errors.Is(t.Err, kerr.UnknownTopicOrPartition) {
			continue // subscribed to, and not there to be read
		} else if t.Err != nil {
			return fmt.Errorf("%w: topic %s: %w", ErrPermanent, name, t.Err)
		}
		for _, p := range t.Value.Partitions() {
			goals[p] = &goal{unreadAt: -1, Progress: Progress{Topic: p.Topic, Partition: p.ID}}
		}
	}
	if len(goals) == 0 {
		return errNoTopics
	}
	for name, config := range d.cluster.TopicConfigs(ctx, topics, cluster.CleanupPolicy) {
		d.compactOnly[name] = config.Value.OnlyCompacts()
	}
	d.goals = goals
	return nil
}

func topicsRead(g cluster.Group, commits []cluster.Commit) []string {
	topics := map[string]bool{}
	for _, c := range commits {
		topics[c.Partition.Topic] = true
	}
	for _, m := range g.Members {
		for _, topic := range m.Topics {
			topics[topic] = true
		}
		for _, p := range slices.Concat(m.Assigned, m.Target) {
			topics[p.Topic] = true
		}
	}
	return slices.Collect(maps.Keys(topics))
}

func permanentIfRefused(err error) error {
	if errors.Is(err, cluster.ErrGroupNotFound) || errors.Is(err, kerr.GroupAuthorizationFailed) {
		return fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	return err
}

// update judges a partition by its offsets. It is unsure when only reading the
// log, from the offset returned, can tell records from markers and gaps.
func (g *goal) update(now cluster.Result[cluster.Bounds], compactOnly bool) (from int64, unsure bool) {
	if now.Err != nil {
		g.wait(now.Err.Error())
		return 0, false
	}
	if !g.seen {
		g.Bounds, g.seen, g.Target = now.Value, true, new(now.Value.HighWatermark)
	}
	from = g.Start
	if g.Committed != nil {
		from = max(from, *g.Committed)
	}
	switch {
	case from > now.Value.HighWatermark:
		g.wait("the " + g.terms.Position + " is past the end of the log")
	case from >= g.HighWatermark:
		g.Done, g.Reason = true, nil
	case from < now.Value.Start && !compactOnly:
		g.wait("records were deleted before the group read them")
	case from <= g.unreadAt && !compactOnly:
		g.waitForReading()
	default:
		return max(from, now.Value.Start), true
	}
	return 0, false
}

// settle judges a partition by what was found in its log, up to until.
func (g *goal) settle(b cluster.Backlog, until int64) {
	switch {
	case b.Err != nil:
		g.wait("cannot read its records: " + b.Err.Error())
	case b.First != nil:
		g.unreadAt = b.First.Offset
		g.waitForReading()
	case until < g.HighWatermark:
		g.wait(fmt.Sprintf("a transaction is open at offset %d", until))
	default:
		g.Done, g.Reason = true, nil
	}
}

func (g *goal) waitForReading() {
	if g.Committed == nil {
		g.wait("it holds records, and has no " + g.terms.Position)
	} else {
		g.wait("records are unread")
	}
}

func (g *goal) wait(reason string) { g.Reason = &reason }
