package consumer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Consumer reads topics, alone or as a member of a group. One goroutine at a
// time may be in Poll or Run; the other methods may be called from any.
type Consumer struct {
	cfg     Config
	rule    resetRule
	options []kgo.Opt
	traffic *traffic
	name    string
	born    time.Time

	ctx        context.Context // ends during Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	committing chan struct{} // holds a token while a commit is in flight
	closed     chan struct{}
	closeErr   error // set before closed is closed

	mu          sync.Mutex
	changed     chan struct{} // closed by notify; nil while nobody waits
	session     *session
	partitions  map[TopicPartition]*partition
	ready       fifo[*partition] // those with something to deliver, in turn
	notices     fifo[notice]     // delivered before any record
	lost        []*partition     // lost, but OnLost has not run yet
	run         *runner
	app         watchdog
	rebalances  rebalances
	received    volume
	statsDue    bool
	statsAtCall uint64 // app.calls when statistics were last delivered
	started     bool
	polling     bool
	closing     bool
}

// New returns a consumer that joins its group on the first Poll or Run.
//
// The options are franz-go's, for connecting and fetching. Unless they say
// otherwise, the isolation level is read_committed. Options for groups, topics
// and start offsets are refused, because cfg holds those.
func New(cfg Config, options ...kgo.Opt) (*Consumer, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	c := &Consumer{
		cfg:        cfg.withDefaults(),
		options:    slices.Clone(options),
		born:       time.Now(),
		committing: make(chan struct{}, 1),
		closed:     make(chan struct{}),
		partitions: make(map[TopicPartition]*partition),
	}
	var err error
	if c.rule, err = c.cfg.OffsetReset.rule(); err != nil {
		return nil, err
	}
	c.traffic = newTraffic(c.warn)
	if c.session, err = newSession(c); err != nil {
		return nil, err
	}
	c.name = instanceName(c.session.clientID())
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Poll waits for the next record or other event, and runs the assignment
// callbacks that fall due.
//
// An error is either ctx's, [ErrClosed], or something that will not mend
// itself, such as a missing permission or [ErrNoOffset]. Only ErrClosed is
// final: after the others you may Poll again, and other partitions go on.
func (c *Consumer) Poll(ctx context.Context) (Event, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.polling || c.run != nil {
		return nil, errBusy
	}
	return c.next(ctx)
}

// Store notes that r, and every record before it in its partition, is finished,
// so that the next commit moves past it. Storing an older record after a newer
// one does nothing. If the partition has been given up or moved by Seek since
// r was read, the error is [ErrStaleRecord].
func (c *Consumer) Store(r *Record) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch b := r.batch; {
	case c.cfg.AutoStore:
		return errAutoStore
	case c.run != nil:
		return errRunStores
	case b == nil || b.part.owner != c || b.lease != b.part.lease:
		return &PartitionError{r.TopicPartition(), r.Offset, ErrStaleRecord}
	}
	r.batch.part.store(r)
	return nil
}

// Seek makes offset, [Beginning] or [End] the next place to be read in an
// assigned partition. It commits nothing, but the records that are stored
// after it can move the commit back. If offset turns out not to be in the log,
// OffsetReset applies.
func (c *Consumer) Seek(tp TopicPartition, offset int64) error {
	if offset < Beginning {
		return fmt.Errorf("%v: cannot seek to offset %d", tp, offset)
	}
	return c.update([]TopicPartition{tp}, func(p *partition) { p.seek(offset) })
}

// Pause stops the delivery and fetching of assigned partitions, until Resume
// or until they are revoked. Go on calling Poll meanwhile.
func (c *Consumer) Pause(partitions ...TopicPartition) error {
	return c.update(partitions, func(p *partition) { p.paused = true })
}

// Resume undoes Pause.
func (c *Consumer) Resume(partitions ...TopicPartition) error {
	return c.update(partitions, func(p *partition) {
		p.paused = false
		p.offer()
	})
}

// Assignment returns the partitions that the consumer holds, in order.
func (c *Consumer) Assignment() []TopicPartition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return names(c.held())
}

// update changes all the named partitions, or none if one is not assigned.
func (c *Consumer) update(partitions []TopicPartition, change func(*partition)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, tp := range partitions {
		if p := c.partitions[tp]; p == nil || p.released {
			return &PartitionError{tp, NoOffset, ErrNotAssigned}
		}
	}
	for _, tp := range partitions {
		change(c.partitions[tp])
	}
	c.session.requestFetchUpdate()
	c.notify()
	return nil
}

// held returns the partitions that the application knows it has.
func (c *Consumer) held() []*partition {
	return slices.DeleteFunc(c.all(), func(p *partition) bool { return !p.announced || p.released })
}

func (c *Consumer) all() []*partition { return slices.Collect(maps.Values(c.partitions)) }

func names(partitions []*partition) []TopicPartition {
	var out []TopicPartition
	for _, p := range partitions {
		out = append(out, p.TopicPartition)
	}
	slices.SortFunc(out, comparePartitions)
	return out
}
