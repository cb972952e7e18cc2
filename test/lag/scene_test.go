// Package lag_test checks status and the group commands that read against real
// brokers.
package lag_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.Setting("log.cleaner.backoff.ms", "100")) }

// The report's shape is spelt out here, so that a renamed field fails a test.
type report struct {
	Groups []group  `json:"groups"`
	Errors []string `json:"errors"`
}

type figures struct {
	Verdict string   `json:"verdict"`
	Lag     *int64   `json:"lag"`
	Unread  *int64   `json:"unread"`
	Lost    *int64   `json:"lost"`
	TimeLag *float64 `json:"time_lag_seconds"`
}

func (f figures) String() string {
	numbers, _ := json.Marshal([]*int64{f.Lag, f.Unread, f.Lost})
	return f.Verdict + " " + string(numbers)
}

type group struct {
	figures
	Name     string     `json:"group"`
	Type     string     `json:"type"`
	State    string     `json:"state"`
	Reason   string     `json:"reason"`
	ExpireAt *time.Time `json:"offsets_expire_at"`
	Rows     []row      `json:"partitions"`
	Members  []struct {
		ID       string `json:"member_id"`
		ClientID string `json:"client_id"`
	} `json:"members"`
}

type row struct {
	figures
	Topic        string     `json:"topic"`
	Partition    int32      `json:"partition"`
	Committed    *int64     `json:"committed"`
	LogStart     *int64     `json:"log_start"`
	LastStable   *int64     `json:"last_stable"`
	End          *int64     `json:"high_watermark"`
	UnreadExact  bool       `json:"unread_exact"`
	TimeLagExact bool       `json:"time_lag_exact"`
	LossAt       *time.Time `json:"loss_at"`
	MemberID     *string    `json:"member_id"`
	Error        *string    `json:"error"`
}

// scene is a topic, and a group of the same name, that one test has to itself.
type scene struct {
	*testing.T
	clitest.Runner
	cluster *harness.Cluster
	admin   *kadm.Client
	writer  *kgo.Client
	name    string
	// now is the commands' clock, and the moment from which records' ages count.
	now time.Time
}

func newScene(t *testing.T, c *harness.Cluster, partitions int32, settings ...string) *scene {
	t.Helper()
	s := &scene{T: t, cluster: c, admin: c.Admin(t), name: harness.Name(t), now: time.Now().Truncate(time.Second)}
	s.Runner = clitest.Runner{Bootstrap: c.Addr(), Now: func() time.Time { return s.now }}
	s.writer = s.producer()
	c.CreateTopic(t, s.name, partitions, settings...)
	return s
}

// onBoth runs a scenario on Apache Kafka and on the embedded broker.
func onBoth(t *testing.T, partitions int32, settings []string, scenario func(*scene)) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) { scenario(newScene(t, c, partitions, settings...)) })
}

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) producer(opts ...kgo.Opt) *kgo.Client {
	return s.cluster.Client(s.T, append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
}

func (s *scene) transactional(id string) *kgo.Client {
	return s.producer(kgo.TransactionalID(s.name+id), kgo.TransactionTimeout(10*time.Minute))
}

func (s *scene) records(partition int32, n int, age time.Duration) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{
			Topic: s.name, Partition: partition, Key: []byte(strconv.Itoa(i)), Value: []byte("v"), Timestamp: s.now.Add(-age),
		}
	}
	return records
}

func (s *scene) send(client *kgo.Client, records ...*kgo.Record) {
	s.Helper()
	s.check(client.ProduceSync(s.Context(), records...).FirstErr())
}

func (s *scene) produce(partition int32, n int, age time.Duration) {
	s.Helper()
	s.send(s.writer, s.records(partition, n, age)...)
}

