package change

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

// AsOf gives a group the commits that it had at a time, metadata included and clamped to the
// log. The scope Committed means the partitions that it had then. A partition that had no
// commit then is left as it is.
type AsOf struct {
	Past  *Past
	Scope Scope
}

// Recalled says where the commits of an AsOf come from.
type Recalled struct {
	Time   time.Time `json:"time"`
	Source string    `json:"source"`
}

// recallTogether spares the requests of one command a pass over the offsets topic each.
func (e *Engine) recallTogether(ctx context.Context, requests []Request) {
	groups := map[*Past][]string{}
	for _, r := range requests {
		if a, ok := r.Action.(AsOf); ok && a.Past.check(e.Now()) == nil {
			groups[a.Past] = append(groups[a.Past], r.Group)
		}
	}
	for past, names := range groups {
		past.load(ctx, e, names...)
	}
}

func (a AsOf) recall(ctx context.Context, e *Engine, group string) (recollection, error) {
	if err := a.Past.check(e.Now()); err != nil {
		return recollection{}, err
	}
	pick, err := a.picker(ctx, e)
	if err != nil {
		return recollection{}, err
	}
	then, err := a.Past.recall(ctx, e, group, pick)
	if err != nil {
		return then, err
	}
	if err := then.mustHaveCommits(); err != nil {
		return then, noCommitsThen{err}
	}
	return then, nil
}

// noCommitsThen marks a group that is known to have had no commit in scope.
type noCommitsThen struct{ error }

func (e noCommitsThen) Unwrap() error { return e.error }

func (a AsOf) reads(ctx context.Context, e *Engine, r Request) (Scope, error) {
	then, err := a.recall(ctx, e, r.Group)
	return Scope{Partitions: then.partitions()}, err
}

func (a AsOf) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	then, err := a.recall(ctx, e, r.Group)
	if err != nil {
		return nil, cmp.Or(e.refuseSharePast(ctx, r.Group), err)
	}
	s, err := e.snapshot(ctx, r.Group, Scope{Partitions: then.partitions()})
	if err != nil {
		return nil, err
	}
	if s.group.share() { // The history is that of an earlier group of the name.
		return nil, errNoSharePast(r.Group)
	}
	ids, err := e.topicIDs(ctx, s, then)
	if err != nil {
		return nil, err
	}
	p, err := s.planAsOf(r, a.Scope, then, ids)
	if err == nil {
		p.notes = append(p.notes, a.Past.caveat()...)
	}
	return p, err
}

func (a AsOf) picker(ctx context.Context, e *Engine) (picker, error) {
	if a.Scope.Committed {
		return (*timeline.Position).All, nil
	}
	s := newSnapshot()
	if err := e.addTopics(ctx, s, append(topicsOf(a.Scope.Partitions), a.Scope.Topics...)); err != nil {
		return nil, err
	}
	partitions, err := s.resolve(a.Scope)
	return func(p *timeline.Position) ([]timeline.Held, error) { return p.On(partitions) }, err
}

