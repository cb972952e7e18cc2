package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/connect"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/monitor/metrics"
	"example.com/tidemark/internal/monitor/service"
	"example.com/tidemark/internal/monitor/web"
	"example.com/tidemark/internal/pattern"
)

const (
	leastInterval = 100 * time.Millisecond
	mebibyte      = 1 << 20
)

// monitorFlags are shared by monitor and up. Most of them set an option of the service directly.
type monitorFlags struct {
	service.Options
	Cluster    service.Cluster // what the flags say of every cluster
	client     *clientFlags
	historyMiB int32
}

func (a *app) addMonitorFlags(cmd *cobra.Command) *monitorFlags {
	m := &monitorFlags{client: a.addClientFlags(cmd)}
	f, watch := cmd.Flags(), &m.Cluster.Monitor
	f.DurationVar(&watch.Interval, "interval", 10*time.Second, "time from one sample to the next")
	f.DurationVar(&watch.MaxTimeLag, "max-time-lag", time.Minute, "how long a record may wait before it is late")
	f.DurationVar(&watch.Window, "window", defaultWindow, "how long a late commit must stand still to be stuck")
	f.Int32Var(&m.historyMiB, "history-size", history.DefaultSize/mebibyte, "most `MiB` of history to keep on disk for a cluster")
	f.Func("include-groups", "watch only groups that match this `pattern`; repeatable", appendParsed(&watch.Groups.Include, pattern.Parse))
	f.Func("exclude-groups", "leave out groups that match this `pattern`; repeatable", appendParsed(&watch.Groups.Exclude, pattern.Parse))
	f.Func("include-topics", "watch only topics that match this `pattern`; repeatable", appendParsed(&watch.Topics.Include, pattern.Parse))
	f.Func("exclude-topics", "leave out topics that match this `pattern`; repeatable", appendParsed(&watch.Topics.Exclude, pattern.Parse))
	f.Func("shard", "watch part `N/M` of the groups, beside M-1 other monitors", func(s string) (err error) {
		watch.Shard, err = pattern.ParseShard(s)
		return err
	})
	f.StringVar(&m.Cluster.Name, "cluster-name", "", "`name` of the cluster in alerts and in cluster_name labels")
	f.Func("metrics-compat", "add the metrics of another `exporter`: kafka_exporter or\nkafka-lag-exporter; repeatable", appendParsed(&m.Dialects, metrics.ParseDialect))
	f.BoolVar(&m.TotalsOnly, "metrics-totals-only", false, "leave out the series of single partitions")
	f.StringVar(&m.HTTP.Address, "http", "127.0.0.1:9380", "`host:port` of the dashboard and the metrics; port 0\npicks a free one")
	f.StringArrayVar(&m.HTTP.ExtraHosts, "http-host", nil, "another `name` by which the dashboard is reached;\nrepeatable")
	f.StringVar(&m.HTTP.ExternalURL, "external-url", "", "`URL` at which people reach the dashboard through a\nproxy, with any path prefix")
	f.StringVar(&m.HTTP.UserHeader, "user-header", "", "`header` in which a proxy that does the login names\nthe user")
	f.Func("trusted-proxy", "`address` or CIDR range from which --user-header is\nbelieved; repeatable", appendParsed(&m.HTTP.TrustedProxies, web.ParseProxy))
	f.StringVar(&m.HTTP.ConfigFile, "web.config.file", "", "Prometheus web configuration `file`, for TLS and login")
	f.BoolVar(&m.HTTP.AllowWrites, "allow-writes", false, "let the dashboard reset, skip, delete and undo")
	f.BoolVar(&m.HTTP.ShowRecords, "show-records", false, "let the dashboard show the contents of records")
	m.client.addRegistryFlag(cmd)
	return m
}

func appendParsed[T any](list *[]T, parse func(string) (T, error)) func(string) error {
	return func(s string) error {
		value, err := parse(s)
		*list = append(*list, value)
		return err
	}
}

func (m *monitorFlags) check() error {
	switch watch := &m.Cluster.Monitor; {
	case watch.Interval < leastInterval:
		return usageErrorf("--interval must be at least %s", leastInterval)
	case watch.MaxTimeLag < 0:
		return usageErrorf("--max-time-lag cannot be negative")
	case watch.Window < 0:
		return usageErrorf("--window cannot be negative")
	case m.historyMiB < history.MinSize/mebibyte:
		return usageErrorf("--history-size must be at least %d", history.MinSize/mebibyte)
	}
	if err := m.HTTP.Check(); err != nil {
		return usageErrorf("%v", err)
	}
	return nil
}

// options adds what the client flags and the environment say.
func (m *monitorFlags) options() (service.Options, error) {
	opts, client, a := m.Options, m.client, m.client.app
	targets, err := client.chosenOrAll()
	if err != nil {
		return opts, err
	}
	if len(targets) > 1 && m.Cluster.Name != "" {
		return opts, usageErrorf("--cluster-name is for one cluster, and %s has several; choose one with --cluster", client.loadedFile.Path())
	}
	if len(targets) > 1 && client.registryURL != "" {
		return opts, usageErrorf("--schema-registry is for one cluster; give each its schema_registry in %s", client.loadedFile.Path())
	}
	for _, target := range targets {
		// Of several clusters, one whose settings cannot be read is blind until they can.
		if _, err := target.Settings(); err != nil && len(targets) == 1 {
			return opts, err
		}
		opts.Clusters = append(opts.Clusters, m.watched(target))
	}
	opts.ConfigFile = client.loadedFile.Path()
	opts.Getenv, opts.Log, opts.Now, opts.Version = a.Getenv, a.Stderr, a.Now, version()
	if opts.Journal, err = a.journal(); !opts.HTTP.AllowWrites {
		err = nil // it would only have explained jumps
	}
	return opts, err
}

func (m *monitorFlags) watched(target *connect.Target) service.Cluster {
	c := m.Cluster
	c.Name, c.Bootstrap, c.Target = cmp.Or(c.Name, target.Name), target.Addresses(), m.client.target()
	c.Target.Cluster = target.Name
	c.Target.Config = "" // A visitor has a tidemark.yaml of their own, in another place.
	c.Monitor.Connect = func(ctx context.Context) (*cluster.Cluster, error) { return cluster.Open(ctx, target) }
	c.Monitor.Timeout, c.Monitor.HistorySize = target.Timeout, int64(m.historyMiB)*mebibyte
	if m.HTTP.ShowRecords {
		c.Decoder = m.client.decoderFor(target)
	}
	return c
}
