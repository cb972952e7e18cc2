package replay_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/change/replay"
	"example.com/tidemark/internal/cluster"
)

// content is what a replay must keep. A null differs from an empty value.
type content struct {
	Offset     int64
	Key, Value *string
	Headers    [][2]*string
}

func nullable(b []byte) *string {
	if b == nil {
		return nil
	}
	return new(string(b))
}

func contentOf(r *kgo.Record, offset int64, headers []kgo.RecordHeader) content {
	c := content{Offset: offset, Key: nullable(r.Key), Value: nullable(r.Value)}
	for _, h := range headers {
		c.Headers = append(c.Headers, [2]*string{&h.Key, nullable(h.Value)})
	}
	return c
}

// routes holds records in order, by their partitions in the source and in the target.
type routes map[[2]int32][]content

type world struct {
	*testing.T
	random           *rand.Rand
	fake             *kfake.Cluster
	replayer         *replay.Replayer
	sources, targets int32
	want             routes
	records          int64
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(w.fake.ListenAddrs()...), kgo.MetadataMinAge(10*time.Millisecond))...)
	w.must(err)
	w.Cleanup(client.Close)
	return client
}

func (w *world) bytes(most int) []byte {
	if w.random.IntN(5) == 0 {
		return [][]byte{nil, {}}[w.random.IntN(2)]
	}
	b := make([]byte, w.random.IntN(most))
	for i := range b {
		b[i] = "\x00\n\xff:a"[w.random.IntN(5)]
	}
	return b
}

// newWorld fills the source with committed and aborted transactions.
func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), want: routes{}}
	w.sources, w.targets = 1+w.random.Int32N(3), 1+w.random.Int32N(3)
	var err error
	w.fake, err = kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(w.sources, "source"), kfake.SeedTopics(w.targets, "target"))
	w.must(err)
	t.Cleanup(w.fake.Close)
	w.replayer = &replay.Replayer{Cluster: cluster.New(w.client(), cluster.Options{}), Now: time.Now, Timeout: time.Minute}
	_, err = (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "target", // so small that a replay takes many requests
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "max.message.bytes", Value: new("2000")}},
	}}}).RequestWith(t.Context(), w.client())
	w.must(err)

	codec := []kgo.CompressionCodec{kgo.NoCompression(), kgo.ZstdCompression(), kgo.Lz4Compression()}[w.random.IntN(3)]
	writer := w.client(kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec))
	for i := range 6 {
		records := make([]*kgo.Record, 20+w.random.IntN(40))
		for j := range records {
			records[j] = &kgo.Record{Topic: "source", Partition: w.random.Int32N(w.sources), Key: w.bytes(4), Value: w.bytes(300)}
			for range w.random.IntN(3) {
				records[j].Headers = append(records[j].Headers, kgo.RecordHeader{Key: string(w.bytes(3)), Value: w.bytes(9)})
			}
		}
		commit := i%2 == 0 || w.random.IntN(2) == 0
		w.must(errors.Join(writer.BeginTransaction(), writer.ProduceSync(t.Context(), records...).FirstErr(), writer.EndTransaction(t.Context(), kgo.TransactionEndTry(commit))))
		for _, r := range records {
			if commit {
				route := [2]int32{r.Partition, w.placeOf(r)}
				w.want[route], w.records = append(w.want[route], contentOf(r, r.Offset, r.Headers)), w.records+1
			}
		}
	}
	return w
}

func (w *world) placeOf(r *kgo.Record) int32 {
	if w.sources == w.targets || r.Key == nil {
		return r.Partition % w.targets
	}
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("target").Partition(r, int(w.targets)))
}

// copies reads the target with franz-go's own consumer, and sets the repeats aside.
func (w *world) copies() (got routes, repeated int64) {
	var left int64
	for p := range w.targets {
		left += w.fake.PartitionInfo("target", p).HighWatermark
	}
	got, seen, reader := routes{}, map[[2]int64]bool{}, w.client(kgo.ConsumeTopics("target"))
	for left > 0 {
		fetches := reader.PollFetches(w.Context())
		w.must(fetches.Err())
		for r := range fetches.RecordsAll() {
			left--
			own, origin := r.Headers[:len(r.Headers)-5], r.Headers[len(r.Headers)-5:]
			partition, _ := strconv.ParseInt(string(origin[2].Value), 10, 32)
			offset, _ := strconv.ParseInt(string(origin[3].Value), 10, 64)
			if seen[[2]int64{partition, offset}] {
				repeated++
				continue
			}
			route := [2]int32{int32(partition), r.Partition}
			got[route], seen[[2]int64{partition, offset}] = append(got[route], contentOf(r, offset, own)), true
		}
	}
	return got, repeated
}

// A way to break off a run, which returns the request that goes on.
var breaks = map[string]func(*world, *replay.Plan) replay.Request{
	// The process is gone after some writes, so nothing is known but the command that it printed first.
	"kill": func(w *world, plan *replay.Plan) replay.Request {
		w.applyRefused(plan)
		return plan.Resumption()
	},
	"failure": func(w *world, plan *replay.Plan) replay.Request {
		if rest := w.applyRefused(plan).Rest; rest != nil {
			return *rest
		}
		return plan.Resumption()
	},
	"interrupt": func(w *world, plan *replay.Plan) replay.Request {
		ctx, interrupt := context.WithCancel(w.Context())
		defer interrupt()
		interrupted, batches := *w.replayer, w.random.IntN(3)
		interrupted.Now = func() time.Time {
			if batches--; batches < 0 {
				interrupt()
			}
			return time.Now()
		}
		if result, err := interrupted.Apply(ctx, plan); err != nil {
			return *result.Rest
		}
		return plan.Resumption()
	},
}

