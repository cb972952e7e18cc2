package change

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/internal/timeline/offsetslog"
)

// ErrNoHistory marks a time for which no source could tell where a group stood.
var ErrNoHistory = errors.New("it is not known where the group stood")

// Past finds where groups stood at one time: in the offsets topic, or else from a monitor.
// It asks each source about a group once, however often the group is planned.
type Past struct {
	Time time.Time
	// Monitor, if set, opens a monitor's history. It is called only if that is needed.
	Monitor func(context.Context, *cluster.Cluster) (timeline.Source, error)
	// Progress, if set, is told how far the reading is.
	Progress func(doing string)

	mu                     sync.Mutex
	fromTopic, fromMonitor map[string]cluster.Result[*timeline.Position]
	unlisted               bool // a pattern was matched without the groups that are gone
}

// recollection is the commits that a group had, from the first source that knew them.
type recollection struct {
	*timeline.Position
	commits    []timeline.Held
	passedOver error // why the offsets topic was of no use
}

// picker takes the wanted commits from a position.
type picker func(*timeline.Position) ([]timeline.Held, error)

func (p *Past) check(now time.Time) error {
	if p.Time.After(now.Add(clockSkew)) {
		return invalidf("%s is in the future: check the time and its zone", timeline.Stamp(p.Time))
	}
	return nil
}

func (p *Past) offsetsTopic(e *Engine) offsetslog.Source {
	return offsetslog.Source{Cluster: e.Cluster, Progress: p.Progress}
}

// load reads the offsets topic for the groups that are new, all in one pass. It has no
// deadline but that of each request, as a partition can be long.
func (p *Past) load(ctx context.Context, e *Engine, groups ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fromTopic == nil {
		p.fromTopic = map[string]cluster.Result[*timeline.Position]{}
	}
	groups = slices.DeleteFunc(slices.Clone(groups), func(name string) bool {
		_, asked := p.fromTopic[name]
		return asked
	})
	if len(groups) > 0 {
		maps.Copy(p.fromTopic, timeline.PositionsAt(ctx, p.offsetsTopic(e), groups, p.Time))
	}
}

func (p *Past) askMonitor(ctx context.Context, e *Engine, group string) cluster.Result[*timeline.Position] {
	if got, asked := p.fromMonitor[group]; asked {
		return got
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	source, err := p.Monitor(ctx, e.Cluster)
	if err != nil {
		return cluster.Result[*timeline.Position]{Err: err}
	}
	if p.fromMonitor == nil {
		p.fromMonitor = map[string]cluster.Result[*timeline.Position]{}
	}
	maps.Copy(p.fromMonitor, timeline.PositionsAt(ctx, source, []string{group}, p.Time))
	return p.fromMonitor[group]
}

func (p *Past) recall(ctx context.Context, e *Engine, group string, pick picker) (recollection, error) {
	p.load(ctx, e, group)
	p.mu.Lock()
	defer p.mu.Unlock()
	r, err := pick.from(p.fromTopic[group])
	if err != nil && p.Monitor != nil && ctx.Err() == nil {
		first := err
		if r, err = pick.from(p.askMonitor(ctx, e, group)); err != nil {
			err = fmt.Errorf("%w\n  %w", first, err)
		}
		r.passedOver = first
	}
	if err != nil {
		return r, fmt.Errorf("%w:\n  %w", ErrNoHistory, err)
	}
	return r, nil
}

func (pick picker) from(got cluster.Result[*timeline.Position]) (recollection, error) {
	if got.Err != nil {
		return recollection{}, got.Err
	}
	commits, err := pick(got.Value)
	return recollection{Position: got.Value, commits: commits}, err
}

// mustHaveCommits says when the group did have commits, if it had none that are wanted.
func (r recollection) mustHaveCommits() error {
	if len(r.commits) > 0 {
		return nil
	}
	none := fmt.Sprintf("%s shows no commits of group %q at %s", r.Coverage.Source, r.Group, timeline.Stamp(r.Time))
	all, _ := r.All() // It only improves the message.
	switch first, last := r.FirstCommit(), r.LastHeld(); {
	case len(all) > 0:
		return fmt.Errorf("%s on those partitions; it had one on %s", none, all[0].Partition)
	case !last.IsZero():
		return fmt.Errorf("%s: they had been deleted or had expired, and the group last had them at %s", none, timeline.Stamp(last))
	case !first.IsZero():
		return fmt.Errorf("%s: the earliest time that it knows for the group is %s", none, timeline.Stamp(first))
	}
	return fmt.Errorf("%w: %s or since", ErrNoGroup, none)
}

// topicIDs returns the id of the topic that each commit was made on, or "" if that is not
// certain. It fails if a topic has been created again, so that its offsets mean other records.
func (e *Engine) topicIDs(ctx context.Context, s *snapshot, r recollection) ([]string, error) {
	ids := make([]string, len(r.commits))
	unproven := map[time.Time][]timeline.Held{} // by the time of their removal
	for i, c := range r.commits {
		switch ids[i] = topicID(c.TopicID); {
		case s.recreated(c.Partition.Topic, ids[i]):
			return nil, r.recreatedError(c, "has been")
		case ids[i] != "" || !s.has(c.Partition):
		case c.RemovedAt.IsZero():
			ids[i] = s.topics[c.Partition.Topic].id // Its deletion would have removed the commit.
		default:
			unproven[c.RemovedAt] = append(unproven[c.RemovedAt], c)
		}
	}
	for removedAt, commits := range unproven {
		if c, err := e.onNewLog(ctx, commits, removedAt); err != nil {
			return nil, err
		} else if c != nil {
			return nil, r.recreatedError(*c, "seems to have been")
		}
	}
	return ids, nil
}

// onNewLog stands in for topic ids where the broker does not store them with commits. It
// returns a commit that lies past what its log can have held when the commit was removed.
func (e *Engine) onNewLog(ctx context.Context, commits []timeline.Held, removedAt time.Time) (*timeline.Held, error) {
	partitions := make([]Partition, len(commits))
	for i, c := range commits {
		partitions[i] = c.Partition
	}
	written, err := e.offsetsAt(ctx, partitions, removedAt)
	if err != nil {
		return nil, err
	}
	s := newSnapshot()
	e.addLogs(ctx, s, partitions)
	for _, c := range commits {
		step, err := s.boundedStep(c.Partition)
		if err != nil {
			return nil, err
		}
		if c.Offset > step.Log.End || c.Offset > step.Log.Start && written[c.Partition] == step.Log.Start {
			return &c, nil
		}
	}
	return nil, nil
}

func (r recollection) recreatedError(c timeline.Held, certainty string) error {
	earliest := "The group has not committed on the new topic"
	if !c.RenewedAt.IsZero() {
		earliest = fmt.Sprintf("The earliest time that %s knows for the new topic is %s", r.Coverage.Source, timeline.Stamp(c.RenewedAt))
	}
	return fmt.Errorf("topic %q %s deleted and created again since %s, so the offsets that group %q had then now mean other records\n%s",
		c.Partition.Topic, certainty, timeline.Stamp(r.Time), r.Group, earliest+".")
}

func (r recollection) partitions() []Partition {
	partitions := make([]Partition, len(r.commits))
	for i, c := range r.commits {
		partitions[i] = c.Partition
	}
	return partitions
}
