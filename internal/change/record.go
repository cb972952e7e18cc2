package change

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/text/verbatim"
)

func (e *Engine) newEntry(p *Plan) *journal.Entry {
	entry := &journal.Entry{
		Time: e.Now().UTC(), User: cmp.Or(e.User, systemUser()), Host: hostName(), Reason: p.request.Reason,
		ClusterID: p.clusterID, Group: verbatim.String(p.found.name), GroupType: p.found.storedType(), GroupExisted: p.found.exists,
		Action: p.action, Summary: p.summary, Undoes: p.undoes, Status: journal.Unknown,
	}
	for _, s := range p.steps {
		entry.Partitions = append(entry.Partitions, journal.Partition{
			Topic: s.Topic, TopicID: s.TopicID, Partition: s.ID,
			Old: toJournal(s.Old), New: toJournal(s.New), Status: journal.Unknown,
		})
	}
	return entry
}

func localJournalError(err error) error { return fmt.Errorf("cannot write the undo journal: %w", err) }

func (b *Batch) recordLocally(ctx context.Context, attempts []*attempt) error {
	for _, a := range attempts {
		a.entry.Batch = b.id
	}
	ctx, cancel := b.engine.bounded(ctx)
	defer cancel()
	if err := b.engine.Journal.Append(ctx, entriesOf(attempts)...); err != nil {
		return localJournalError(err)
	}
	b.id = attempts[0].entry.Batch
	return nil
}

// recordShared returns the attempts that may go on to write. Of those who change a group at
// the same time, the topic's order lets only the first.
func (b *Batch) recordShared(ctx context.Context, topic *journal.Topic, lease time.Duration, attempts []*attempt) (first []*attempt, err error) {
	e := b.engine
	rivals, err := topic.Append(ctx, b.command, lease, entriesOf(attempts)...)
	if err == nil {
		first = sift(attempts, func(i int, a *attempt) error { return e.yieldTo(rivals[i], a.found) })
		if err = e.Journal.Update(entriesOf(first)...); err != nil {
			err = localJournalError(err)
		}
	}
	withdrawn := slices.DeleteFunc(slices.Clone(attempts), func(a *attempt) bool { return err == nil && a.Err == nil })
	if len(withdrawn) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.Timeout/3)
		defer cancel()
		_ = topic.Withdraw(ctx, entriesOf(withdrawn)...) // They then show as unknown, which is safe.
	}
	return first, err
}

// yieldTo returns an error if one of the rivals may have written since the group was checked, or may yet.
func (e *Engine) yieldTo(rivals []journal.Rival, checked groupState) error {
	for _, r := range rivals {
		switch {
		case e.Journal.MadeHere(r.Entry): // It has let go of the group's lock, so it was killed.
		case r.Changed() && checked.shows(r.Entry):
		case r.Left > 0:
			return fmt.Errorf("%w: %s began change %d (%s %s)%s. If that command was killed, the group is free in %s",
				ErrRival, r.Author(), r.ID, r.Action, r.Summary, because(r.Reason), text.Duration(r.Left.Truncate(time.Second)+time.Second))
		default:
			return fmt.Errorf("%w: %s has just made change %d (%s %s)%s", ErrRival, r.Author(), r.ID, r.Action, r.Summary, because(r.Reason))
		}
	}
	return nil
}

// shows reports whether all that the entry was to write is there.
func (g groupState) shows(entry journal.Entry) bool {
	deleting := entry.Action == actionDelete
	return (!deleting || !g.exists) && !slices.ContainsFunc(entry.Partitions, func(p journal.Partition) bool {
		_, wanted := commitsOf(p)
		return !same(g.commits[Partition{Topic: p.Topic, ID: p.Partition}], wanted)
	})
}

func toJournal(c *cluster.Commit) *journal.Commit {
	if c == nil {
		return nil
	}
	return &journal.Commit{Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: verbatim.String(c.Metadata)}
}

// commitsOf returns what a journal entry found on a partition, and meant to leave.
func commitsOf(p journal.Partition) (before, after *cluster.Commit) {
	read := func(c *journal.Commit) *cluster.Commit {
		if c == nil {
			return nil
		}
		return &cluster.Commit{Partition: Partition{Topic: p.Topic, ID: p.Partition}, Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: string(c.Metadata)}
	}
	return read(p.Old), read(p.New)
}

var systemUser = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return fmt.Sprintf("uid %d", os.Getuid())
})

var hostName = sync.OnceValue(func() string {
	host, _ := os.Hostname() // A host without a name is no reason to stop.
	return host
})
