// Package change moves a consumer group's offsets, and takes the move back.
//
// Every rule about what may be changed is here. A front end makes a Request, and
// can show the Plan but not alter it. Apply is the one piece of code that writes:
// it checks the plan against the cluster and the journal again, syncs the old
// state to the journal, writes, and reads back. It never joins the group.
//
//	engine := &change.Engine{Cluster: c, Journal: journal.At(dir), Now: time.Now, Timeout: 30 * time.Second}
//
//	reset := change.Reset{Scope: change.Scope{Topics: []string{"orders"}}, Mode: change.ShiftBy(-10)}
//	plan, err := engine.Plan(ctx, change.Request{Group: "billing", Action: reset})
//	engine.Review(ctx, plan)
//	show(plan.Report(nil, nil))
//	if err := plan.Refusal(); err != nil {
//		return err // *ActiveError, ErrPending or *RiskError
//	}
//
//	result, err := engine.Apply(ctx, plan)
//	if result == nil {
//		return err // nothing was written: one of the above, ErrStale, or the journal's error
//	}
//	for _, outcome := range result.Outcomes {
//		code, _ := errors.AsType[*kerr.Error](outcome.Err) // Kafka's error, if it sent one
//		fmt.Println(outcome.Partition, outcome.Status, code)
//	}
//	return err // nil only if everything was written and read back
package change

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
)

// Engine plans and applies changes on one cluster. It is safe for concurrent use.
type Engine struct {
	Cluster *cluster.Cluster
	Journal *journal.Journal // needed by Apply and Undo only
	Now     func() time.Time
	Timeout time.Duration // for each stage that waits: reading, locking, writing, reading back
	User    string        // who the journal names; the system's user if empty
}

func (e *Engine) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, e.Timeout, fmt.Errorf("no answer within %s: %w", e.Timeout, context.DeadlineExceeded))
}

// snapshot reads the group, then the logs in scope.
func (e *Engine) snapshot(ctx context.Context, group string, scope Scope) (*snapshot, error) {
	s, err := e.snapshotWithoutLogs(ctx, group, scope)
	if err != nil {
		return nil, err
	}
	partitions, _ := s.resolve(scope) // What is missing is for the planner to judge.
	e.addLogs(ctx, s, partitions)
	return s, nil
}

func (e *Engine) addLogs(ctx context.Context, s *snapshot, partitions []Partition) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	for p, r := range e.Cluster.Bounds(ctx, partitions) {
		if r.Err != nil {
			s.logErrors[p] = r.Err
		} else {
			s.logs[p] = Log{Start: r.Value.Start, End: r.Value.HighWatermark, lastStable: r.Value.LastStable}
		}
	}
}

func (e *Engine) snapshotWithoutLogs(ctx context.Context, group string, scope Scope) (*snapshot, error) {
	s := newSnapshot()
	if err := e.addTopics(ctx, s, append(topicsOf(scope.Partitions), scope.Topics...)); err != nil {
		return nil, err
	}
	named, _ := s.resolve(scope)
	var err error
	if s.group, err = e.group(ctx, group, named); err != nil {
		return nil, err
	}
	if scope.Committed {
		err = e.addTopics(ctx, s, topicsOf(s.group.committed()))
	}
	return s, err
}

func topicsOf(partitions []Partition) []string {
	var topics []string
	for _, p := range partitions {
		topics = append(topics, p.Topic)
	}
	return slices.Compact(topics)
}

// addTopics reads the cluster's id, and those of the topics that exist.
func (e *Engine) addTopics(ctx context.Context, s *snapshot, names []string) error {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	metadata, err := e.Cluster.Metadata(ctx, names...)
	if err != nil {
		return fmt.Errorf("reading the cluster's metadata: %w", err)
	}
	s.clusterID = metadata.ClusterID
	for _, name := range names {
		switch r := metadata.Topics[name]; {
		case errors.Is(r.Err, kerr.UnknownTopicOrPartition), errors.Is(r.Err, kerr.InvalidTopicException):
		case r.Err != nil:
			return fmt.Errorf("reading topic %q: %w", name, r.Err)
		default:
			s.topics[name] = topicState{id: topicID(r.Value.ID), partitions: int32(len(r.Value.Leaders))}
		}
	}
	return nil
}

// topicID writes an id as Kafka's tools do.
func topicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

