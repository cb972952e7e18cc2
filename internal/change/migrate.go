package change

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/change/translate"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/text"
)

// Migration gives groups, on this cluster, the places that they have on another of whose topics this one has copies.
type Migration struct {
	// Source is only read. If it is nil, MirrorMaker's checkpoints on this cluster stand in for it.
	Source *Engine
	// Groups or else Selection chooses the groups.
	Groups    []string
	Selection Selection
	// Scope chooses among their commits, by the source's names. With checkpoints it has the target's.
	Scope Scope
	// A topic's copy has the name that Renames gives it, or else Prefix before its own.
	Prefix  string
	Renames map[string]string
	// Final refuses while a group has members on the source, so that it gets the place where it ends up.
	Final    bool
	Progress func(doing string)
}

// Translated says how a step's new offset was found.
type Translated struct {
	SourceTopic  *string          `json:"source_topic"`
	SourceOffset int64            `json:"source_offset"`
	SourceTime   *time.Time       `json:"source_time"` // of the first unread record there
	Method       translate.Method `json:"method"`
	Compared     int64            `json:"compared"`
	// Repeated is how many records the group gets again, or nil if they were not all counted.
	Repeated        *int64 `json:"repeated"`
	RepeatedAtLeast int64  `json:"repeated_at_least"`
}

// migrate is the action of one group of a Migration, once its places are known.
type migrate struct {
	targets
	translated   map[Partition]translatedPlace
	notes, risks []string
}

type translatedPlace struct {
	*Translated
	time time.Time // of the record at the new offset, if it was seen
}

func newMigrate(summary string, partitions int) *migrate {
	return &migrate{
		targets:    targets{action: "migrate", summary: summary, share: new(false), commits: make([]target, 0, partitions)},
		translated: make(map[Partition]translatedPlace, partitions),
	}
}

// add gives the commit no topic id, so that no leader epoch of the source's is written.
func (a *migrate) add(p Partition, offset int64, metadata string, place translatedPlace) {
	a.commits = append(a.commits, target{Commit: cluster.Commit{Partition: p, Offset: offset, LeaderEpoch: noEpoch, Metadata: metadata}})
	a.translated[p] = place
}

func (a *migrate) reads(context.Context, *Engine, Request) (Scope, error) { return a.scope(), nil }

func (a *migrate) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	p, err := e.planTargets(ctx, r, a.targets)
	if err != nil {
		return nil, err
	}
	var passed []Partition
	for i := range p.steps {
		s := &p.steps[i]
		place := a.translated[s.Partition]
		if replayed, _, _ := s.Distance(); replayed > 0 {
			passed, place.Repeated = append(passed, s.Partition), nil
		}
		if s.Translated = place.Translated; s.Adjusted == AsAsked {
			s.NewTime = place.time
		} else {
			p.riskf("on %s the place is offset %d, which lies outside the log (%d to %d)", s.Partition, s.Requested, s.Log.Start, s.Log.End)
		}
	}
	if len(passed) > 0 {
		p.notef("On %s the group is already past the place. If it has been reading on the target, it reads that again, besides the repeats shown.", text.Some(passed))
	}
	p.notes, p.risks = append(p.notes, a.notes...), append(p.risks, a.risks...)
	return p, nil
}

// PlanMigration plans a request for each group of a migration. The plans stand or fall together, as those of PlanAll.
func (e *Engine) PlanMigration(ctx context.Context, m Migration, r Request) (plans []*Plan, leftOut []LeftOut, err error) {
	e = e.planning(ctx)
	if err := e.readings.forbidden(); err != nil {
		return nil, nil, err
	}
	find := m.align
	if m.Source == nil {
		find = m.fromCheckpoints
	}
	actions, leftOut, err := find(ctx, e)
	if err == nil && len(actions) == 0 {
		err = AllLeftOut(leftOut)
	}
	if err != nil {
		return nil, nil, err
	}
	var requests []Request
	for _, name := range slices.Sorted(maps.Keys(actions)) {
		r.Group, r.Action = name, actions[name]
		requests = append(requests, r)
	}
	plans, err = e.PlanAll(ctx, requests...)
	return plans, leftOut, err
}

func (m Migration) fromCheckpoints(ctx context.Context, e *Engine) (map[string]*migrate, []LeftOut, error) {
	wanted := func(group string) bool { return slices.Contains(m.Groups, group) }
	if len(m.Groups) == 0 {
		wanted = pattern.Filter{Include: m.Selection.Match}.Picks
	}
	checkpoints, err := translate.ReadCheckpoints(ctx, e.Cluster, strings.TrimSuffix(m.Prefix, "."), wanted)
	if err != nil {
		return nil, nil, err
	}
	actions := map[string]*migrate{}
	for group, partitions := range checkpoints {
		maps.DeleteFunc(partitions, func(p Partition, _ translate.MirrorCheckpoint) bool { return !m.Scope.Includes(p) })
		if len(partitions) > 0 {
			actions[group] = checkpointed(partitions, e.Now())
		}
	}
	for _, group := range m.Groups {
		if actions[group] == nil {
			return nil, nil, fmt.Errorf("MirrorMaker has written no checkpoint for group %q", group)
		}
	}
	_, err = m.Selection.Pick(slices.Collect(maps.Keys(actions)))
	return actions, nil, err
}

func checkpointed(checkpoints map[Partition]translate.MirrorCheckpoint, now time.Time) *migrate {
	a, oldest := newMigrate("from MirrorMaker's checkpoints", len(checkpoints)), now
	for _, p := range slices.SortedFunc(maps.Keys(checkpoints), Partition.Compare) {
		c := checkpoints[p]
		a.add(p, c.Offset, c.Metadata, translatedPlace{Translated: &Translated{SourceOffset: c.SourceOffset, Method: translate.Checkpoint}})
		if c.At.Before(oldest) {
			oldest = c.At
		}
	}
	a.notes = []string{fmt.Sprintf("Checkpoints are approximate, and no record was compared: a group that was behind can repeat as many records as its lag. "+
		"The oldest was written %s ago.", text.Duration(now.Sub(oldest).Truncate(time.Second)))}
	return a
}

func (m Migration) copyOf(p Partition) Partition {
	return Partition{Topic: cmp.Or(m.Renames[p.Topic], m.Prefix+p.Topic), ID: p.ID}
}
