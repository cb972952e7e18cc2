package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/broker/brokertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func connect(t *testing.T, partitions int) (addr string, l *Link) {
	relay, err := StartRelay(brokertest.Start(t).Addr())
	must(t, err)
	t.Cleanup(func() { relay.Close() })
	l, err = Dial(relay.Addr().String())
	must(t, err)
	t.Cleanup(func() { l.Close() })
	must(t, CreateTopic(l, "orders", partitions, nil))
	return relay.Addr().String(), l
}

func TestReadBackWantsExactlyWhatWasAcknowledged(t *testing.T) {
	addr, l := connect(t, 3)
	topic := NewTopic("orders", Shape{Partitions: 3, RecordBytes: 100, BatchBytes: 400_000})
	_, err := topic.Produce(addr, 2, 10_000_000)
	must(t, errors.Join(err, topic.ReadBack(addr), topic.ReadLast(addr)))
	if size := topic.Bytes(); size < 9_000_000 || size > 10_000_000 {
		t.Errorf("%d bytes were written", size)
	}

	topic.acknowledged[99] = int32(topic.recordsInBatch)
	wantError(t, topic.ReadBack(addr), "were acknowledged")
	delete(topic.acknowledged, 99)
	must(t, Append(l, "orders", 1, NewBatch(1, 1, 0, time.Now())))
	wantError(t, topic.ReadBack(addr), "not those that were sent")
	wantError(t, topic.ReadLast(addr), "does not end with its last batch")
}

func TestAuditFindsEachFault(t *testing.T) {
	sent := NewBatch(2, 10, 0, time.Now())
	stored := func(offset uint64, sequence int32) []byte {
		b := Batch(bytes.Clone(sent))
		binary.BigEndian.PutUint64(b, offset)
		b.stamp(7, sequence)
		return b
	}
	changed := stored(2, 2)
	changed[len(changed)-2]++
	for want, second := range map[string][]byte{"where 2 is next": stored(4, 2), "has sequence 0": stored(2, 0), "not those": changed} {
		a := audit{sent: sent, records: 2, seen: map[int64]int32{}}
		wantError(t, a.take(append(stored(0, 0), second...)), want)
	}
}

func TestGroupChecksItsCommits(t *testing.T) {
	_, l := connect(t, 2)
	g := Group{Name: "billing", Topics: []string{"orders"}, Partitions: 2}
	must(t, errors.Join(g.FindCoordinator(l), g.Join(l), g.Commit(l, 5), g.CheckCommits(l, 5)))
	wantError(t, g.CheckCommits(l, 6), "0 of its 2 partitions")
}
