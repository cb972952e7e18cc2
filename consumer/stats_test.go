package consumer_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
)

func TestStatisticsFollowEachStepOfARecord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		m := c.join(consumer.Config{StatsInterval: 10 * time.Millisecond, PartitionEOF: true})
		const unknown = consumer.NoOffset
		want := consumer.PartitionStats{
			Desired: true, FetchState: "active", QueryOffset: unknown, AppOffset: unknown, StoredOffset: unknown, CommittedOffset: unknown,
			StoredLeaderEpoch: -1, CommittedLeaderEpoch: -1, ConsumerLag: -1, ConsumerLagStored: -1,
		}
		expect := func() {
			t.Helper()
			got := m.awaitStats(func(p consumer.PartitionStats) bool { return !p.Unknown })
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(got, "Broker", "Leader")); diff != "" {
				t.Fatalf("(-want +got)\n%s", diff)
			}
		}
		m.wantEOF(0)
		expect()

		c.produce(0, 3)
		records := m.read(0, 1, 2)
		eventually(t, "the last EOF", func() bool { return await[*consumer.EOF](m).Offset == 3 })
		want.NextOffset, want.AppOffset, want.EOFOffset, want.HiOffset, want.LsOffset = 3, 3, 3, 3, 3
		want.RxMsgs, want.Msgs, want.RxBytes = 3, 3, 21
		expect()

		check(t, m.Store(records[1]))
		want.StoredOffset, want.StoredLeaderEpoch, want.ConsumerLagStored = 2, 0, 1
		expect()

		check(t, m.Commit(patient(t)))
		want.CommittedOffset, want.CommittedLeaderEpoch, want.ConsumerLag = 2, 0, 1
		expect()
	})
}

func TestLagGoesOnGrowingWhilePaused(t *testing.T) {
	t.Parallel()
	c := start(t, consumer.ClassicProtocol, 1)
	c.produce(0, 1)
	m := c.join(consumer.Config{StatsInterval: 10 * time.Millisecond, AutoStore: true})
	m.read(0)
	check(t, m.Pause(part(0)))
	c.write(&kgo.Record{Timestamp: time.Now().Add(-time.Hour)}, &kgo.Record{})
	c.begin("open", 4)
	got := m.awaitStats(func(p consumer.PartitionStats) bool { return p.HiOffset == 7 && p.LsOffset == 3 && p.TimeLag > 0 })
	if old := time.Duration(got.TimeLag) * time.Millisecond; got.ConsumerLagStored != 2 || old < time.Hour || old > time.Hour+2*patience {
		t.Errorf("the lag is %d offsets and %v, want 2 and an hour", got.ConsumerLagStored, old)
	}
}

func TestStatisticsNeverCrowdOutRecords(t *testing.T) {
	t.Parallel()
	c := start(t, "", 1)
	c.produce(0, 2)
	m := c.open(consumer.Config{StatsInterval: time.Millisecond})
	eventually(t, "a record", func() bool {
		time.Sleep(5 * time.Millisecond) // an application slower than the interval
		_, ok := m.step().(*consumer.Record)
		return ok
	})
}

func TestStatisticsAsJSON(t *testing.T) {
	t.Parallel()
	c := start(t, consumer.ClassicProtocol, 1)
	c.produce(0, 2)
	c.setCommit(1)
	m := c.join(consumer.Config{StatsInterval: 10 * time.Millisecond}, kgo.ClientID("till"))
	m.read(1)
	encoded, err := json.Marshal(await[*consumer.Stats](m))
	check(t, err)
	var got struct {
		ClientID     string `json:"client_id"`
		Type         string
		Time, Rxmsgs int64
		Brokers      map[string]struct{ State string }
		Topics       map[string]struct{ Partitions map[string]map[string]any }
		Cgrp         map[string]any
	}
	check(t, json.Unmarshal(encoded, &got))
	first, dummy := got.Topics[topic].Partitions["0"], got.Topics[topic].Partitions["-1"]
	for name, ok := range map[string]bool{
		"client":          got.ClientID == "till" && got.Type == "consumer" && got.Rxmsgs == 1 && len(got.Brokers) > 0,
		"time":            time.Since(time.Unix(got.Time, 0)).Abs() < patience,
		"group":           got.Cgrp["state"] == "up" && got.Cgrp["join_state"] == "steady" && got.Cgrp["member_id"] != "",
		"offsets":         first["committed_offset"] == 1.0 && first["consumer_lag"] == 1.0 && first["stored_offset"] == -1001.0,
		"older spelling":  first["commited_offset"] == 1.0, //nolint:misspell // librdkafka's name
		"dummy partition": dummy["partition"] == -1.0 && dummy["consumer_lag"] == -1.0 && dummy["desired"] == false,
	} {
		if !ok {
			t.Errorf("wrong %s in %s", name, encoded)
		}
	}
}
