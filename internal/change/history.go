package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"example.com/tidemark/internal/change/journal"
)

// History is the one way to read the journal: this machine's entries for every
// cluster, and those that the engine's cluster shares. With an error it still
// returns what could be read.
func (e *Engine) History(ctx context.Context) (h journal.History, err error) {
	if e.Journal != nil {
		h, err = e.Journal.Read()
	}
	_, shared, sharedErr := e.sharedHistory(ctx)
	return h.With(shared), cmp.Or(err, sharedErr)
}

// sharedHistory returns no topic if the cluster shares no journal.
func (e *Engine) sharedHistory(ctx context.Context) (*journal.Topic, journal.History, error) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	topic, err := cmp.Or(e.Journal, &journal.Journal{}).Topic(ctx, e.Cluster)
	if topic == nil {
		return nil, journal.History{}, err
	}
	h, err := topic.Read(ctx)
	return topic, h, err
}

// changes is a history as seen from one cluster.
type changes struct {
	journal.History
	clusterID string
	byGroup   map[string][]journal.Entry // on this cluster
	undoneBy  map[int]int
}

func newChanges(h journal.History, clusterID string) changes {
	return changes{h, clusterID, h.ByGroup(clusterID), h.UndoneBy()}
}

// stands reports whether an undo with no id would come to the entry. One that
// changed nothing is passed over, or a rerun would hide the change that it repeats.
func (c changes) stands(e journal.Entry) bool {
	return e.Undoes == 0 && e.Action != journal.ActionUndo && e.Changed() && c.undoneBy[e.ID] == 0
}

func (c changes) latestStanding(group string) (journal.Entry, error) {
	var latest, elsewhere journal.Entry
	for _, e := range c.Entries {
		switch {
		case string(e.Group) != group || !c.stands(e):
		case e.ClusterID == c.clusterID:
			latest = e
		default:
			elsewhere = e
		}
	}
	for _, u := range c.Unreadable {
		if u.ID > latest.ID {
			return latest, fmt.Errorf("the latest change is not known, so choose one by its id: %w", u.Err)
		}
	}
	switch {
	case latest.ID != 0:
		return latest, nil
	case elsewhere.ID != 0:
		return latest, c.otherCluster(elsewhere)
	}
	return latest, fmt.Errorf("%w: the journal holds no change to group %q that still stands", ErrNothingToUndo, group)
}

func (c changes) chosen(group string, id int) (journal.Entry, error) {
	e, err := c.find(c.byGroup[group], id)
	switch {
	case err != nil:
		return e, err
	case string(e.Group) != group:
		return e, fmt.Errorf("change %d was made to group %q, not %q", id, e.Group, group)
	case e.ClusterID != c.clusterID:
		return e, c.otherCluster(e)
	case e.Status == journal.Failed:
		return e, fmt.Errorf("change %d failed and changed nothing, so there is nothing to undo", id)
	case !e.Changed():
		return e, fmt.Errorf("change %d found the offsets as it wanted them and changed nothing: undo an earlier change", id)
	}
	return e, nil
}

// find looks among the likely entries first.
func (c changes) find(likely []journal.Entry, id int) (journal.Entry, error) {
	for _, entries := range [][]journal.Entry{likely, c.Entries} {
		for _, e := range slices.Backward(entries) {
			if e.ID == id {
				return e, nil
			}
		}
	}
	if i := slices.IndexFunc(c.Unreadable, func(u journal.Unreadable) bool { return u.ID == id }); i >= 0 {
		return journal.Entry{}, c.Unreadable[i].Err
	}
	return journal.Entry{}, fmt.Errorf("the journal holds no change %d", id)
}

// batch returns the entries of one command. It fails if one of them may be unreadable.
func (c changes) batch(id int) (entries []journal.Entry, err error) {
	next := id // The entries of a batch are numbered in runs.
	for _, e := range c.Entries {
		if e.BatchID() == id && e.ClusterID == c.clusterID {
			entries, next = append(entries, e), e.ID+1
		}
	}
	if i := slices.IndexFunc(c.Unreadable, func(u journal.Unreadable) bool { return id <= u.ID && u.ID <= next }); i >= 0 {
		return nil, fmt.Errorf("not all of batch %d is known; to undo the rest, move this file away: %w", id, c.Unreadable[i].Err)
	}
	if len(entries) > 0 {
		return entries, nil
	}
	switch e, err := c.find(nil, id); {
	case err != nil:
		return nil, fmt.Errorf("the journal holds no batch %d", id)
	case e.ClusterID != c.clusterID:
		return nil, c.otherCluster(e)
	default:
		return nil, fmt.Errorf("%d is no batch: change %d is part of batch %d", id, id, e.BatchID())
	}
}

func (c changes) otherCluster(e journal.Entry) error {
	return fmt.Errorf("change %d to group %q was made on another cluster, %s; this is %s", e.ID, e.Group, e.ClusterID, c.clusterID)
}
