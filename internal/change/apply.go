package change

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text/verbatim"
)

// Apply carries out exactly the plan: it checks that the cluster and the journal
// are still as planned, syncs the old state to the journal, writes, and reads back.
//
// The error is nil only if every step was written and read back. With no
// result, nothing was written anywhere.
func (e *Engine) Apply(ctx context.Context, p *Plan) (*Result, error) {
	if err := cmp.Or(context.Cause(ctx), p.request.Validate(), p.Refusal()); err != nil {
		return nil, err
	}
	if err := e.writable(ctx); err != nil { // The plan may come from another connection.
		return nil, err
	}
	lockCtx, cancel := e.bounded(ctx)
	defer cancel()
	unlock, err := e.Journal.LockGroup(lockCtx, p.found.name)
	if err != nil {
		return nil, fmt.Errorf("cannot write the undo journal: %w", err)
	}
	defer unlock()

	if err := e.verify(ctx, p); err != nil {
		return nil, err
	}
	entry, err := e.record(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("cannot write the undo journal: %w", err)
	}
	answers := e.write(ctx, p)

	// An interrupt must not leave the user guessing what was written.
	after, readErr := e.group(context.WithoutCancel(ctx), p.found.name, p.partitions())
	result, cause := conclude(p, answers, after, readErr)
	entry.Status, entry.Unanswered = result.Status, result.Unanswered
	for i, outcome := range result.Outcomes {
		entry.Partitions[i].Status = outcome.Status
	}
	result.ID, result.Changed = entry.ID, entry.Changed()
	result.Unrecorded = e.Journal.Update(entry)
	return result, cause
}

// verify reads the group last, to leave it the least time to move unseen.
func (e *Engine) verify(ctx context.Context, p *Plan) error {
	if p.undoes != 0 {
		h, err := e.Journal.Read()
		if err = cmp.Or(err, p.checkHistory(h)); err != nil {
			return err
		}
	}
	now, topics := newSnapshot(), topicsOf(p.partitions())
	if p.skipped != nil {
		topics = topicsOf(p.skipped.scope().Partitions)
	}
	if err := e.addTopics(ctx, now, topics); err != nil {
		return err
	}
	var existing, bounded []Partition
	for _, s := range p.steps {
		if now.has(s.Partition) {
			existing = append(existing, s.Partition)
			if s.New != nil && s.Log != nil {
				bounded = append(bounded, s.Partition)
			}
		}
	}
	e.addLogs(ctx, now, bounded)
	var err error
	if now.group, err = e.group(ctx, p.found.name, existing); err != nil {
		return err
	}
	return now.check(p)
}

func (e *Engine) record(ctx context.Context, p *Plan) (*journal.Entry, error) {
	host, _ := os.Hostname() // A host without a name is no reason to stop.
	entry := &journal.Entry{
		Time: e.Now().UTC(), User: cmp.Or(e.User, systemUser()), Host: host,
		ClusterID: p.clusterID, Group: verbatim.String(p.found.name), GroupExisted: p.found.exists,
		Action: p.action, Summary: p.summary, Undoes: p.undoes, Status: journal.Unknown,
	}
	for _, s := range p.steps {
		entry.Partitions = append(entry.Partitions, journal.Partition{
			Topic: s.Topic, TopicID: s.TopicID, Partition: s.ID,
			Old: toJournal(s.Old), New: toJournal(s.New), Status: journal.Unknown,
		})
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	return entry, e.Journal.Append(ctx, entry)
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

func systemUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return fmt.Sprintf("uid %d", os.Getuid())
}
