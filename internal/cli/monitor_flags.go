package cli

import (
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/history"
	"example.com/tidemark/internal/metrics"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/pattern"
)

const (
	leastInterval = 100 * time.Millisecond
	mebibyte      = 1 << 20
)

// monitorFlags are shared by monitor and up.
type monitorFlags struct {
	interval, window, maxTimeLag time.Duration
	historyMiB                   int32
	groups, topics               pattern.Filter
	shard                        pattern.Shard
	clusterName                  string
	dialects                     []metrics.Dialect
	totalsOnly                   bool
}

func addMonitorFlags(cmd *cobra.Command) *monitorFlags {
	m := &monitorFlags{}
	f := cmd.Flags()
	f.DurationVar(&m.interval, "interval", 10*time.Second, "time from one sample to the next")
	f.DurationVar(&m.maxTimeLag, "max-time-lag", time.Minute, "how long a record may wait before it is late")
	f.DurationVar(&m.window, "window", defaultWindow, "how long a late commit must stand still to be stuck")
	f.Int32Var(&m.historyMiB, "history-size", history.DefaultSize/mebibyte, "most `MiB` of history to keep on disk")
	f.Func("include-groups", "watch only groups that match this `pattern`; repeatable", appendParsed(&m.groups.Include, pattern.Parse))
	f.Func("exclude-groups", "leave out groups that match this `pattern`; repeatable", appendParsed(&m.groups.Exclude, pattern.Parse))
	f.Func("include-topics", "watch only topics that match this `pattern`; repeatable", appendParsed(&m.topics.Include, pattern.Parse))
	f.Func("exclude-topics", "leave out topics that match this `pattern`; repeatable", appendParsed(&m.topics.Exclude, pattern.Parse))
	f.Func("shard", "watch part `N/M` of the groups, beside M-1 other monitors", func(s string) (err error) {
		m.shard, err = pattern.ParseShard(s)
		return err
	})
	f.StringVar(&m.clusterName, "cluster-name", "", "`name` of the cluster in alerts and in cluster_name labels")
	f.Func("metrics-compat", "add the metrics of another `exporter`: kafka_exporter or\nkafka-lag-exporter; repeatable", appendParsed(&m.dialects, metrics.ParseDialect))
	f.BoolVar(&m.totalsOnly, "metrics-totals-only", false, "leave out the series of single partitions")
	return m
}

func appendParsed[T any](list *[]T, parse func(string) (T, error)) func(string) error {
	return func(s string) error {
		value, err := parse(s)
		*list = append(*list, value)
		return err
	}
}

// options checks the flags, and returns what they ask of a monitor.
func (m *monitorFlags) options() (monitor.Options, error) {
	opts := monitor.Options{
		Interval: m.interval, Window: m.window, MaxTimeLag: m.maxTimeLag, HistorySize: int64(m.historyMiB) * mebibyte,
		Groups: m.groups, Topics: m.topics, Shard: m.shard, AllPartitions: len(m.dialects) > 0,
	}
	switch {
	case m.interval < leastInterval:
		return opts, usageErrorf("--interval must be at least %s", leastInterval)
	case m.maxTimeLag < 0:
		return opts, usageErrorf("--max-time-lag cannot be negative")
	case m.window < 0:
		return opts, usageErrorf("--window cannot be negative")
	case opts.HistorySize < history.MinSize:
		return opts, usageErrorf("--history-size must be at least %d", history.MinSize/mebibyte)
	}
	return opts, nil
}
