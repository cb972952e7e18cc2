package consumer_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
)

func TestSet(t *testing.T) {
	for property, want := range map[string]consumer.Config{
		"group.id=billing":                     {Group: "billing"},
		"group.instance.id=one":                {InstanceID: "one"},
		"group.protocol=CONSUMER":              {Protocol: consumer.ConsumerProtocol},
		"session.timeout.ms=6000":              {SessionTimeout: 6 * time.Second},
		"heartbeat.interval.ms= 200":           {HeartbeatInterval: 200 * time.Millisecond},
		"max.poll.interval.ms=60000":           {MaxPollInterval: time.Minute},
		"enable.auto.offset.store=True":        {AutoStore: true},
		"enable.auto.commit=0":                 {DisableAutoCommit: true},
		"auto.commit.interval.ms=1000":         {AutoCommitInterval: time.Second},
		"enable.partition.eof=t":               {PartitionEOF: true},
		"statistics.interval.ms=1000":          {StatsInterval: time.Second},
		"auto.offset.reset=smallest":           {OffsetReset: consumer.Earliest},
		"auto.offset.reset=beginning":          {OffsetReset: consumer.Earliest},
		"auto.offset.reset=largest":            {OffsetReset: consumer.Latest},
		"auto.offset.reset=END":                {OffsetReset: consumer.Latest},
		"auto.offset.reset=error":              {OffsetReset: consumer.None},
		"auto.offset.reset=by_duration:P1DT2H": {OffsetReset: "by_duration:P1DT2H"},
	} {
		var got consumer.Config
		name, value, _ := strings.Cut(property, "=")
		check(t, got.Set(name, value))
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(got)); diff != "" {
			t.Errorf("%s (-want +got)\n%s", property, diff)
		}
	}
	var cfg consumer.Config
	check(t, cfg.Set("partition.assignment.strategy", "roundrobin, range"))
	if len(cfg.Balancers) != 2 || cfg.Balancers[0].ProtocolName() != "roundrobin" {
		t.Errorf("balancers = %v", cfg.Balancers)
	}
}

func TestSetRefusesBadValuesAndChangesNothing(t *testing.T) {
	for _, property := range []string{
		"group.id=", "group.protocol=new", "session.timeout.ms=0", "session.timeout.ms=6s", "max.poll.interval.ms=99999999999",
		"statistics.interval.ms=-1", "enable.auto.commit=", "isolation.level=all", "partition.assignment.strategy=range,,",
		"auto.offset.reset=", "auto.offset.reset=by_duration", "auto.offset.reset=by_duration:1h",
		"auto.offset.reset=by_duration:-PT1H", "auto.offset.reset=by_duration:P1M",
	} {
		var cfg consumer.Config
		name, value, _ := strings.Cut(property, "=")
		if err := cfg.Set(name, value); err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s: got %v, want an error that names the property", property, err)
		}
		if !cmp.Equal(cfg, consumer.Config{}, cmp.AllowUnexported(cfg)) {
			t.Errorf("%s changed the configuration", property)
		}
	}
	wantError(t, new(consumer.Config).Set("auto.offset.rest", "latest"), consumer.ErrUnknownProperty)
}

func TestFetchPropertiesReachTheClient(t *testing.T) {
	t.Parallel()
	c := start(t, "", 1)
	c.begin("open", 1)
	var cfg consumer.Config
	check(t, cfg.Set("isolation.level", "read_uncommitted"))
	c.open(cfg).read(0)
}

func TestNewRefuses(t *testing.T) {
	type config = consumer.Config
	seed := kgo.SeedBrokers(start(t, "", 1).addrs...)
	topics := []string{topic}
	for want, cfg := range map[string]config{
		"no topics":              {},
		"topic name is empty":    {Topics: []string{""}},
		"timeout is negative":    {Topics: topics, StatsInterval: -1},
		"at least 100ms":         {Topics: topics, MaxPollInterval: 5},
		"workers":                {Topics: topics, Workers: -1},
		"unknown order":          {Topics: topics, Order: "any"},
		"is not one of earliest": {Topics: topics, OffsetReset: "first"},
		"a length of time":       {Topics: topics, OffsetReset: consumer.ByDuration(-time.Hour)},
		"needs a group":          {Topics: topics, InstanceID: "one"},
		"unknown group protocol": {Topics: topics, Protocol: "new"},
		"less than the session":  {Topics: topics, HeartbeatInterval: time.Minute},
		"the broker sets":        {Topics: topics, Protocol: consumer.ConsumerProtocol, SessionTimeout: time.Minute},
		"no assignor":            {Topics: topics, Protocol: consumer.ConsumerProtocol, Balancers: []kgo.GroupBalancer{kgo.RoundRobinBalancer()}},
	} {
		if _, err := consumer.New(cfg, seed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, option := range map[string]kgo.Opt{
		"group options":      kgo.GreedyAutoCommit(),
		"ConsumeTopics":      kgo.ConsumeTopics(topic),
		"ConsumePartitions":  kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset()}}),
		"ConsumeRegex":       kgo.ConsumeRegex(),
		"ConsumeStartOffset": kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()),
		"ConsumeResetOffset": kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
		"WithContext":        kgo.WithContext(context.Background()),
		"max fetch wait":     kgo.FetchMaxWait(time.Millisecond),
	} {
		if _, err := consumer.New(config{Topics: topics}, seed, option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
