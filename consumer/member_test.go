package consumer_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
	"example.com/tidemark/internal/cabletest"
)

// never is an interval that does not pass during a test.
const never = time.Hour

// member is a consumer under test.
type member struct {
	*consumer.Consumer
	t     testing.TB
	cable *cabletest.Cable
}

// join returns a member of the group. Unless cfg says otherwise, it commits
// only on revocation and on Close.
func (c *cluster) join(cfg consumer.Config, options ...kgo.Opt) *member {
	c.t.Helper()
	cfg.Group, cfg.Protocol = group, c.protocol
	cfg.AutoCommitInterval = cmp.Or(cfg.AutoCommitInterval, never)
	if c.protocol == consumer.ClassicProtocol {
		cfg.HeartbeatInterval = heartbeat
	}
	return c.open(cfg, options...)
}

// open returns a consumer of the topic, which is closed when the test ends.
func (c *cluster) open(cfg consumer.Config, options ...kgo.Opt) *member {
	c.t.Helper()
	m := &member{t: c.t, cable: new(cabletest.Cable)}
	if cfg.Topics == nil {
		cfg.Topics = []string{topic}
	}
	quick := []kgo.Opt{
		kgo.SeedBrokers(c.addrs...), kgo.Dialer(m.cable.Dial), kgo.FetchMaxWait(50 * time.Millisecond),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
	}
	var err error
	m.Consumer, err = consumer.New(cfg, append(quick, options...)...)
	check(c.t, err)
	c.t.Cleanup(m.kill)
	return m
}

func (m *member) close() {
	m.t.Helper()
	check(m.t, m.Close(patient(m.t)))
}

// kill ends the consumer with no commit and no goodbye.
func (m *member) kill() {
	m.cable.Cut()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = m.Close(ctx) // it fails, as it is meant to
}

// await polls until there is an event that match accepts, if it is given.
// Passing over a record or an EOF fails the test.
func await[T consumer.Event](m *member, match ...func(T) bool) T {
	m.t.Helper()
	ctx := patient(m.t)
	for {
		event, err := m.Poll(ctx)
		if err != nil {
			m.t.Fatalf("waiting for a %T: %v", *new(T), err)
		}
		if e, ok := event.(T); ok && (match == nil || match[0](e)) {
			return e
		}
		m.refuseData(event)
	}
}

func (m *member) refuseData(event consumer.Event) {
	m.t.Helper()
	switch e := event.(type) {
	case *consumer.Record:
		m.t.Fatalf("unexpected record at %v offset %d", e.TopicPartition(), e.Offset)
	case *consumer.EOF:
		m.t.Fatalf("unexpected EOF: %v", e)
	}
}

func (m *member) awaitWarning(cause error) {
	m.t.Helper()
	await(m, func(w *consumer.Warning) bool { return errors.Is(w.Err, cause) })
}

func (m *member) awaitError() error {
	m.t.Helper()
	ctx := patient(m.t)
	for {
		event, err := m.Poll(ctx)
		if err != nil {
			return err
		}
		m.refuseData(event)
	}
}

// awaitStats polls until the statistics of partition 0 satisfy match.
func (m *member) awaitStats(match func(consumer.PartitionStats) bool) consumer.PartitionStats {
	m.t.Helper()
	return await(m, func(s *consumer.Stats) bool {
		p, ok := s.Topics[topic].Partitions[0]
		return ok && match(p)
	}).Topics[topic].Partitions[0]
}

// read returns the next records, which must have these offsets.
func (m *member) read(offsets ...int64) []*consumer.Record {
	m.t.Helper()
	var records []*consumer.Record
	for _, want := range offsets {
		r := await[*consumer.Record](m)
		if r.Offset != want {
			m.t.Fatalf("read offset %d, want %d", r.Offset, want)
		}
		records = append(records, r)
	}
	return records
}

func (m *member) wantEOF(offset int64) {
	m.t.Helper()
	if eof := await[*consumer.EOF](m); eof.Offset != offset {
		m.t.Fatalf("EOF at %d, want %d", eof.Offset, offset)
	}
}

// step polls briefly, and returns nil if nothing came.
func (m *member) step() consumer.Event {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Millisecond)
	defer cancel()
	event, err := m.Poll(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		check(m.t, err)
	}
	return event
}

// settle polls the members, ignoring what comes, until each holds its share.
func settle(share int, members ...*member) {
	t := members[0].t
	t.Helper()
	eventually(t, fmt.Sprintf("%d partitions each", share), func() bool {
		for _, m := range members {
			m.step()
		}
		return !slices.ContainsFunc(members, func(m *member) bool { return len(m.Assignment()) != share })
	})
}

// run starts Run, and returns what it will return.
func (m *member) run(ctx context.Context, handler func(context.Context, *consumer.Record) error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- m.Run(ctx, handler) }()
	return result
}

func ignoreEvents(consumer.Event) {}

// awaitClosing is for a handler. It returns once Close has begun.
func (m *member) awaitClosing() {
	for !errors.Is(m.Run(context.Background(), nil), consumer.ErrClosed) {
		time.Sleep(time.Millisecond)
	}
}
