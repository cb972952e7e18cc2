// Package monitor samples a cluster in the background, and publishes snapshots
// with the figures and verdicts of `status` and what their history adds. Readers
// of a snapshot never wait for Kafka.
package monitor

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/pattern"
)

// Options say what to watch, and how.
type Options struct {
	// Connect is called at the start, and again for as long as the monitor is blind.
	Connect func(context.Context) (*cluster.Cluster, error)
	// Address names the place where Connect looks. After a restart it finds the
	// history again, even if the cluster is down.
	Address     string
	DataDir     string
	HistorySize int64 // history.DefaultSize if zero
	// Neighbours is shared by the monitors of one process, if it has several. A history that
	// cannot be opened then leaves this monitor blind until it can, and does not stop it.
	Neighbours *history.Claims

	Interval time.Duration // 10 s if zero
	Timeout  time.Duration // for one sample; 30 s if zero
	// MaxTimeLag and Window are as for `status`, and may be zero.
	MaxTimeLag, Window time.Duration
	// Policies, if set, gives the entries that win over them. Its answer may change between samples.
	Policies func() lag.Policies

	Groups, Topics pattern.Filter
	Shard          pattern.Shard
	// AllPartitions fills Snapshot.Partitions.
	AllPartitions bool

	// Journal, if set, reads the changes that Tidemark made on the cluster. A jump that one explains raises no alert.
	Journal func(context.Context, *cluster.Cluster) ([]journal.Entry, error)

	Now func() time.Time // time.Now if nil
}

func (o *Options) picksGroup(name string) bool { return o.Shard.Picks(name) && o.Groups.Picks(name) }

func (o *Options) filters() bool {
	return o.Shard != pattern.Shard{} || !o.Groups.All() || !o.Topics.All()
}

// longestPause is the most time between two samples that leaves no gap in the history.
func (o *Options) longestPause() time.Duration { return 2*o.Interval + o.Timeout }

func (o *Options) rules() lag.Rules {
	rules := lag.Rules{MaxTimeLag: o.MaxTimeLag, Window: o.Window}
	if o.Policies != nil {
		rules.Policies = o.Policies()
	}
	return rules
}

// ErrStopped says that there will be no further snapshot.
var ErrStopped = errors.New("the monitor has stopped")

// Monitor is safe for concurrent use.
type Monitor struct {
	opts    Options
	dir     history.Dir
	current atomic.Pointer[Snapshot]
	store   atomic.Pointer[history.Store] // nil until a cluster is known
	begun   atomic.Uint64                 // the Seq of the latest sample to start
	wake    chan struct{}
	stopped chan struct{}

	sampler // for Run alone
}

// New opens the history, without touching the cluster. Run closes it.
func New(opts Options) (*Monitor, error) {
	opts.Interval, opts.Timeout = cmp.Or(opts.Interval, 10*time.Second), cmp.Or(opts.Timeout, 30*time.Second)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	m := &Monitor{
		opts: opts, wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		dir: history.Dir{Path: opts.DataDir, Address: opts.Address, Size: cmp.Or(opts.HistorySize, history.DefaultSize), Claims: opts.Neighbours},
	}
	store, err := m.dir.OpenLast()
	if err == nil {
		err = m.adopt(store)
	}
	if err != nil && opts.Neighbours != nil {
		m.historyFailure, err = err, m.adopt(nil)
	}
	if err != nil {
		return nil, err
	}
	m.current.Store(&Snapshot{Problem: "the first sample is still being taken", superseded: make(chan struct{})})
	return m, nil
}

// Run samples until ctx ends, and then returns nil. A cluster that cannot be read
// does not stop it, but a history that cannot be opened does, unless it has Neighbours.
func (m *Monitor) Run(ctx context.Context) error {
	defer close(m.stopped)
	defer m.Close()
	for {
		due := time.After(m.opts.Interval)
		if err := m.sample(ctx); err != nil {
			return err
		}
		select {
		case <-due:
		case <-m.wake:
		case <-ctx.Done():
			return nil
		}
	}
}

// Close releases a monitor that is not running.
func (m *Monitor) Close() {
	m.disconnect()
	if store := m.store.Load(); store != nil {
		store.Close()
	}
}

// Snapshot returns the latest snapshot, at once.
func (m *Monitor) Snapshot() *Snapshot { return m.current.Load() }

// Interval is the time from one sample to the next.
func (m *Monitor) Interval() time.Duration { return m.opts.Interval }

// FileFor names a file in the data directory that belongs to this monitor.
func (m *Monitor) FileFor(purpose string) string { return m.dir.FileFor(purpose) }

// Next waits for a snapshot that is newer than the given one.
func (m *Monitor) Next(ctx context.Context, after *Snapshot) (*Snapshot, error) {
	select {
	case <-after.superseded:
		return m.Snapshot(), nil
	case <-m.stopped:
		return nil, ErrStopped
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// SampleNow returns a snapshot that was begun after the call.
func (m *Monitor) SampleNow(ctx context.Context) (s *Snapshot, err error) {
	begun := m.begun.Load()
	select {
	case m.wake <- struct{}{}:
	default:
	}
	for s = m.Snapshot(); err == nil && s.Seq <= begun; {
		s, err = m.Next(ctx, s)
	}
	return s, err
}

// Series returns at most limit of a group's points, oldest first. A point with
// no figures starts a time in which the group was not seen.
func (m *Monitor) Series(group string, from, to time.Time, limit int) ([]history.Point, error) {
	store := m.store.Load()
	if store == nil {
		return []history.Point{}, nil
	}
	return store.Series(history.Query{Group: group, From: from, To: to, Limit: limit, Gap: m.opts.longestPause()})
}
