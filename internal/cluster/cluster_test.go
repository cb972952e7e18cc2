package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/tidemark/internal/cluster"
)

var epoch = time.Now().Add(-time.Hour).Truncate(time.Second)

func orders(id int32) cluster.Partition { return cluster.Partition{Topic: "orders", ID: id} }

type fixture struct {
	*cluster.Cluster
	fake   *kfake.Cluster
	writer *kgo.Client
}

// start runs three brokers with a topic of three partitions.
func start(t *testing.T, opts ...kfake.Opt) fixture {
	t.Helper()
	fake, err := kfake.NewCluster(append(opts, kfake.NumBrokers(3), kfake.SeedTopics(3, "orders"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	f := fixture{fake: fake}
	f.writer = f.client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	f.Cluster = cluster.New(f.client(t), cluster.Options{})
	return f
}

func (f fixture) client(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(f.fake.ListenAddrs()...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// produce writes n records, a batch each and a second apart.
func (f fixture) produce(t *testing.T, partition int32, n, size int) {
	t.Helper()
	for i := range n {
		r := &kgo.Record{Topic: "orders", Partition: partition, Value: make([]byte, size), Timestamp: epoch.Add(time.Duration(i) * time.Second)}
		if err := f.writer.ProduceSync(t.Context(), r).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
}

func (f fixture) commit(t *testing.T, group string, offset int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "orders", At: offset, LeaderEpoch: -1, Metadata: "m"})
	if err := kadm.NewClient(f.writer).CommitAllOffsets(t.Context(), group, offsets); err != nil {
		t.Fatal(err)
	}
}

func TestGroupsAreReadOnNewAndOldBrokers(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"new": kversion.Stable(), "2.8": kversion.V2_8_0()} {
		t.Run(name, func(t *testing.T) {
			f := start(t, kfake.MaxVersions(versions))
			var groups []string
			for i := range 7 {
				groups = append(groups, fmt.Sprint("g", i))
				f.commit(t, groups[i], int64(i))
			}
			asked := append(slices.Clone(groups), "missing", "g0")
			described, commits := f.DescribeGroups(t.Context(), asked), f.Commits(t.Context(), asked)
			for i, name := range groups {
				if g := described[name]; g.Err != nil || g.Value.State != "Empty" || g.Value.Coordinator.Port == 0 {
					t.Errorf("%s is described as %+v", name, g)
				}
				want := []cluster.Commit{{Partition: orders(0), Offset: int64(i), LeaderEpoch: -1, Metadata: "m"}}
				if got := commits[name]; got.Err != nil || !slices.Equal(got.Value, want) {
					t.Errorf("%s has commits %+v, want %+v", name, got, want)
				}
			}
			if err := described["missing"].Err; !errors.Is(err, cluster.ErrGroupNotFound) {
				t.Errorf("a missing group has the error %v", err)
			}
			if got := commits["missing"]; got.Err != nil || got.Value != nil {
				t.Errorf("a missing group has commits %+v", got)
			}
			if listing, err := f.ListGroups(t.Context()); err != nil || len(listing.Groups) != 7 || listing.Gaps != nil {
				t.Errorf("listed %+v, %v", listing, err)
			}
		})
	}
}

func TestOffsetsFollowLeadersThatMove(t *testing.T) {
	f := start(t)
	f.produce(t, 1, 5, 10)
	missing := cluster.Partition{Topic: "missing"}
	bounds := f.Bounds(t.Context(), []cluster.Partition{orders(1), missing})
	if got := bounds[orders(1)]; got.Err != nil || got.Value != (cluster.Bounds{LastStable: 5, HighWatermark: 5}) {
		t.Errorf("bounds are %+v", got)
	}
	if err := bounds[missing].Err; !errors.Is(err, kerr.UnknownTopicOrPartition) {
		t.Errorf("a missing topic has the error %v", err)
	}
	if err := f.fake.MoveTopicPartition("orders", 1, (f.fake.LeaderFor("orders", 1)+1)%3); err != nil {
		t.Fatal(err)
	}
	marks := f.OffsetsAt(t.Context(), []cluster.Partition{orders(0), orders(1)}, epoch.Add(2500*time.Millisecond))
	if got := marks[orders(1)]; got.Value == nil || got.Value.Offset != 3 || !got.Value.Time.Equal(epoch.Add(3*time.Second)) {
		t.Errorf("found %+v", got)
	}
	if got := marks[orders(0)]; got.Value != nil || got.Err != nil {
		t.Errorf("found %+v in an empty partition", got)
	}
}

func TestScanReadsEachPartOfALogOnce(t *testing.T) {
	f := start(t)
	scan := cluster.Scan{Until: map[cluster.Partition]int64{}, Budget: cluster.NoBudget, Count: true, KeepRecords: true}
	for id := range int32(3) {
		f.produce(t, id, 20, 10_000) // each batch is over the first limit
		scan.Until[orders(id)] = 20
		for _, offset := range []int64{0, 7, 7, 8, 20, 25} {
			scan.From = append(scan.From, cluster.Position{Partition: orders(id), Offset: offset})
		}
	}
	var fetched int64
	scan.Progress = func(bytes int64) { fetched = bytes }
	backlogs := f.Scan(t.Context(), scan)
	for _, pos := range scan.From {
		got, want := backlogs[pos], max(20-pos.Offset, 0)
		if got.Err != nil || !got.Exact || got.Count != want || (got.First == nil) != (want == 0) {
			t.Errorf("%v: got %+v, want %d records", pos, got, want)
		} else if want > 0 && (got.First.Offset != pos.Offset || len(got.Record.Value) != 10_000) {
			t.Errorf("%v: the first record is %+v", pos, got.First)
		}
	}
	if size := int64(3 * 20 * 10_000); fetched < size || fetched > 2*size {
		t.Errorf("fetched %d bytes of logs that hold %d", fetched, size)
	}
}

func TestScanKeepsToItsBudget(t *testing.T) {
	f := start(t)
	f.produce(t, 0, 100, 10_000)
	far, near := cluster.Position{Partition: orders(0)}, cluster.Position{Partition: orders(0), Offset: 95}
	var fetched int64
	scan := cluster.Scan{
		From: []cluster.Position{far, near}, Until: map[cluster.Partition]int64{orders(0): 100},
		Budget: 200_000, Count: true, Progress: func(bytes int64) { fetched = bytes },
	}
	backlogs := f.Scan(t.Context(), scan)
	if got := backlogs[far]; got.Exact || got.Count != 100 || got.First == nil {
		t.Errorf("a backlog over the budget is %+v", got)
	}
	if got := backlogs[near]; !got.Exact || got.Count != 5 {
		t.Errorf("a backlog within the budget is %+v", got)
	}
	if fetched > 100_000 {
		t.Errorf("fetched %d bytes, most of them for a count that could not finish", fetched)
	}

	scan.Budget = 1 // goes on the short tail
	if got := f.Scan(t.Context(), scan)[far]; !errors.Is(got.Err, cluster.ErrBudget) || got.Exact || got.Count != 100 {
		t.Errorf("a position that was never reached is %+v", got)
	}
}
