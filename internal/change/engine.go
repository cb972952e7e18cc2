// Package change moves a consumer group's offsets, and takes the move back.
//
// Every rule about what may be changed is here. A front end makes a Request, and
// can show the Plan but not alter it. Batch.Apply is the one piece of code that writes:
// it checks the plan against the cluster and the journal again, syncs the old
// state to the journal, writes, and reads back. It never joins the group.
//
//	engine := change.NewEngine(c, journal.At(dir), time.Now, 30*time.Second)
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
//
// For many groups, PlanAll or PlanMatching and then Batch.Apply do the same in batched requests.
package change

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
)

// Engine plans and applies changes on one cluster. It is safe for concurrent use.
type Engine struct {
	Cluster *cluster.Cluster
	Journal *journal.Journal // this machine's; Apply needs it
	Now     func() time.Time
	Timeout time.Duration // for each stage that waits: reading, locking, writing, reading back
	User    string        // who the journal names; the system's user if empty

	readings *readings // set only on the copy that makes one command's plans
	// hidesShares is set on the copy that plans for a tool which does not know share groups.
	hidesShares bool
}

// NewEngine returns an engine for a cluster that stays the caller's to close.
func NewEngine(c *cluster.Cluster, j *journal.Journal, now func() time.Time, timeout time.Duration) *Engine {
	return &Engine{Cluster: c, Journal: j, Now: now, Timeout: timeout}
}

func (e *Engine) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, e.Timeout, timedOut(e.Timeout))
}

func timedOut(limit time.Duration) error {
	return fmt.Errorf("no answer within %s: %w", limit, context.DeadlineExceeded)
}

// snapshot reads the group, then the logs in scope.
func (e *Engine) snapshot(ctx context.Context, group string, scope Scope) (*snapshot, error) {
	if s := e.readings.snapshot(group, scope); s != nil {
		return s.of(s.group.unlessShare(e.hidesShares)), nil
	}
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
	groups, err := e.addGroups(ctx, s, map[string]Scope{group: scope})
	return s.of(groups[group].Value.unlessShare(e.hidesShares)), cmp.Or(err, groups[group].Err)
}

// addGroups reads the groups, and adds the topics in their scopes to s.
func (e *Engine) addGroups(ctx context.Context, s *snapshot, scopes map[string]Scope) (map[string]cluster.Result[groupState], error) {
	var named, committed []string
	for _, scope := range scopes {
		named = append(append(named, topicsOf(scope.Partitions)...), scope.Topics...)
	}
	if err := e.addTopics(ctx, s, named); err != nil {
		return nil, err
	}
	ofInterest := make(map[string][]Partition, len(scopes))
	for name, scope := range scopes {
		ofInterest[name], _ = s.resolve(scope)
	}
	groups := e.groups(ctx, ofInterest)
	for name, scope := range scopes {
		if scope.Committed {
			committed = append(committed, topicsOf(groups[name].Value.committed())...)
		}
	}
	if len(committed) == 0 {
		return groups, nil
	}
	return groups, e.addTopics(ctx, s, committed)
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
	metadata, err := e.metadata(ctx, names)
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

func (e *Engine) group(ctx context.Context, name string, ofInterest []Partition) (groupState, error) {
	r := e.groups(ctx, map[string][]Partition{name: ofInterest})[name]
	return r.Value, r.Err
}

// groups reads the members before the commits: once a group is seen empty, its
// last member's last commit is there to be read.
func (e *Engine) groups(ctx context.Context, ofInterest map[string][]Partition) map[string]cluster.Result[groupState] {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	out := make(map[string]cluster.Result[groupState], len(ofInterest))
	left := maps.Clone(ofInterest)
	fail := func(name, what string, err error) {
		out[name] = cluster.Result[groupState]{Err: fmt.Errorf("reading %s %q: %w", what, name, err)}
		delete(left, name)
	}
	for name, err := range e.Cluster.LocateAll(ctx, slices.Collect(maps.Keys(left))) {
		fail(name, "group", err)
	}
	described := e.Cluster.DescribeGroups(ctx, slices.Collect(maps.Keys(left)))
	var shares []string
	for name, d := range described {
		if d.Err != nil && !errors.Is(d.Err, cluster.ErrGroupNotFound) {
			fail(name, "group", d.Err)
		} else if d.Value.Type == cluster.TypeShare {
			shares = append(shares, name)
			delete(left, name)
		}
	}
	for name, starts := range e.Cluster.StartOffsets(ctx, shares) {
		if starts.Err != nil {
			fail(name, "the offsets of group", starts.Err)
			continue
		}
		g := newGroupState(name, described[name], cluster.Settled{})
		g.lags = starts.Value.Lags
		for _, c := range starts.Value.Commits {
			g.commits[c.Partition] = &c
		}
		out[name] = cluster.Result[groupState]{Value: g}
	}
	for name, settled := range e.Cluster.SettledCommits(ctx, left) {
		if settled.Err != nil {
			fail(name, "the offsets of group", settled.Err)
		} else {
			out[name] = cluster.Result[groupState]{Value: newGroupState(name, described[name], settled.Value)}
		}
	}
	return out
}

func newGroupState(name string, described cluster.Result[cluster.Group], settled cluster.Settled) groupState {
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
	return g
}

func activity(g cluster.Group) (active *ActiveError, inUse func(topic string) bool) {
	active = &ActiveError{Group: g.Name, State: g.State}
	var topics []string
	opaque := g.Type == cluster.TypeShare // It must be empty for any change.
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
	marks := e.readings.marksAt(t)
	if missing := absent(partitions, marks); len(missing) > 0 {
		maps.Copy(marks, e.Cluster.OffsetsAt(ctx, missing, t))
	}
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

// addTimes reads the records at the plans' old and new offsets, for their
// times. What cannot be read stays unknown, with a note.
func (e *Engine) addTimes(ctx context.Context, plans []*Plan) {
	scan := cluster.Scan{Until: map[Partition]int64{}, Budget: timesBudget}
	type wanted struct {
		plan *Plan
		into *time.Time
	}
	var wants []wanted
	want := func(p *Plan, s *Step, c *cluster.Commit, t *time.Time) {
		if c != nil && t.IsZero() && s.Log != nil && s.Log.Start <= c.Offset && c.Offset < s.Log.lastStable {
			scan.From, wants = append(scan.From, cluster.Position{Partition: s.Partition, Offset: c.Offset}), append(wants, wanted{p, t})
			scan.Until[s.Partition] = max(scan.Until[s.Partition], s.Log.lastStable)
		}
	}
	for _, p := range plans {
		for i := range p.steps {
			s := &p.steps[i]
			want(p, s, s.Old, &s.OldTime)
			want(p, s, s.New, &s.NewTime)
		}
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	backlogs := e.Cluster.Scan(ctx, scan)
	failures := map[*Plan]error{}
	for i, position := range scan.From {
		if b := backlogs[position]; b.First != nil {
			*wants[i].into = b.First.Time
		} else if b.Err != nil {
			failures[wants[i].plan] = b.Err
		}
	}
	for p, failure := range failures {
		p.notef("Some records could not be read, so their times are not shown: %v", failure)
	}
}
