package cluster_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
)

// read returns the offsets that were visited in each partition.
func (f fixture) read(t *testing.T, read cluster.Read) (map[int32][]int64, []cluster.Covered) {
	var mu sync.Mutex
	offsets, also := map[int32][]int64{}, read.Visit
	read.Visit = func(records []*kgo.Record) error {
		mu.Lock()
		defer mu.Unlock()
		for _, r := range records {
			offsets[r.Partition] = append(offsets[r.Partition], r.Offset)
		}
		if also != nil {
			return also(records)
		}
		return nil
	}
	return offsets, f.Read(t.Context(), read)
}

func offsetsFrom(from, until int64) (offsets []int64) {
	for ; from < until; from++ {
		offsets = append(offsets, from)
	}
	return offsets
}

// transact writes two records to partition 0 for each outcome, so that each takes three offsets.
func (f fixture) transact(t *testing.T, outcomes ...kgo.TransactionEndTry) {
	client := f.client(t, kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, outcome := range outcomes {
		err := errors.Join(client.BeginTransaction(),
			client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}, &kgo.Record{Topic: "orders"}).FirstErr(),
			client.EndTransaction(t.Context(), outcome))
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestReadKeepsOrderWhileALeaderMoves(t *testing.T) {
	f := start(t)
	for id := range int32(3) {
		f.produce(t, id, 30, 300_000)
	}
	ranges := []cluster.Range{{Partition: orders(0), Until: 30}, {Partition: orders(1), From: 7, Until: 29}, {Partition: orders(2), From: 4, Until: 4}}
	missing := cluster.Range{Partition: orders(9), Until: 1}
	move := sync.OnceValue(func() error { return f.fake.MoveTopicPartition("orders", 0, (f.fake.LeaderFor("orders", 0)+1)%3) })
	offsets, covered := f.read(t, cluster.Read{Ranges: append(ranges, missing), Parallel: true, Visit: func([]*kgo.Record) error { return move() }})
	for i, r := range ranges {
		if got := covered[i]; got.Err != nil || got.Next != r.Until || got.Records != r.Until-r.From || !slices.Equal(offsets[r.Partition.ID], offsetsFrom(r.From, r.Until)) {
			t.Errorf("covered %+v, and visited %v", got, offsets[r.Partition.ID])
		}
	}
	if !errors.Is(covered[3].Err, kerr.UnknownTopicOrPartition) {
		t.Errorf("covered %+v of a missing partition", covered[3])
	}
}

func TestReadLeavesOutAbortedRecords(t *testing.T) {
	f := start(t)
	f.transact(t, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort)
	for _, test := range []struct {
		from, until int64
		uncommitted bool
		want        []int64
	}{
		{0, 15, false, []int64{3, 4, 9, 10}}, {1, 10, false, []int64{3, 4, 9}}, {2, 15, false, []int64{3, 4, 9, 10}},
		{4, 15, false, []int64{4, 9, 10}}, {11, 15, false, nil}, {7, 15, true, []int64{7, 9, 10, 12, 13}},
	} {
		offsets, covered := f.read(t, cluster.Read{Ranges: []cluster.Range{{Partition: orders(0), From: test.from, Until: test.until}}, Uncommitted: test.uncommitted})
		if !slices.Equal(offsets[0], test.want) || covered[0].Err != nil || covered[0].Next != test.until {
			t.Errorf("%+v: visited %v, and covered %+v", test, offsets[0], covered[0])
		}
	}
}

func TestReadSaysWhereItStopped(t *testing.T) {
	f := start(t)
	f.produce(t, 0, 20, 1000)
	all := []cluster.Range{{Partition: orders(0), Until: 20}}
	if _, covered := f.read(t, cluster.Read{Ranges: all, Budget: 4500}); covered[0].Next != 5 || !errors.Is(covered[0].Err, cluster.ErrBudget) {
		t.Errorf("within a budget, covered %+v", covered[0])
	}
	if err := f.fake.DeleteRecords("orders", 0, 8); err != nil {
		t.Fatal(err)
	}
	if _, covered := f.read(t, cluster.Read{Ranges: all}); covered[0].Next != 0 || !errors.Is(covered[0].Err, kerr.OffsetOutOfRange) {
		t.Errorf("covered %+v of deleted records", covered[0])
	}
	if offsets, covered := f.read(t, cluster.Read{Ranges: all, SkipDeleted: true}); covered[0].Deleted != 8 || covered[0].Err != nil || !slices.Equal(offsets[0], offsetsFrom(8, 20)) {
		t.Errorf("past deleted records, visited %v and covered %+v", offsets[0], covered[0])
	}
}

func TestSelect(t *testing.T) {
	f := start(t)
	f.transact(t, kgo.TryCommit, kgo.TryCommit, kgo.TryAbort, kgo.TryAbort, kgo.TryCommit)
	f.produce(t, 1, 10, 1)
	if err := f.fake.DeleteRecords("orders", 1, 2); err != nil {
		t.Fatal(err)
	}
	at := func(offset int64) cluster.Edge { return cluster.Edge{Offset: &offset} }
	second := func(n time.Duration) cluster.Edge { return cluster.Edge{Time: epoch.Add(n * time.Second)} }
	for _, test := range []struct {
		partition int32
		cluster.Selection
		from, until int64
		notes       string
	}{
		{1, cluster.Selection{}, 2, 10, ""},
		{1, cluster.Selection{From: at(0), Until: at(50)}, 2, 10, "offsets 0 to 1 have been deleted; the log ends at offset 10"},
		{1, cluster.Selection{From: at(50)}, 10, 10, "the log ends at offset 10"},
		{1, cluster.Selection{Until: at(1)}, 2, 2, "all before offset 2 has been deleted"},
		{1, cluster.Selection{From: second(4), Until: second(7)}, 4, 7, ""},
		{1, cluster.Selection{From: second(100)}, 10, 10, ""},
		{1, cluster.Selection{Until: cluster.Edge{Offsets: map[int32]int64{1: 6}}, Tail: 3}, 3, 6, ""},
		{0, cluster.Selection{Tail: 1}, 13, 15, ""},
		{0, cluster.Selection{Tail: 3}, 4, 15, ""},
		{0, cluster.Selection{Tail: 7}, 0, 15, ""},
	} {
		test.Topic, test.Partitions = "orders", []int32{test.partition}
		got, err := f.Select(t.Context(), test.Selection)
		if err != nil || got[0].Err != nil || got[0].From != test.from || got[0].Until != test.until || strings.Join(got[0].Notes, "; ") != test.notes {
			t.Errorf("%+v: got %+v, %v", test, got, err)
		}
	}
}