func (s *snapshot) planAsOf(r Request, scope Scope, then recollection, topicIDs []string) (*Plan, error) {
	source := then.Coverage.Source
	t := targets{action: "reset", summary: fmt.Sprintf("as of %s, from %s", timeline.Stamp(then.Time), source), clusterID: s.clusterID}
	held := make(map[Partition]timeline.Held, len(then.commits))
	for i, c := range then.commits {
		t.commits, held[c.Partition] = append(t.commits, target{Commit: c.Commit, topicID: topicIDs[i]}), c
	}
	p, err := s.planTargets(r, t)
	if err != nil {
		return nil, err
	}
	if len(p.steps) == 0 {
		return nil, fmt.Errorf("none of the partitions that group %q had then is left: %w", r.Group, s.missing(then.commits[0].Partition))
	}
	p.recalled = &Recalled{Time: then.Time.UTC(), Source: source}
	var unproven []Partition
	for i := range p.steps {
		step := &p.steps[i]
		c := held[step.Partition]
		step.CommittedAt, step.Uncertain = c.At, !c.Certain
		if topicID(c.TopicID) == "" && !c.RemovedAt.IsZero() {
			unproven = append(unproven, step.Partition)
		}
	}
	since := slices.DeleteFunc(s.group.committed(), func(p Partition) bool {
		_, had := held[p]
		return had || !scope.Includes(p)
	})
	if len(since) > 0 {
		p.notef("The group had no commit on %s then, so what it has read there since is not replayed. For that, reset to the earliest offset.", text.Some(since))
	}
	if len(unproven) > 0 {
		p.notef("The commits on %s were removed after that time, and hold no topic id. The records' times do not show that the topic was created again, but cannot rule it out.",
			strings.Join(topicsOf(unproven), ", "))
	}
	if then.passedOver != nil {
		p.notef("The monitor was asked because %v.", then.passedOver)
	}
	return p, nil
}

// BackupAsOf is Backup for the commits that the groups had at a time, or with no names for
// every group of which the offsets topic has some. The notes say where each group's come from.
func (e *Engine) BackupAsOf(ctx context.Context, past *Past, groups []string) (file *offsetfile.File, notes []string, err error) {
	if err := past.check(e.Now()); err != nil {
		return nil, nil, err
	}
	if err := e.refuseSharePast(ctx, groups...); err != nil {
		return nil, nil, err
	}
	named := len(groups) > 0
	if !named {
		// A monitor is not asked, as it would leave out the groups that only it remembers.
		past = &Past{Time: past.Time, Progress: past.Progress}
		if past.fromTopic, err = past.offsetsTopic(e).AllPositionsAt(ctx, past.Time); err != nil {
			return nil, nil, fmt.Errorf("it is not known which groups there were, so name them: %w", err)
		}
		groups = slices.Collect(maps.Keys(past.fromTopic))
	}
	groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	past.load(ctx, e, groups...)
	var found []recollection
	var topics []string
	for _, name := range groups {
		then, err := past.recall(ctx, e, name, (*timeline.Position).All)
		if err == nil && named {
			err = then.mustHaveCommits()
		}
		if err != nil {
			return nil, nil, err
		}
		if len(then.commits) > 0 {
			found, topics = append(found, then), append(topics, topicsOf(then.partitions())...)
		}
	}
	s := newSnapshot()
	if err := e.addTopics(ctx, s, topics); err != nil {
		return nil, nil, err
	}
	file = &offsetfile.File{ClusterID: s.clusterID, CreatedAt: past.Time.UTC().Truncate(time.Second)}
	for _, then := range found {
		ids, err := e.topicIDs(ctx, s, then)
		if err != nil {
			return nil, nil, err
		}
		file.Groups, notes = append(file.Groups, then.backup(ids)), append(notes, then.provenance())
	}
	return file, append(notes, past.caveat()...), nil
}

func (r recollection) backup(topicIDs []string) offsetfile.Group {
	group := offsetfile.Group{Name: r.Group}
	for i, c := range r.commits {
		group.Offsets = append(group.Offsets, backupOffset(c.Commit, topicIDs[i]))
	}
	return group
}

func (r recollection) provenance() string {
	oldest := slices.MinFunc(r.commits, func(a, b timeline.Held) int { return cmp.Compare(a.At.UnixNano(), b.At.UnixNano()) })
	note := fmt.Sprintf("Group %q: %s from %s, the oldest made %s before that time.",
		r.Group, text.Plural(len(r.commits), "commit"), r.Coverage.Source, text.Duration(r.Time.Sub(oldest.At)))
	var uncertain []Partition
	for _, c := range r.commits {
		if !c.Certain {
			uncertain = append(uncertain, c.Partition)
		}
	}
	if len(uncertain) > 0 {
		note += fmt.Sprintf(" On %s a later commit may have gone unrecorded.", text.Some(uncertain))
	}
	return note
}
