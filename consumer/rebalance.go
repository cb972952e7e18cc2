package consumer

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// rebalances is the history of the assignment, for statistics.
type rebalances struct {
	count  int
	last   time.Time
	reason string
}

func (r *rebalances) note(reason string) { *r = rebalances{r.count + 1, time.Now(), reason} }

// onAssigned is called after every rebalance, with the partitions it added.
func (s *session) onAssigned(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
	s.updatingFetch.Lock()
	defer s.updatingFetch.Unlock()
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.ended() {
		return
	}
	id, _ := client.GroupMetadata()
	s.setMember(id)
	var added []*partition
	for topic, partitions := range assigned {
		for _, partition := range partitions {
			if tp := (TopicPartition{topic, partition}); c.partitions[tp] == nil {
				c.partitions[tp] = newPartition(c, tp)
				added = append(added, c.partitions[tp])
			}
		}
	}
	if len(added) == 0 {
		return
	}
	c.rebalances.note("partitions assigned")
	c.post(notice{step: func(ctx context.Context) { c.announce(ctx, added) }})
	s.requestFetchUpdate()
	if c.cfg.Group == "" {
		for _, p := range added {
			p.locate(byPolicy)
		}
	}
}

func (s *session) setMember(id string) {
	if id != s.memberID {
		s.memberID, s.memberSince = id, time.Now()
	}
}

// onCommitsFetched learns where the group left off in new partitions.
func (s *session) onCommitsFetched(_ context.Context, starts map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	for topic, partitions := range starts {
		for partition, start := range partitions {
			if p := s.c.partitions[TopicPartition{topic, partition}]; p != nil && !s.ended() {
				p.resume(start)
			}
		}
	}
	s.requestFetchUpdate()
	return starts, nil
}

func (p *partition) resume(start kgo.Offset) {
	if start != unplaced {
		p.committed = start.EpochOffset()
	}
	switch {
	case p.phase == fetching:
		p.moveTo(p.fetched) // a seek came first, and start must not undo it
	case p.phase != awaitingCommit:
	case start == unplaced:
		p.locate(byPolicy)
	default:
		p.moveTo(p.committed.Offset)
		p.phase = fetching // franz-go knows, and checks the commit's leader epoch
	}
}

// onRevoked holds up the rebalance until the application has come back from
// the record it is on, and what it stored is committed.
func (s *session) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	going := slices.DeleteFunc(c.all(), func(p *partition) bool { return !slices.Contains(revoked[p.Topic], p.Partition) })
	if len(going) == 0 || s.ended() {
		return
	}
	released := false
	c.post(notice{step: func(ctx context.Context) {
		// Close commits these with the rest, and wants to know how that went.
		if !c.closing {
			defer func() { released = true }()
			c.revoke(ctx, going)
		}
	}})
	if !c.waitFor(s.ctx, func() bool { return released }) {
		return
	}
	if c.autoCommits() {
		var err error
		c.unlocked(func() { err = s.commit(s.ctx) })
		if err != nil && !s.ended() {
			c.post(notice{event: &Warning{err}, unsaved: slices.ContainsFunc(going, (*partition).uncommitted)})
		}
	}
	if !s.ended() {
		c.drop(going, "partitions revoked")
	}
}

// onLost ignores which partitions franz-go names: all have gone, and under the
// consumer protocol its list can lack those that it was about to revoke.
func (s *session) onLost(context.Context, *kgo.Client, map[string][]int32) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if !s.ended() {
		s.setMember("")
		s.c.loseAll()
	}
}

// loseAll needs c.mu, as do the methods below.
func (c *Consumer) loseAll() {
	if len(c.partitions) == 0 {
		return
	}
	lost := c.held()
	if unsaved := commitFailure(c.all(), ErrNotAssigned); unsaved != nil && c.autoCommits() {
		c.post(notice{event: &Warning{unsaved}, unsaved: true})
	}
	c.drop(c.all(), "partitions lost")
	c.lost = append(c.lost, lost...)
	c.post(notice{step: func(ctx context.Context) {
		c.lost = c.lost[len(lost):]
		c.call(ctx, c.cfg.OnLost, lost)
	}})
}

// announce tells the application of new partitions, and then lets their
// records through.
func (c *Consumer) announce(ctx context.Context, added []*partition) {
	added = stillHeld(added)
	if c.closing {
		return
	}
	for _, p := range added {
		p.announced, p.draining = true, true
	}
	defer func() {
		for _, p := range added {
			p.draining = false
			p.offer()
		}
		c.notify()
	}()
	c.call(ctx, c.cfg.OnAssigned, added)
}

// revoke lets Run's handlers finish, then gives the application its last
// chance to store and commit.
func (c *Consumer) revoke(ctx context.Context, going []*partition) {
	for _, p := range going {
		p.draining = true
	}
	defer func() {
		for _, p := range going {
			p.release()
		}
		c.notify()
	}()
	c.notify()
	c.waitFor(ctx, func() bool {
		return !slices.ContainsFunc(going, func(p *partition) bool { return !p.released && p.window.tasks.len() > 0 })
	})
	c.call(ctx, c.cfg.OnRevoked, stillHeld(going))
}

func (c *Consumer) call(ctx context.Context, callback func(context.Context, *Consumer, []TopicPartition), partitions []*partition) {
	if callback != nil && len(partitions) > 0 {
		named := names(partitions)
		c.unlocked(func() { callback(ctx, c, named) })
	}
}

func stillHeld(partitions []*partition) []*partition {
	return slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return p.released })
}

// release ends the application's use of the partition. What it stored can
// still be committed.
func (p *partition) release() {
	p.released = true
	p.dropQueue()
	p.window.cancelHandlers()
}

func (c *Consumer) drop(partitions []*partition, reason string) {
	for _, p := range partitions {
		p.release()
		delete(c.partitions, p.TopicPartition)
	}
	c.rebalances.note(reason)
	wake(c.session.fetcher)
	c.notify()
}
