package change

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"

	"example.com/tidemark/internal/journal"
	"example.com/tidemark/internal/verbatim"
)

// Apply carries out exactly the plan: it checks that the cluster is still as
// planned, syncs the old state to the journal, writes, and reads back.
//
// The error is nil only if every step was written and read back. With no
// result, nothing was written anywhere.
func (e *Engine) Apply(ctx context.Context, p *Plan) (*Result, error) {
	if err := cmp.Or(context.Cause(ctx), p.Refusal()); err != nil {
		return nil, err
	}
	lockCtx, cancel := e.bounded(ctx)
	defer cancel()
	unlock, err := e.Journal.LockGroup(lockCtx, p.Group)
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
	after, readErr := e.group(context.WithoutCancel(ctx), p.Group, p.partitions())
	result, cause := conclude(p, answers, after, readErr)
	result.ID, entry.Status = entry.ID, result.Status
	for i, outcome := range result.Outcomes {
		entry.Partitions[i].Status = outcome.Status
	}
	result.Unrecorded = e.Journal.Update(entry)
	return result, cause
}

// verify reads the group last, to leave it the least time to move unseen.
func (e *Engine) verify(ctx context.Context, p *Plan) error {
	now := newSnapshot()
	if err := e.addTopics(ctx, now, topicsOf(p.partitions())); err != nil {
		return err
	}
	var existing, bounded []Partition
	for _, s := range p.Steps {
		if now.has(s.Partition) {
			existing = append(existing, s.Partition)
			if s.New != nil && s.Log != nil {
				bounded = append(bounded, s.Partition)
			}
		}
	}
	e.addLogs(ctx, now, bounded)
	var err error
	if now.group, err = e.group(ctx, p.Group, existing); err != nil {
		return err
	}
	return now.check(p)
}

func (e *Engine) record(ctx context.Context, p *Plan) (*journal.Entry, error) {
	host, _ := os.Hostname() // A host without a name is no reason to stop.
	entry := &journal.Entry{
		Time: e.Now().UTC(), User: cmp.Or(e.User, systemUser()), Host: host,
		ClusterID: p.ClusterID, Group: verbatim.String(p.Group), GroupExisted: p.GroupExists,
		Action: p.Action, Summary: p.Summary, Undoes: p.Undoes, Status: journal.Unknown,
	}
	for _, s := range p.Steps {
		entry.Partitions = append(entry.Partitions, journal.Partition{
			Topic: s.Topic, TopicID: s.TopicID, Partition: s.ID,
			Old: s.Old, New: s.New, Status: journal.Unknown,
		})
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	return entry, e.Journal.Append(ctx, entry)
}

func systemUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return fmt.Sprintf("uid %d", os.Getuid())
}