func rawTopicID(id string) (raw [16]byte) {
	decoded, _ := base64.RawURLEncoding.DecodeString(id) // It came from topicID.
	copy(raw[:], decoded)
	return raw
}

// ClusterID returns the id under which the journal files this cluster's changes.
func (e *Engine) ClusterID(ctx context.Context) (string, error) {
	var s snapshot
	err := e.addTopics(ctx, &s, nil)
	return s.clusterID, err
}

// group reads the members before the commits: once a group is seen empty, its
// last member's last commit is there to be read.
func (e *Engine) group(ctx context.Context, name string, ofInterest []Partition) (groupState, error) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	if err := e.Cluster.Locate(ctx, name); err != nil {
		return groupState{}, fmt.Errorf("reading group %q: %w", name, err)
	}
	described := e.Cluster.DescribeGroups(ctx, []string{name})[name]
	if described.Err != nil && !errors.Is(described.Err, cluster.ErrGroupNotFound) {
		return groupState{}, fmt.Errorf("reading group %q: %w", name, described.Err)
	}
	settled, err := e.Cluster.SettledCommits(ctx, name, ofInterest)
	if err != nil {
		return groupState{}, fmt.Errorf("reading the offsets of group %q: %w", name, err)
	}
	g := groupState{
		name: name, exists: described.Err == nil || len(settled.Commits) > 0,
		groupType: described.Value.Type, protocolType: described.Value.ProtocolType,
		commits: map[Partition]*cluster.Commit{}, pending: settled.Pending,
	}
	for p, c := range settled.Commits {
		g.commits[p] = &c
	}
	if described.Err == nil && (len(described.Value.Members) > 0 || described.Value.State != "Empty") {
		g.active, g.inUse = activity(described.Value)
	}
	return g, nil
}

func activity(g cluster.Group) (active *ActiveError, inUse func(topic string) bool) {
	active = &ActiveError{Group: g.Name, State: g.State}
	var topics []string
	opaque := false
	for _, m := range g.Members {
		active.Members = append(active.Members, fmt.Sprintf("%q (client %q at %s)", m.ID, m.ClientID, m.Host))
		topics = slices.Concat(topics, m.Topics, topicsOf(m.Assigned))
		opaque = opaque || m.Opaque
	}
	slices.Sort(active.Members)
	return active, func(topic string) bool { return opaque || slices.Contains(topics, topic) }
}

// offsetsAt returns each partition's first offset at or after t, or -1.
func (e *Engine) offsetsAt(ctx context.Context, partitions []Partition, t time.Time) (map[Partition]int64, error) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	marks := e.Cluster.OffsetsAt(ctx, partitions, t)
	found := map[Partition]int64{}
	for _, p := range partitions {
		switch r := marks[p]; {
		case r.Err != nil:
			return nil, fmt.Errorf("searching %s by time: %w", p, r.Err)
		case r.Value == nil:
			found[p] = -1
		default:
			found[p] = r.Value.Offset
		}
	}
	return found, nil
}

// timesBudget bounds the bytes fetched only to illustrate a plan.
const timesBudget = 256 << 20

// addTimes reads the records at the plan's old and new offsets, for their
// times. What cannot be read stays unknown, with a note.
func (e *Engine) addTimes(ctx context.Context, p *Plan) {
	scan := cluster.Scan{Until: map[Partition]int64{}, Budget: timesBudget}
	var into []*time.Time
	want := func(s *Step, c *cluster.Commit, t *time.Time) {
		if c != nil && s.Log != nil && s.Log.Start <= c.Offset && c.Offset < s.Log.lastStable {
			scan.From, into = append(scan.From, cluster.Position{Partition: s.Partition, Offset: c.Offset}), append(into, t)
			scan.Until[s.Partition] = s.Log.lastStable
		}
	}
	for i := range p.steps {
		s := &p.steps[i]
		want(s, s.Old, &s.OldTime)
		want(s, s.New, &s.NewTime)
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	backlogs := e.Cluster.Scan(ctx, scan)
	var failure error
	for i, position := range scan.From {
		if b := backlogs[position]; b.First != nil {
			*into[i] = b.First.Time
		} else if b.Err != nil {
			failure = b.Err
		}
	}
	if failure != nil {
		p.notef("Some records could not be read, so their times are not shown: %v", failure)
	}
}