// applyRefused lets a few writes through, and refuses the next. It checks the account that is given of that.
func (w *world) applyRefused(plan *replay.Plan) *replay.Result {
	var allowed atomic.Int32
	var over atomic.Bool
	defer over.Store(true)
	allowed.Store(w.random.Int32N(6))
	w.fake.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if over.Load() || allowed.Add(-1) != -1 {
			return nil, nil, false
		}
		resp := request.ResponseKind().(*kmsg.ProduceResponse)
		for _, t := range request.(*kmsg.ProduceRequest).Topics {
			topic := kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.ProduceResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.TopicAuthorizationFailed.Code})
			}
			resp.Topics = append(resp.Topics, topic)
		}
		return resp, nil, true
	})
	result, err := w.replayer.Apply(w.Context(), plan)
	if (err != nil) != (result.Rest != nil) || (err == nil) != (result.Copied == plan.Records) {
		w.Fatalf("of %d records, the result is %+v, %v", plan.Records, result, err)
	}
	return result
}

func (w *world) plan(request replay.Request) *replay.Plan {
	plan, err := w.replayer.Plan(w.Context(), request)
	w.must(err)
	return plan
}

var everything = replay.Request{Selection: cluster.Selection{Topic: "source"}, ToTopic: "target"}

func (w *world) finish(plan *replay.Plan, wantRepeated int64) {
	result, err := w.replayer.Apply(w.Context(), plan)
	w.must(err)
	got, repeated := w.copies()
	if diff := cmp.Diff(w.want, got); diff != "" {
		w.Errorf("the target differs from the source:\n%.2000s", diff)
	}
	if repeated != wantRepeated || *result.Repeated != repeated || result.Copied != plan.Records {
		w.Errorf("%d repeats, of which %d are reported; want %d. Copied %d of %d", repeated, *result.Repeated, wantRepeated, result.Copied, plan.Records)
	}
}

func TestAReplayEqualsItsSourceHoweverItIsBrokenOff(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			plan := w.plan(everything)
			if plan.Records != w.records {
				t.Fatalf("planned %d records, want %d", plan.Records, w.records)
			}
			late := &kgo.Record{Topic: "source"} // past the end that the plan fixed
			w.must(w.client().ProduceSync(t.Context(), late).FirstErr())
			for range w.random.IntN(4) {
				plan = w.plan(breaks[[]string{"kill", "failure", "interrupt"}[w.random.IntN(3)]](w, plan))
			}
			w.finish(plan, 0)
		})
	}
}

func TestWritesOfAKilledRunThatArriveLateAreReported(t *testing.T) {
	for seed := range uint64(4) {
		w := newWorld(t, seed)
		killed := w.plan(everything)
		resumed := w.plan(killed.Resumption())
		w.finish(resumed, w.applyRefused(killed).Copied)
	}
}

func TestAWriteWithNoAnswerIsUnconfirmed(t *testing.T) {
	w := newWorld(t, 1)
	plan := w.plan(everything)
	var silent atomic.Bool
	silent.Store(true)
	w.fake.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		w.fake.KeepControl()
		return nil, nil, silent.Load()
	})
	impatient := *w.replayer
	impatient.Timeout = 2 * time.Second
	result, err := impatient.Apply(t.Context(), plan)
	if !errors.Is(err, cluster.ErrUnconfirmed) || result.Copied != 0 || result.Unconfirmed != w.records {
		t.Fatalf("got %+v, %v", result, err)
	}
	silent.Store(false)
	wider := *result.Rest
	wider.Until = cluster.Edge{}
	if _, err := w.replayer.Plan(t.Context(), wider); err == nil {
		t.Error("a token was accepted for another range")
	}
	w.finish(w.plan(*result.Rest), 0)
}

func TestARangeThatAnOpenTransactionCutsShortIsRefused(t *testing.T) {
	w := newWorld(t, 1)
	writer := w.client(kgo.TransactionalID("open"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	held := &kgo.Record{Topic: "source"}
	w.must(errors.Join(writer.BeginTransaction(), writer.ProduceSync(t.Context(), held).FirstErr()))
	request := everything
	w.plan(request) // With no end named, it ends where a consumer would.
	request.Until.Offset = new(held.Offset + 1)
	if _, err := w.replayer.Plan(t.Context(), request); err == nil || !strings.Contains(err.Error(), "open transaction") {
		t.Errorf("got %v", err)
	}
}

func TestWhatWasCopiedBeforeItsDeletionIsNotLost(t *testing.T) {
	w := newWorld(t, 1)
	w.must(errors.Join(w.fake.CreateTopic("short", 1, nil), w.fake.CreateTopic("copy", 1, nil)))
	for range 10 {
		w.must(w.client().ProduceSync(t.Context(), &kgo.Record{Topic: "short"}).FirstErr())
	}
	plan := w.plan(replay.Request{Selection: cluster.Selection{Topic: "short"}, ToTopic: "copy"})
	resumption := plan.Resumption()
	plan.Sources[0].Until = 4 // as far as it gets before it is killed
	_, err := w.replayer.Apply(t.Context(), plan)
	w.must(err)
	for _, c := range []struct{ start, lost int64 }{{3, 0}, {7, 3}} {
		w.must(w.fake.DeleteRecords("short", 0, c.start))
		if got := w.plan(resumption).Lost; got != c.lost {
			t.Errorf("with the log's start at %d, %d offsets are lost, want %d", c.start, got, c.lost)
		}
	}
}
