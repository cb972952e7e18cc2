package groupcoord

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group"
	"example.com/tidemark/broker/internal/group/grouptest"
)

// memoryLog is a Log whose disk a test can fill or stall.
type memoryLog struct {
	mu      sync.Mutex
	entries map[int32][]Entry
	failure error
	synced  func() error // what appends wait for
}

var errDiskFull = errors.New("no space left on device")

func (l *memoryLog) add(partition int32, entries ...Entry) (int64, func() error, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil {
		return 0, nil, l.failure
	}
	first := int64(len(l.entries[partition]))
	for i, e := range entries {
		e.Offset = first + int64(i)
		l.entries[partition] = append(l.entries[partition], e)
	}
	return first, l.synced, nil
}

func (l *memoryLog) Append(partition int32, txn *Txn, records []Record) (int64, func() error, error) {
	entries := make([]Entry, len(records))
	for i, r := range records {
		entries[i] = Entry{Record: r, Txn: txn}
	}
	return l.add(partition, entries...)
}

func (l *memoryLog) AppendMarker(partition int32, txn Txn, committed bool) (func() error, error) {
	_, wait, err := l.add(partition, Entry{Txn: &txn, Marker: true, Committed: committed})
	return wait, err
}

func (l *memoryLog) Replay(partition int32, each func(Entry) error) error {
	for _, e := range l.entries[partition] {
		if err := each(e); err != nil {
			return err
		}
	}
	return nil
}

func (l *memoryLog) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = err
}

// stall holds up the sync of every later append, until resume gives its outcome.
func (l *memoryLog) stall() (resume func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	outcome := make(chan error, 1)
	l.synced = func() error {
		err := <-outcome
		outcome <- err
		return err
	}
	return func(err error) { outcome <- err }
}

// fixture is a coordinator with one partition, and a topic "orders" with 12.
type fixture struct {
	*Coordinator
	tb     testing.TB
	config Config
	disk   *memoryLog
	topics *grouptest.Topics
}

func newFixture(tb testing.TB, adjust ...func(*Config)) *fixture {
	f := &fixture{tb: tb, disk: &memoryLog{entries: map[int32][]Entry{}, synced: func() error { return nil }}, topics: &grouptest.Topics{}}
	f.topics.Set("orders", 12)
	f.config = Config{Settings: DefaultSettings(), Log: f.disk, Topics: f.topics, Now: time.Now}
	f.config.Settings.OffsetsPartitions = 1
	for _, change := range adjust {
		change(&f.config)
	}
	f.restart()
	tb.Cleanup(func() { f.Close() })
	return f
}

func (f *fixture) restart() {
	f.tb.Helper()
	if f.Coordinator != nil {
		f.Close()
	}
	c, err := Open(f.config)
	if err != nil {
		f.tb.Fatal(err)
	}
	f.Coordinator = c
}

func commitRequest(id string, partitions int32, offset int64) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Version, req.Group, req.Topics = 9, id, []kmsg.OffsetCommitRequestTopic{{Topic: "orders"}}
	for p := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: offset})
	}
	return req
}

func (f *fixture) commit(id string, offset int64) int16 {
	return f.OffsetCommit(f.tb.Context(), Client{}, commitRequest(id, 1, offset)).Topics[0].Partitions[0].ErrorCode
}

func (f *fixture) commitInTxn(id string, producer, offset int64) int16 {
	return f.TxnOffsetCommit(f.tb.Context(), Client{}, &kmsg.TxnOffsetCommitRequest{
		Version: 3, Group: id, ProducerID: producer, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (f *fixture) fetch(id string) kmsg.OffsetFetchResponseTopicPartition {
	return f.OffsetFetch(f.tb.Context(), Client{}, &kmsg.OffsetFetchRequest{
		Version: 1, Group: id, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0}}},
	}).Topics[0].Partitions[0]
}

func (f *fixture) deleteGroup(id string) int16 {
	return f.DeleteGroups(f.tb.Context(), Client{}, &kmsg.DeleteGroupsRequest{Groups: []string{id}}).Groups[0].ErrorCode
}

func (f *fixture) state(id string) string {
	return f.DescribeGroups(f.tb.Context(), Client{}, &kmsg.DescribeGroupsRequest{Groups: []string{id}}).Groups[0].State
}

func joinRequest(id string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: id, SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 30_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
	}
}

func (f *fixture) join(id string) *kmsg.JoinGroupResponse {
	return f.JoinGroup(f.tb.Context(), Client{}, joinRequest(id))
}

func (f *fixture) sync(id string, joined *kmsg.JoinGroupResponse) int16 {
	return f.SyncGroup(f.tb.Context(), Client{}, &kmsg.SyncGroupRequest{Group: id, MemberID: joined.MemberID, Generation: joined.Generation}).ErrorCode
}

func wantCode(tb testing.TB, got int16, want *kerr.Error) {
	tb.Helper()
	if got != group.Code(want) {
		tb.Fatalf("got error %v, want %v", kerr.ErrorForCode(got), want)
	}
}

func wantEqual[T comparable](tb testing.TB, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("got %v, want %v", got, want)
	}
}

func inBackground[T any](call func() T) chan T {
	result := make(chan T, 1)
	go func() { result <- call() }()
	return result
}
