package change

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
)

// readings are shared by the plans of one command, so that the number of requests does not
// grow with the number of groups. Applying a plan reads everything afresh.
type readings struct {
	changes   func() (changes, error)
	forbidden func() error
	metadata  *cluster.Metadata
	marks     map[time.Time]map[Partition]cluster.Result[*cluster.Mark]
	scopes    map[string]Scope
	snapshots map[string]*snapshot
}

// planning returns a copy of the engine that keeps its readings. It is not safe for concurrent use.
func (e *Engine) planning(ctx context.Context) *Engine {
	if e.readings != nil {
		return e
	}
	planner := *e
	planner.readings = &readings{
		forbidden: sync.OnceValue(func() error { return e.writable(ctx) }),
		changes: sync.OnceValues(func() (changes, error) {
			clusterID, err := planner.ClusterID(ctx)
			if err != nil {
				return changes{}, err
			}
			h, err := e.History(ctx)
			return newChanges(h, clusterID), err
		}),
		marks: map[time.Time]map[Partition]cluster.Result[*cluster.Mark]{},
	}
	return &planner
}

// readsAhead is an action that can tell the scope of its snapshot beforehand.
type readsAhead interface {
	reads(context.Context, *Engine, Request) (Scope, error)
}

var _ = []readsAhead{Reset{}, AsOf{}, Restore{}, Delete{}, Undo{}, &migrate{}}

// readAhead takes the requests' snapshots together. It reports no error: a group that it
// misses is read by itself when it is planned, and fails there.
func (e *Engine) readAhead(ctx context.Context, requests []Request) {
	e.recallTogether(ctx, requests)
	if len(requests) < 2 {
		return
	}
	scopes := map[string]Scope{}
	for _, r := range requests {
		if action, ok := r.Action.(readsAhead); ok {
			if scope, err := action.reads(ctx, e, r); err == nil {
				scopes[r.Group] = scope
			}
		}
	}
	all := newSnapshot()
	groups, err := e.addGroups(ctx, all, scopes)
	if err != nil {
		return
	}
	e.readings.scopes, e.readings.snapshots = scopes, make(map[string]*snapshot, len(groups))
	var partitions []Partition
	for name, g := range groups {
		if g.Err == nil {
			e.readings.snapshots[name] = all.of(g.Value)
			inScope, _ := e.readings.snapshots[name].resolve(scopes[name])
			partitions = append(partitions, inScope...)
		}
	}
	e.addLogs(ctx, all, partitions)
}

// snapshot returns nil unless the group was read ahead with this very scope.
func (r *readings) snapshot(group string, scope Scope) *snapshot {
	if r == nil {
		return nil
	}
	if read := r.scopes[group]; read.Committed != scope.Committed || !slices.Equal(read.Topics, scope.Topics) || !slices.Equal(read.Partitions, scope.Partitions) {
		return nil
	}
	return r.snapshots[group]
}

// marksAt returns the results of searches by time, for the caller to add to.
func (r *readings) marksAt(t time.Time) map[Partition]cluster.Result[*cluster.Mark] {
	marks := map[Partition]cluster.Result[*cluster.Mark]{}
	if r == nil {
		return marks
	}
	if r.marks[t] == nil {
		r.marks[t] = marks
	}
	return r.marks[t]
}

func (e *Engine) metadata(ctx context.Context, topics []string) (cluster.Metadata, error) {
	r := cmp.Or(e.readings, &readings{})
	if r.metadata != nil {
		if topics = absent(topics, r.metadata.Topics); len(topics) == 0 {
			return *r.metadata, nil
		}
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	m, err := e.Cluster.Metadata(ctx, topics...)
	if err != nil {
		return m, err
	}
	if r.metadata == nil {
		r.metadata = &m
	}
	maps.Copy(r.metadata.Topics, m.Topics)
	return *r.metadata, nil
}

func absent[K comparable, V any](keys []K, from map[K]V) []K {
	return slices.DeleteFunc(slices.Clone(keys), func(k K) bool { _, ok := from[k]; return ok })
}
