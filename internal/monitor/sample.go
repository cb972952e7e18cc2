package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/text"
)

// mostUnsaved bounds the events that wait for a disk that cannot be written.
const mostUnsaved = 10_000

// sampler is the part of a Monitor that only its loop touches.
type sampler struct {
	cluster   *cluster.Cluster // nil while blind
	collector *collect.Collector
	tracker   *tracker
	unsaved   []history.Event
	// historyFailure is the first of a run. A damaged file can stay locked, which hides the cause from later tries.
	historyFailure error
}

// historyError is a failure that another sample would not mend.
type historyError struct{ error }

// sample publishes one snapshot, unless ctx ends first.
func (m *Monitor) sample(parent context.Context) error {
	ctx, cancel := context.WithTimeoutCause(parent, m.opts.Timeout, fmt.Errorf("not read within --timeout %s", m.opts.Timeout))
	defer cancel()
	started, previous := time.Now(), m.Snapshot()
	s := &Snapshot{Seq: m.begun.Add(1), At: m.opts.Now(), ReadAt: previous.ReadAt, Filtered: m.opts.filters(), superseded: make(chan struct{})}

	reading, err := m.read(ctx, s)
	s.commitsReadAt = m.opts.Now()
	if fatal, ok := errors.AsType[historyError](err); ok {
		return fatal.error
	}
	select {
	case <-parent.Done():
		return nil // what was cut short says nothing about the cluster
	default:
	}
	if err != nil {
		m.disconnect() // a new client explains a failure best, and has no stale addresses
		s.Problem, s.Errors, s.Brokers = err.Error(), []string{"cannot read the cluster: " + err.Error()}, nil
		reading = m.tracker.blindReading(s.At, err)
	} else {
		s.Reachable, s.ReadAt, s.Complete, s.MayLackGroups = true, s.At, len(reading.Gaps) == 0, reading.MayLackGroups
		s.Errors = slices.Concat(reading.Gaps, reading.Notes, s.Errors)
	}
	log := &eventLog{at: s.At, reading: reading, seenAt: m.seenAt, explain: explainBy(func() []journal.Entry { return m.readJournal(parent, s) })}
	m.save(s, m.tracker.enter(s, log), reading)
	s.Errors, s.Took = append([]string{}, s.Errors...), time.Since(started)
	m.current.Store(s)
	close(previous.superseded)
	return nil
}

func (m *Monitor) read(ctx context.Context, s *Snapshot) (reading *lag.Reading, err error) {
	if m.cluster == nil {
		if m.cluster, err = m.opts.Connect(ctx); err != nil {
			return nil, err
		}
	}
	metadata, err := m.cluster.Metadata(ctx)
	if err != nil {
		return nil, err
	}
	if store := m.store.Load(); store == nil || store.ClusterID() != metadata.ClusterID {
		if store, err = m.dir.Open(metadata.ClusterID); err == nil {
			err = m.adopt(store)
		}
		if err != nil && m.opts.Neighbours != nil {
			m.historyFailure = cmp.Or(m.historyFailure, err)
			return nil, m.historyFailure
		} else if err != nil {
			return nil, historyError{err}
		}
		m.historyFailure = nil
	}
	s.Brokers = metadata.Brokers
	if reading, err = m.collector.Collect(ctx, m.cluster, m.tracker.toAskFor()); err == nil && m.opts.AllPartitions {
		m.readPartitions(ctx, s)
	}
	return reading, err
}

// adopt starts afresh from a cluster's history, which may be nil.
func (m *Monitor) adopt(store *history.Store) error {
	var states []history.State
	if store != nil {
		var err error
		if states, err = store.States(); err != nil {
			return errors.Join(err, store.Close())
		}
	}
	if old := m.store.Swap(store); old != nil {
		old.Close()
	}
	m.tracker, m.unsaved = newTracker(&m.opts, states), nil
	m.restoreSparks()
	m.collector = &collect.Collector{Budget: collect.DefaultBudget, PickGroup: m.opts.picksGroup, MaxTimeLag: m.opts.MaxTimeLag, Now: m.opts.Now}
	m.collector.PicksSome = !m.opts.Groups.All() || m.opts.Shard != pattern.Shard{}
	if !m.opts.Topics.All() {
		m.collector.PickTopic = m.opts.Topics.Picks
	}
	return nil
}

func (m *Monitor) restoreSparks() {
	now := m.opts.Now()
	for name, t := range m.tracker.groups {
		points, _ := m.Series(name, now.Add(-sparkLength*m.opts.Interval), now, math.MaxInt) // without them, it starts empty
		for _, p := range points {
			t.addSpark(p.TimeLag)
		}
	}
}

func (m *Monitor) disconnect() {
	if m.cluster != nil {
		m.cluster.Client().Close()
		m.cluster = nil
	}
}

// save lets the monitor go on when the disk is full, and tries again next time.
func (m *Monitor) save(s *Snapshot, sample history.Sample, reading *lag.Reading) {
	store := m.store.Load()
	if store == nil {
		return
	}
	s.ClusterID = store.ClusterID()
	leftOut, err := m.record(s, store, sample, reading)
	s.Recorded = store.Commits.Reach()
	s.Errors = append(s.Errors, s.Recorded.Damage...)
	if leftOut > 0 {
		s.Errors = append(s.Errors, "--history-size has no room for the state of "+text.Plural(leftOut, "group")+", whose events a restart may miss")
	}
	if err != nil {
		s.Unsaved, s.Errors = true, append(s.Errors, "cannot write the history: "+err.Error())
	}
}

// readJournal has a time limit of its own, as the sample may have used up its one.
func (m *Monitor) readJournal(ctx context.Context, s *Snapshot) []journal.Entry {
	if m.opts.Journal == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, m.opts.Timeout)
	defer cancel()
	entries, err := m.opts.Journal(ctx, m.cluster)
	if err != nil {
		s.Errors = append(s.Errors, "cannot read the journal, which may explain a jump: "+err.Error())
	}
	return entries
}

// readPartitions reads the chosen topics, whoever reads them.
func (m *Monitor) readPartitions(ctx context.Context, s *Snapshot) {
	topics, err := m.cluster.DescribeTopics(ctx)
	if err != nil {
		s.Errors = append(s.Errors, "cannot list the topics: "+err.Error())
		return
	}
	var led []cluster.Partition
	for _, t := range topics {
		if !m.opts.Topics.Picks(*t.Topic) || !m.opts.Shard.Picks(*t.Topic) {
			continue
		}
		for _, p := range t.Partitions {
			id := cluster.Partition{Topic: *t.Topic, ID: p.Partition}
			s.Partitions = append(s.Partitions, Partition{Partition: id, Leader: p.Leader, Replicas: p.Replicas, InSync: p.ISR})
			if p.Leader >= 0 {
				led = append(led, id)
			}
		}
	}
	slices.SortFunc(s.Partitions, func(a, b Partition) int { return a.Compare(b.Partition) })
	bounds := m.cluster.Bounds(ctx, led)
	for i := range s.Partitions {
		if b, ok := bounds[s.Partitions[i].Partition]; ok && b.Err == nil {
			s.Partitions[i].Bounds = &b.Value
		}
	}
}
