package consumer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Set applies one of librdkafka's consumer properties, such as
// auto.offset.reset or enable.auto.commit. For any other name, those of
// connection settings included, the error is [ErrUnknownProperty].
func (cfg *Config) Set(name, value string) error {
	set, ok := properties[name]
	if !ok {
		return fmt.Errorf("%w %q", ErrUnknownProperty, name)
	}
	changed := *cfg
	if err := set(&changed, strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	*cfg = changed
	return nil
}

type setter func(*Config, string) error

var properties = map[string]setter{
	"group.id":                      property(text, func(c *Config, v string) { c.Group = v }),
	"group.instance.id":             property(text, func(c *Config, v string) { c.InstanceID = v }),
	"group.protocol":                property(oneOf(protocols), func(c *Config, v Protocol) { c.Protocol = v }),
	"group.remote.assignor":         property(oneOf(assignors), func(c *Config, v balancer) { c.Balancers = []kgo.GroupBalancer{v()} }),
	"partition.assignment.strategy": property(balancerList, func(c *Config, v []kgo.GroupBalancer) { c.Balancers = v }),
	"session.timeout.ms":            property(millis(1), func(c *Config, v time.Duration) { c.SessionTimeout = v }),
	"heartbeat.interval.ms":         property(millis(1), func(c *Config, v time.Duration) { c.HeartbeatInterval = v }),
	"max.poll.interval.ms":          property(millis(1), func(c *Config, v time.Duration) { c.MaxPollInterval = v }),
	"enable.auto.offset.store":      property(oneOf(booleans), func(c *Config, v bool) { c.AutoStore = v }),
	"enable.auto.commit":            property(oneOf(booleans), func(c *Config, v bool) { c.DisableAutoCommit = !v }),
	"auto.commit.interval.ms":       property(millis(0), setCommitInterval),
	"auto.offset.reset":             property(parseResetPolicy, func(c *Config, v ResetPolicy) { c.OffsetReset = v }),
	"enable.partition.eof":          property(oneOf(booleans), func(c *Config, v bool) { c.PartitionEOF = v }),
	"statistics.interval.ms":        property(millis(0), func(c *Config, v time.Duration) { c.StatsInterval = v }),

	"isolation.level":           fetchOption(oneOf(isolationLevels), kgo.FetchIsolationLevel),
	"fetch.wait.max.ms":         fetchOption(millis(10), kgo.FetchMaxWait),
	"fetch.min.bytes":           fetchOption(number(1), kgo.FetchMinBytes),
	"fetch.max.bytes":           fetchOption(number(1), kgo.FetchMaxBytes),
	"max.partition.fetch.bytes": fetchOption(number(1), kgo.FetchMaxPartitionBytes),
	"receive.message.max.bytes": fetchOption(number(1), func(n int32) kgo.Opt { return kgo.MaxDecompressBatchBytes(int(n)) }),
	"fetch.message.max.bytes":   fetchOption(number(1), kgo.FetchMaxPartitionBytes),
}

type balancer func() kgo.GroupBalancer

var (
	booleans        = map[string]bool{"true": true, "t": true, "1": true, "false": false, "f": false, "0": false}
	protocols       = map[string]Protocol{"classic": ClassicProtocol, "consumer": ConsumerProtocol}
	isolationLevels = map[string]kgo.IsolationLevel{"read_committed": kgo.ReadCommitted(), "read_uncommitted": kgo.ReadUncommitted()}
	assignors       = map[string]balancer{"uniform": kgo.CooperativeStickyBalancer, "range": kgo.RangeBalancer}
	strategies      = map[string]balancer{
		"cooperative-sticky": kgo.CooperativeStickyBalancer, "range": kgo.RangeBalancer, "roundrobin": kgo.RoundRobinBalancer,
	}
)

// setCommitInterval reads zero as librdkafka does: only the timer is off.
func setCommitInterval(cfg *Config, interval time.Duration) {
	if interval == 0 {
		interval = math.MaxInt64
	}
	cfg.AutoCommitInterval = interval
}

func property[T any](parse func(string) (T, error), assign func(*Config, T)) setter {
	return func(cfg *Config, value string) error {
		v, err := parse(value)
		if err == nil {
			assign(cfg, v)
		}
		return err
	}
}

func fetchOption[T any, O kgo.Opt](parse func(string) (T, error), option func(T) O) setter {
	return property(parse, func(cfg *Config, v T) {
		cfg.fetchOptions = append(slices.Clip(cfg.fetchOptions), kgo.Opt(option(v)))
	})
}

func text(value string) (string, error) {
	if value == "" {
		return "", errors.New("the value is empty")
	}
	return value, nil
}

func oneOf[T any](choices map[string]T) func(string) (T, error) {
	return func(value string) (T, error) {
		v, ok := choices[strings.ToLower(value)]
		if ok {
			return v, nil
		}
		var names []string
		for name := range choices {
			if len(name) > 1 { // leave out abbreviations
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return v, fmt.Errorf("%q is not one of %s", value, strings.Join(names, ", "))
	}
}

func number(least int32) func(string) (int32, error) {
	return func(value string) (int32, error) {
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil || int32(n) < least {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", value, least, math.MaxInt32)
		}
		return int32(n), nil
	}
}

func millis(least int32) func(string) (time.Duration, error) {
	return func(value string) (time.Duration, error) {
		n, err := number(least)(value)
		return time.Duration(n) * time.Millisecond, err
	}
}

func balancerList(value string) ([]kgo.GroupBalancer, error) {
	var list []kgo.GroupBalancer
	for name := range strings.SplitSeq(value, ",") {
		build, err := oneOf(strategies)(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		list = append(list, build())
	}
	return list, nil
}
