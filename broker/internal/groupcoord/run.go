package groupcoord

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group"
	"example.com/tidemark/broker/internal/group/record"
)

// operation is a step of a group's state machine.
type operation func(g *group.Group, now time.Time) group.Change

// run applies op to a group, and returns once all that op saw or wrote is durable.
func (c *Coordinator) run(id string, txn *Txn, op operation) *kerr.Error {
	durable, err := c.start(id, txn, op)
	if err != nil {
		return err
	}
	return refusal(durable.wait())
}

// start is run without the wait.
func (c *Coordinator) start(id string, txn *Txn, op operation) (durability, *kerr.Error) {
	s := c.shards[c.PartitionFor(id)]
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case c.isClosed():
		return nil, refusal(errClosed)
	case len(id) > record.MaxString:
		return nil, kerr.InvalidGroupID
	}
	e, now := s.entry(id), c.now()
	err := s.commit(e, op(e.Group, now), txn, now)
	if fenced, ok := errors.AsType[*kerr.Error](err); ok && txn != nil && !fenced.Retriable {
		return nil, fenced
	}
	return e.durable, refusal(err)
}

// refusal is what a client is told of err. For trouble with the disk, Kafka sends
// it to look for the coordinator again, which every client retries.
func refusal(err error) *kerr.Error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errTooManyGroups):
		return kerr.PolicyViolation
	case errors.Is(err, record.ErrTooLong):
		return kerr.InvalidRequest
	}
	return kerr.NotCoordinator
}

// answer is a reply, and what must be durable before it is sent.
type answer struct {
	response kmsg.Response
	durable  durability
}

// await runs an operation whose answer may come from a later one, and waits for that.
func (c *Coordinator) await(ctx context.Context, id string, op func(*group.Group, time.Time, group.Ticket) group.Change) (kmsg.Response, *kerr.Error) {
	s := c.shards[c.PartitionFor(id)]
	answers := make(chan answer, 1)
	var ticket group.Ticket
	_, err := c.start(id, nil, func(g *group.Group, now time.Time) group.Change {
		s.lastTicket++
		ticket = s.lastTicket
		s.parked[ticket] = answers
		return op(g, now, ticket)
	})
	if err == nil {
		select {
		case a := <-answers:
			return a.response, refusal(a.durable.wait())
		case <-ctx.Done(): // the member stays until its session ends, as on Kafka
		case <-c.closed:
		}
		err = kerr.NotCoordinator
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.parked, ticket)
	return nil, err
}

func (s *shard) deliver(answers []group.Answer, durable durability) {
	for _, a := range answers {
		if waiter, ok := s.parked[a.Ticket]; ok {
			delete(s.parked, a.Ticket)
			waiter <- answer{a.Response, durable}
		}
	}
}

// runEach is run for several groups, whose writes share their wait for the disk.
// It returns the outcome for each.
func (c *Coordinator) runEach(ids []string, op func(i int, g *group.Group) group.Change) []*kerr.Error {
	errs, waits := make([]*kerr.Error, len(ids)), make([]durability, len(ids))
	for i, id := range ids {
		waits[i], errs[i] = c.start(id, nil, func(g *group.Group, _ time.Time) group.Change { return op(i, g) })
	}
	for i, durable := range waits {
		if errs[i] == nil {
			errs[i] = refusal(durable.wait())
		}
	}
	return errs
}