// begin opens a transaction on partition 0, and returns the function that ends it.
func (s *scene) begin(n int, age time.Duration) (end func(kgo.TransactionEndTry)) {
	s.Helper()
	client := s.transactional("")
	s.check(client.BeginTransaction())
	s.send(client, s.records(0, n, age)...)
	return func(how kgo.TransactionEndTry) {
		s.check(client.EndTransaction(s.Context(), how))
		harness.Eventually(s.T, "the transaction's marker", func() error {
			stable, err := s.admin.ListCommittedOffsets(s.Context(), s.name)
			high, _ := s.admin.ListEndOffsets(s.Context(), s.name)
			if err != nil || stable[s.name][0].Offset != high[s.name][0].Offset {
				return fmt.Errorf("stable %v, high %v, %w", stable, high, err)
			}
			return nil
		})
	}
}

// commit commits without joining: one offset for each partition from 0.
func (s *scene) commit(group string, offsets ...int64) {
	s.Helper()
	harness.Eventually(s.T, "a commit", func() error { return s.tryCommit(group, offsets...) })
}

func (s *scene) tryCommit(group string, offsets ...int64) error {
	var commits kadm.Offsets
	for partition, offset := range offsets {
		commits.AddOffset(s.name, int32(partition), offset, -1)
	}
	return s.admin.CommitAllOffsets(s.Context(), group, commits)
}

func (s *scene) deleteBefore(partition int32, offset int64) {
	s.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(s.name, partition, offset, -1)
	deleted, err := s.admin.DeleteRecords(s.Context(), offsets)
	s.check(err)
	s.check(deleted.Error())
}

// join adds a member that never commits by itself, and waits for its assignment.
func (s *scene) join(group string, opts ...kgo.Opt) *kgo.Client {
	s.Helper()
	assigned, cancel := context.WithTimeout(s.Context(), harness.Patience)
	defer cancel()
	client := s.cluster.Client(s.T, append([]kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(s.name), kgo.DisableAutoCommit(), kgo.ClientID("worker"),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, got map[string][]int32) {
			if len(got) > 0 {
				cancel()
			}
		}),
	}, opts...)...)
	if <-assigned.Done(); errors.Is(assigned.Err(), context.DeadlineExceeded) {
		s.Fatalf("the member of %s was never given a partition", group)
	}
	return client
}

// commitAs commits on partition 0 as a member.
func (s *scene) commitAs(member *kgo.Client, offset int64) error {
	return member.CommitRecords(s.Context(), &kgo.Record{Topic: s.name, Offset: offset - 1, LeaderEpoch: -1})
}

// report runs a command that must succeed, for its JSON.
func (s *scene) report(args ...string) report {
	s.Helper()
	var r report
	s.OK(s.T, append(args, "-o", "json")...).Decode(s.T, &r)
	return r
}

func (s *scene) describe(name string) group {
	s.Helper()
	return s.report("group", "describe", name).Groups[0]
}

// expect compares figures with "verdict [lag,unread,lost]".
func (s *scene) expect(got fmt.Stringer, want string) {
	s.Helper()
	if got.String() != want {
		doc, _ := json.Marshal(got)
		s.Errorf("got %s, want %s, in %s", got, want, doc)
	}
}

func (s *scene) expectTimeLag(got figures, want time.Duration) {
	s.Helper()
	if got.TimeLag == nil {
		s.Errorf("the time lag is null, want %s", want)
	} else if *got.TimeLag != want.Seconds() {
		s.Errorf("the time lag is %v s, want %s", *got.TimeLag, want)
	}
}

// expectText looks for each phrase in output, however it was wrapped or aligned.
func (s *scene) expectText(output string, phrases ...string) {
	s.Helper()
	flat := strings.Join(strings.Fields(strings.ReplaceAll(output, "\\\n", "")), " ")
	for _, phrase := range phrases {
		if !strings.Contains(flat, phrase) {
			s.Errorf("%q is missing from:\n%s", phrase, output)
		}
	}
}

// keepDoing repeats work until the test ends.
func (s *scene) keepDoing(work func() error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for s.Context().Err() == nil {
			if err := work(); err != nil && s.Context().Err() == nil {
				s.Error(err)
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
	s.Cleanup(func() { <-done })
}
